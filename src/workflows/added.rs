//! The jobs that an attempt adds. They are staged before its completion, and inserted only if that is recorded.

use jobdeck_model::{
    Error, ErrorKind, Job, JobId, JobRef, JobState, QueueName, Result, RoutedJob, Stamp, details, lifecycle,
    limits, names, new_job,
};

use super::reading::count;
use super::record::{RECORDS, Record};
use super::release::{release, settle};
use crate::context::QueueContext;
use crate::dependencies;
use crate::producer::number_in_order;
use crate::staging::{self, Staged};

pub(crate) struct AddedJobs {
    batch: Staged,
    jobs: Vec<Job>,
}

impl AddedJobs {
    /// Refuses a job that could not be added. `earlier` is how many the attempt has added before it.
    pub(crate) fn check(queue: Option<&QueueContext>, job: &RoutedJob, earlier: usize) -> Result<()> {
        if earlier >= limits::JOBS_PER_ADD {
            let cause = format!("an attempt may add at most {} jobs", limits::JOBS_PER_ADD);
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        job.check(|payload| queue.map_or(Ok(()), |queue| queue.store().check(payload)))
    }

    /// Stages jobs that have been checked. It may be called again for the same attempt.
    pub(crate) async fn stage(
        queue: &QueueContext,
        parent: &JobState,
        added: &[RoutedJob],
        stamp: &Stamp,
    ) -> Result<Self> {
        let (id, workflow) = (staging::batch_of_attempt(parent), parent.details.workflow.as_ref());
        for (at, job) in added.iter().enumerate() {
            let name = job.queue.as_ref().unwrap_or(&parent.queue);
            queue.scope().check(name).map_err(|error| error.within(format!("[{at}]")))?;
        }
        let mut ids: Vec<JobId> =
            (0..added.len()).map(|index| names::id_from(&format!("{id} {index}"))).collect();
        ids.sort_unstable();
        let context = queue.attempt_traceparent(parent);
        let mut jobs: Vec<Job> = Vec::with_capacity(added.len());
        for (RoutedJob { queue: name, job }, job_id) in added.iter().cloned().zip(ids) {
            let name = name.unwrap_or_else(|| parent.queue.clone());
            let (defaults, after) =
                (queue.sibling_or_new(&name).await?.job_defaults(), new_job::after(&job, &name)?);
            let job = new_job::added_in(job, context);
            let mut job = lifecycle::add_after(job, after, job_id, &name, &defaults, stamp);
            lifecycle::join_batch(
                &mut job,
                id,
                workflow.map(|workflow| (workflow.id, &*workflow.name, job_id.to_string())),
            );
            details::fields_mut(&mut job.state).added_by = Some(details::ref_to(parent));
            details::marks_mut(&mut job.state).needed_in.clone_from(&details::marks(parent).needed_in);
            jobs.push(job);
        }
        number_in_order(&mut jobs, stamp.now);

        let links: Vec<(JobRef, QueueName)> = jobs
            .iter()
            .flat_map(|job| job.details.after.iter().map(|other| (other.clone(), job.queue.clone())))
            .collect();
        dependencies::refuse_waiting_for_itself(
            queue,
            parent,
            links.iter().map(|(other, _)| other.clone()).collect(),
        )
        .await?;
        dependencies::link_to(queue, links, true).await?;
        if let Some(workflow) = workflow {
            make_room(queue, workflow.id, &jobs).await?;
        }
        let attempt = Some((details::ref_to(parent), parent.process_count));
        let batch =
            Staged { id, date: queue.store().now(), workflow: workflow.map(|workflow| workflow.id), attempt };
        staging::stage(queue.store(), &batch, &jobs).await?;
        Ok(Self { batch, jobs })
    }

    pub(crate) fn refs(&self) -> Vec<JobRef> {
        self.jobs.iter().map(|job| details::ref_to(job)).collect()
    }

    /// Inserts the jobs if the completion was recorded. A write that seemed to fail may have happened, so then the store
    /// is asked.
    pub(crate) async fn finish(self, queue: &QueueContext, is_recorded: bool) {
        let Self { batch, jobs } = self;
        let finished =
            if is_recorded { release(queue, &batch, jobs).await } else { settle(queue, &batch).await };
        if let Err(error) = finished {
            queue.report("store the jobs that an attempt added, which the review will do", error);
        }
    }
}

/// Holds the workflow to its limit, and notes any queues that are new to it.
async fn make_room(queue: &QueueContext, id: JobId, jobs: &[Job]) -> Result<()> {
    let (store, more) = (queue.store(), jobs.len() as u64);
    let Some(known) = Record::find(store, id).await? else { return Ok(()) };
    // The record's figure also has jobs that were staged in vain or removed, so the jobs are counted before a refusal.
    let excess = if known.most_jobs + more > limits::JOBS_PER_WORKFLOW {
        known.most_jobs.saturating_sub(count(store, &known).await?.total)
    } else {
        0
    };
    let widen = |record: &mut Option<Record>| {
        let Some(record) = record else { return Ok(()) };
        record.most_jobs = record.most_jobs.saturating_sub(excess) + more;
        record.queues.extend(jobs.iter().map(|job| job.queue.clone()));
        if record.most_jobs > limits::JOBS_PER_WORKFLOW {
            let cause =
                format!("the workflow would have more than the limit of {} jobs", limits::JOBS_PER_WORKFLOW);
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        Ok(())
    };
    RECORDS.of(store.kv()).update(&id.to_string(), widen).await
}
