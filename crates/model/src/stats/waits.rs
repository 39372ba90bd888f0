//! How long jobs waited from falling due to starting, in the buckets of a Prometheus histogram.

use serde::{Deserialize, Serialize};

use crate::{JobState, Status, time};

/// The buckets' upper bounds, in seconds.
const BOUNDS: [f64; 14] =
    [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 21_600.0, f64::INFINITY];

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    counts: [u64; BOUNDS.len()],
    seconds: f64,
}

impl Waits {
    /// Counts a job's change if it starts an attempt. Only the state before it has the due time, which a claim replaces
    /// with the end of its lease.
    pub fn count_change(&mut self, before: &JobState, after: &JobState) {
        if let Some(started) = after.date_started
            && (before.status.is_pending() || before.status == Status::Blocked)
            && after.status == Status::Active
        {
            // A job that is added with a date in the past has not waited since then, and a blocked job has not waited.
            let due = before.status.is_pending().then(|| before.date_enable.max(before.date_created));
            let wait = time::between(due.unwrap_or(started), started).as_secs_f64();
            self.counts[BOUNDS.partition_point(|bound| *bound < wait)] += 1;
            self.seconds += wait;
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.seconds += other.seconds;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The sum of all the waits.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Each bucket's upper bound, and how many waits lie between that and the bound before it.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        BOUNDS.into_iter().zip(self.counts).collect()
    }
}
