//! The jobs that fall due next, so that a worker need not read the store as each one does.
//!
//! Only the earliest [`WINDOW`] jobs are kept. The invariant is that every pending job that falls due before
//! `unknown_from` is here, and the fetcher reads the store again at that time. A job from the feed that is due later is
//! ignored, or it could be offered ahead of an earlier job that was dropped or never read.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jobdeck_model::{JobId, JobState, Time};

use crate::dispatch::WINDOW;

/// A date, and the turn that keeps jobs of one date in the order in which they came.
type Place = (Time, u64);

#[derive(Default)]
pub(super) struct Upcoming {
    jobs: BTreeMap<Place, Arc<JobState>>,
    places: HashMap<JobId, Place>,
    turns: u64,
    /// From this time on, jobs may fall due that are not here.
    unknown_from: Option<Time>,
}

impl Upcoming {
    pub(super) fn new(jobs: Vec<JobState>, unknown_from: Option<Time>) -> Self {
        let mut upcoming = Self { unknown_from, ..Self::default() };
        jobs.into_iter().for_each(|job| upcoming.note(Arc::new(job)));
        upcoming
    }

    pub(super) fn note(&mut self, job: Arc<JobState>) {
        self.forget(job.id);
        if !self.is_whole_at(job.date_enable) {
            return;
        }
        self.turns += 1;
        self.places.insert(job.id, (job.date_enable, self.turns));
        self.jobs.insert((job.date_enable, self.turns), job);
        if self.jobs.len() > WINDOW
            && let Some(((date, _), last)) = self.jobs.pop_last()
        {
            self.places.remove(&last.id);
            self.unknown_from = Some(date);
        }
    }

    pub(super) fn forget(&mut self, id: JobId) {
        if let Some(place) = self.places.remove(&id) {
            self.jobs.remove(&place);
        }
    }

    /// Whether it has every job that falls due up to `time`.
    fn is_whole_at(&self, time: Time) -> bool {
        self.unknown_from.is_none_or(|unknown| time < unknown)
    }

    pub(super) fn next_date(&self) -> Option<Time> {
        self.jobs.keys().next().map(|(date, _)| *date).into_iter().chain(self.unknown_from).min()
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<Arc<JobState>> {
        let job = self.jobs.first_entry().filter(|first| first.get().is_due(now))?.remove();
        self.places.remove(&job.id);
        Some(job)
    }
}

#[cfg(test)]
mod tests {
    use jobdeck_model::lifecycle::{self, Stamp};
    use jobdeck_model::time::from_ms as at;

    use super::*;
    use crate::NewJob;

    fn job_due_at(ms: i64) -> JobState {
        let (job, queue) = (NewJob::new(&0).unwrap(), "q".parse().unwrap());
        lifecycle::add(job, JobId::random(), &queue, &Default::default(), &Stamp::new("test", at(ms))).state
    }

    #[test]
    fn jobs_leave_by_their_latest_date_and_not_before() {
        let [moved, gone, kept] = [10, 20, 30].map(job_due_at);
        let mut upcoming = Upcoming::new(vec![moved.clone(), gone.clone(), kept.clone()], None);
        let mut later = moved.clone();
        later.date_enable = at(40);
        upcoming.note(Arc::new(later));
        upcoming.forget(gone.id);
        assert_eq!((upcoming.pop_due(at(29)), upcoming.next_date()), (None, Some(at(30))));
        let due: Vec<JobId> = std::iter::from_fn(|| upcoming.pop_due(at(40))).map(|job| job.id).collect();
        assert_eq!((due, upcoming.next_date()), (vec![kept.id, moved.id], None));
    }

    #[test]
    fn it_keeps_the_first_and_says_when_the_rest_begin() {
        let last = WINDOW as i64 + 5;
        let mut upcoming = Upcoming::new((1..=last).rev().map(job_due_at).collect(), None);
        assert_eq!(std::iter::from_fn(|| upcoming.pop_due(at(last))).count(), WINDOW);
        assert_eq!(upcoming.next_date(), Some(at(WINDOW as i64 + 1)));
    }
}
