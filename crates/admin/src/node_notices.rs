//! Gathers the notices about workers of the Node library rethinkdb-job-queue. Only a queue on RethinkDB has any.

use jobdeck::internals::QueueContext;
use jobdeck_model::{JobState, NodeNotices, NodeWorker, Result, Time};
use jobdeck_store::rethinkdb::NodeLibrary;

fn library(queue: &QueueContext) -> Option<NodeLibrary<'_>> {
    NodeLibrary::of(queue.store(), queue.name())
}

/// Lists the queue's Node workers, the most recently seen first.
pub async fn workers(queue: &QueueContext) -> Result<Vec<NodeWorker>> {
    let Some(node) = library(queue) else { return Ok(Vec::new()) };
    node.workers().await
}

/// When a Node worker last took one of the queue's jobs.
pub async fn last_seen(queue: &QueueContext) -> Result<Option<Time>> {
    Ok(workers(queue).await?.first().map(|worker| worker.last_seen))
}

pub(crate) async fn blocker(queue: &QueueContext) -> Result<Option<JobState>> {
    let Some(node) = library(queue) else { return Ok(None) };
    node.blocker().await
}

/// Gathers the notices about one job. Most matter only if the job `is_unattended`: it is pending, and its queue has no
/// pause and no Jobdeck worker.
pub(crate) async fn about(queue: &QueueContext, job: &JobState, is_unattended: bool) -> Result<NodeNotices> {
    let Some(node) = library(queue) else { return Ok(NodeNotices::default()) };
    let mut notices =
        NodeNotices { overwritten_cancel: node.overwritten_cancel(job).await?, ..NodeNotices::default() };
    notices.ignores_group =
        job.details.group.is_some() && !job.status.is_finished() && last_seen(queue).await?.is_some();
    if is_unattended {
        (notices.last_seen, notices.is_busy) = (last_seen(queue).await?, node.is_busy().await?);
        notices.blocker = node.blocker().await?.filter(|_| !notices.is_busy);
    }
    Ok(notices)
}
