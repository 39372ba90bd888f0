//! What operators do to a whole workflow.

use std::collections::{BTreeMap, HashSet};

use jobdeck_model::{Change, Error, ErrorKind, JobId, JobState, QueueName, Result, Stamp, Status, lifecycle};

use super::reading::jobs;
use super::record::Record;
use super::release::settle;
use crate::context::QueueContext;
use crate::dependencies::Resolver;
use crate::staging;

/// How often the jobs are read again, because some changed or were added meanwhile.
const TRIES: usize = 50;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Action<'a> {
    Cancel {
        reason: Option<&'a str>,
    },
    /// It runs only what did not complete.
    Retry,
    Remove,
    /// Like `Remove`, but it stops, and keeps the workflow, if a job has been retried since retention looked.
    Prune,
}

impl Action<'_> {
    fn change(self, job: &JobState, stamp: &Stamp) -> Option<Change> {
        match self {
            Self::Cancel { reason } => {
                lifecycle::cancel(job, reason.or(Some("Its workflow was cancelled")), stamp).ok()
            }
            Self::Retry if job.status == Status::Completed => None,
            Self::Retry => lifecycle::retry_with_predecessors(job, stamp).ok(),
            Self::Remove | Self::Prune => Some(lifecycle::remove(job, stamp)),
        }
    }
}

/// Returns how many jobs it changed. `any` is an open queue of the store.
pub(crate) async fn act(any: &QueueContext, mut record: Record, action: Action<'_>) -> Result<usize> {
    let (store, mut resolver) = (any.store(), Resolver::new(any));
    let mut done: HashSet<JobId> = HashSet::new();
    for _ in 0..TRIES {
        for batch in &staging::of_workflow(store, record.id).await? {
            settle(any, batch).await?;
        }
        record = Record::find(store, record.id).await?.unwrap_or(record);
        let jobs = jobs(store, &record).await?;
        if matches!(action, Action::Prune) && !jobs.iter().all(|job| job.status.is_finished()) {
            resolver.run_or_report().await;
            return Ok(done.len());
        }
        // Jobs that wait go first, so that none is set going, or cancelled, by what happens to the others.
        let (stamp, mut parts) = (any.stamp(), BTreeMap::<(bool, QueueName), Vec<Change>>::new());
        for job in jobs.iter().filter(|job| !done.contains(&job.id)) {
            let goes_first = if matches!(action, Action::Retry) {
                !job.details.after.is_empty()
            } else {
                job.status == Status::Blocked
            };
            if let Some(change) = action.change(job, &stamp) {
                parts.entry((!goes_first, job.queue.clone())).or_default().push(change);
            }
        }
        // A job may have completed and added others just before, so only a pass that finds nothing to do is the last.
        let mut is_whole = parts.is_empty() || matches!(action, Action::Retry);
        for ((_, name), changes) in parts {
            // The workflow may have grown beyond the actor's queues since the action was allowed.
            let applied = any.acting_as(None).sibling(&name).await?.commit_changes(changes.clone()).await?;
            done.extend(applied.iter().flatten().map(|job| job.state.id));
            is_whole &= applied.iter().all(Option::is_some);
            resolver.note_all(changes.iter().zip(&applied));
        }
        if is_whole {
            resolver.run_or_report().await;
            if matches!(action, Action::Remove | Action::Prune) {
                record.remove(store).await?;
            }
            return Ok(done.len());
        }
    }
    resolver.run_or_report().await;
    Err(Error::new(ErrorKind::Conflict, format!("workflow {} keeps changing; try again", record.id)))
}
