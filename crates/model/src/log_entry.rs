//! A job's log as users read it. Its automatic entries are rendered from [events](crate::event).

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Json, Result, Status, limits, text};

/// How serious a log entry is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// The ordinary course of things.
    #[default]
    Information,
    /// Worth a look, such as a failure that will be retried.
    Warning,
    /// A failure with no retry left.
    Error,
}

/// One entry of a job's log.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LogEntry {
    /// When it happened.
    pub date: DateTime<Utc>,
    /// Who wrote it.
    pub queue_id: Arc<str>,
    /// What happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How serious it is.
    #[serde(rename = "type")]
    pub level: Level,
    /// The job's status afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// Retries used at the time.
    pub retry_count: u32,
    /// Attempts started at the time. A claim's entry has the count from before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_count: Option<u32>,
    /// A result, an error, old values, or whatever a handler attached.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
    /// How long the attempt ran, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<u64>,
    /// A failure's error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    /// A failure's stack, or its chain of causes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_stack: Option<String>,
    /// When the lease ended, if that is why the attempt failed; or the due time that an edit set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_enable: Option<DateTime<Utc>>,
    /// The user or token that did it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Why, in their words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Keeps `"data": null` apart from no `data` at all.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

/// A manual log entry, before it is stamped with a date and the job's state. Text converts into one.
#[derive(Debug, Clone)]
pub struct LogLine {
    pub(crate) message: String,
    pub(crate) level: Level,
    pub(crate) data: Option<Json>,
}

impl LogLine {
    /// An entry of the given level. A message over 16 KiB is cut.
    pub fn new(level: Level, message: impl AsRef<str>) -> Self {
        Self { message: text::cut(message.as_ref(), limits::LOG_MESSAGE_BYTES), level, data: None }
    }

    /// Attaches data. Over 16 KiB, it is stored as a string of its start.
    #[must_use]
    pub fn data(self, data: Json) -> Self {
        Self { data: Some(data.cut_for_log()), ..self }
    }
}

impl<T: AsRef<str>> From<T> for LogLine {
    fn from(message: T) -> Self {
        Self::new(Level::Information, message)
    }
}

/// A line's message and data.
pub fn contents(line: &LogLine) -> (&str, Option<&Json>) {
    (&line.message, line.data.as_ref())
}

/// Roughly what a line takes in memory.
pub fn weight(line: &LogLine) -> usize {
    line.message.len() + line.data.as_ref().map_or(0, |data| data.as_str().len())
}
