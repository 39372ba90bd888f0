use std::ops::Deref;
use std::sync::Arc;

use super::Queue;
use crate::store::lock;
use crate::{Error, ErrorKind, Job, JobId, Json, NewJob, Result, lifecycle};

/// A small request can name many large jobs.
const MOST_KNOWN_BYTES: usize = 64 * 1024 * 1024;

/// What adding a job came to. It derefs to the [`Job`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Added {
    /// The job as it is stored.
    pub job: Job,
    /// False if the queue already had a job with that id, which is then the one returned.
    pub is_new: bool,
}

impl Deref for Added {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl Queue {
    /// Adds a job. When this returns, the job is on disk.
    pub async fn add(&self, job: NewJob) -> Result<Added> {
        self.context().check(std::slice::from_ref(&job), false)?;
        self.add_one_checked(job).await
    }

    pub(crate) async fn add_one_checked(&self, job: NewJob) -> Result<Added> {
        self.add_checked(vec![job])
            .await?
            .pop()
            .ok_or_else(|| Error::new(ErrorKind::Store, "the store gave no answer"))
    }

    /// Adds up to 10,000 jobs in one write. One invalid job refuses them all.
    /// Past 64 MiB of jobs that were already known, the rest of those come back without payload, result and log.
    pub async fn add_all(&self, jobs: impl IntoIterator<Item = NewJob>) -> Result<Vec<Added>> {
        let jobs: Vec<NewJob> = jobs.into_iter().collect();
        self.context().check(&jobs, true)?;
        self.add_checked(jobs).await
    }

    pub(crate) async fn add_checked(&self, jobs: Vec<NewJob>) -> Result<Vec<Added>> {
        let (stamp, defaults) = (self.stamp(), lock(&self.0.defaults).clone());
        let chose_id: Vec<bool> = jobs.iter().map(|job| job.id.is_some()).collect();
        // Ascending, so that the jobs keep their order in a store that breaks ties by id.
        let mut ids: Vec<JobId> = jobs.iter().map(|_| JobId::random()).collect();
        ids.sort_unstable();
        let fresh = |(job, id): (NewJob, JobId)| lifecycle::add(job, id, self.name(), &defaults, &stamp);
        let jobs: Arc<Vec<Job>> = Arc::new(jobs.into_iter().zip(ids).map(fresh).collect());

        let stored = match self.store().insert(self.name(), jobs.clone()).await {
            // Another process has dropped the queue since it was opened.
            Err(error) if error.kind() == ErrorKind::NotFound && !self.is_dropped() => {
                self.store().create_queue(self.name()).await?;
                self.store().insert(self.name(), jobs.clone()).await?
            }
            stored => stored?,
        };
        let mut known_bytes = 0;
        let mut added = Vec::with_capacity(stored.len());
        for ((job, stored), chose_id) in Arc::unwrap_or_clone(jobs).into_iter().zip(stored).zip(chose_id) {
            // A random id that is known can only come from this very write, sent twice.
            let is_new = stored || !chose_id;
            let known = if is_new { None } else { self.known(job.id, &mut known_bytes).await? };
            added.push(Added { job: known.unwrap_or(job), is_new });
        }
        Ok(added)
    }

    async fn known(&self, id: JobId, bytes_so_far: &mut usize) -> Result<Option<Job>> {
        if *bytes_so_far > MOST_KNOWN_BYTES {
            let state = self.store().state(self.name(), id).await?;
            return Ok(state.map(|state| Job::assemble(state, Json::default(), None, Vec::new())));
        }
        let job = self.get(id).await?;
        *bytes_so_far += serde_json::to_vec(&job).map_or(0, |text| text.len());
        Ok(job)
    }
}
