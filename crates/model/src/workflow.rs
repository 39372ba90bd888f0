//! A workflow as it is read: jobs that were added together, and how they stand.

use serde::{Deserialize, Serialize};

use crate::{Counts, JobId, JobState, QueueName, Status, Time, WorkflowId};

/// How a workflow stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WorkflowState {
    /// A job is unfinished.
    Running,
    /// All its jobs completed.
    Completed,
    /// All are finished, and one gave up.
    Failed,
    /// All are finished, none gave up, and one was cancelled.
    Cancelled,
}

named_choices!(
    WorkflowState: Running = "running", Completed = "completed", Failed = "failed", Cancelled = "cancelled"
);

pub fn state(counts: &Counts) -> WorkflowState {
    if crate::summary::unfinished(counts) > 0 {
        WorkflowState::Running
    } else if counts.terminated > 0 {
        WorkflowState::Failed
    } else if counts.cancelled > 0 {
        WorkflowState::Cancelled
    } else {
        WorkflowState::Completed
    }
}

/// A workflow without its jobs: what lists carry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkflowSummary {
    /// Unique within the store.
    pub id: WorkflowId,
    /// A label to find it by. The id, unless one was given.
    pub name: String,
    /// How it stands.
    pub state: WorkflowState,
    /// Its jobs by status. Every waiting job counts as ready.
    pub counts: Counts,
    /// The queues that hold its jobs.
    pub queues: Vec<QueueName>,
    /// When it was added.
    pub date_created: Time,
}

pub fn summary(
    id: WorkflowId,
    name: String,
    queues: Vec<QueueName>,
    date: Time,
    counts: Counts,
) -> WorkflowSummary {
    WorkflowSummary { id, name, state: state(&counts), counts, queues, date_created: date }
}

/// A workflow with one page of its jobs. It derefs to its [`WorkflowSummary`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Workflow {
    /// Its name, state and counts.
    #[serde(flatten)]
    pub summary: WorkflowSummary,
    /// Up to 500, in the order of adding.
    pub jobs: Vec<WorkflowJob>,
    /// The cursor of the next page of jobs, if there is one.
    pub next: Option<String>,
}

impl std::ops::Deref for Workflow {
    type Target = WorkflowSummary;

    fn deref(&self) -> &WorkflowSummary {
        &self.summary
    }
}

pub fn with_jobs(summary: WorkflowSummary, jobs: &[JobState], next: Option<String>) -> Workflow {
    let listed = |job: &JobState| WorkflowJob {
        key: job.details.workflow.as_ref().map(|member| member.key.clone()).unwrap_or_default(),
        queue: job.queue.clone(),
        id: job.id,
        status: job.status,
        after: job.details.after.iter().map(key_or_id).collect(),
    };
    Workflow { summary, jobs: jobs.iter().map(listed).collect(), next }
}

/// What a predecessor is called in a handler's inputs, and in a workflow's `after`.
pub fn key_or_id(job: &crate::JobRef) -> String {
    job.key.clone().unwrap_or_else(|| job.id.to_string())
}

/// One job of a workflow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WorkflowJob {
    /// Its key. A job that another one added has its id as its key.
    pub key: String,
    /// The queue that holds it.
    pub queue: QueueName,
    /// Its id there.
    pub id: JobId,
    /// Where it is in its life.
    pub status: Status,
    /// The keys of the jobs that it waits for, or the ids of those outside the workflow.
    pub after: Vec<String>,
}

/// One page of workflows, the newest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WorkflowPage {
    /// At most 50. With a filter a page can be short, or empty, and still have a next one.
    pub workflows: Vec<WorkflowSummary>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}
