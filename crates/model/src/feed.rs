//! What a queue's change feed tells its readers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::request::request;
use crate::{Error, JobId, JobState, QueueName, Status};

/// Something that happened in a queue. Job and pause events come from every process that uses the store.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// A job changed, and this is its state afterwards.
    Job(JobEvent, Arc<JobState>),
    /// A job was removed.
    Removed(JobId),
    /// The queue was paused for every worker.
    Paused,
    /// The pause ended.
    Resumed,
    /// A review in this process failed or removed jobs.
    Reviewed(Reviewed),
    /// This process removed every job.
    Reset,
    /// This process deleted the queue.
    Dropped,
    /// The worker with this id, in this process, changed state.
    Worker(WorkerEvent, Arc<str>),
    /// Background work in this process met an error, and will try again.
    Error(Error),
    /// Events were missed, because the reader fell behind or the store was away. Read again what you need.
    Resync,
}

/// What happened to a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobEvent {
    /// It was added.
    Added,
    /// An attempt started.
    Active,
    /// Its attempt reported progress, and perhaps logged too.
    Progress,
    /// Its attempt logged.
    Log,
    /// An attempt succeeded. A job that repeats is waiting again.
    Completed,
    /// An attempt failed, and the job will run again.
    Failed,
    /// An attempt failed, and the job gave up.
    Terminated,
    /// It was cancelled.
    Cancelled,
    /// It was retried.
    Retried,
    /// It was edited, delayed, passed back, or given a log entry between attempts.
    Updated,
    /// The jobs that it waited for have ended. A job that starts in the same write has only [`Active`](Self::Active).
    Unblocked,
}

/// What a worker did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerEvent {
    /// It is ready for jobs.
    Started,
    /// It has finished all that it had, and found nothing more.
    Idle,
    /// It was paused by itself, not with the whole queue.
    Paused,
    /// That pause ended.
    Resumed,
    /// It takes no more jobs, and is draining.
    Stopping,
    /// It has stopped.
    Stopped,
}

/// What one review did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reviewed {
    /// Attempts failed because their worker died or their lease ran out.
    pub failed: usize,
    /// Finished jobs removed by retention.
    pub removed: usize,
}

request! {
    /// Which events a reader of the server's streams wants. With neither field, it gets those of every queue.
    #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
    pub struct Watch {
        /// A queue's name.
        "queue" => pub queue: Option<QueueName>,
        /// A job's id. Its new log entries come too.
        "job" => pub job: Option<JobId>,
    }
}

/// Says what happened to a job from its states alone, which is all that a store's feed has of another process's write.
pub fn job_event(before: Option<&JobState>, after: &JobState) -> JobEvent {
    let Some(before) = before else { return JobEvent::Added };
    let same_step = before.status == after.status && before.process_count == after.process_count;
    match after.status {
        Status::Active if same_step && before.progress != after.progress => JobEvent::Progress,
        Status::Active if same_step && before.revision == after.revision => JobEvent::Progress,
        Status::Active if same_step => JobEvent::Log,
        _ if same_step => JobEvent::Updated,
        Status::Active => JobEvent::Active,
        Status::Completed => JobEvent::Completed,
        Status::Failed => JobEvent::Failed,
        Status::Terminated => JobEvent::Terminated,
        Status::Cancelled => JobEvent::Cancelled,
        Status::Blocked => JobEvent::Retried,
        Status::Waiting if before.status == Status::Blocked => JobEvent::Unblocked,
        Status::Waiting if before.status != Status::Active => JobEvent::Retried,
        Status::Waiting if after.pass_backs > before.pass_backs => JobEvent::Updated,
        Status::Waiting if after.date_finished < after.date_started => JobEvent::Updated,
        Status::Waiting if after.error.is_some() => JobEvent::Failed,
        Status::Waiting => JobEvent::Completed,
    }
}
