//! Counts a queue's job events where they arrive, so that a reader which falls behind misses none.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Event, JobEvent, Status};

/// How many events there were of each kind.
pub type EventCounts = HashMap<JobEvent, u64>;

/// The fewest jobs that can be ready, judged by events alone. A backlog that comes and goes between two counts of the
/// queue shows only here.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Backlog {
    least: u64,
    peak: u64,
}

impl Backlog {
    pub(crate) fn follow(&mut self, events: &[Event]) {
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

    /// For events that were missed, and that came to `missed` when followed from nothing.
    pub(crate) fn catch_up(&mut self, missed: Self) {
        *self = Self { least: missed.least, peak: self.peak.max(missed.peak) };
    }

    /// The peak since the last call. `counted` corrects for any event that was lost.
    pub(crate) fn take_peak(&mut self, counted: u64) -> u64 {
        self.least = self.least.min(counted);
        std::mem::take(&mut self.peak).max(counted)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) counts: EventCounts,
    pub(crate) backlog: Backlog,
    /// Whether the backlog may have changed since it was last counted.
    pub(crate) is_stirred: bool,
}

impl Traffic {
    pub(crate) fn count(&mut self, counts: impl IntoIterator<Item = (JobEvent, u64)>) {
        for (kind, count) in counts {
            *self.counts.entry(kind).or_default() += count;
            self.is_stirred |= !matches!(kind, JobEvent::Progress | JobEvent::Log);
        }
    }
}

/// The kind of each job event, with a count of one.
pub(crate) fn kinds(events: &[Event]) -> impl Iterator<Item = (JobEvent, u64)> {
    events.iter().filter_map(|event| if let Event::Job(kind, _) = event { Some((*kind, 1)) } else { None })
}
