//! A job that is added at the times of a cron expression.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::request::{Request, request, request_fields};
use crate::{JobId, Json, Priority, QueueName, Result, Status, input, names};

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

named_choices!(Missed: Once = "once", Skip = "skip");

named_choices!(Overlap: Allow = "allow", Skip = "skip");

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

request! {
    /// The body that creates or replaces a schedule.
    pub struct ScheduleRequest {
        /// The queue that gets the jobs.
        "queue" like "emails" => queue: QueueName,
        /// Five fields, or six with seconds first.
        "cron" like "30 2 * * MON-FRI" => cron: String,
        /// An IANA name. The default is UTC.
        "timeZone" like "Europe/London" => time_zone: Option<String>,
        /// Each job's payload.
        "payload" like {"to": "ana@example.com"} => payload: Option<Json>,
        /// Each job's priority, if not the queue's default.
        "priority" like "high" => priority: Option<Priority>,
        /// Whether one late job makes up for missed runs.
        "missed" like "once" => missed: Option<Missed>,
        /// What a run does while the last job is unfinished.
        "overlap" like "allow" => overlap: Option<Overlap>,
    }
}

request_fields! {
    Missed: Missed = str::parse;
    Overlap: Overlap = str::parse;
}

impl Schedule {
    /// Reads a [`ScheduleRequest`].
    pub fn from_request(name: &str, text: &str) -> Result<Self> {
        let request = ScheduleRequest::read(text)?;
        Ok(Self {
            name: input::name(name).map_err(|error| error.within("name"))?,
            queue: request.queue,
            cron: request.cron.split_whitespace().collect::<Vec<&str>>().join(" "),
            time_zone: request
                .time_zone
                .filter(|zone| !zone.trim().is_empty())
                .unwrap_or_else(|| "UTC".to_owned()),
            payload: request.payload.map_or_else(|| Json::parse("{}"), Ok)?,
            priority: request.priority,
            missed: request.missed.unwrap_or_default(),
            overlap: request.overlap.unwrap_or_default(),
        })
    }

    /// Returns a digest of the schedule as it was shown, so the version reveals nothing about a masked value.
    pub fn version(&self) -> String {
        names::digest(&serde_json::to_string(self).unwrap_or_default()).simple().to_string()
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
