//! Reads rows. Node validates little, so an odd value is accepted where its meaning is plain.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::document::{OWN, is_job_key};
use super::values::{self, to_time};
use crate::lifecycle::{fresh, log_limit};
use crate::model::limits;
use crate::model::time::Time;
use crate::{Error, Job, JobId, JobState, Json, LogEntry, Priority, QueueName, Repeat, Result, Status};

pub(in crate::store) fn is_state_row(row: &Value) -> bool {
    row["id"] == JobId::STATE_ROW
}

/// Any value as text, without quotes around a string.
pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn optional_text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| text(value))
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|count| count.try_into().ok())
}

/// As JavaScript would use it: a string of digits counts, and nothing is below zero.
fn amount(value: &Value) -> Option<f64> {
    let number: f64 = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    number.is_finite().then(|| number.max(0.0))
}

fn duration(value: &Value) -> Option<Duration> {
    amount(value).map(|ms| Duration::from_millis(ms as u64).min(limits::LONGEST_DURATION))
}

fn repeat(value: &Value) -> Option<Repeat> {
    value.to_string().parse().ok()
}

fn id(value: &Value) -> Option<JobId> {
    let text = value.as_str()?;
    text.parse::<JobId>().ok().filter(|id| id.to_string() == text)
}

struct Reader<'a>(&'a Value);

impl Reader<'_> {
    /// `None` if the field is null or missing.
    fn optional<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = &self.0[key];
        let wrong = || {
            Error::invalid(format!("{} is not {expected}", limits::cut(&value.to_string(), 80))).within(key)
        };
        (!value.is_null()).then(|| read(value).ok_or_else(wrong)).transpose()
    }

    fn required<T>(&self, key: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Result<T> {
        self.optional(key, expected, read)?.ok_or_else(|| Error::invalid("is missing").within(key))
    }

    fn duration(&self, key: &str, default: Duration) -> Result<Duration> {
        Ok(self.optional(key, "a number of milliseconds", duration)?.unwrap_or(default))
    }

    fn count(&self, key: &str) -> Result<u32> {
        Ok(self.optional(key, "a whole number", count)?.unwrap_or(0))
    }
}

/// Reads a whole row, or what [`head`](super::projection::head) makes of a row.
pub(in crate::store) fn state(head: &Value, queue: &QueueName) -> Result<JobState> {
    let row = Reader(head);
    let own = &head[OWN];
    let id = row.required("id", "a lower-case UUID of version 1 to 5", id)?;
    let status = row.required("status", "a status", |value| Status::from_stored(value.as_str()?).ok())?;
    let date_created = row.required("dateCreated", "a time", to_time)?;
    let date_started = row.optional("dateStarted", "a time", to_time)?;
    let signed = date_started.is_some_and(|date| own["claim"]["started"] == date.timestamp_millis());
    let (log_length, steps) = match head["log"].as_array() {
        Some(log) => (Some(log.len() as u64), &log[..]),
        None => (head["logLength"].as_u64(), std::slice::from_ref(&head["lastStep"])),
    };
    let log_length = log_length.ok_or_else(|| Error::invalid("is not an array").within("log"))?;
    let mut error = None;
    for step in steps.iter().filter(|_| status != Status::Completed) {
        log_entry(step, date_created).note_error(&mut error);
    }
    Ok(JobState {
        id,
        queue: queue.clone(),
        name: fresh::name_or_id(optional_text(&head["name"]), id),
        status,
        priority: row
            .optional("priority", "one of the six priorities", |value| {
                Priority::from_number(value.as_i64()?)
            })?
            .unwrap_or_default(),
        date_created,
        date_enable: row.required("dateEnable", "a time", to_time)?,
        date_started,
        date_finished: row.optional("dateFinished", "a time", to_time)?,
        timeout: row.duration("timeout", fresh::DEFAULT_TIMEOUT)?,
        // Node never retries a job that lacks it.
        retry_max: row.optional("retryMax", "a number", amount)?.map_or(0, |count| count.ceil() as u32),
        retry_delay: row.duration("retryDelay", fresh::DEFAULT_RETRY_DELAY)?,
        retry_count: row.count("retryCount")?,
        backoff: Deserialize::deserialize(&own["backoff"]).unwrap_or_default(),
        unique_key: optional_text(&own["uniqueKey"]),
        repeat: row.optional("repeat", "true, false or a count", repeat)?.unwrap_or_default(),
        repeat_delay: row.duration("repeatDelay", fresh::DEFAULT_REPEAT_DELAY)?,
        process_count: row.count("processCount")?,
        pass_backs: count(&own["passBacks"]).unwrap_or(0),
        progress: amount(&head["progress"]).unwrap_or(0.0).min(100.0),
        queue_id: head["queueId"].as_str().unwrap_or_default().into(),
        worker: own["claim"]["worker"].as_str().filter(|_| signed).map(Into::into),
        error,
        revision: log_limit::revision(log_length, log_dropped(head)),
    })
}

