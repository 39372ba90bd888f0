//! Adds with `onDuplicate: replace`, whose unique key another job holds.
//!
//! The invariant is that the last payload runs, and never beside an earlier one. A replacement is guarded like a claim,
//! so of the two exactly one applies. If the claim wins, the add tries again and finds the holder active, and if the holder
//! has ended by then, the key is free.

use std::sync::Arc;

use jobdeck_model::text::quoted;
use jobdeck_model::{Change, Error, ErrorKind, Job, JobId, JobState, Result, Status, details, lifecycle};
use jobdeck_store::Link;

use crate::context::QueueContext;
use crate::insertion;

const TRIES: usize = 200;

/// Returns the job that has `new`'s payload afterwards, and whether that job is new.
pub(crate) async fn replace(queue: &QueueContext, mut holder: JobId, new: Job) -> Result<(Job, bool)> {
    let key = quoted(new.unique_key.as_deref().unwrap_or_default());
    for _ in 0..TRIES {
        let found = queue.store().job(queue.name(), holder).await?.filter(|job| !job.status.is_finished());
        let to_insert = match found {
            None => Some((new.clone(), None)),
            Some(job) if job.repeats() => {
                let cause =
                    format!("job {holder} holds the unique key {key} and repeats, so it cannot be replaced");
                return Err(Error::invalid(cause).within("onDuplicate"));
            }
            Some(job) if job.status == Status::Active => follow_up(queue, &job, &new).await?,
            Some(job) => {
                match queue.apply(vec![lifecycle::replace(&job, &new, &queue.stamp())]).await?.pop().flatten()
                {
                    Some(applied) => {
                        let state = Arc::unwrap_or_clone(applied.state);
                        return Ok((
                            jobdeck_model::job::assemble(state, new.payload, job.result, job.log),
                            false,
                        ));
                    }
                    None => None,
                }
            }
        };
        let Some((job, note)) = to_insert else { continue };
        let Some((job, is_new)) = insertion::insert(queue, vec![job], &[note.is_some()]).await?.pop() else {
            continue;
        };
        if is_new {
            // The add has worked whatever becomes of the note, so an error here must not have it sent again.
            if let Err(error) = queue.commit_changes(Vec::from_iter(note)).await {
                queue.report("note a follow-up on the job that it follows", error);
            }
            return Ok((job, true));
        }
        holder = job.id;
    }
    Err(Error::new(ErrorKind::Unavailable, format!("the unique key {key} keeps changing hands")))
}

/// The job to add behind an active holder, with the change that notes it there. `None` if the holder changed before it
/// could be marked.
async fn follow_up(
    queue: &QueueContext,
    holder: &JobState,
    new: &Job,
) -> Result<Option<(Job, Option<Change>)>> {
    let mut earlier: Vec<JobState> = Vec::new();
    if details::marks(holder).needed_in.contains(queue.name()) {
        earlier = queue.store().dependants(queue.name(), Link::After, &[holder.id]).await?;
        earlier.retain(|job| lifecycle::followed(job).is_some());
    }
    let mark = lifecycle::mark_needed(holder, queue.name(), None, &queue.stamp());
    let is_marked = queue.commit_changes(Vec::from_iter(mark)).await?.iter().all(Option::is_some);
    let (job, note) = lifecycle::follow_up(holder, new.clone(), &earlier, &queue.stamp());
    Ok(is_marked.then_some((job, Some(note))))
}
