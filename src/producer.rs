//! The producer, which adds jobs: it applies the queue's defaults, and inserts the jobs.
//!
//! The invariant is that an add overwrites no job unless it is asked to [replace](crate::debounce) one. If the id or the [unique key](crate::unique_keys) is taken, the
//! caller gets the job that holds it.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use jobdeck_model::{
    Error, ErrorKind, Job, JobId, JobRef, Json, NewJob, QueueName, Result, Status, Time, details, job,
    lifecycle, names, new_job,
};
use parking_lot::Mutex;

use crate::context::QueueContext;
use crate::reader::Reader;
use crate::{debounce, dependencies, insertion};

/// How many jobs are replaced concurrently, so that they share commits.
const REPLACED_AT_ONCE: usize = 32;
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

/// Random ids for the jobs of one add. They ascend, so that the jobs keep their order in a store that breaks ties by id.
/// They share their first byte, so that the add rewrites a few pages of an index of ids, and not one for each job.
pub(crate) fn ascending_ids(count: usize) -> Vec<JobId> {
    let random = || *names::id_bytes(&JobId::random());
    let [shared, ..] = random();
    let mut ids: Vec<[u8; 16]> = std::iter::repeat_with(random).take(count).collect();
    ids.iter_mut().for_each(|id| id[0] = shared);
    ids.sort_unstable();
    ids.into_iter().map(names::id_of).collect()
}

/// Gives new jobs their places in their groups and workflows. Each is later than any that this process has given.
pub(crate) fn number_in_order(jobs: &mut [Job], now: Time) {
    static NEXT: Mutex<i64> = Mutex::new(0);
    let mut next = NEXT.lock();
    for job in jobs.iter_mut().filter(|job| !details::is_plain(job)) {
        let (place, fields) = (now.timestamp_micros().max(*next), &job.details);
        let numbers = (fields.group.as_ref().and(Some(place)), fields.workflow.as_ref().and(Some(place)));
        let marks = details::marks_mut(&mut job.state);
        (marks.place, marks.position) = numbers;
        *next = place + 1;
    }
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
        let (queue, stamp, defaults) = (self.queue, self.queue.stamp(), self.queue.job_defaults());
        let redaction = queue.redaction();
        jobs.iter().try_for_each(|job| redaction.restore(new_job::payload(job), None).map(drop))?;
        let chose_id: Vec<bool> =
            jobs.iter().map(|job| new_job::chosen_id(job, queue.name()).is_some()).collect();
        let replaces: Vec<bool> = jobs.iter().map(new_job::replaces).collect();
        let fresh = |(id, job): (JobId, NewJob)| {
            let after = new_job::after(&job, queue.name())?;
            Ok(lifecycle::add_after(job, after, id, queue.name(), &defaults, &stamp))
        };
        let mut jobs: Vec<Job> =
            ascending_ids(jobs.len()).into_iter().zip(jobs).map(fresh).collect::<Result<_>>()?;
        number_in_order(&mut jobs, stamp.now);
        self.link(&mut jobs, &chose_id).await?;

        let own_ids: Vec<JobId> = jobs.iter().map(|job| job.id).collect();
        let mut stored = self.insert(jobs, &chose_id).await?;
        // A job that is known by its own id has been sent twice, and replaces nothing.
        let is_replacement =
            |at: usize, added: &Added| replaces[at] && !added.is_new && added.id != own_ids[at];
        let replacements: Vec<usize> =
            (0..stored.len()).filter(|at| is_replacement(*at, &stored[*at])).collect();
        self.replace(&mut stored, replacements, &own_ids).await?;

        let mut known_bytes = 0;
        let mut added = Vec::with_capacity(stored.len());
        for Added { mut job, is_new } in stored {
            queue.mask(&mut job);
            // A job that waits for others may already have been unblocked or cancelled.
            let is_as_sent = is_new && job.status != Status::Blocked;
            let known = if is_as_sent { None } else { self.known(job.id, &mut known_bytes).await? };
            added.push(Added { job: known.unwrap_or(job), is_new });
        }
        Ok(added)
    }

    /// Checks and marks the jobs that the new ones wait for. One of them may wait for an earlier one, by its chosen id.
    async fn link(&self, jobs: &mut [Job], chose_id: &[bool]) -> Result<()> {
        let (queue, waits) = (self.queue, |job: &Job| !job.details.after.is_empty());
        if !jobs.iter().any(waits) {
            return Ok(());
        }
        // An add that is sent again must succeed even if its predecessors have since been removed.
        let chosen: Vec<JobId> = jobs
            .iter()
            .zip(chose_id)
            .filter(|(job, chose_id)| **chose_id && waits(job))
            .map(|(job, _)| job.id)
            .collect();
        let known: HashSet<JobId> =
            queue.store().states(queue.name(), &chosen).await?.iter().map(|job| job.id).collect();
        let (mut earlier, mut links): (HashMap<JobId, usize>, Vec<(JobRef, QueueName)>) = Default::default();
        for at in 0..jobs.len() {
            let after =
                if known.contains(&jobs[at].id) { Vec::new() } else { jobs[at].details.after.clone() };
            for other in after {
                match earlier
                    .get(&other.id)
                    .filter(|before| other.queue == *queue.name() && !jobs[**before].repeats())
                {
                    Some(before) => {
                        details::marks_mut(&mut jobs[*before].state).needed_in = vec![other.queue]
                    }
                    None => links.push((other, queue.name().clone())),
                }
            }
            earlier.insert(jobs[at].id, at);
        }
        dependencies::link_to(queue, links, false).await
    }

    /// Has the jobs at these indexes replace those that hold their keys. Of several with one key, only the last counts.
    async fn replace(&self, stored: &mut [Added], indexes: Vec<usize>, own_ids: &[JobId]) -> Result<()> {
        let last: HashMap<JobId, usize> = indexes.iter().map(|at| (stored[*at].id, *at)).collect();
        let replace = |(holder, at): (JobId, usize)| {
            let mut new = stored[at].job.clone();
            job::set_id(&mut new.state, own_ids[at]);
            debounce::replace(self.queue, holder, new).map_ok(move |outcome| (holder, (at, outcome)))
        };
        let replacing: Vec<_> = last.into_iter().map(replace).collect();
        let outcomes: HashMap<JobId, (usize, (Job, bool))> =
            stream::iter(replacing).buffer_unordered(REPLACED_AT_ONCE).try_collect().await?;
        for at in indexes {
            if let Some((last, (job, is_new))) = outcomes.get(&stored[at].id) {
                stored[at] = Added { job: job.clone(), is_new: *is_new && at == *last };
            }
        }
        Ok(())
    }

    /// Stores the jobs whose id and key are free. Each of the others comes back with the id of the job in its way.
    pub async fn insert(&self, jobs: Vec<Job>, chose_id: &[bool]) -> Result<Vec<Added>> {
        let stored = insertion::insert(self.queue, jobs, chose_id).await?;
        Ok(stored.into_iter().map(|(job, is_new)| Added { job, is_new }).collect())
    }

    async fn known(&self, id: JobId, bytes_so_far: &mut usize) -> Result<Option<Job>> {
        if *bytes_so_far > MOST_KNOWN_BYTES {
            let state = Reader { queue: self.queue }.states(&[id]).await?.pop();
            return Ok(state.map(|state| job::assemble(state, Json::default(), None, Vec::new())));
        }
        let job = Reader { queue: self.queue }.get(id).await?;
        *bytes_so_far += serde_json::to_vec(&job).map_or(0, |text| text.len());
        Ok(job)
    }
}
