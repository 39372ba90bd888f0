//! How a job begins.

use std::collections::HashMap;

use super::change::Stamp;
use crate::{
    EventKind, Job, JobId, JobRef, JobState, NewJob, QueueName, Repeat, RunIf, Settings, Status, WorkflowId,
    details, job, json, log_format, new_job, time,
};

const ABANDONED: &str = "Abandoned add";

/// Builds the job to insert, over the queue's `defaults`. It gets `spare_id` unless it brings an id of its own.
pub fn add(job: NewJob, spare_id: JobId, queue: &QueueName, defaults: &Settings, stamp: &Stamp) -> Job {
    let id = new_job::chosen_id(&job, queue).unwrap_or(spare_id);
    let mut state = job::new_state(id, queue.clone(), stamp.now, stamp.writer.clone());
    state.name = job::name_or_id(None, id);
    defaults.apply_to(&mut state, stamp.now);
    job.settings.apply_to(&mut state, stamp.now);
    if new_job::replaces(&job) {
        state.repeat = Repeat::Never;
    }
    if let Some(most) = job.max_delay {
        state.date_enable = state.date_enable.min(time::after(stamp.now, most));
        details::marks_mut(&mut state).max_delay_ms = Some(time::ms(most).unsigned_abs());
    }
    if let Some(time) = job.kept_for {
        details::marks_mut(&mut state).keep_until = Some(time::after(stamp.now, time));
    }
    if job.idempotency_key.is_some() {
        details::fields_mut(&mut state).idempotency_key = job.idempotency_key;
    }
    if job.traceparent.is_some() {
        details::fields_mut(&mut state).traceparent = job.traceparent;
    }
    state.unique_key = job.unique_key;
    let log = vec![log_format::render(&stamp.event(&state, EventKind::Added))];
    Job { state, payload: job.payload, result: None, checkpoint: None, log }
}

/// Like [`add`], for a job that waits for `after`, if there are any.
pub fn add_after(
    job: NewJob,
    after: Vec<JobRef>,
    id: JobId,
    queue: &QueueName,
    defaults: &Settings,
    stamp: &Stamp,
) -> Job {
    let (run_if, delay) = (job.run_if.unwrap_or_default(), job.settings.delay);
    let mut added = add(job, id, queue, defaults, stamp);
    if !after.is_empty() {
        block(&mut added, after, run_if);
        details::marks_mut(&mut added.state).delay_ms = delay.map(|delay| time::ms(delay).unsigned_abs());
    }
    added
}

/// Makes a job that is not yet stored wait for others.
pub(super) fn block(job: &mut Job, after: Vec<JobRef>, run_if: RunIf) {
    job.state.status = Status::Blocked;
    job.log.iter_mut().for_each(|entry| entry.status = Some(Status::Blocked));
    let fields = details::fields_mut(&mut job.state);
    fields.marks.watch = after.last().map(|last| last.id);
    (fields.after, fields.run_if) = (after, Some(run_if));
}

/// Makes a job that is not yet stored one of a batch that is added together: a workflow's, or an attempt's.
pub fn join_batch(job: &mut Job, batch: JobId, workflow: Option<(WorkflowId, &str, String)>) {
    job.state.repeat = Repeat::Never;
    let fields = details::fields_mut(&mut job.state);
    fields.marks.batch = Some(batch);
    fields.workflow = workflow.map(|(id, name, key)| details::membership(id, name, key));
}

/// Has each job of one add name the one before it in its group. A unique key may keep a job out, so that one is passed over.
pub fn line_up(jobs: &mut [Job]) {
    let mut last: HashMap<String, JobId> = HashMap::new();
    for job in jobs {
        let Some(group) = job.details.group.clone() else { continue };
        details::marks_mut(&mut job.state).behind = last.get(&group).copied();
        last.extend(job.unique_key.is_none().then_some((group, job.id)));
    }
}

/// A cancelled job that takes the id of an add which was cut short, so that the add cannot land later.
pub fn abandoned(id: JobId, queue: &QueueName, stamp: &Stamp) -> Job {
    let payload = json::from_value(&serde_json::json!({}));
    let empty = new_job::with_payload(payload);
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
