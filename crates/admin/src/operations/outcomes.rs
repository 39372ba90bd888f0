//! Keeps an eye on retried jobs, to tell when retrying does no good.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use jobdeck::internals::QueueContext;
use jobdeck_model::{JobId, JobState, Result, Status, Time};

/// A retry that may halt stays at most this many jobs ahead of their outcomes.
const MOST_WATCHED: usize = 250;
/// The verdict rests on at least the first, and at most the second, of the latest outcomes.
const FEWEST_JUDGED: usize = 20;
const MOST_JUDGED: usize = 100;

/// Without those that were passed back, which have no outcome.
pub(super) fn attempts(job: &JobState) -> u32 {
    job.process_count.saturating_sub(job.pass_backs)
}

/// A job, and the [`attempts`] that it had when it was retried.
pub(super) type Retried = (JobId, u32);

/// What has become of a retried job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Pending,
    Succeeded,
    Failed,
    /// It was cancelled or put off, by a person or by its handler, and must not hold up the rest.
    Withdrawn,
}

impl Outcome {
    /// `retried_at` is the [`attempts`] that the job had when it was retried.
    fn of(job: &JobState, retried_at: u32, now: Time) -> Self {
        let has_run = attempts(job).saturating_sub(u32::from(job.status == Status::Active)) > retried_at;
        match job.status {
            Status::Cancelled => Self::Withdrawn,
            _ if has_run && job.error.is_some() => Self::Failed,
            _ if has_run => Self::Succeeded,
            _ if job.status == Status::Active || job.is_due(now) => Self::Pending,
            _ => Self::Withdrawn,
        }
    }
}

/// Leaves in `awaited` the jobs that are still to run, and returns what has become of the others that are stored.
pub(super) async fn take_settled(
    queue: &QueueContext,
    awaited: &mut Vec<Retried>,
) -> Result<Vec<(JobId, Outcome)>> {
    let ids: Vec<JobId> = awaited.iter().map(|(id, _)| *id).collect();
    let jobs: HashMap<JobId, JobState> =
        queue.store().states(queue.name(), &ids).await?.into_iter().map(|job| (job.id, job)).collect();
    let (now, mut settled): (Time, Vec<(JobId, Outcome)>) = (queue.store().now(), Vec::new());
    for (id, retried_at) in std::mem::take(awaited) {
        match jobs.get(&id).map(|job| Outcome::of(job, retried_at, now)) {
            Some(Outcome::Pending) => awaited.push((id, retried_at)),
            outcome => settled.extend(outcome.map(|outcome| (id, outcome))),
        }
    }
    Ok(settled)
}

pub(super) struct Outcomes {
    watched: Vec<Retried>,
    /// True for a failure.
    latest: VecDeque<bool>,
    /// When the latest outcome came, or else when watching began.
    pub(super) last_heard: Instant,
}

impl Outcomes {
    pub(super) fn new() -> Self {
        Self { watched: Vec::new(), latest: VecDeque::new(), last_heard: Instant::now() }
    }

    pub(super) fn watch(&mut self, retried: &[Retried]) {
        self.watched.extend(retried.iter().copied().take(self.room()));
    }

    /// How many more jobs it can watch.
    pub(super) fn room(&self) -> usize {
        MOST_WATCHED - self.watched.len()
    }

    pub(super) async fn look(&mut self, queue: &QueueContext) -> Result<()> {
        for (_, outcome) in take_settled(queue, &mut self.watched).await? {
            if outcome != Outcome::Withdrawn {
                self.latest.push_back(outcome == Outcome::Failed);
                self.last_heard = Instant::now();
            }
        }
        self.latest.drain(..self.latest.len().saturating_sub(MOST_JUDGED));
        Ok(())
    }

    /// Whether a verdict is still to come from the jobs that are watched.
    pub(super) fn is_awaited(&self) -> bool {
        self.latest.len() < FEWEST_JUDGED && self.latest.len() + self.watched.len() >= FEWEST_JUDGED
    }

    /// Why to halt, if most have failed again.
    pub(super) fn objection(&self) -> Option<String> {
        let (judged, failed) = (self.latest.len(), self.latest.iter().filter(|failed| **failed).count());
        (judged >= FEWEST_JUDGED && failed * 2 > judged)
            .then(|| format!("{failed} of the last {judged} retried jobs failed again."))
    }
}
