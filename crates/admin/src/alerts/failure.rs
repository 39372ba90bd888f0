//! Jobs that gave up and workflows that failed.

use std::sync::Arc;

use jobdeck::Jobdeck;
use jobdeck_model::{
    ErrorKind, JobId, JobState, QueueName, Result, Status, Time, WorkflowId, WorkflowState, job, limits,
};
use jobdeck_store::Span;

/// One time that a job gave up or a workflow failed. After a retry, the same id can fail again with another date.
#[derive(Debug, Clone)]
pub struct Failure {
    /// The job's or the workflow's.
    pub id: JobId,
    pub date: Time,
    /// The job that gave up.
    pub job: Arc<JobState>,
}

impl Failure {
    pub fn of(job: Arc<JobState>) -> Self {
        Self { id: job.id, date: job::listed_date(&job), job }
    }
}

/// The latest page of the queue's jobs that gave up at `since` or later.
pub async fn given_up_since(client: &Jobdeck, queue: &QueueName, since: Time) -> Result<Vec<Arc<JobState>>> {
    let span = Span { keys: -Span::FAR..=-since.timestamp_millis(), ..Span::whole(Some(Status::Terminated)) };
    match client.connection().store.list(queue, &span, limits::PAGE_ROWS).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        rows => Ok(rows?.into_iter().map(|(_, job)| Arc::new(job.state)).collect()),
    }
}

/// What has become of a workflow since one of its jobs gave up.
pub enum Verdict {
    Failed(Failure),
    /// Other jobs of it are still unfinished.
    NotYet,
    /// The job has been retried or removed.
    Recovered,
}

pub async fn judge_workflow(client: &Jobdeck, id: WorkflowId, job: Arc<JobState>) -> Result<Verdict> {
    let failure = Failure { id, ..Failure::of(job) };
    let read = async {
        let workflow = client.workflows().get(id).await?;
        Result::<Verdict>::Ok(match workflow.state {
            WorkflowState::Failed => {
                let ended = client.workflows().jobs(id).await?.iter().map(job::listed_date).max();
                Verdict::Failed(Failure { date: ended.unwrap_or(failure.date), ..failure.clone() })
            }
            _ if workflow.counts.terminated > 0 => Verdict::NotYet,
            _ => Verdict::Recovered,
        })
    };
    match read.await {
        // A short retention can take it between two looks.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Verdict::Failed(failure)),
        verdict => verdict,
    }
}
