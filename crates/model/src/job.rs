//! A job: its state, and with that its payload, result and log.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::time::as_ms;
use crate::{
    Details, JobId, Json, LogEntry, Priority, QueueName, Repeat, RetryBackoff, Status, StatusFilter, Time,
    names,
};

/// A job without its payload, result and log: what lists and events carry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobState {
    /// Unique within the queue.
    pub id: JobId,
    /// The queue that holds it.
    pub queue: QueueName,
    /// A label to find it by. The id, unless one was given.
    pub name: String,
    /// While it is unfinished, no other job with this key is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unique_key: Option<String>,
    /// Where it is in its life.
    pub status: Status,
    /// Which due job runs first.
    pub priority: Priority,
    /// When it was added.
    pub date_created: DateTime<Utc>,
    /// It does not start before this. While it is active: when the lease ends.
    pub date_enable: DateTime<Utc>,
    /// When the latest attempt started.
    pub date_started: Option<DateTime<Utc>>,
    /// When it last completed, failed or was cancelled.
    pub date_finished: Option<DateTime<Utc>>,
    /// How long an attempt may go without reporting progress.
    #[serde(with = "as_ms")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub timeout: Duration,
    /// Retries allowed after the first attempt.
    pub retry_max: u32,
    /// What the wait before a retry is worked out from.
    #[serde(with = "as_ms")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub retry_delay: Duration,
    /// How that wait grows.
    #[serde(default)]
    pub backoff: RetryBackoff,
    /// Retries used.
    pub retry_count: u32,
    /// Whether it runs again after it completes or gives up.
    pub repeat: Repeat,
    /// The wait between repeats.
    #[serde(with = "as_ms")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub repeat_delay: Duration,
    /// Attempts started.
    pub process_count: u32,
    /// Attempts that were passed back, and so count as neither a retry nor a repeat.
    pub pass_backs: u32,
    /// From 0 to 100.
    pub progress: f64,
    /// Who last wrote it, as `host:database:queue:pid:uuid`.
    pub queue_id: Arc<str>,
    /// The Jobdeck worker that claimed the latest attempt.
    pub worker: Option<Arc<str>>,
    /// The start of the latest failure's error, until an attempt succeeds.
    pub error: Option<String>,
    /// How many entries were ever logged. Every change but bare progress raises it.
    pub revision: u64,
    /// Its group, its tags, and its links to other jobs.
    #[serde(flatten)]
    pub details: Details,
}

impl JobState {
    /// Whether a worker may claim it at `now`.
    pub fn is_due(&self, now: DateTime<Utc>) -> bool {
        self.status.is_pending() && self.date_enable <= now
    }

    /// The narrowest list that shows it at `now`: its status, with waiting split into ready and scheduled.
    pub fn listed_under(&self, now: DateTime<Utc>) -> StatusFilter {
        match self.status {
            Status::Waiting if self.is_due(now) => StatusFilter::Ready,
            Status::Waiting => StatusFilter::Scheduled,
            status => StatusFilter::Only(status),
        }
    }

    /// Whether the list under `filter` shows it at `now`.
    pub fn is_under(&self, filter: StatusFilter, now: DateTime<Utc>) -> bool {
        [StatusFilter::All, StatusFilter::Only(self.status), self.listed_under(now)].contains(&filter)
    }

    /// Whether it runs again after it completes or gives up, at least the first time.
    pub fn repeats(&self) -> bool {
        self.repeat.repeats()
    }

    /// Names this version of the job, for [`Edit::if_version`](super::Edit::if_version).
    pub fn version(&self) -> String {
        format!("{:x}-{}-{}", self.date_created.timestamp_millis(), self.process_count, self.revision)
    }
}

/// A job that has just been added, with the default settings. Stores fill in what they read over this.
pub fn new_state(id: JobId, queue: QueueName, now: Time, writer: Arc<str>) -> JobState {
    JobState {
        id,
        queue,
        name: String::new(),
        unique_key: None,
        status: Status::Waiting,
        priority: Priority::default(),
        date_created: now,
        date_enable: now,
        date_started: None,
        date_finished: None,
        timeout: Duration::from_secs(300),
        retry_max: 3,
        retry_delay: Duration::from_secs(600),
        backoff: RetryBackoff::default(),
        retry_count: 0,
        repeat: Repeat::default(),
        repeat_delay: Duration::from_secs(300),
        process_count: 0,
        pass_backs: 0,
        progress: 0.0,
        queue_id: writer,
        worker: None,
        error: None,
        revision: 1,
        details: Details::default(),
    }
}

pub fn name_or_id(name: Option<String>, id: JobId) -> String {
    name.filter(|name| !name.is_empty()).unwrap_or_else(|| names::id_text(id))
}

/// The job's name, unless that is just its id.
pub fn given_name(job: &JobState) -> Option<&str> {
    Some(job.name.as_str()).filter(|name| !names::spells_id(name, job.id))
}

/// Gives a job that is not yet stored another id. If its name is its id, that changes too.
pub fn set_id(job: &mut JobState, id: JobId) {
    if given_name(job).is_none() {
        job.name = name_or_id(None, id);
    }
    job.id = id;
}

/// The unique key that the job holds. A finished job holds none.
pub fn held_key(job: &JobState) -> Option<&str> {
    job.unique_key.as_deref().filter(|_| !job.status.is_finished())
}

/// The date by which the job's status lists it: its due time if it is pending, else when it started or finished.
pub fn listed_date(job: &JobState) -> Time {
    match job.status {
        status if status.is_pending() => job.date_enable,
        Status::Active => job.date_started.unwrap_or(job.date_created),
        _ => job.date_finished.unwrap_or(job.date_created),
    }
}

/// The statuses in which a job can have a [standing error](standing_error).
pub const MAY_BE_FAILING: [Status; 4] = [Status::Terminated, Status::Failed, Status::Active, Status::Waiting];

/// The job's error, if it still needs attention: the job gave up, will retry, or repeats and failed last time.
pub fn standing_error(job: &JobState) -> Option<&str> {
    let has_just_failed = matches!(job.status, Status::Failed | Status::Terminated);
    job.error
        .as_deref()
        .filter(|_| MAY_BE_FAILING.contains(&job.status) && (has_just_failed || job.repeats()))
}

/// A whole job. It derefs to its [`JobState`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Job {
    /// Status, settings and dates.
    #[serde(flatten)]
    pub state: JobState,
    /// What the handler gets.
    pub payload: Json,
    /// What the latest successful attempt returned.
    pub result: Option<Json>,
    /// How far an attempt said that it had got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Json>,
    /// Oldest first.
    pub log: Vec<LogEntry>,
}

/// Puts a job together from what a store holds. `beside` is a result that is kept outside the log.
pub fn assemble(state: JobState, payload: Json, beside: Option<Json>, log: Vec<LogEntry>) -> Job {
    let result = logged_result(&log).cloned().or(beside).filter(|result| !result.is_null());
    Job { checkpoint: state.details.marks.checkpoint(), state, payload, result, log }
}

/// Returns the result if a store must keep it beside the log, because the log does not hold it.
pub fn result_beside(job: &Job) -> Option<&Json> {
    job.result.as_ref().filter(|_| logged_result(&job.log).is_none())
}

fn logged_result(log: &[LogEntry]) -> Option<&Json> {
    log.iter().rev().find(|entry| entry.is_completion())?.data.as_ref()
}

impl Deref for Job {
    type Target = JobState;

    fn deref(&self) -> &JobState {
        &self.state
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

pub fn log_tail(state: JobState, entries: Vec<LogEntry>) -> LogTail {
    LogTail { state, entries }
}
