//! Unique keys: of the jobs with one key, at most one is unfinished at any time.
//!
//! A store with an index of the keys sees to that inside its writes. For any other, the engine makes
//! [reservations](crate::reservations).

use std::sync::Arc;

use futures::future::join;
use jobdeck_model::text::quoted;
use jobdeck_model::{Change, Error, ErrorKind, Job, JobId, JobState, Result, job};

use crate::context::QueueContext;
use crate::reservations::Reservations;

/// A larger batch takes so long to insert that a second commit hardly matters.
const MOST_HANDED_OVER: usize = 100;

/// The writes by which a job comes to hold a unique key.
pub struct UniqueKeys<'a> {
    /// The queue.
    pub queue: &'a QueueContext,
}

impl UniqueKeys<'_> {
    /// Stores the jobs whose id and key are free, and says of each whether it is new. One that is not has the id of the
    /// job in its way. `chose_id` says of each whether it must keep its id.
    pub(crate) async fn insert(&self, jobs: Vec<Job>, chose_id: &[bool]) -> Result<Vec<(Job, bool)>> {
        let queue = self.queue;
        let Some(index) = queue.store().unique_key_index() else {
            return Reservations { queue }.insert(jobs, chose_id).await;
        };
        let jobs = Arc::new(jobs);
        // A job with a key or an id of its own may turn out to be a known one.
        let is_for_now = |(job, chose_id): (&Job, &bool)| {
            !chose_id && job.unique_key.is_none() && job.is_due(job.date_created)
        };
        let can_hand_over =
            (1..=MOST_HANDED_OVER).contains(&jobs.len()) && jobs.iter().zip(chose_id).all(is_for_now);
        let worker = can_hand_over.then(|| queue.shared.handover.idle_worker()).flatten();
        let claim_follows = worker.is_some();
        let insert =
            queue.creating_if_gone(|| index.insert_unless_held(queue.name(), jobs.clone(), claim_follows));
        let hand_over = async {
            worker.map(|worker| worker.send(jobs.iter().map(|job| Arc::new(job.state.clone())).collect()))
        };
        // `join` polls the insert first, so the store has it before the claim.
        let in_the_way = join(insert, hand_over).await.0?;
        let outcome = |(mut job, other): (Job, Option<JobId>)| {
            job.state.id = other.unwrap_or(job.id);
            (job, other.is_none())
        };
        Ok(Arc::unwrap_or_clone(jobs).into_iter().zip(in_the_way).map(outcome).collect())
    }

    /// Takes the job's key back if `change` revives it. It is a conflict if another job holds the key.
    pub async fn keep_key(&self, job: &JobState, change: &Change) -> Result<()> {
        let Some(key) = job.unique_key.as_deref().filter(|_| job::held_key(job).is_none()) else {
            return Ok(());
        };
        if change.applied_to(job).is_none_or(|after| after.status.is_finished()) {
            return Ok(());
        }
        let holder = match self.queue.store().unique_key_index() {
            Some(index) => index.holder(self.queue.name(), key).await?.filter(|holder| *holder != job.id),
            None => Reservations { queue: self.queue }.take_back(key, job).await?,
        };
        holder.map_or(Ok(()), |other| {
            let cause = format!("job {other} now holds the unique key {}, and is not finished", quoted(key));
            Err(Error::new(ErrorKind::Conflict, cause))
        })
    }
}
