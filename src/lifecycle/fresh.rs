//! How a job begins.

use std::time::Duration;

use super::Stamp;
use crate::model::edit::Settings;
use crate::model::{message, time};
use crate::{Job, JobId, JobState, Json, LogEntry, NewJob, QueueName, Status};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
pub(crate) const DEFAULT_RETRY_MAX: u32 = 3;
pub(crate) const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(600);
pub(crate) const DEFAULT_REPEAT_DELAY: Duration = Duration::from_secs(300);
const ABANDONED: &str = "Abandoned add";

/// `spare_id` is used unless the job brings its own.
pub(crate) fn add(
    job: NewJob,
    spare_id: JobId,
    queue: &QueueName,
    defaults: &Settings,
    stamp: &Stamp,
) -> Job {
    let NewJob { id, unique_key, payload, settings: own } = job;
    let id = id.unwrap_or(spare_id);
    let duration = |own: Option<Duration>, of_queue: Option<Duration>, default: Duration| {
        time::whole_ms_of(own.or(of_queue).unwrap_or(default))
    };
    let state = JobState {
        id,
        queue: queue.clone(),
        name: name_or_id(own.name, id),
        unique_key,
        status: Status::Waiting,
        priority: own.priority.or(defaults.priority).unwrap_or_default(),
        date_created: stamp.now,
        date_enable: own.start.map_or(stamp.now, |start| start.resolve(stamp.now)),
        date_started: None,
        date_finished: None,
        timeout: duration(own.timeout, defaults.timeout, DEFAULT_TIMEOUT),
        retry_max: own.retry_max.or(defaults.retry_max).unwrap_or(DEFAULT_RETRY_MAX),
        retry_delay: duration(own.retry_delay, defaults.retry_delay, DEFAULT_RETRY_DELAY),
        backoff: own.backoff.or(defaults.backoff).unwrap_or_default(),
        retry_count: 0,
        repeat: own.repeat.or(defaults.repeat).unwrap_or_default(),
        repeat_delay: duration(own.repeat_delay, defaults.repeat_delay, DEFAULT_REPEAT_DELAY),
        process_count: 0,
        pass_backs: 0,
        progress: 0.0,
        queue_id: stamp.writer.clone(),
        worker: None,
        error: None,
        revision: 1,
    };
    let added = LogEntry { data: Some(Json::default()), ..stamp.entry(&state, message::ADDED) };
    Job { state, payload, result: None, log: vec![added] }
}

/// A cancelled job that takes the id of an add which was cut short.
pub(crate) fn abandoned(id: JobId, queue: &QueueName, stamp: &Stamp) -> Job {
    let payload = Json::from_value(&serde_json::json!({}));
    let empty = NewJob { id: None, unique_key: None, payload, settings: Settings::default() };
    let mut job = add(empty.name(ABANDONED), id, queue, &Settings::default(), stamp);
    job.state =
        JobState { status: Status::Cancelled, date_finished: Some(stamp.now), revision: 2, ..job.state };
    job.log.push(
        stamp.entry(&job.state, "Its process stopped while adding it, and another job took its unique key"),
    );
    job
}

pub(crate) fn is_abandoned(job: &JobState) -> bool {
    job.status == Status::Cancelled && job.name == ABANDONED && job.unique_key.is_none() && job.revision == 2
}

pub(crate) fn name_or_id(name: Option<String>, id: JobId) -> String {
    name.filter(|name| !name.is_empty()).unwrap_or_else(|| id.to_string())
}
