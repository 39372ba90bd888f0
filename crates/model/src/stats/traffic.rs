//! Counts a queue's job events where they arrive, so that a reader which falls behind misses none.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::waits::Waits;
use crate::{Event, JobEvent, Status};

/// How many events there were of each kind.
pub type EventCounts = HashMap<JobEvent, u64>;

/// The fewest jobs that can be ready, judged by events alone. A backlog that comes and goes between two counts of the
/// queue shows only here.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Backlog {
    least: u64,
    peak: u64,
}

impl Backlog {
    pub fn follow(&mut self, events: &[Event]) {
        for event in events {
            self.least = match event {
                Event::Job(JobEvent::Added, job) => {
                    self.least
                        + u64::from(job.status == Status::Waiting && job.date_enable <= job.date_created)
                }
                // Each of these may have taken a ready job away.
                Event::Job(JobEvent::Active | JobEvent::Cancelled | JobEvent::Updated, _)
                | Event::Removed(_) => self.least.saturating_sub(1),
                Event::Resync => 0,
                _ => self.least,
            };
            self.peak = self.peak.max(self.least);
        }
    }

    /// Takes in events that were missed. `missed` is the result of following them from an empty backlog.
    pub fn catch_up(&mut self, missed: Self) {
        *self = Self { least: missed.least, peak: self.peak.max(missed.peak) };
    }

    /// Returns the peak since the last call, and resets it. `counted` is the store's count of ready jobs, which
    /// corrects for any lost event.
    pub fn take_peak(&mut self, counted: u64) -> u64 {
        self.least = self.least.min(counted);
        std::mem::take(&mut self.peak).max(counted)
    }
}

#[derive(Debug, Default)]
pub struct Traffic {
    pub counts: EventCounts,
    pub waits: Waits,
    pub backlog: Backlog,
    /// Whether the backlog may have changed since it was last counted.
    pub may_have_changed: bool,
    /// The feed's version when the queue was last counted, if it then had no waiting job.
    pub drained_at: Option<u64>,
    /// Whether the counts begin only when someone follows the feed, and so lack a new queue's first jobs.
    pub starts_late: bool,
}

impl Traffic {
    pub fn count_events(&mut self, events: &[Event]) {
        self.count(
            events
                .iter()
                .filter_map(|event| if let Event::Job(kind, _) = event { Some((*kind, 1)) } else { None }),
        );
    }

    pub fn count(&mut self, counts: impl IntoIterator<Item = (JobEvent, u64)>) {
        for (kind, count) in counts {
            *self.counts.entry(kind).or_default() += count;
            self.may_have_changed |= !matches!(kind, JobEvent::Progress | JobEvent::Log);
        }
    }
}
