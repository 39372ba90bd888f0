//! The reads that workflows and groups need of a store. A queue that uses neither must not pay for them, so a store may
//! build their indexes when they are first asked for.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use jobdeck_model::{Group, JobId, JobState, Json, Priority, QueueName, Result, Status, Time, WorkflowId};

/// Finds a queue's jobs by their links to other jobs.
#[async_trait]
pub trait LinkIndex: Send + Sync {
    /// The jobs that name any of `ids` in this way, each once and in no order.
    async fn dependants(&self, queue: &QueueName, link: Link, ids: &[JobId]) -> Result<Vec<JobState>>;
    /// The workflow's first jobs with a [position](jobdeck_model::Marks::position) past `after`, in that order.
    async fn members(
        &self,
        queue: &QueueName,
        workflow: WorkflowId,
        after: i64,
        limit: usize,
    ) -> Result<Vec<JobState>>;
    /// How many of the workflow's jobs have each status.
    async fn member_counts(&self, queue: &QueueName, workflow: WorkflowId) -> Result<HashMap<Status, u64>>;
    /// The results of those of the jobs that have one, in no order.
    async fn results(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<(JobId, Json)>>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// In [`after`](jobdeck_model::DetailFields::after).
    After,
    /// As the [watch](jobdeck_model::Marks::watch).
    Watch,
}

/// Finds a queue's pending jobs by their groups.
#[async_trait]
pub trait GroupIndex: Send + Sync {
    /// The first pending jobs of the lanes that come after `after`, lane by lane. Lanes are in the order of their
    /// priorities, and within one in any order that stays the same.
    async fn walk_lanes(
        &self,
        queue: &QueueName,
        after: Option<&Lane>,
        limit: usize,
    ) -> Result<Vec<JobState>>;
    /// The first `limit` jobs of each of these lanes.
    async fn lanes(&self, queue: &QueueName, lanes: &[Lane], limit: usize) -> Result<Vec<Vec<JobState>>>;
    /// For each group, its pending job with the earliest [place](jobdeck_model::details::place), whatever its priority.
    async fn first_in_order(&self, queue: &QueueName, groups: &[Arc<str>]) -> Result<Vec<Option<JobState>>>;
    /// Every group that has an unfinished job, in no order.
    async fn groups(&self, queue: &QueueName, now: Time) -> Result<Vec<Group>>;
}

/// The pending jobs of one priority and one group, by due time and then by [place](jobdeck_model::details::place).
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane {
    pub priority: Priority,
    /// Empty for the jobs that have no group.
    pub group: Arc<str>,
}

impl Lane {
    pub fn of(job: &JobState) -> Self {
        Self { priority: job.priority, group: job.details.group.as_deref().unwrap_or_default().into() }
    }

    pub fn has(&self, job: &JobState) -> bool {
        job.priority == self.priority && job.details.group.as_deref().unwrap_or_default() == &*self.group
    }
}
