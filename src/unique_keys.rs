//! Unique keys: of the jobs with one key, at most one is unfinished at any time.
//!
//! A store with an index of the keys sees to that inside its writes. For any other, the engine makes
//! [reservations](crate::reservations).

use std::sync::Arc;

use jobdeck_model::text::quoted;
use jobdeck_model::{Change, Error, ErrorKind, Job, JobId, JobState, Result, job, lifecycle};

use crate::context::QueueContext;
use crate::reservations::Reservations;

/// The writes by which a job comes to hold a unique key.
pub struct UniqueKeys<'a> {
    /// The queue.
    pub queue: &'a QueueContext,
}

impl UniqueKeys<'_> {
    /// Stores the jobs whose id and key are free, and says of each whether it is new. One that is not has the id of the
    /// job in its way. `chose_id` says of each whether it must keep its id.
    pub(crate) async fn insert(&self, mut jobs: Vec<Job>, chose_id: &[bool]) -> Result<Vec<(Job, bool)>> {
        let queue = self.queue;
        if jobs.iter().any(|job| job.details.group.is_some()) {
            queue.note_groups().await?;
            if queue.settings().groups.is_ordered && !queue.store().keeps_write_order() {
                lifecycle::line_up(&mut jobs);
            }
        }
        let Some(index) = queue.store().unique_key_index() else {
            return Reservations { queue }.insert(jobs, chose_id).await;
        };
        let jobs = Arc::new(jobs);
        // A job with a key or an id of its own may turn out to be a known one.
        let is_for_now = |(job, chose_id): (&Job, &bool)| {
            !chose_id && job.unique_key.is_none() && job.is_due(job.date_created)
        };
        let for_now = if jobs.iter().zip(chose_id).all(is_for_now) { jobs.len() } else { 0 };
        let (jobs_ref, states) = (&jobs, || jobs.iter().map(|job| Arc::new(job.state.clone())).collect());
        let insert = |claim_follows: bool| {
            queue.creating_if_gone(move || {
                index.insert_unless_held(queue.name(), jobs_ref.clone(), claim_follows)
            })
        };
        let in_the_way = queue.shared.handover.around(for_now, states, insert).await?;
        let outcome = |(mut job, other): (Job, Option<JobId>)| {
            other.into_iter().for_each(|id| job::set_id(&mut job.state, id));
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
