//! Reads and sets a job's [`Details`], and the marks among them.

use std::sync::Arc;

use serde::Serialize;

use crate::{
    DetailFields, Details, JobId, JobRef, JobState, Json, Marks, Membership, QueueName, Status, Time,
    Traceparent, WorkflowId,
};

pub fn job_ref(queue: QueueName, id: JobId) -> JobRef {
    JobRef { queue, id, key: None }
}

pub fn membership(id: WorkflowId, name: &str, key: String) -> Membership {
    Membership { id, name: name.to_owned(), key }
}

pub fn ref_to(job: &JobState) -> JobRef {
    job_ref(job.queue.clone(), job.id)
}

/// Whether the job is known to have no details. Stores use it to skip work.
pub fn is_plain(job: &JobState) -> bool {
    job.details.0.is_none()
}

pub fn marks(job: &JobState) -> &Marks {
    &job.details.marks
}

pub fn fields_mut(job: &mut JobState) -> &mut DetailFields {
    Arc::make_mut(job.details.0.get_or_insert_default())
}

pub fn marks_mut(job: &mut JobState) -> &mut Marks {
    &mut fields_mut(job).marks
}

/// Puts together what a store holds.
pub fn with_marks(fields: DetailFields, marks: Marks) -> Details {
    DetailFields { marks, ..fields }.into()
}

pub fn checkpoint(job: &JobState) -> Option<Json> {
    marks(job).checkpoint()
}

/// The job's place in the order of its group, in microseconds.
pub fn place(job: &JobState) -> i64 {
    marks(job).place.unwrap_or(job.date_created.timestamp_micros())
}

/// Whether other jobs may be waiting for this one.
pub fn may_be_awaited(job: &JobState) -> bool {
    !marks(job).needed_in.is_empty() || job.details.added_by.is_some()
}

/// Declares the details that a change can set, each by itself, since different writers set different ones. A variant
/// serializes as its field's name and value.
macro_rules! settable {
    ($($variant:ident($type:ty) => $($field:ident).+,)*) => {
        #[derive(Debug, Clone, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Detail {
            $($variant($type),)*
        }

        impl Detail {
            pub fn apply_to(&self, job: &mut JobState) {
                match self {
                    $(Self::$variant(value) => fields_mut(job).$($field).+.clone_from(value),)*
                }
            }
        }
    };
}

settable! {
    Added(Vec<JobRef>) => added,
    CancelledBy(Option<JobRef>) => cancelled_by,
    Traceparent(Option<Traceparent>) => traceparent,
    Place(Option<i64>) => marks.place,
    NeededIn(Vec<QueueName>) => marks.needed_in,
    KeepUntil(Option<Time>) => marks.keep_until,
    Watch(Option<JobId>) => marks.watch,
    Ended(Vec<(JobId, Status)>) => marks.ended,
    DelayMs(Option<u64>) => marks.delay_ms,
    Retried(Option<Time>) => marks.retried,
    IsImported(bool) => marks.is_imported,
    FollowUps(Option<u32>) => marks.follow_ups,
    Checkpoint(Option<String>) => marks.checkpoint,
}
