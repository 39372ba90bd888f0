//! Keeps an eye on retried jobs, to tell when retrying does no good.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use crate::model::time::Time;
use crate::{JobId, JobState, Queue, Result, Status};

/// A retry that may halt stays at most this many jobs ahead of their outcomes.
const MOST_WATCHED: usize = 250;
/// The verdict rests on at least the first, and at most the second, of the latest outcomes.
const FEWEST_JUDGED: usize = 20;
const MOST_JUDGED: usize = 100;

/// Without those that were passed back, which have no outcome.
pub(super) fn attempts(job: &JobState) -> u32 {
    job.process_count.saturating_sub(job.pass_backs)
}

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
    pub(super) fn of(job: &JobState, retried_at: u32, now: Time) -> Self {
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

pub(super) struct Outcomes {
    /// With the [`attempts`] that each had when it was retried.
    watched: HashMap<JobId, u32>,
    /// True for a failure.
    latest: VecDeque<bool>,
    /// When the latest outcome came, or else when watching began.
    pub(super) last_heard: Instant,
}

impl Outcomes {
    pub(super) fn new() -> Self {
        Self { watched: HashMap::new(), latest: VecDeque::new(), last_heard: Instant::now() }
    }

    pub(super) fn watch(&mut self, retried: &[(JobId, u32)]) {
        self.watched.extend(retried.iter().copied().take(self.room()));
    }

    /// How many more jobs it can watch.
    pub(super) fn room(&self) -> usize {
        MOST_WATCHED - self.watched.len()
    }

    pub(super) async fn look(&mut self, queue: &Queue) -> Result<()> {
        let ids: Vec<JobId> = self.watched.keys().copied().collect();
        let jobs = queue.store().states(queue.name(), &ids).await?;
        let before = std::mem::take(&mut self.watched);
        for job in jobs {
            let Some(retried_at) = before.get(&job.id).copied() else { continue };
            match Outcome::of(&job, retried_at, queue.store().now()) {
                Outcome::Pending => _ = self.watched.insert(job.id, retried_at),
                Outcome::Withdrawn => {}
                ended => {
                    self.latest.push_back(ended == Outcome::Failed);
                    self.last_heard = Instant::now();
                }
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
