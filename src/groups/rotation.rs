//! The order in which a queue's lanes take their turns, and the first few jobs of each.
//!
//! A lane that has had its turn goes to the back of its priority. A lane that cannot start a job is *parked*, and costs
//! nothing until the time or the job that it waits for has come. Like the dispatch, all this is only a hint: a job that
//! has changed costs a lost claim, after which its lane is read again.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jobdeck_model::{Event, JobId, JobState, Priority, Status, Time, details};
use jobdeck_store::Lane;

/// With more lanes than this, a lane keeps no jobs in memory between its turns.
const MOST_LANES_WITH_JOBS: usize = 2000;
const DEEPEST_READ: usize = 64;
/// Reads grow only until all the lanes together would hold this many jobs.
const MOST_JOBS_READ_AHEAD: usize = 16_000;

#[derive(Default)]
struct Waiting {
    /// The lane's first pending jobs. Each has its id beside it, so that the search for an event's job follows no pointers.
    jobs: VecDeque<(JobId, Arc<JobState>)>,
    /// Whether the store may have more.
    has_more: bool,
    /// The least goes first. It is negative for a lane that was found in the store and has not had a turn.
    turn: i64,
    wake_at: Option<Time>,
    /// How many jobs it has given since it was last distrusted.
    taken: usize,
}

/// A job that was taken for a claim, with what is needed to put it back.
pub(super) struct Pick {
    pub(super) job: Arc<JobState>,
    pub(super) lane: Lane,
    turn: i64,
}

impl Pick {
    /// A job that was not taken from the rotation.
    pub(super) fn out_of_turn(job: Arc<JobState>) -> Self {
        Self { lane: Lane::of(&job), job, turn: i64::MIN }
    }

    /// Uses the lane's turn for a later state of its job, or for another job of its group.
    pub(super) fn replace_job(&mut self, job: Arc<JobState>) {
        self.turn = if job.id == self.job.id { self.turn } else { i64::MIN };
        self.job = job;
    }

    pub(super) fn is_in_turn(&self) -> bool {
        self.turn != i64::MIN
    }
}

#[derive(Default)]
pub(super) struct Rotation {
    lanes: HashMap<Lane, Waiting>,
    ready: BTreeSet<(Priority, i64, Arc<str>)>,
    timers: BTreeSet<(Time, Lane)>,
    /// The parked lanes that each of these jobs is in the way of.
    behind: HashMap<JobId, Vec<Lane>>,
    turns: i64,
}

fn rank(job: &JobState) -> (Time, i64) {
    (job.date_enable, details::place(job))
}

fn with_ids(jobs: Vec<Arc<JobState>>) -> VecDeque<(JobId, Arc<JobState>)> {
    jobs.into_iter().map(|job| (job.id, job)).collect()
}

impl Rotation {
    /// The lanes that may be able to start a job, in the order of their turns, each with whether it has had one.
    pub(super) fn ready(&self) -> impl Iterator<Item = (Lane, bool)> {
        self.ready
            .iter()
            .map(|(priority, turn, group)| (Lane { priority: *priority, group: group.clone() }, *turn >= 0))
    }

    pub(super) fn len(&self) -> usize {
        self.lanes.len()
    }

    pub(super) fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// The lane's next job. `None` if the lane must be read first.
    pub(super) fn first_of(&self, lane: &Lane) -> Option<&Arc<JobState>> {
        self.lanes.get(lane)?.jobs.front().map(|(_, job)| job)
    }

    /// How many of the lane's jobs are worth reading at once. A read has a price of its own, so this grows for as long
    /// as the jobs that were read get used.
    pub(super) fn depth_of(&self, lane: &Lane) -> usize {
        let most: usize = DEEPEST_READ.min(MOST_JOBS_READ_AHEAD / self.lanes.len().max(1));
        self.lanes.get(lane).map_or(0, |waiting| waiting.taken.min(most))
    }

    /// Changes a lane, which is added at the back if it is new. It is ready afterwards, or gone if it has no jobs.
    fn change<T>(&mut self, lane: &Lane, change: impl FnOnce(&mut Waiting, &mut i64) -> T) -> T {
        self.unlist(lane);
        let turns = &mut self.turns;
        let waiting = self
            .lanes
            .entry(lane.clone())
            .or_insert_with(|| Waiting { turn: next(turns), ..Waiting::default() });
        let changed = change(waiting, turns);
        if waiting.jobs.is_empty() && !waiting.has_more {
            self.lanes.remove(lane);
        } else {
            self.ready.insert((lane.priority, waiting.turn, lane.group.clone()));
        }
        changed
    }

    fn unlist(&mut self, lane: &Lane) {
        if let Some(waiting) = self.lanes.get_mut(lane) {
            self.ready.remove(&(lane.priority, waiting.turn, lane.group.clone()));
            waiting.wake_at.take().map(|time| self.timers.remove(&(time, lane.clone())));
        }
    }

