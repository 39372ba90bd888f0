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

/// Removes the workflow if its time has come, and says how many jobs that was. `None` if there is no such workflow, as
/// for imported jobs, which retention then takes one by one.
pub(crate) async fn prune(any: &QueueContext, id: WorkflowId) -> Result<Option<usize>> {
    let store = any.store();
    let Some(record) = Record::find(store, id).await? else { return Ok(None) };
    let mut longest = SHORTEST_RETENTION;
    for name in &record.queues {
        match any.sibling(name).await.map(|queue| queue.settings().retention()) {
            Ok(Retention::For(age)) => longest = longest.max(age),
            Ok(_) => return Ok(Some(0)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    if summary(store, record.clone()).await?.state == WorkflowState::Running {
        return Ok(Some(0));
    }
    let jobs: Vec<Arc<JobState>> = jobs(store, &record).await?.into_iter().map(Arc::new).collect();
    let is_past = |job: &Arc<JobState>| {
        job.status.is_finished() && time::after(job::listed_date(job), longest) <= store.now()
    };
    if !jobs.iter().all(is_past) || needed_among(store, &jobs).await?.contains(&true) {
        return Ok(Some(0));
    }
    act(any, record, Action::Prune).await.map(|()| Some(jobs.len()))
}
