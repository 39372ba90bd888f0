//! Writes the resolver's changes to one queue, but for the unblockings that an idle worker [takes over](crate::handover).

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use jobdeck_model::{Change, JobId, JobState, Result, Status};
use jobdeck_store::Batch;

use crate::context::QueueContext;
use crate::handover::Step;

/// A larger write would outlast the handlers of the jobs that the one before it unblocked, and so hold up their outcomes.
const MOST_PER_WRITE: usize = 80;
/// The next write is sent before the last is answered, so that the store can work on it while those workers run.
const WRITES_AT_ONCE: usize = 2;

/// Returns each job as its change leaves it, or `None` if that was refused. A job that a worker has claimed is active.
pub(super) async fn commit(queue: &QueueContext, steps: &[Step<'_>]) -> Result<Vec<Option<Arc<JobState>>>> {
    let now = queue.store().now();
    let makes_due = |(_, change): &Step<'_>| {
        change
            .update()
            .is_some_and(|update| update.status == Some(Status::Waiting) && update.date_enable <= Some(now))
    };
    let mut due: Vec<Step<'_>> = steps.iter().copied().filter(makes_due).collect();
    due.sort_by_key(|(job, _)| job.priority);
    let claimed: HashMap<JobId, Arc<JobState>> =
        queue.shared.handover.offer(&due).await.into_iter().map(|job| (job.id, job)).collect();

    let rest: Vec<&Change> =
        steps.iter().filter(|(job, _)| !claimed.contains_key(&job.id)).map(|(_, change)| *change).collect();
    let mut written = write(queue, &rest).await?.into_iter();
    Ok(steps
        .iter()
        .map(|(job, _)| claimed.get(&job.id).cloned().or_else(|| written.next().flatten()))
        .collect())
}

async fn write(queue: &QueueContext, changes: &[&Change]) -> Result<Vec<Option<Arc<JobState>>>> {
    let is_bulk: bool = changes.len() > MOST_PER_WRITE;
    let write_part = |part: &[&Change]| {
        queue.commit(Arc::new(Batch { is_bulk, ..queue.batch(part.iter().copied().cloned().collect()) }))
    };
    let writes: Vec<_> = changes.chunks(MOST_PER_WRITE).map(write_part).collect();
    let applied = stream::iter(writes).buffered(WRITES_AT_ONCE).try_concat().await?;
    Ok(applied.into_iter().map(|applied| applied.map(|applied| applied.state)).collect())
}
