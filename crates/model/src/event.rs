//! What happens to a job, as the lifecycle rules record it.

use std::sync::Arc;
use std::time::Duration;

use crate::{Actor, Json, LogLine, Status, Time, text};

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

/// The kinds of event, each with what only it has.
#[derive(Debug, Clone)]
pub enum EventKind {
    /// The job was added.
    Added,
    /// An attempt started.
    Claimed,
    /// An attempt reported progress. `from` is the percentage before this report.
    Progressed { from: f64 },
    /// A handler or an operator wrote a line of its own.
    Logged(LogLine),
    /// An attempt succeeded. `result` is `None` if it is too large for the log, and is kept beside it.
    Completed { result: Option<Json>, ran_for: Duration },
    /// An attempt failed. The event's status says whether the job will run again.
    Failed { error: String, stack: Option<String>, ran_for: Option<Duration> },
    /// An attempt failed because its worker recorded no outcome before its lease ended, at this time.
    LeaseEnded(Option<Time>),
    /// An attempt returned its job to the queue. An [`Edited`](Self::Edited) follows.
    PassedBack,
    /// `old_values` has each field that changed. `due` is a new due time, which the job forgets at its next claim.
    Edited { old_values: Json, due: Option<Time> },
    /// The jobs that it waited for have ended.
    Unblocked,
    /// An operator made a failed or finished job wait again.
    Retried,
    /// An operator or a handler cancelled the job.
    Cancelled { reason: Option<String> },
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
}