pub(super) fn log_dropped(head: &Value) -> u64 {
    head[OWN]["logDropped"].as_u64().unwrap_or(0)
}

/// Reads a whole row, or what [`payload`](super::projection::payload) makes of one.
pub(super) fn payload(row: &Value) -> Json {
    let free = row.as_object().into_iter().flatten().filter(|(key, _)| !is_job_key(key));
    let kept = row[OWN]["kept"].as_object().into_iter().flatten();
    let mut fields: Map<String, Value> =
        free.chain(kept).map(|(key, value)| (key.clone(), value.clone())).collect();
    if !row[OWN].is_null() && !row[OWN].is_object() {
        fields.insert(OWN.to_owned(), row[OWN].clone());
    }
    match fields.get("data") {
        Some(data) if fields.len() == 1 && row[OWN]["wrapped"] == true => values::to_json(data),
        _ => values::to_json(&fields.into()),
    }
}

pub(super) fn log(entries: &Value, job: &JobState) -> Vec<LogEntry> {
    entries.as_array().into_iter().flatten().map(|entry| log_entry(entry, job.date_created)).collect()
}

pub(super) fn log_entry(entry: &Value, undated: Time) -> LogEntry {
    LogEntry {
        date: to_time(&entry["date"]).unwrap_or(undated),
        queue_id: entry["queueId"].as_str().unwrap_or_default().into(),
        message: optional_text(if entry.is_object() { &entry["message"] } else { entry }),
        level: Deserialize::deserialize(&entry["type"]).unwrap_or_default(),
        status: Deserialize::deserialize(&entry["status"]).ok(),
        retry_count: count(&entry["retryCount"]).unwrap_or(0),
        process_count: count(&entry["processCount"]),
        data: entry.get("data").map(values::to_json),
        duration: amount(&entry["duration"]).map(|ms| ms as u64),
        error_message: optional_text(&entry["errorMessage"]),
        error_stack: optional_text(&entry["errorStack"]),
        date_enable: to_time(&entry["dateEnable"]),
        by: optional_text(&entry["by"]),
        reason: optional_text(&entry["reason"]),
    }
}

pub(in crate::store) fn job(state: JobState, row: &Value) -> Job {
    let log = log(&row["log"], &state);
    Job::assemble(state, payload(row), row[OWN].get("result").map(values::to_json), log)
}

/// Reads a row as `rethinkdb export` writes it. `None` for the state row.
pub(crate) fn exported_job(row: &Value, queue: &QueueName) -> Result<Option<Job>> {
    if is_state_row(row) {
        return Ok(None);
    }
    // In a table an odd date stays in its row. An import would lose it.
    for (index, entry) in row["log"].as_array().into_iter().flatten().enumerate() {
        Reader(entry)
            .optional("date", "a time", to_time)
            .map_err(|error| error.within(format!("log[{index}]")))?;
    }
    let mut head = row.clone();
    head["logLength"] = row["log"].is_null().then_some(0).into();
    Ok(Some(job(state(&head, queue)?, row)))
}
