//! What happened in a stretch of time, in a form that adds up.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Point, Time};

/// Each bin is 9% wider than the last, so its middle is within 5% of whatever fell in it.
const BINS_PER_DOUBLING: f64 = 8.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub completed: u64,
    pub failed: u64,
    pub backlog: u64,
    pub wait: Histogram,
    pub run: Histogram,
}

impl Sample {
    pub fn add(&mut self, other: &Self) {
        self.completed += other.completed;
        self.failed += other.failed;
        self.backlog = self.backlog.max(other.backlog);
        self.wait.add(&other.wait);
        self.run.add(&other.run);
    }

    pub fn point(&self, date: Time) -> Point {
        Point {
            date,
            completed: self.completed,
            failed: self.failed,
            backlog: self.backlog,
            wait_p50: self.wait.percentile(50),
            wait_p95: self.wait.percentile(95),
            run_p50: self.run.percentile(50),
            run_p95: self.run.percentile(95),
        }
    }
}

/// One step of a chart, as one source has stored it.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredStep {
    /// The last second that is counted in it.
    pub until: i64,
    pub sample: Sample,
}

/// Durations, counted in bins.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<u16, u64>);

impl Histogram {
    pub fn note(&mut self, duration: Duration) {
        let bin = ((duration.as_millis() + 1) as f64).log2() * BINS_PER_DOUBLING;
        *self.0.entry(bin.round() as u16).or_default() += 1;
    }

    fn add(&mut self, other: &Self) {
        for (bin, count) in &other.0 {
            *self.0.entry(*bin).or_default() += count;
        }
    }

    fn percentile(&self, percent: u64) -> Option<u64> {
        let mut left = (self.0.values().sum::<u64>() * percent).div_ceil(100);
        let (bin, _) = self.0.iter().find(|(_, count)| {
            left = left.saturating_sub(**count);
            left == 0
        })?;
        Some(((f64::from(*bin) / BINS_PER_DOUBLING).exp2() - 1.0).round() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_merged_parts_are_within_five_percent() {
        let (mut short, mut long) = (Histogram::default(), Histogram::default());
        assert_eq!(short.percentile(50), None);
        (1..=500).for_each(|n| short.note(Duration::from_millis(n * 10)));
        (501..=1000).for_each(|n| long.note(Duration::from_millis(n * 10)));
        short.add(&long);
        for (percent, exact) in [(50, 5000), (95, 9500)] {
            assert!(short.percentile(percent).unwrap().abs_diff(exact) * 20 <= exact);
        }
    }
}
