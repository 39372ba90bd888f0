//! Which finished jobs retention must leave, because an unfinished job needs them.

use std::collections::HashSet;
use std::sync::Arc;

use jobdeck_model::{JobId, JobState, Result, Time, details};
use jobdeck_store::{Link, Store};

use super::predecessors::{Key, Known, key, key_of};
use super::resolver::dependants;
use crate::staging;

/// Whether the job's own state shows that nothing needs it.
pub(crate) fn is_on_its_own(job: &JobState, now: Time) -> bool {
    let is_linked =
        details::may_be_awaited(job) || job.details.workflow.is_some() || !job.details.added.is_empty();
    !is_linked && !is_held(job, now)
}

fn is_held(job: &JobState, now: Time) -> bool {
    details::marks(job).keep_until.is_some_and(|until| now < until)
}

/// Says of each job whether it is needed.
pub(crate) async fn needed_among(store: &dyn Store, jobs: &[Arc<JobState>]) -> Result<Vec<bool>> {
    let now = store.now();
    // A batch that is still staged would be stored again, with any of its jobs that had been removed.
    let batches = |job: &JobState| details::marks(job).batch.into_iter().chain(staging::added_by(job));
    let staged: HashSet<JobId> =
        staging::still_staged(store, jobs.iter().flat_map(|job| batches(job)).collect()).await?;

    let ancestors = Known::default().ancestors(store, jobs).await?;
    let awaited: Vec<Arc<JobState>> = ancestors.iter().map(|(_, job)| job).chain(jobs).cloned().collect();
    let unfinished =
        dependants(store, Link::After, &awaited).await?.into_iter().filter(|job| !job.status.is_finished());
    let wanted: HashSet<Key> =
        unfinished.flat_map(|job| Vec::from_iter(job.details.after.iter().map(key))).collect();

    let is_needed = |job: &Arc<JobState>| {
        is_held(job, now)
            || wanted.contains(&key_of(job))
            || batches(job).any(|batch| staged.contains(&batch))
    };
    let mut needed: Vec<bool> = jobs.iter().map(is_needed).collect();
    ancestors.into_iter().for_each(|(at, ancestor)| needed[at] |= wanted.contains(&key_of(&ancestor)));
    Ok(needed)
}
