//! How a job begins.

use super::change::Stamp;
use crate::{EventKind, Job, JobId, JobState, NewJob, QueueName, Settings, Status, job, json, log_format};

const ABANDONED: &str = "Abandoned add";

/// Builds the job to insert, over the queue's `defaults`. It gets `spare_id` unless it brings an id of its own.
pub fn add(job: NewJob, spare_id: JobId, queue: &QueueName, defaults: &Settings, stamp: &Stamp) -> Job {
    let id = job.id.unwrap_or(spare_id);
    let mut state = job::new_state(id, queue.clone(), stamp.now, stamp.writer.clone());
    (state.name, state.unique_key) = (job::name_or_id(None, id), job.unique_key);
    defaults.apply_to(&mut state, stamp.now);
    job.settings.apply_to(&mut state, stamp.now);
    let log = vec![log_format::render(&stamp.event(&state, EventKind::Added))];
    Job { state, payload: job.payload, result: None, log }
}

/// A cancelled job that takes the id of an add which was cut short, so that the add cannot land later.
pub fn abandoned(id: JobId, queue: &QueueName, stamp: &Stamp) -> Job {
    let payload = json::from_value(&serde_json::json!({}));
    let empty = NewJob { id: None, unique_key: None, payload, settings: Settings::default() };
    let mut job = add(empty.name(ABANDONED), id, queue, &Settings::default(), stamp);
    job.state =
        JobState { status: Status::Cancelled, date_finished: Some(stamp.now), revision: 2, ..job.state };
    let reason = Some("Its process stopped while adding it, and another job took its unique key".to_owned());
    job.log.push(log_format::render(&stamp.event(&job.state, EventKind::Cancelled { reason })));
    job
}

pub fn is_abandoned(job: &JobState) -> bool {
    job.status == Status::Cancelled && job.name == ABANDONED && job.unique_key.is_none() && job.revision == 2
}
