//! A queue's figures over time.

use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Error, Result, input};

/// How far back a history goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Period {
    /// In steps of 10 seconds.
    TenMinutes,
    /// In steps of a minute.
    #[default]
    Hour,
    /// In steps of 15 minutes.
    Day,
    /// In steps of 2 hours.
    Week,
}

impl Period {
    /// Every period, the shortest first.
    pub const ALL: [Self; 4] = [Self::TenMinutes, Self::Hour, Self::Day, Self::Week];

    /// The period's length as a duration is written, such as `10m`.
    pub fn as_str(self) -> &'static str {
        ["10m", "1h", "1d", "1w"][self as usize]
    }

    pub fn seconds(self) -> i64 {
        [600, 3600, 86_400, 604_800][self as usize]
    }

    pub fn step_seconds(self) -> i64 {
        [10, 60, 900, 7200][self as usize]
    }
}

/// Reads any spelling of a period's length, such as `1h` or `60m`.
impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let seconds = input::duration(text).ok().map(|length| length.as_secs() as i64);
        (Self::ALL.into_iter().find(|period| Some(period.seconds()) == seconds))
            .ok_or_else(|| Error::invalid(format!("{} is not one of 10m, 1h, 1d and 1w", quoted(text))))
    }
}

/// A queue's figures in equal steps. The last step is still under way.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct History {
    /// In milliseconds.
    pub step: u64,
    /// The oldest first.
    pub points: Vec<Point>,
}

/// One step of a history. Times are in milliseconds, to within 5%.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Point {
    /// When the step began.
    pub date: DateTime<Utc>,
    /// Attempts that succeeded.
    pub completed: u64,
    /// Attempts that failed.
    pub failed: u64,
    /// The most jobs that were seen ready at once.
    pub backlog: u64,
    /// The median time from falling due to starting.
    pub wait_p50: Option<u64>,
    /// Its 95th percentile.
    pub wait_p95: Option<u64>,
    /// The median time that an attempt ran.
    pub run_p50: Option<u64>,
    /// Its 95th percentile.
    pub run_p95: Option<u64>,
}

impl History {
    /// Slides the history forward to `now`, by adding empty steps and dropping as many of the oldest.
    #[must_use]
    pub fn moved_to(mut self, now: DateTime<Utc>) -> Self {
        let (step, length) = (chrono::TimeDelta::milliseconds(self.step as i64), self.points.len());
        while let Some(date) = self.points.last().map(|last| last.date + step).filter(|next| *next <= now) {
            self.points.push(Point { date, ..Point::default() });
        }
        self.points.drain(..self.points.len() - length);
        self
    }

    /// The attempts that ended per second over about the last minute. Idle steps at its start are left out, so that a
    /// queue which has just begun work does not look slow.
    pub fn recent_rate(&self, now: DateTime<Utc>) -> Option<f64> {
        let recent = self.points.iter().filter(|point| (now - point.date).num_seconds() <= 70);
        let busy = recent.skip_while(|point| point.completed + point.failed == 0);
        let seconds = (now - busy.clone().next()?.date).as_seconds_f64().max(1.0);
        Some(busy.map(|point| point.completed + point.failed).sum::<u64>() as f64 / seconds)
    }
}
