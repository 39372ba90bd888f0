//! Turns an event into its log entry.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::message;
use crate::{EventKind, Json, Level, LogEntry, LogEvent, Status, json, time};

pub fn render(event: &LogEvent) -> LogEntry {
    let says = |message: &str, data: Option<Json>| LogEntry {
        date: event.date,
        queue_id: event.writer.clone(),
        message: Some(message.to_owned()),
        status: Some(event.status),
        retry_count: event.retry_count,
        process_count: Some(event.attempt),
        data,
        by: event.actor.as_ref().and_then(|actor| actor.name.clone()),
        reason: event.actor.as_ref().and_then(|actor| actor.reason.clone()),
        ..LogEntry::default()
    };
    let ms = |duration: &Duration| time::ms(*duration).unsigned_abs();
    let level = if event.status == Status::Failed { Level::Warning } else { Level::Error };
    match &event.kind {
        EventKind::Added => says(message::ADDED, Some(Json::default())),
        EventKind::Claimed => {
            LogEntry { process_count: event.attempt.checked_sub(1), ..says(message::CLAIMED, None) }
        }
        // The number goes through its text, so that a whole one has no ".0".
        EventKind::Progressed { from } => says(message::PROGRESS, json::stored(from.to_string()).ok()),
        EventKind::Logged(line) => LogEntry { level: line.level, ..says(&line.message, line.data.clone()) },
        EventKind::Completed { result, ran_for } => {
            LogEntry { duration: Some(ms(ran_for)), ..says(message::COMPLETED, result.clone()) }
        }
        EventKind::Failed { error, stack, ran_for } => {
            let stack = stack.as_deref().unwrap_or(message::NO_ERROR_STACK);
            let data = json::from_value(&json!({"name": "Error", "message": error, "stack": stack}));
            LogEntry {
                level,
                duration: ran_for.as_ref().map(ms),
                error_message: Some(error.clone()),
                error_stack: Some(stack.to_owned()),
                ..says(message::FAILED, Some(data))
            }
        }
        EventKind::LeaseEnded(end) => {
            LogEntry { level, date_enable: *end, ..says(message::LEASE_ENDED, None) }
        }
        EventKind::PassedBack => says(message::PASSED_BACK, Some(json::from_value(&json!({})))),
        EventKind::Edited { old_values, due } => {
            LogEntry { date_enable: *due, ..says(message::EDITED, Some(old_values.clone())) }
        }
        EventKind::Unblocked => says(message::UNBLOCKED, None),
        EventKind::Retried => says(message::RETRIED, Some(Json::default())),
        EventKind::Cancelled { reason } => says(reason.as_deref().unwrap_or(message::CANCELLED), None),
    }
}

/// Builds the marker that stands for the entries which a full log has dropped. It takes the date of the `next` entry.
pub fn truncation(dropped: u64, next: &LogEntry, writer: Arc<str>) -> LogEntry {
    LogEntry {
        date: next.date,
        queue_id: writer,
        message: Some(message::TRUNCATED.to_owned()),
        status: next.status,
        retry_count: next.retry_count,
        process_count: next.process_count,
        data: Some(json::from_value(&format!("{dropped} older entries were removed").into())),
        ..LogEntry::default()
    }
}
