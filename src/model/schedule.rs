//! A job that is added at the times of a cron expression.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::input::{self, Fields};
use super::{JobId, Json, Priority, QueueName, Status};
use crate::{Error, Result};

/// What happens about runs that no server could add within a minute of their time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Missed {
    /// One job makes up for all of them.
    #[default]
    Once,
    /// They are left out.
    Skip,
}

/// What happens when the job of the run before is not finished.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Overlap {
    /// The next is added all the same.
    #[default]
    Allow,
    /// The run is left out.
    Skip,
}

impl fmt::Display for Missed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["once", "skip"][*self as usize])
    }
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["allow", "skip"][*self as usize])
    }
}

impl FromStr for Missed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        input::choice(text, &[Self::Once, Self::Skip])
    }
}

impl FromStr for Overlap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        input::choice(text, &[Self::Allow, Self::Skip])
    }
}

/// Which job to add, and when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// Its own name, which its jobs get too.
    pub name: String,
    /// The queue that gets the jobs.
    pub queue: QueueName,
    /// Five fields, or six with seconds first.
    pub cron: String,
    /// An IANA name, such as `Europe/London`.
    pub time_zone: String,
    /// Each job's payload.
    pub payload: Json,
    /// Each job's priority, if not the queue's default.
    pub priority: Option<Priority>,
    /// The rule for missed runs.
    pub missed: Missed,
    /// The rule for overlap.
    pub overlap: Overlap,
}

impl Schedule {
    /// What [`from_request`](Self::from_request) reads.
    pub const FIELDS: [&str; 7] = ["queue", "cron", "timeZone", "payload", "priority", "missed", "overlap"];

    /// Reads the HTTP API's body.
    pub fn from_request(name: &str, text: &str) -> Result<Self> {
        let fields = Fields::parse(text, &Self::FIELDS)?;
        let time_zone = fields.text("timeZone")?.filter(|zone| !zone.trim().is_empty());
        Ok(Self {
            name: input::name(name).map_err(|error| error.within("name"))?,
            queue: fields.require("queue", str::parse)?,
            cron: fields
                .require("cron", |cron| Ok(cron.split_whitespace().collect::<Vec<&str>>().join(" ")))?,
            time_zone: time_zone.unwrap_or_else(|| "UTC".to_owned()),
            payload: fields.json("payload")?.map_or_else(|| Json::parse("{}"), Ok)?,
            priority: fields.parsed("priority")?,
            missed: fields.parsed("missed")?.unwrap_or_default(),
            overlap: fields.parsed("overlap")?.unwrap_or_default(),
        })
    }
}

/// What came of one of a schedule's times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    /// A job was added.
    Added,
    /// A job was added to make up for this run and any missed before it.
    Late,
    /// Someone asked for it.
    Manual,
    /// It was missed, as were any since the run before.
    Missed,
    /// The job before was not finished.
    Overlapped,
}

/// One of a schedule's latest runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Run {
    /// The time that it was for.
    pub date: DateTime<Utc>,
    /// What came of it.
    pub kind: RunKind,
    /// Its job.
    pub job: Option<JobId>,
    /// That job's status, unless it has been removed.
    pub status: Option<Status>,
}

/// A schedule as it stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScheduleReport {
    /// What it adds, and when.
    pub schedule: Schedule,
    /// Its times in words.
    pub description: String,
    /// Whether it is paused.
    pub paused: bool,
    /// Whether a configuration file defines it.
    pub configured: bool,
    /// Its next three times.
    pub next: Vec<DateTime<Utc>>,
    /// Its last ten runs, the latest first.
    pub runs: Vec<Run>,
}
