//! Writes jobs as rethinkdb-job-queue's rows. Jobdeck's own state goes under one extra key.

use jobdeck_model::{
    AttemptId, Job, LogEntry, RetryBackoff, Settings, Update, details, job, log_limit, names, time,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::values::{self, from_time};

/// Holds `claim`, `passBacks`, `backoff`, `uniqueKey`, `logDropped`, `write`, `writes`, [`MARK`], `result`, the
/// payload's `kept` and `wrapped`, [`GROUP_KEY`], and each of the job's details and marks.
pub(super) const OWN: &str = "jobdeck";
/// The key in [`OWN`] of what [`group_key`] gives for the job's group.
pub(super) const GROUP_KEY: &str = "groupKey";
/// The key in [`OWN`] of a job whose latest lines may be in a [side row](super::side_row).
pub(super) const MARK: &str = "sideRow";

/// A [side row](super::side_row)'s id is this and its job's id. It has no `status` or `queueId`, so it is in no index and Node ignores it.
pub(super) const SIDE_ID_PREFIX: &str = "jobdeck_log:";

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

/// What stands for a group in index keys, which the server cuts if they are long. It is empty for no group.
///
/// A short name stands for itself, so that groups which are numbered as they are added take their first turns in about that
/// order. The server writes rows that lie together much faster. No such name is as long as a digest.
pub(super) fn group_key(group: &str) -> String {
    const DIGEST_BYTES: usize = 24;
    if group.len() < DIGEST_BYTES && !group.contains(char::is_control) {
        return group.to_owned();
    }
    names::digest(group).simple().to_string()[..DIGEST_BYTES].to_owned()
}

/// Keys to write into a row, and into its [`OWN`] object, where null removes one.
#[derive(Default)]
pub(super) struct Patch {
    pub(super) row: Map<String, Value>,
    pub(super) own: Map<String, Value>,
    pub(super) replaces_payload: bool,
}

impl Patch {
    pub(super) fn of(update: &Update) -> Self {
        let mut patch = Self::default();
        patch.set("status", update.status);
        patch.set("dateEnable", update.date_enable.map(from_time));
        patch.set("dateFinished", update.date_finished.map(from_time));
        patch.set("retryCount", update.retry_count);
        patch.set("progress", update.progress);
        patch.own.extend(update.pass_backs.map(|count| ("passBacks".to_owned(), count.into())));
        if let Some((attempt, worker)) = &update.claim {
            patch.set("processCount", Some(attempt.number));
            patch.set("dateStarted", attempt.started.map(from_time));
            // The worker is stored with the attempt's start, so that a later attempt by Node is not taken for its own.
            let started = attempt.started.map(|date| date.timestamp_millis());
            patch.set_own("claim", json!({"worker": worker, "started": started}));
        }
        update.settings.iter().for_each(|settings| patch.set_settings(settings));
        update.details.iter().for_each(|detail| patch.own.extend(fields(json!(detail))));
        if let Some(result) = &update.result_beside {
            patch.set_own("result", json!(result.as_ref().map(values::from_json)));
        }
        update.payload.iter().for_each(|(new, old)| patch.set_payload(values::from_edited_json(new, old)));
        patch
    }

    /// A setting that Node lacks goes in the row's own object.
    fn set_settings(&mut self, settings: &Settings) {
        self.set("name", settings.name.as_ref());
        self.set("priority", settings.priority.map(|priority| priority as u8));
        self.set("timeout", settings.timeout.map(time::ms));
        self.set("retryMax", settings.retry_max);
        self.set("retryDelay", settings.retry_delay.map(time::ms));
        self.set("repeat", settings.repeat);
        self.set("repeatDelay", settings.repeat_delay.map(time::ms));
        if let Some(group) = settings.tidy_group() {
            self.set_own("group", json!(group));
            self.set_own(GROUP_KEY, json!(group.map(group_key)));
        }
        if let Some(tags) = settings.tidy_tags() {
            self.set_own("tags", json!(Some(tags).filter(|tags| !tags.is_empty())));
        }
        if let Some(backoff) = settings.backoff {
            self.set_own("backoff", json!((backoff != RetryBackoff::Linear).then_some(backoff)));
        }
    }

    fn set(&mut self, key: &str, value: Option<impl Serialize>) {
        self.row.extend(value.map(|value| (key.to_owned(), json!(value))));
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

pub(super) fn row(job: &Job) -> Value {
    let mut patch = Patch::of(&Update {
        status: Some(job.status),
        date_enable: Some(job.date_enable),
        claim: job
            .worker
            .clone()
            .filter(|_| job.date_started.is_some())
            .map(|worker| (AttemptId::latest_of(job), worker)),
        retry_count: Some(job.retry_count),
        progress: Some(job.progress),
        settings: Some(Box::new(Settings::of(job))),
        result_beside: Some(job::result_beside(job).cloned()),
        ..Update::default()
    });
    for (key, count) in [("passBacks", job.pass_backs.into()), ("logDropped", log_limit::dropped(job))] {
        patch.set_own(key, json!((count > 0).then_some(count)));
    }
    patch.set_own("uniqueKey", json!(job.unique_key));
    if !details::is_plain(job) {
        patch.own.extend(fields(json!(job.details)).into_iter().chain(fields(json!(details::marks(job)))));
    }
    patch.set_payload(values::from_json(&job.payload));
    let Patch { mut row, mut own, .. } = patch;
    row.extend(fields(json!({
        "id": job.id,
        "dateCreated": from_time(job.date_created),
        "dateStarted": job.date_started.map(from_time),
        "dateFinished": job.date_finished.map(from_time),
        "processCount": job.process_count,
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
    // The data is left out here, since `json!` cannot read every value that RethinkDB holds.
    let mut without_data = entry.clone();
    without_data.data = None;
    let mut stored = json!(without_data);
    stored["date"] = from_time(entry.date);
    if let Some(date) = entry.date_enable {
        stored["dateEnable"] = from_time(date);
    }
    if let Some(data) = &entry.data {
        stored["data"] = values::from_json(data);
    }
    stored
}

fn fields(object: Value) -> Map<String, Value> {
    if let Value::Object(fields) = object { fields } else { Map::new() }
}
