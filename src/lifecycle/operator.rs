//! What people and programs do to a job from outside an attempt.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::change::with_fields;
use super::fresh::name_or_id;
use super::{Change, Effect, Field, Guard, Stamp};
use crate::model::time::{self, Time};
use crate::model::{limits, message};
use crate::{Edit, Error, ErrorKind, JobState, Json, LogEntry, LogLine, Result, Status};

fn require(job: &JobState, allowed: fn(Status) -> bool, done: &str) -> Result<()> {
    if allowed(job.status) {
        return Ok(());
    }
    let mut statuses: Vec<&str> =
        Status::ALL.into_iter().filter(|status| allowed(*status)).map(Status::as_str).collect();
    let last = statuses.pop().unwrap_or_default();
    let cause = format!(
        "job {} is {}; only {} or {last} jobs can be {done}",
        job.id,
        job.status,
        statuses.join(", ")
    );
    Err(Error::new(ErrorKind::Conflict, cause))
}

/// Leaves `progress` alone: a Node worker notices a cancel only if that stays the same.
pub(crate) fn cancel(job: &JobState, reason: Option<&str>, stamp: &Stamp) -> Result<Change> {
    require(job, Status::can_cancel, "cancelled")?;
    let set = vec![Field::Status(Status::Cancelled), Field::DateFinished(stamp.now)];
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty()).unwrap_or("Job cancelled");
    let entry = stamp.entry(&with_fields(job, &set), &limits::cut(reason, limits::LOG_MESSAGE_BYTES));
    Ok(Change::update(job, Guard::same_attempt(job), stamp, set, vec![entry]))
}

pub(crate) fn retry(job: &JobState, at: Time, stamp: &Stamp) -> Result<Change> {
    require(job, Status::can_retry, "retried")?;
    let set = vec![
        Field::Status(Status::Waiting),
        Field::RetryCount(0),
        Field::Progress(0.0),
        Field::DateEnable(at),
    ];
    let entry =
        LogEntry { data: Some(Json::default()), ..stamp.entry(&with_fields(job, &set), message::RETRIED) };
    Ok(Change::update(job, Guard::untouched(job), stamp, set, vec![entry]))
}

pub(crate) fn delay(job: &JobState, until: Time, stamp: &Stamp) -> Result<Change> {
    require(job, Status::is_pending, "delayed")?;
    edit(job, None, &Edit::new().at(until), stamp)
}

pub(crate) fn check_version(job: &JobState, read: Option<&str>) -> Result<()> {
    if read.is_some_and(|read| read != job.version()) {
        let cause = format!("job {} has changed since it was read, and is now {}", job.id, job.status);
        return Err(Error::new(ErrorKind::Stale, cause));
    }
    Ok(())
}

/// `payload` is the stored one. It is needed only if the edit replaces it.
pub(crate) fn edit(job: &JobState, payload: Option<&Json>, edit: &Edit, stamp: &Stamp) -> Result<Change> {
    check_version(job, edit.version.as_deref())?;
    require(job, Status::can_edit, "edited")?;
    let (set, old_values) = edited(job, payload, edit, stamp.now);
    let log = if set.is_empty() { Vec::new() } else { vec![edit_entry(job, &set, old_values, stamp)] };
    Ok(Change::update(job, Guard::untouched(job), stamp, set, log))
}

/// It holds a new due time too, which later claims overwrite in the job with no record.
pub(super) fn edit_entry(job: &JobState, set: &[Field], old_values: Json, stamp: &Stamp) -> LogEntry {
    let date_enable =
        set.iter().find_map(|field| if let Field::DateEnable(due) = field { Some(*due) } else { None });
    LogEntry { data: Some(old_values), date_enable, ..stamp.entry(job, message::EDITED) }
}

/// The fields that `edit` really changes, and their old values for the log.
pub(super) fn edited(job: &JobState, payload: Option<&Json>, edit: &Edit, now: Time) -> (Vec<Field>, Json) {
    let new = &edit.settings;
    let ms = |duration| json!(time::ms(duration));
    let candidates: [(&str, Option<Field>, Value); 9] = [
        ("name", new.name.clone().map(|name| Field::Name(name_or_id(Some(name), job.id))), json!(job.name)),
        ("priority", new.priority.map(Field::Priority), json!(job.priority.number())),
        ("dateEnable", new.start.map(|start| Field::DateEnable(start.resolve(now))), json!(job.date_enable)),
        ("timeout", new.timeout.map(time::whole_ms_of).map(Field::Timeout), ms(job.timeout)),
        ("retryMax", new.retry_max.map(Field::RetryMax), json!(job.retry_max)),
        ("retryDelay", new.retry_delay.map(time::whole_ms_of).map(Field::RetryDelay), ms(job.retry_delay)),
        ("backoff", new.backoff.map(Field::Backoff), json!(job.backoff)),
        ("repeat", new.repeat.map(Field::Repeat), job.repeat.to_value()),
        (
            "repeatDelay",
            new.repeat_delay.map(time::whole_ms_of).map(Field::RepeatDelay),
            ms(job.repeat_delay),
        ),
    ];
    let mut set = Vec::new();
    let mut old_values: BTreeMap<&str, Json> = BTreeMap::new();
    for (key, field, old) in candidates {
        if let Some(field) = field.filter(|field| with_fields(job, std::slice::from_ref(field)) != *job) {
            set.push(field);
            old_values.insert(key, Json::from_value(&old));
        }
    }
    if let (Some(new), Some(old)) = (&edit.payload, payload)
        && new != old
    {
        set.push(Field::Payload { new: new.clone(), old: old.clone() });
        old_values.insert("payload", old.clone());
    }
    let old_values = serde_json::to_string(&old_values).ok().and_then(|text| Json::stored(text).ok());
    (set, old_values.unwrap_or_default().cut_for_log())
}

pub(crate) fn log(job: &JobState, line: LogLine, stamp: &Stamp) -> Change {
    Change::update(job, Guard::same_attempt(job), stamp, Vec::new(), vec![stamp.manual_entry(job, line)])
}

pub(crate) fn remove(job: &JobState, stamp: &Stamp) -> Change {
    // A finished job that was retried and cancelled since has a new date, which retention must see.
    let guard = if job.status.is_finished() { Guard::untouched(job) } else { Guard::same_attempt(job) };
    Change { id: job.id, guard, writer: stamp.writer.clone(), skipped_lines: 0, effect: Effect::Remove }
}
