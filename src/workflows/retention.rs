//! Retention takes a workflow as a whole, once all its jobs are past the longest retention among its queues.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{ErrorKind, JobState, Result, Retention, WorkflowId, WorkflowState, job, time};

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
    let mut longest = SHORTEST_RETENTION;
    for name in &record.queues {
        match any.sibling(name).await.map(|queue| queue.settings().retention()) {
            Ok(Retention::For(age)) => longest = longest.max(age),
            Ok(_) => return Ok(Pruned::NotForLong),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    if time::after(record.date, longest) > time::after(store.now(), LONG) {
        return Ok(Pruned::NotForLong);
    }
    if summary(store, record.clone()).await?.state == WorkflowState::Running {
        return Ok(Pruned::NotYet);
    }
    let jobs: Vec<Arc<JobState>> = jobs(store, &record).await?.into_iter().map(Arc::new).collect();
    let is_past = |job: &Arc<JobState>| {
        job.status.is_finished() && time::after(job::listed_date(job), longest) <= store.now()
    };
    if !jobs.iter().all(is_past) || needed_among(store, &jobs).await?.contains(&true) {
        return Ok(Pruned::NotYet);
    }
    act(any, record, Action::Prune).await.map(Pruned::Removed)
}
