//! Watches the jobs of a bulk retry, and tells the runner to halt when most of them fail again.
//!
//! Without this, a retry made before the fault is fixed would run every job into the same error. Only an attempt that
//! began after the retry counts, so a job's old error is never mistaken for a new failure. A job that is cancelled, put
//! off or removed is dropped from the watch, so that the runner does not wait for an outcome that will not come.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use jobdeck::internals::{QueueContext, group_rules};
use jobdeck_model::{GroupRules, JobId, JobState, Result, Status, Time};

/// A retry that may halt stays at most this many jobs ahead of their outcomes.
const MOST_WATCHED: usize = 250;
/// A decision to halt needs at least `FEWEST_JUDGED` outcomes, and considers only the latest `MOST_JUDGED`.
const FEWEST_JUDGED: usize = 20;
const MOST_JUDGED: usize = 100;

/// Counts the job's attempts, leaving out those that were passed back, since they neither succeeded nor failed.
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
    /// The job was cancelled or put off, by a person or by its handler, and must not hold up the rest.
    Withdrawn,
    /// The job waits for others, or its group is paused. Its outcome may come, but not soon.
    Held,
}

impl Outcome {
    /// `retried_at` is the [`attempts`] that the job had when it was retried.
    fn of(job: &JobState, retried_at: u32, rules: &GroupRules, now: Time) -> Self {
        let has_run = attempts(job).saturating_sub(u32::from(job.status == Status::Active)) > retried_at;
        match job.status {
            Status::Cancelled => Self::Withdrawn,
            _ if has_run && job.error.is_some() => Self::Failed,
            _ if has_run => Self::Succeeded,
            Status::Active => Self::Pending,
            Status::Blocked => Self::Held,
            _ if job.details.group.as_ref().is_some_and(|group| rules.paused.contains(group)) => Self::Held,
            _ if job.is_due(now) => Self::Pending,
            _ => Self::Withdrawn,
        }
    }
}

/// Removes from `awaited` the jobs that are no longer pending, and returns the outcomes of those that still exist.
/// With `awaits_held`, a job that is [held](Outcome::Held) counts as pending.
pub(super) async fn take_settled(
    queue: &QueueContext,
    awaited: &mut Vec<Retried>,
    awaits_held: bool,
) -> Result<Vec<(JobId, Outcome)>> {
    let ids: Vec<JobId> = awaited.iter().map(|(id, _)| *id).collect();
    let jobs: HashMap<JobId, JobState> =
        queue.store().states(queue.name(), &ids).await?.into_iter().map(|job| (job.id, job)).collect();
    let (now, mut settled): (Time, Vec<(JobId, Outcome)>) = (queue.store().now(), Vec::new());
    let rules = group_rules(queue).await?;
    for (id, retried_at) in std::mem::take(awaited) {
        match jobs.get(&id).map(|job| Outcome::of(job, retried_at, &rules, now)) {
            Some(Outcome::Pending) => awaited.push((id, retried_at)),
            Some(Outcome::Held) if awaits_held => awaited.push((id, retried_at)),
            outcome => settled.extend(outcome.map(|outcome| (id, outcome))),
        }
    }
    Ok(settled)
}

pub(super) struct Outcomes {
    watched: Vec<Retried>,
    /// The latest outcomes, the oldest first. `true` stands for a failure.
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

    /// How many more jobs can be watched.
    pub(super) fn room(&self) -> usize {
        MOST_WATCHED - self.watched.len()
    }

    pub(super) async fn look(&mut self, queue: &QueueContext) -> Result<()> {
        for (_, outcome) in take_settled(queue, &mut self.watched, false).await? {
            if matches!(outcome, Outcome::Succeeded | Outcome::Failed) {
                self.latest.push_back(outcome == Outcome::Failed);
                self.last_heard = Instant::now();
            }
        }
        self.latest.drain(..self.latest.len().saturating_sub(MOST_JUDGED));
        Ok(())
    }

    /// Whether there are too few outcomes to judge by, but the watched jobs will bring enough.
    pub(super) fn is_awaited(&self) -> bool {
        self.latest.len() < FEWEST_JUDGED && self.latest.len() + self.watched.len() >= FEWEST_JUDGED
    }

    /// Returns the reason to halt, if more than half of the latest outcomes are failures.
    pub(super) fn objection(&self) -> Option<String> {
        let (judged, failed) = (self.latest.len(), self.latest.iter().filter(|failed| **failed).count());
        (judged >= FEWEST_JUDGED && failed * 2 > judged)
            .then(|| format!("{failed} of the last {judged} retried jobs failed again."))
    }
}
