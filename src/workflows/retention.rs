//! Retention takes a workflow as a whole, once all its jobs are past the longest retention that its queues have for
//! any of the ways in which its jobs ended.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{
    ErrorKind, JobState, QueueSettings, Result, Retention, StatusFilter, WorkflowId, WorkflowState, job,
    status, time,
};

use super::actions::{Action, act};
use super::reading::{jobs, summary};
use super::record::Record;
use crate::context::QueueContext;
use crate::dependencies::needed_among;

/// A finished workflow stays at least this long, so that whoever waits for it can read how it ended.
const SHORTEST_RETENTION: Duration = Duration::from_secs(3);
const LONG: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pruned {
    Removed(usize),
    /// It may go at any moment, so it is worth looking again soon.
    NotYet,
    NotForLong,
    /// There is no such workflow, so retention takes its jobs one by one.
    Unknown,
}

/// Removes the workflow if its time has come.
pub(crate) async fn prune(any: &QueueContext, id: WorkflowId) -> Result<Pruned> {
    let store = any.store();
    let Some(record) = Record::find(store, id).await? else { return Ok(Pruned::Unknown) };
    let mut queues: Vec<Arc<QueueSettings>> = Vec::new();
    for name in &record.queues {
        match any.sibling(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            queue => queues.push(queue?.settings()),
        }
    }
    let is_soon = |age: &Duration| time::after(record.date, *age) <= time::after(store.now(), LONG);
    // This first look saves counting the jobs of most workflows.
    if longest_of(queues.iter().map(|queue| queue.shortest_retention())).filter(is_soon).is_none() {
        return Ok(Pruned::NotForLong);
    }
    let workflow = summary(store, record.clone()).await?;
    if workflow.state == WorkflowState::Running {
        return Ok(Pruned::NotYet);
    }
    let endings =
        status::FINISHED.into_iter().filter(|status| workflow.counts.of(StatusFilter::Only(*status)) > 0);
    let retentions = endings.flat_map(|status| queues.iter().map(move |queue| queue.retention(status)));
    let Some(longest) = longest_of(retentions).filter(is_soon) else { return Ok(Pruned::NotForLong) };
    let jobs: Vec<Arc<JobState>> = jobs(store, &record).await?.into_iter().map(Arc::new).collect();
    let is_past = |job: &Arc<JobState>| {
        job.status.is_finished() && time::after(job::listed_date(job), longest) <= store.now()
    };
    if !jobs.iter().all(is_past) || needed_among(store, &jobs).await?.contains(&true) {
        return Ok(Pruned::NotYet);
    }
    act(any, record, Action::Prune).await.map(Pruned::Removed)
}

/// `None` if one of them is for ever.
fn longest_of(mut retentions: impl Iterator<Item = Retention>) -> Option<Duration> {
    retentions.try_fold(SHORTEST_RETENTION, |longest, retention| match retention {
        Retention::For(age) => Some(longest.max(age)),
        _ => None,
    })
}
