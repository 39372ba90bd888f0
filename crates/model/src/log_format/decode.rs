//! Reads the event out of a log entry. Entries that rethinkdb-job-queue wrote are read here too, since they have
//! the same messages.

use std::time::Duration;

use serde_json::Value;

use super::message;
use crate::{EventKind, LogEntry, LogLine, Status};

/// Reads the event that `entry` stands for. `previous` is the entry before it, if the caller has that. A cancel's
/// message is free text, so a cancel is recognised only as the entry at which the status becomes `cancelled`.
pub fn decode(entry: &LogEntry, previous: Option<&LogEntry>) -> EventKind {
    let is_cancelled = |entry: &LogEntry| entry.status == Some(Status::Cancelled);
    let (ran_for, data) = (entry.duration.map(Duration::from_millis), entry.data.clone());
    // A handler's own line may repeat one of these messages, and then leaves the job active.
    let ends_attempt = entry.status != Some(Status::Active);
    match entry.message.as_deref().unwrap_or_default() {
        message::ADDED => EventKind::Added,
        message::CLAIMED => EventKind::Claimed,
        message::PROGRESS => {
            EventKind::Progressed { from: data.and_then(|from| from.to().ok()).unwrap_or(0.0) }
        }
        message::COMPLETED if let Some(ran_for) = ran_for => EventKind::Completed { result: data, ran_for },
        message::FAILED if ends_attempt => {
            // A JavaScript handler may fail with a bare string, which ends up in `data`.
            let bare = || data.map(|data| data.to().unwrap_or_else(|_| data.to_string()));
            let stated = entry.error_message.clone().filter(|text| text != message::NO_ERROR_MESSAGE);
            let error = stated.or_else(bare).unwrap_or_else(|| message::NO_ERROR_MESSAGE.to_owned());
            EventKind::Failed { error, stack: entry.stack().map(str::to_owned), ran_for }
        }
        message::LEASE_ENDED if ends_attempt => EventKind::LeaseEnded(entry.date_enable),
        message::PASSED_BACK if ends_attempt => EventKind::PassedBack,
        message::EDITED => EventKind::Edited { old_values: data.unwrap_or_default(), due: entry.date_enable },
        message::UNBLOCKED if ends_attempt => EventKind::Unblocked,
        message::RETRIED => EventKind::Retried,
        reason if is_cancelled(entry) && !previous.is_some_and(is_cancelled) => EventKind::Cancelled {
            reason: (!matches!(reason, "" | message::CANCELLED)).then(|| reason.to_owned()),
        },
        line => EventKind::Logged(LogLine { message: line.to_owned(), level: entry.level, data }),
    }
}

/// What [`JobState::error`](crate::JobState::error) is after these entries.
pub fn error_after(entries: impl Iterator<Item = LogEntry>) -> Option<String> {
    let mut latest: Option<String> = None;
    entries.for_each(|entry| decode(&entry, None).update_error(&mut latest));
    latest
}

/// Whether an edit's old values are the whole job, with the payload's keys among its own, and not just the fields
/// that changed. rethinkdb-job-queue logs them so.
pub fn holds_whole_job(old_values: &Value) -> bool {
    old_values.get("id").is_some()
}

impl LogEntry {
    /// Whether it marks the start of an attempt.
    pub fn is_claim(&self) -> bool {
        matches!(decode(self, None), EventKind::Claimed)
    }

    /// Whether it records an attempt's success.
    pub fn is_completion(&self) -> bool {
        matches!(decode(self, None), EventKind::Completed { .. })
    }

    /// Whether it records that a handler returned its job to the queue.
    pub fn is_pass_back(&self) -> bool {
        matches!(decode(self, None), EventKind::PassedBack)
    }

    /// Whether it records a retry by an operator.
    pub fn is_retry(&self) -> bool {
        matches!(decode(self, None), EventKind::Retried)
    }

    /// Whether it records progress. Its data is the value from before.
    pub fn is_progress(&self) -> bool {
        matches!(decode(self, None), EventKind::Progressed { .. })
    }

    /// Why the attempt failed, if the entry records a failure.
    pub fn error(&self) -> Option<String> {
        decode(self, None).error().map(str::to_owned)
    }

    /// A failure's stack, if it says more than the error does.
    pub fn stack(&self) -> Option<&str> {
        self.error_stack.as_deref().filter(|stack| *stack != message::NO_ERROR_STACK)
    }

    /// Whether it is the marker that stands for the entries which a full log has dropped.
    pub(crate) fn is_truncation(&self) -> bool {
        self.message.as_deref() == Some(message::TRUNCATED)
    }
}
