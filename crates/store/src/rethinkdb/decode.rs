//! Reads rows. Node validates little, so an odd value is accepted where its meaning is plain.

use std::time::Duration;

use jobdeck_model::{
    Error, Job, JobId, JobState, Json, LogEntry, QueueName, RESERVED_ID, Repeat, Result, Settings, Status,
    Time, details, job, limits, log_format, log_limit, priority, status, text,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::document::{OWN, SIDE_ID_PREFIX, is_job_key};
use super::values::{self, to_time};

pub(super) fn is_state_row(row: &Value) -> bool {
    row["id"] == RESERVED_ID
}

fn is_side_row(head: &Value) -> bool {
    head["id"].as_str().is_some_and(|id| id.starts_with(SIDE_ID_PREFIX))
}

/// Whether a changefeed's item is about a side row.
pub(super) fn is_of_side_row(item: &Value) -> bool {
    is_side_row(&item["new_val"]) || is_side_row(&item["old_val"])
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

/// Reads a number as JavaScript would use it: a string of digits counts, and nothing is below zero.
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
        let wrong =
            || Error::invalid(format!("{} is not {expected}", text::cut(&value.to_string(), 80))).within(key);
        (!value.is_null()).then(|| read(value).ok_or_else(wrong)).transpose()
    }

    fn required<T>(&self, key: &str, expected: &str, read: impl Fn(&Value) -> Option<T>) -> Result<T> {
        self.optional(key, expected, read)?.ok_or_else(|| Error::invalid("is missing").within(key))
    }

    fn duration(&self, key: &str) -> Result<Option<Duration>> {
        self.optional(key, "a number of milliseconds", duration)
    }

    fn count(&self, key: &str) -> Result<u32> {
        Ok(self.optional(key, "a whole number", count)?.unwrap_or(0))
    }
}

/// Reads a whole row, or what [`head`](super::projection::head) makes of a row.
pub(super) fn state(head: &Value, queue: &QueueName) -> Result<JobState> {
    let row = Reader(head);
    let own = &head[OWN];
    let id = row.required("id", "a lower-case UUID", id)?;
    let status = row.required("status", "a status", |value| status::from_stored(value.as_str()?).ok())?;
    let date_created = row.required("dateCreated", "a time", to_time)?;
    let date_started = row.optional("dateStarted", "a time", to_time)?;
    let signed = date_started.is_some_and(|date| own["claim"]["started"] == date.timestamp_millis());
    let (log_length, steps) = match head["log"].as_array() {
        Some(log) => (Some(log.len() as u64), &log[..]),
        None => (head["logLength"].as_u64(), std::slice::from_ref(&head["lastStep"])),
    };
    let log_length = log_length.ok_or_else(|| Error::invalid("is not an array").within("log"))?;
    let priority = |value: &Value| priority::from_number(value.as_i64()?);
    let settings = Settings {
        name: Some(optional_text(&head["name"]).unwrap_or_default()),
        priority: row.optional("priority", "one of the six priorities", priority)?,
        delay: None,
        date_enable: Some(row.required("dateEnable", "a time", to_time)?),
        timeout: row.duration("timeout")?,
        // Node never retries a job that lacks `retryMax`.
        retry_max: Some(row.optional("retryMax", "a number", amount)?.map_or(0, |count| count.ceil() as u32)),
        retry_delay: row.duration("retryDelay")?,
        backoff: Deserialize::deserialize(&own["backoff"]).ok(),
        repeat: row.optional("repeat", "true, false or a count", repeat)?,
        repeat_delay: row.duration("repeatDelay")?,
        group: None,
        tags: None,
    };
    let mut job =
        job::new_state(id, queue.clone(), date_created, head["queueId"].as_str().unwrap_or_default().into());
    settings.apply_to(&mut job, date_created);
    (job.status, job.unique_key) = (status, optional_text(&own["uniqueKey"]));
    (job.date_started, job.date_finished) = (date_started, row.optional("dateFinished", "a time", to_time)?);
    (job.retry_count, job.process_count) = (row.count("retryCount")?, row.count("processCount")?);
    if own.is_object() {
        job.details = details::with_marks(
            Deserialize::deserialize(own).unwrap_or_default(),
            Deserialize::deserialize(own).unwrap_or_default(),
        );
    }
    job.pass_backs = count(&own["passBacks"]).unwrap_or(0);
    job.progress = amount(&head["progress"]).unwrap_or(0.0).min(100.0);
    job.worker = own["claim"]["worker"].as_str().filter(|_| signed).map(Into::into);
    let steps = steps.iter().filter(|_| status != Status::Completed);
    job.error = log_format::error_after(steps.map(|step| log_entry(step, date_created)));
    job.revision = log_limit::revision(log_length, log_dropped(head));
    Ok(job)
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

pub(super) fn log_entry(stored: &Value, undated: Time) -> LogEntry {
    let mut entry = LogEntry::default();
    entry.date = to_time(&stored["date"]).unwrap_or(undated);
    entry.queue_id = stored["queueId"].as_str().unwrap_or_default().into();
    entry.message = optional_text(if stored.is_object() { &stored["message"] } else { stored });
    entry.level = Deserialize::deserialize(&stored["type"]).unwrap_or_default();
    entry.status = Deserialize::deserialize(&stored["status"]).ok();
    entry.retry_count = count(&stored["retryCount"]).unwrap_or(0);
    entry.process_count = count(&stored["processCount"]);
    entry.data = stored.get("data").map(values::to_json);
    entry.duration = amount(&stored["duration"]).map(|ms| ms as u64);
    entry.date_enable = to_time(&stored["dateEnable"]);
    [entry.error_message, entry.error_stack, entry.by, entry.reason] =
        ["errorMessage", "errorStack", "by", "reason"].map(|key| optional_text(&stored[key]));
    entry
}

pub(super) fn job(state: JobState, row: &Value) -> Job {
    let log = log(&row["log"], &state);
    job::assemble(state, payload(row), row[OWN].get("result").map(values::to_json), log)
}

/// Reads a row as `rethinkdb export` writes it. `None` for the state row and for a side row.
pub fn exported_job(row: &Value, queue: &QueueName) -> Result<Option<Job>> {
    if is_state_row(row) || is_side_row(row) {
        return Ok(None);
    }
    // An odd date in a log is refused here. In a table it stays in its row, but an import would lose it.
    for (index, entry) in row["log"].as_array().into_iter().flatten().enumerate() {
        Reader(entry)
            .optional("date", "a time", to_time)
            .map_err(|error| error.within(format!("log[{index}]")))?;
    }
    let mut head = row.clone();
    head["logLength"] = row["log"].is_null().then_some(0).into();
    Ok(Some(job(state(&head, queue)?, row)))
}
