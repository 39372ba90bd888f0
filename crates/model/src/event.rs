//! What happens to a job, as the lifecycle rules record it.

use std::sync::Arc;
use std::time::Duration;

use crate::{Actor, Json, LogLine, Status, Time, log_entry, text};

/// One thing that happened to a job, with who did it and where it left the job.
#[derive(Debug, Clone)]
pub struct LogEvent {
    pub kind: EventKind,
    pub date: Time,
    /// The worker or process that wrote it.
    pub writer: Arc<str>,
    /// The person or token on whose behalf it was written.
    pub actor: Option<Arc<Actor>>,
    pub status: Status,
    pub retry_count: u32,
    /// The number of the latest attempt, or 0 before the first.
    pub attempt: u32,
}

#[derive(Debug, Clone)]
pub enum EventKind {
    Added,
    /// An attempt started.
    Claimed,
    Progressed {
        /// The percentage before this report.
        from: f64,
    },
    /// A handler's or an operator's own line.
    Logged(LogLine),
    Completed {
        /// `None` if the result is too large for the log, and is kept beside it.
        result: Option<Json>,
        ran_for: Duration,
    },
    Failed {
        error: String,
        stack: Option<String>,
        ran_for: Option<Duration>,
    },
    /// An attempt failed because its worker recorded no outcome in time.
    LeaseEnded(Option<Time>),
    /// An attempt returned its job to the queue. An [`Edited`](Self::Edited) follows.
    PassedBack,
    Edited {
        /// An object with the old value of each field that changed.
        old_values: Json,
        /// The new due time, which the job itself forgets at its next claim.
        due: Option<Time>,
    },
    Retried,
    Cancelled {
        reason: Option<String>,
    },
}

impl EventKind {
    /// Why the attempt failed, if this is a failure.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Failed { error, .. } => Some(error),
            Self::LeaseEnded(_) => Some("The lease ran out before the worker recorded an outcome"),
            _ => None,
        }
    }

    /// Brings [`JobState::error`](crate::JobState::error) up to date: a failure sets it, and a success clears it.
    pub fn update_error(&self, latest: &mut Option<String>) {
        if self.error().is_some() || matches!(self, Self::Completed { .. }) {
            *latest = self.error().map(text::preview);
        }
    }

    /// The size in bytes of the event's text and JSON, which are all that can make it large.
    pub fn weight(&self) -> usize {
        match self {
            Self::Logged(line) => log_entry::weight(line),
            Self::Completed { result: Some(json), .. } | Self::Edited { old_values: json, .. } => {
                json.as_str().len()
            }
            // A failure's log entry holds the error and its stack twice: in their own fields, and in `data`.
            Self::Failed { error, stack, .. } => 2 * (error.len() + stack.as_ref().map_or(0, String::len)),
            Self::Cancelled { reason } => reason.as_ref().map_or(0, String::len),
            _ => 0,
        }
    }
}
