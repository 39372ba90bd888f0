//! Which finished jobs retention must leave, because an unfinished job needs them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jobdeck_model::{JobId, JobState, Result, Time, details};
use jobdeck_store::{Link, Store};

use super::dependants::dependants;
use super::predecessors::{Key, Known, key, key_of};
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

    let mut known = Known::default();
    jobs.iter().for_each(|job| known.set(key_of(job), Some(job.clone())));
    let family: Vec<Arc<JobState>> = [known.ancestors(store, jobs).await?, jobs.to_vec()].concat();
    let unfinished =
        dependants(store, Link::After, &family).await?.into_iter().filter(|job| !job.status.is_finished());
    let mut next: Vec<Key> =
        unfinished.flat_map(|job| Vec::from_iter(job.details.after.iter().map(key))).collect();

    // Whatever waits for a job also needs those that it added.
    let (mut children, mut wanted): (HashMap<Key, Vec<Key>>, HashSet<Key>) = Default::default();
    for job in &family {
        job.details
            .added_by
            .iter()
            .for_each(|parent| children.entry(key(parent)).or_default().push(key_of(job)));
    }
    while let Some(job) = next.pop() {
        next.extend(children.remove(&job).into_iter().flatten());
        wanted.insert(job);
    }
    let is_needed = |job: &Arc<JobState>| {
        is_held(job, now)
            || wanted.contains(&key_of(job))
            || batches(job).any(|batch| staged.contains(&batch))
    };
    Ok(jobs.iter().map(is_needed).collect())
}
