//! Applies an operation's action to one step: a batch of its chosen jobs.
//!
//! Each job is changed at most once, although a runner that dies before saving its progress leaves the step to be taken
//! again. The operation signs its log entries with a writer id of its own, so such an entry after the chosen revision
//! shows that the job is done. Without that check, a job that was retried and has run since could be retried again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jobdeck::internals::{QueueContext, UniqueKeys};
use jobdeck_model::{
    Actor, BulkAction, Change, Edit, ErrorKind, JobId, JobState, Operation, Result, Stamp, Status, lifecycle,
};

use super::chosen::Chosen;
use super::outcomes::attempts;
use super::stored::Stored;

/// A job that changes between the read and the write is read again, up to this many reads in all.
const TRIES: usize = 10;

/// Acts on `jobs`, and returns those that are done, with their [`attempts`]. The others count as skipped. `in_doubt`
/// says that an earlier runner may already have changed some of them.
pub(super) async fn take(
    queue: &QueueContext,
    stored: &Stored,
    jobs: &[Chosen],
    in_doubt: bool,
) -> Result<Vec<(JobId, u32)>> {
    let (mut left, mut done): (Vec<Chosen>, Vec<(JobId, u32)>) = (jobs.to_vec(), Vec::new());
    let operation = &stored.operation;
    // A cancel logs its reason as the entry's message, so the actor does not repeat it.
    let reason = operation.terms.reason.clone().filter(|_| operation.action != BulkAction::Cancel);
    let actor = Arc::new(Actor { name: operation.by.clone(), reason, ..Actor::default() });
    for tried in 0..TRIES {
        let ids: Vec<JobId> = left.iter().map(|Chosen(id, ..)| *id).collect();
        let states: HashMap<JobId, JobState> =
            queue.store().states(queue.name(), &ids).await?.into_iter().map(|job| (job.id, job)).collect();
        let stamp =
            Stamp { actor: Some(actor.clone()), ..Stamp::new(stored.writer.clone(), queue.store().now()) };
        let mut planned: Vec<(Chosen, Change)> = Vec::new();
        let mut keys: HashSet<&String> = HashSet::new();
        for chosen @ Chosen(id, status, _) in left {
            let job = states.get(&id);
            if (in_doubt || tried > 0) && is_already_done(queue, stored, chosen, job).await? {
                done.push((id, job.map_or(0, attempts)));
            } else if let Some(job) = job.filter(|job| is_back_with_predecessor(operation, status, job)) {
                let has_run = job.date_started >= Some(operation.date_created);
                done.push((id, attempts(job).saturating_sub(has_run.into())));
            } else if let Some(job) = job
                && let Some(change) = change(operation, status, job, &stamp)
            {
                // Of the finished jobs that share a unique key, only the first is retried, since only one can hold it.
                if operation.action == BulkAction::Retry
                    && job.status.is_finished()
                    && job.unique_key.as_ref().is_some_and(|key| !keys.insert(key))
                {
                    continue;
                }
                match (UniqueKeys { queue }).keep_key(job, &change).await {
                    Ok(()) => planned.push((chosen, change)),
                    Err(error) if error.kind() == ErrorKind::Conflict => {}
                    Err(error) => return Err(error),
                }
            }
        }
        if planned.is_empty() {
            break;
        }
        let (chosen, changes): (Vec<Chosen>, Vec<Change>) = planned.into_iter().unzip();
        left = Vec::new();
        for (chosen, applied) in chosen.into_iter().zip(queue.apply(changes).await?) {
            match applied {
                Some(applied) => done.push((chosen.0, attempts(&applied.state))),
                None => left.push(chosen),
            }
        }
    }
    Ok(done)
}

async fn is_already_done(
    queue: &QueueContext,
    stored: &Stored,
    chosen: Chosen,
    job: Option<&JobState>,
) -> Result<bool> {
    let Chosen(id, _, revision) = chosen;
    Ok(match job {
        None => stored.operation.action == BulkAction::Delete,
        Some(job) if job.revision == revision => false,
        Some(_) => (queue.store().log_since(queue.name(), id, revision).await?)
            .is_some_and(|tail| tail.entries.iter().any(|entry| entry.queue_id == stored.writer)),
    })
}

/// Whether a retry finds that a job which it chose has already come back, as one does when its predecessor is retried.
fn is_back_with_predecessor(operation: &Operation, was: Status, job: &JobState) -> bool {
    operation.action == BulkAction::Retry
        && was == Status::Cancelled
        && job.status != was
        && !job.details.after.is_empty()
}

/// Returns the change to make, or `None` to skip the job. `was` is the job's status when it was chosen.
fn change(operation: &Operation, was: Status, job: &JobState, stamp: &Stamp) -> Option<Change> {
    let terms = &operation.terms;
    // Cancelling or deleting a job cancels those that wait for it, and they may come in a later step.
    let went_with_predecessor =
        was == Status::Blocked && job.status == Status::Cancelled && job.details.cancelled_by.is_some();
    match operation.action {
        // Whoever chose a failure did not mean to run a success again, or to undo a cancel.
        BulkAction::Retry
            if job.status != was && matches!(job.status, Status::Completed | Status::Cancelled) =>
        {
            None
        }
        BulkAction::Retry => {
            let dropped = lifecycle::without_checkpoint(job).filter(|_| terms.keep_checkpoint == Some(false));
            Some(lifecycle::retry(job, terms.date_enable.unwrap_or(stamp.now), stamp).ok()?.setting(dropped))
        }
        BulkAction::Cancel if went_with_predecessor => Some(lifecycle::confirm_cancel(job, stamp)),
        BulkAction::Cancel => lifecycle::cancel(job, terms.reason.as_deref(), stamp).ok(),
        BulkAction::Delay => lifecycle::delay(job, terms.date_enable?, stamp).ok(),
        BulkAction::Priority => {
            lifecycle::edit(job, None, &Edit::new().priority(terms.priority?), stamp).ok()
        }
        BulkAction::Delete => {
            (job.status == was || went_with_predecessor).then(|| lifecycle::remove(job, stamp))
        }
    }
}
