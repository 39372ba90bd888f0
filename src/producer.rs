//! The producer, which adds jobs: it applies the queue's defaults, and inserts the jobs.
//!
//! The invariant is that an add never overwrites a job. If the id or the [unique key](crate::unique_keys) is taken, the
//! caller gets the job that holds it.

use std::ops::Deref;

use jobdeck_model::{Error, ErrorKind, Job, JobId, Json, NewJob, Result, job, lifecycle, new_job};

use crate::context::QueueContext;
use crate::reader::Reader;
use crate::unique_keys::UniqueKeys;

/// The most bytes of existing jobs that one add returns whole, since a small request can name many large jobs.
const MOST_KNOWN_BYTES: usize = 64 * 1024 * 1024;

/// What adding a job came to. It derefs to the [`Job`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Added {
    /// The job as it is stored.
    pub job: Job,
    /// False if the queue already had a job with that id, or an unfinished one with that unique key.
    /// That job is then the one returned.
    pub is_new: bool,
}

impl Deref for Added {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

fn no_answer() -> Error {
    Error::new(ErrorKind::Store, "the store gave no answer")
}

/// Adds jobs that have been checked.
pub struct Producer<'a> {
    /// The queue.
    pub queue: &'a QueueContext,
}

impl Producer<'_> {
    pub(crate) async fn add_checked(&self, job: NewJob) -> Result<Added> {
        self.add_all_checked(vec![job]).await?.pop().ok_or_else(no_answer)
    }

    pub(crate) async fn add_all_checked(&self, jobs: Vec<NewJob>) -> Result<Vec<Added>> {
        let (stamp, defaults) = (self.queue.stamp(), self.queue.shared.defaults.lock().clone());
        let redaction = self.queue.redaction();
        jobs.iter().try_for_each(|job| redaction.restore(new_job::payload(job), None).map(drop))?;
        let chose_id: Vec<bool> = jobs.iter().map(new_job::has_id).collect();
        // The ids ascend, so that the jobs keep their order in a store that breaks ties by id.
        let mut ids: Vec<JobId> = jobs.iter().map(|_| JobId::random()).collect();
        ids.sort_unstable();
        let fresh =
            |(job, id): (NewJob, JobId)| lifecycle::add(job, id, self.queue.name(), &defaults, &stamp);
        let stored = self.insert(jobs.into_iter().zip(ids).map(fresh).collect(), &chose_id).await?;

        let mut known_bytes = 0;
        let mut added = Vec::with_capacity(stored.len());
        for Added { mut job, is_new } in stored {
            redaction.mask_job(&mut job);
            let known = if is_new { None } else { self.known(job.id, &mut known_bytes).await? };
            added.push(Added { job: known.unwrap_or(job), is_new });
        }
        Ok(added)
    }

    /// Stores the jobs whose id and key are free. Each of the others comes back with the id of the job in its way.
    pub async fn insert(&self, jobs: Vec<Job>, chose_id: &[bool]) -> Result<Vec<Added>> {
        let stored = UniqueKeys { queue: self.queue }.insert(jobs, chose_id).await?;
        Ok(stored.into_iter().map(|(job, is_new)| Added { job, is_new }).collect())
    }

    async fn known(&self, id: JobId, bytes_so_far: &mut usize) -> Result<Option<Job>> {
        if *bytes_so_far > MOST_KNOWN_BYTES {
            let state = self.queue.store().state(self.queue.name(), id).await?;
            return Ok(state.map(|state| job::assemble(state, Json::default(), None, Vec::new())));
        }
        let job = Reader { queue: self.queue }.get(id).await?;
        *bytes_so_far += serde_json::to_vec(&job).map_or(0, |text| text.len());
        Ok(job)
    }
}
