//! Writes the resolver's changes, and [hands](crate::handover) the jobs that they unblock to an idle worker.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::{Change, JobId, JobState, Result, Status};
use jobdeck_store::{Applied, Batch};

use crate::context::QueueContext;

/// A job, and the change to make to it.
type Step<'a> = (&'a Arc<JobState>, &'a Change);

/// Says what became of each change. A job that a worker has claimed at once comes back active.
pub(super) async fn commit(
    queue: &QueueContext,
    steps: Vec<Step<'_>>,
    is_bulk: bool,
) -> Result<Vec<Option<Applied>>> {
    let (now, handover) = (queue.store().now(), &queue.shared.handover);
    let makes_due = |change: &Change| {
        change
            .update()
            .is_some_and(|update| update.status == Some(Status::Waiting) && update.date_enable <= Some(now))
    };
    let due: Vec<Step<'_>> = steps.iter().copied().filter(|(_, change)| makes_due(change)).collect();
    if queue.store().keeps_write_order() {
        let jobs = || due.iter().filter_map(|(job, change)| change.applied_to(job)).map(Arc::new).collect();
        return handover
            .around(due.len(), jobs, |claim_follows| write(queue, &steps, claim_follows, is_bulk))
            .await;
    }
    let jobs = || due.iter().map(|&(job, change)| (job.clone(), change.clone())).collect();
    let claimed: HashMap<JobId, Arc<JobState>> =
        handover.offer(due.len(), jobs).await.into_iter().map(|job| (job.id, job)).collect();
    let made_by_claim = |(job, change): &Step<'_>| claimed.get(&job.id).filter(|_| makes_due(change));
    let rest: Vec<Step<'_>> = steps.iter().copied().filter(|step| made_by_claim(step).is_none()).collect();
    let mut written = write(queue, &rest, false, is_bulk).await?.into_iter();
    let outcome = |step: &Step<'_>| match made_by_claim(step) {
        Some(state) => Some(Applied { state: state.clone(), payload: None }),
        None => written.next().flatten(),
    };
    Ok(steps.iter().map(outcome).collect())
}

async fn write(
    queue: &QueueContext,
    steps: &[Step<'_>],
    claim_follows: bool,
    is_bulk: bool,
) -> Result<Vec<Option<Applied>>> {
    let changes: Vec<Change> = steps.iter().map(|&(_, change)| change.clone()).collect();
    queue.commit(Arc::new(Batch { claim_follows, is_bulk, ..queue.batch(changes) })).await
}
