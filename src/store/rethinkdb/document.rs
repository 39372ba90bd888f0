//! Writes jobs as rethinkdb-job-queue's rows. Jobdeck's own state goes under one extra key.

use serde_json::{Map, Value, json};

use super::values::{self, from_time};
use crate::lifecycle::{Field, log_limit};
use crate::model::time;
use crate::store::records::fields;
use crate::{Job, LogEntry, RetryBackoff};

/// Holds `claim`, `passBacks`, `backoff`, `uniqueKey`, `logDropped`, `write`, `result`, and the payload's `kept`
/// and `wrapped`.
pub(super) const OWN: &str = "jobdeck";

/// The job's own fields, but for the log and [`OWN`].
pub(super) const STATE_KEYS: [&str; 17] = [
    "id",
    "name",
    "status",
    "priority",
    "dateCreated",
    "dateEnable",
    "dateStarted",
    "dateFinished",
    "timeout",
    "retryMax",
    "retryDelay",
    "retryCount",
    "repeat",
    "repeatDelay",
    "processCount",
    "progress",
    "queueId",
];

/// Node copies a row onto its Job object, where a payload's key with one of these names would break it.
const NODE_MEMBERS: [&str; 16] = [
    "q",
    "setName",
    "setPriority",
    "setTimeout",
    "setRetryMax",
    "setRetryDelay",
    "setRepeat",
    "setRepeatDelay",
    "setDateEnable",
    "updateProgress",
    "update",
    "getCleanCopy",
    "addLog",
    "getLastLog",
    "constructor",
    "__proto__",
];

/// Every key of a row that is not payload.
pub(super) fn job_keys() -> Value {
    STATE_KEYS.into_iter().chain(["log", OWN]).collect()
}

pub(super) fn is_job_key(key: &str) -> bool {
    STATE_KEYS.contains(&key) || key == "log" || key == OWN
}

/// Keys to write into a row, and into its [`OWN`] object, where null removes one.
#[derive(Default)]
pub(super) struct Patch {
    pub(super) row: Map<String, Value>,
    pub(super) own: Map<String, Value>,
    pub(super) replaces_payload: bool,
}

impl Patch {
    pub(super) fn of(set: &[Field]) -> Self {
        let mut patch = Self::default();
        for field in set {
            patch.set(field);
        }
        patch
    }

    fn set(&mut self, field: &Field) {
        let (key, value): (&str, Value) = match field {
            Field::Name(name) => ("name", json!(name)),
            Field::Status(status) => ("status", json!(status)),
            Field::Priority(priority) => ("priority", json!(priority.number())),
            Field::DateEnable(date) => ("dateEnable", from_time(*date)),
            Field::Claim { worker, date_started } => {
                // With its date, so that it does not pass for the signature of a later attempt by Node.
                self.set_own("claim", json!({"worker": worker, "started": date_started.timestamp_millis()}));
                ("dateStarted", from_time(*date_started))
            }
            Field::DateFinished(date) => ("dateFinished", from_time(*date)),
            Field::Timeout(timeout) => ("timeout", json!(time::ms(*timeout))),
            Field::RetryMax(count) => ("retryMax", json!(count)),
            Field::RetryDelay(delay) => ("retryDelay", json!(time::ms(*delay))),
            Field::RetryCount(count) => ("retryCount", json!(count)),
            Field::Repeat(repeat) => ("repeat", repeat.to_value()),
            Field::RepeatDelay(delay) => ("repeatDelay", json!(time::ms(*delay))),
            Field::ProcessCount(count) => ("processCount", json!(count)),
            Field::Progress(progress) => ("progress", json!(progress)),
            Field::PassBacks(count) => return self.set_own("passBacks", json!(count)),
            Field::Backoff(backoff) => {
                return self.set_own("backoff", json!((*backoff != RetryBackoff::Linear).then_some(backoff)));
            }
            Field::ResultBeside(result) => {
                return self.set_own("result", json!(result.as_ref().map(values::from_json)));
            }
            Field::Payload { new, old } => return self.set_payload(values::from_edited_json(new, old)),
        };
        self.row.insert(key.to_owned(), value);
    }

    pub(super) fn set_own(&mut self, key: &str, value: Value) {
        self.own.insert(key.to_owned(), value);
    }

    fn set_payload(&mut self, payload: Value) {
        let wrapped = !payload.is_object();
        let payload = fields(if wrapped { json!({"data": payload}) } else { payload });
        let (kept, free): (Map<String, Value>, Map<String, Value>) =
            payload.into_iter().partition(|(key, _)| is_job_key(key) || NODE_MEMBERS.contains(&key.as_str()));
        self.row.extend(free);
        self.set_own("kept", json!(Some(kept).filter(|kept| !kept.is_empty())));
        self.set_own("wrapped", json!(wrapped.then_some(true)));
        self.replaces_payload = true;
    }
}

pub(in crate::store) fn row(job: &Job) -> Value {
    let mut patch = Patch::of(&[
        Field::Name(job.name.clone()),
        Field::Status(job.status),
        Field::Priority(job.priority),
        Field::DateEnable(job.date_enable),
        Field::Timeout(job.timeout),
        Field::RetryMax(job.retry_max),
        Field::RetryDelay(job.retry_delay),
        Field::RetryCount(job.retry_count),
        Field::Repeat(job.repeat),
        Field::RepeatDelay(job.repeat_delay),
        Field::ProcessCount(job.process_count),
        Field::Progress(job.progress),
        Field::Backoff(job.backoff),
        Field::ResultBeside(job.result_beside().cloned()),
    ]);
    if let (Some(worker), Some(date_started)) = (job.worker.clone(), job.date_started) {
        patch.set(&Field::Claim { worker, date_started });
    }
    for (key, count) in [("passBacks", job.pass_backs.into()), ("logDropped", log_limit::dropped(job))] {
        patch.set_own(key, json!((count > 0).then_some(count)));
    }
    patch.set_own("uniqueKey", json!(job.unique_key));
    patch.set_payload(values::from_json(&job.payload));
    let Patch { mut row, mut own, .. } = patch;
    row.extend(fields(json!({
        "id": job.id,
        "dateCreated": from_time(job.date_created),
        "dateStarted": job.date_started.map(from_time),
        "dateFinished": job.date_finished.map(from_time),
        "queueId": job.queue_id,
        "log": job.log.iter().map(log_entry).collect::<Value>(),
    })));
    own.retain(|_, value| !value.is_null());
    if !own.is_empty() {
        row.insert(OWN.to_owned(), own.into());
    }
    row.into()
}

pub(super) fn log_entry(entry: &LogEntry) -> Value {
    let mut stored = json!(LogEntry { data: None, ..entry.clone() });
    stored["date"] = from_time(entry.date);
    if let Some(date) = entry.date_enable {
        stored["dateEnable"] = from_time(date);
    }
    if let Some(data) = &entry.data {
        stored["data"] = values::from_json(data);
    }
    stored
}
