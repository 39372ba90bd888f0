//! Acts on a handful of an operation's jobs, each once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jobdeck::internals::{QueueContext, UniqueKeys};
use jobdeck_model::{
    Actor, BulkAction, Change, Edit, ErrorKind, JobId, JobState, Operation, Result, Stamp, Status, lifecycle,
};

use super::chosen::Chosen;
use super::outcomes::attempts;
use super::stored::Stored;

/// A job that changes between the read and the write is read again.
const TRIES: usize = 10;

/// Returns the jobs that are done, with their [`attempts`]. The others are skipped.
/// If they are `in_doubt`, an earlier try at this step may have changed some of them.
pub(super) async fn take(
    queue: &QueueContext,
    stored: &Stored,
    jobs: &[Chosen],
    in_doubt: bool,
) -> Result<Vec<(JobId, u32)>> {
    let (mut left, mut done): (Vec<Chosen>, Vec<(JobId, u32)>) = (jobs.to_vec(), Vec::new());
    let operation = &stored.operation;
    // A cancel's reason is its entry's message.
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
            } else if let Some(job) = job
                && let Some(change) = change(operation, status, job, &stamp)
            {
                // Of jobs that share a key, only the first is retried.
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

/// `None` if the job is to be skipped. `was` is its status when it was chosen.
fn change(operation: &Operation, was: Status, job: &JobState, stamp: &Stamp) -> Option<Change> {
    let terms = &operation.terms;
    match operation.action {
        // Whoever chose a failure did not mean to run a success again, or to undo a cancel.
        BulkAction::Retry
            if job.status != was && matches!(job.status, Status::Completed | Status::Cancelled) =>
        {
            None
        }
        BulkAction::Retry => lifecycle::retry(job, terms.date_enable.unwrap_or(stamp.now), stamp).ok(),
        BulkAction::Cancel => lifecycle::cancel(job, terms.reason.as_deref(), stamp).ok(),
        BulkAction::Delay => lifecycle::delay(job, terms.date_enable?, stamp).ok(),
        BulkAction::Priority => {
            lifecycle::edit(job, None, &Edit::new().priority(terms.priority?), stamp).ok()
        }
        BulkAction::Delete => (job.status == was).then(|| lifecycle::remove(job, stamp)),
    }
}