    /// Adds a lane that a walk of the store has found, unless it is known. Those with the oldest jobs go first.
    pub(super) fn found(&mut self, lane: &Lane, jobs: Vec<Arc<JobState>>, has_more: bool) {
        if !self.lanes.contains_key(lane) {
            let turn = i64::MIN / 2 + jobs.first().map_or(0, |job| details::place(job));
            self.change(lane, |waiting, _| {
                *waiting = Waiting { jobs: with_ids(jobs), has_more, turn, ..Waiting::default() }
            });
        }
    }

    pub(super) fn fill(&mut self, lane: &Lane, jobs: Vec<Arc<JobState>>, has_more: bool) {
        self.change(lane, |waiting, _| (waiting.jobs, waiting.has_more) = (with_ids(jobs), has_more));
    }

    /// Has the lane read again at its next turn.
    pub(super) fn distrust(&mut self, lane: &Lane) {
        self.change(lane, |waiting, _| {
            (waiting.jobs, waiting.has_more, waiting.taken) = (VecDeque::new(), true, 0)
        });
    }

    /// The same for every lane, with none left parked.
    pub(super) fn distrust_all(&mut self) {
        self.behind.clear();
        Vec::from_iter(self.lanes.keys().cloned()).iter().for_each(|lane| self.distrust(lane));
    }

    /// Takes the lane's next job, and sends the lane to the back.
    pub(super) fn take(&mut self, lane: &Lane) -> Option<Pick> {
        let keeps_jobs = self.lanes.len() <= MOST_LANES_WITH_JOBS;
        self.change(lane, |waiting, turns| {
            let (job, turn) =
                (waiting.jobs.pop_front()?.1, std::mem::replace(&mut waiting.turn, next(turns)));
            waiting.taken += 1;
            if !keeps_jobs && !waiting.jobs.is_empty() {
                (waiting.jobs, waiting.has_more) = (VecDeque::new(), true);
            }
            Some(Pick { job, lane: lane.clone(), turn })
        })
    }

    /// Undoes a [`take`](Self::take). Several must be undone from the last to the first.
    pub(super) fn put_back(&mut self, Pick { job, lane, turn }: Pick) {
        self.wake_behind(job.id);
        if turn == i64::MIN || !lane.has(&job) {
            return self.distrust(&lane);
        }
        self.change(&lane, |waiting, _| {
            waiting.jobs.push_front((job.id, job));
            waiting.turn = turn;
        });
    }

    /// Takes a lane out of the rotation until a time, or until any of the `jobs` has changed. A new job in it, or
    /// [`distrust_all`](Self::distrust_all), also brings it back.
    pub(super) fn park(&mut self, lane: &Lane, until: Option<Time>, jobs: &[JobId]) {
        self.unlist(lane);
        let is_crowded = self.lanes.len() > MOST_LANES_WITH_JOBS;
        let Some(waiting) = self.lanes.get_mut(lane) else { return };
        if is_crowded {
            (waiting.jobs, waiting.has_more) = (VecDeque::new(), true);
        }
        waiting.wake_at = until;
        self.timers.extend(until.map(|time| (time, lane.clone())));
        for id in jobs {
            let lanes = self.behind.entry(*id).or_default();
            lanes.extend((!lanes.contains(lane)).then(|| lane.clone()));
        }
    }

    pub(super) fn wake_behind(&mut self, job: JobId) {
        self.behind.remove(&job).into_iter().flatten().for_each(|lane| self.change(&lane, |_, _| ()));
    }

    pub(super) fn wake_timers(&mut self, now: Time) {
        while let Some((_, lane)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.change(&lane, |_, _| ());
        }
    }

    pub(super) fn notice(&mut self, event: &Event) {
        let job = match event {
            Event::Job(_, job) => job,
            Event::Removed(id) => return self.wake_behind(*id),
            _ => return,
        };
        if job.status != Status::Active {
            self.wake_behind(job.id);
        }
        let lane = Lane::of(job);
        let known = self.lanes.get(&lane).map(|waiting| &waiting.jobs);
        let at = known.and_then(|jobs| jobs.iter().position(|(id, _)| *id == job.id));
        let is_up_to_date = known.zip(at).is_some_and(|(jobs, at)| jobs[at].1.revision >= job.revision);
        let is_behind_the_known = || {
            at.is_none() && known.and_then(VecDeque::back).is_some_and(|(_, last)| rank(last) <= rank(job))
        };
        match at {
            _ if is_up_to_date => {}
            _ if job.status.is_pending() && is_behind_the_known() => {
                self.change(&lane, |waiting, _| waiting.has_more = true)
            }
            _ if job.status.is_pending() => self.distrust(&lane),
            // Another worker has taken the job, so the lane has had its turn.
            Some(at) => self.change(&lane, |waiting, turns| {
                waiting.jobs.remove(at);
                waiting.turn = next(turns);
            }),
            None => {}
        }
    }
}

fn next(turns: &mut i64) -> i64 {
    *turns += 1;
    *turns
}
