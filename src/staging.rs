//! Makes many jobs, in any queues, depend on one write, though a store changes only one job atomically.
//!
//! The jobs are first *staged*: saved in the key-value store, where no list, count or worker sees them. Then comes the one
//! write that decides: a workflow's record, or the completion of the attempt that adds them. Only then are they inserted,
//! and the batch forgotten. Their ids are staged too, so whoever finds a batch can insert it again and double nothing.

use std::collections::HashSet;

use jobdeck_model::{
    AttemptId, Error, ErrorKind, Job, JobId, JobRef, JobState, Result, Time, WorkflowId, export_line, names,
};
use jobdeck_store::{Keyspace, Store};
use serde::{Deserialize, Serialize};

/// The batches, keyed by their ids.
const BATCHES: Keyspace<Staged> = Keyspace::new("staged/");
/// Each batch's jobs in numbered parts, as lines of an export that each follow their queue's name and a space.
const PARTS: Keyspace<String> = Keyspace::new("staged-jobs/");
const BYTES_PER_PART: usize = 4 * 1024 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(crate) id: JobId,
    pub(crate) date: Time,
    /// The workflow that the jobs make up, or join.
    pub(crate) workflow: Option<WorkflowId>,
    /// The job and the number of the attempt that adds them, unless they are a workflow's first.
    pub(crate) attempt: Option<(JobRef, u32)>,
}

/// The id of the batch that the job's latest attempt adds. It is the same for a completion that is sent twice.
pub(crate) fn batch_of_attempt(job: &JobState) -> JobId {
    names::id_from(&format!("{} {} {}", job.queue, job.id, AttemptId::latest_of(job)))
}

/// The same, if that attempt has added any jobs.
pub(crate) fn added_by(job: &JobState) -> Option<JobId> {
    (!job.details.added.is_empty()).then(|| batch_of_attempt(job))
}

pub(crate) async fn stage(store: &dyn Store, batch: &Staged, jobs: &[Job]) -> Result<()> {
    crate::node_tables::check_timeouts(store, jobs).await?;
    BATCHES.of(store.kv()).put(&batch.id.to_string(), batch).await?;
    let (parts, mut part, mut number) = (PARTS.of(store.kv()).under(batch.id), String::new(), 0);
    for (index, job) in jobs.iter().enumerate() {
        part.extend([job.queue.as_str(), " ", &export_line::write(job.clone(), false)?]);
        if part.len() >= BYTES_PER_PART || index + 1 == jobs.len() {
            parts.put(&format!("{number:06}"), &std::mem::take(&mut part)).await?;
            number += 1;
        }
    }
    Ok(())
}

pub(crate) async fn jobs(store: &dyn Store, batch: JobId) -> Result<Vec<Job>> {
    let read = |line: &str| {
        let (queue, job) =
            line.split_once(' ').ok_or_else(|| Error::new(ErrorKind::Store, "a staged job is damaged"))?;
        export_line::read_unchanged(&queue.parse()?, job)
    };
    PARTS.of(store.kv()).under(batch).all().await?.iter().flat_map(|part| part.lines()).map(read).collect()
}

pub(crate) async fn forget(store: &dyn Store, batch: JobId) -> Result<()> {
    PARTS.of(store.kv()).under(batch).remove_after("").await?;
    BATCHES.of(store.kv()).remove(&batch.to_string()).await
}

pub(crate) async fn all(store: &dyn Store) -> Result<Vec<Staged>> {
    BATCHES.of(store.kv()).all().await
}

/// The batches that make up the workflow, or join it.
pub(crate) async fn of_workflow(store: &dyn Store, id: WorkflowId) -> Result<Vec<Staged>> {
    Ok(all(store).await?.into_iter().filter(|batch| batch.workflow == Some(id)).collect())
}

/// Those of the batches that have not been forgotten.
pub(crate) async fn still_staged(store: &dyn Store, mut batches: HashSet<JobId>) -> Result<HashSet<JobId>> {
    if !batches.is_empty() {
        let staged: HashSet<JobId> = all(store).await?.iter().map(|batch| batch.id).collect();
        batches.retain(|batch| staged.contains(batch));
    }
    Ok(batches)
}
