use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};

use super::{JobState, Json, Status, limits};

/// The automatic entries' messages, word for word as rethinkdb-job-queue has them.
pub(crate) mod message {
    pub(crate) const ADDED: &str = "Job added to the queue";
    pub(crate) const CLAIMED: &str = "Job retrieved and active";
    pub(crate) const PROGRESS: &str = "Job progress updated. Old value in log data";
    pub(crate) const COMPLETED: &str = "completed";
    pub(crate) const FAILED: &str = "Job processing failed";
    pub(crate) const LEASE_ENDED: &str = "Master: Job processing failed";
    pub(crate) const RETRIED: &str = "Job has been reanimated";
    pub(crate) const EDITED: &str = "Job updated. Old values in log data";
    pub(crate) const PASSED_BACK: &str =
        "Job has not been processed to completion and is being placed back into the queue";
    pub(crate) const TRUNCATED: &str = "Job logs have been truncated";
    pub(crate) const NO_ERROR_MESSAGE: &str = "The error has no message";
    pub(crate) const NO_ERROR_STACK: &str = "The error has no stack detail";
}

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

impl LogEntry {
    pub(crate) fn says(&self, message: &str) -> bool {
        self.message.as_deref() == Some(message)
    }

    /// Whether it marks the start of an attempt.
    pub fn is_claim(&self) -> bool {
        self.says(message::CLAIMED)
    }

    /// Whether it records an attempt's success.
    pub fn is_completion(&self) -> bool {
        self.says(message::COMPLETED) && self.duration.is_some()
    }

    /// Whether it records that a handler returned its job to the queue.
    pub fn is_pass_back(&self) -> bool {
        self.says(message::PASSED_BACK) && self.status != Some(Status::Active)
    }

    /// Whether it records a retry by an operator.
    pub fn is_retry(&self) -> bool {
        self.says(message::RETRIED)
    }

    /// Whether it records an edit or a delay. Its data has the old values.
    #[doc(hidden)]
    pub fn is_edit(&self) -> bool {
        self.says(message::EDITED)
    }

    /// Whether it records progress. Its data is the value from before.
    pub fn is_progress(&self) -> bool {
        self.says(message::PROGRESS)
    }

    /// Why the attempt failed, if the entry records a failure.
    pub fn error(&self) -> Option<String> {
        if self.status == Some(Status::Active) {
            return None;
        }
        if self.says(message::LEASE_ENDED) {
            return Some("The lease ran out before the worker recorded an outcome".to_owned());
        }
        if !self.says(message::FAILED) {
            return None;
        }
        // A Node handler may fail with a bare string, which ends up in `data`.
        let stated = self.error_message.clone().filter(|text| text != message::NO_ERROR_MESSAGE);
        let bare = || self.data.as_ref().map(|data| data.to().unwrap_or_else(|_| data.to_string()));
        Some(stated.or_else(bare).unwrap_or_else(|| message::NO_ERROR_MESSAGE.to_owned()))
    }

    /// A failure's stack, if it says more than the error does.
    pub fn stack(&self) -> Option<&str> {
        self.error_stack.as_deref().filter(|stack| *stack != message::NO_ERROR_STACK)
    }

    /// Brings [`JobState::error`] up to date with this entry.
    pub(crate) fn note_error(&self, latest: &mut Option<String>) {
        if self.is_completion() {
            *latest = None;
        } else if let Some(error) = self.error() {
            *latest = Some(limits::preview(&error));
        }
    }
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
        Self { message: limits::cut(message.as_ref(), limits::LOG_MESSAGE_BYTES), level, data: None }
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

/// The end of a job's log, read at the same instant as its state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogTail {
    /// Its `revision` is where the next read starts.
    pub state: JobState,
    /// Oldest first.
    pub entries: Vec<LogEntry>,
}
