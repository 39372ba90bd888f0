//! Inserts a staged batch once the write that it depends on has been made, or drops it if that never will be.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{ErrorKind, Job, JobState, QueueName, Result, Status, details, time};
use jobdeck_store::Store;

use super::record::{BY_AGE, Record, age_key};
use crate::context::QueueContext;
use crate::dependencies::Resolver;
use crate::staging::{self, Staged};
use crate::unique_keys::UniqueKeys;

/// A workflow that has not started by then is taken for abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Decided,
    Undecided,
    Dropped,
}

pub(super) async fn fate(store: &dyn Store, batch: &Staged) -> Result<Fate> {
    let Some((parent, attempt)) = &batch.attempt else {
        let record = match batch.workflow {
            Some(id) => Record::find(store, id).await?,
            None => None,
        };
        return Ok(match record {
            Some(record) if record.batch == batch.id => Fate::Decided,
            None if time::between(batch.date, store.now()) < ABANDONED_AFTER => Fate::Undecided,
            _ => Fate::Dropped,
        });
    };
    let job = match store.job(&parent.queue, parent.id).await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unreadable) => None,
        job => job?,
    };
    let has_completed = |job: &Job| {
        job.log.iter().any(|entry| entry.process_count == Some(*attempt) && entry.is_completion())
    };
    Ok(match job {
        Some(job) if has_completed(&job) => Fate::Decided,
        Some(job) if job.status == Status::Active && job.process_count == *attempt => Fate::Undecided,
        _ => Fate::Dropped,
    })
}

/// Inserts the jobs. The blocked ones go first, so that nothing runs before all that waits for it is there.
pub(super) async fn release(queue: &QueueContext, batch: &Staged, jobs: Vec<Job>) -> Result<()> {
    let (mut resolver, mut parts) = (Resolver::new(queue), BTreeMap::<(bool, QueueName), Vec<Job>>::new());
    let inherited: Option<Vec<QueueName>> = jobs.first().map(|job| details::marks(job).needed_in.clone());
    for job in jobs {
        if job.details.after.iter().any(|other| other.key.is_none()) {
            resolver.check(Arc::new(job.state.clone()));
        }
        parts.entry((job.status != Status::Blocked, job.queue.clone())).or_default().push(job);
    }
    for ((_, name), jobs) in parts {
        let chose_id = vec![false; jobs.len()];
        // The jobs were allowed when they were staged, so the queues of whoever stores them do not matter.
        UniqueKeys { queue: &queue.acting_as(None).sibling_or_new(&name).await? }
            .insert(jobs, &chose_id)
            .await?;
    }
    staging::forget(queue.store(), batch.id).await?;
    if let Some((parent, _)) = &batch.attempt {
        let parents: Vec<JobState> = queue.store().states(&parent.queue, &[parent.id]).await?;
        // A job that began to wait for the parent during its attempt may be watching one of these, which lacks its mark.
        let awaited_since = parents
            .into_iter()
            .filter(|parent| Some(&details::marks(parent).needed_in) != inherited.as_ref());
        awaited_since.for_each(|parent| resolver.check_dependants(Arc::new(parent)));
    }
    resolver.run_or_report().await;
    Ok(())
}

/// Releases or drops a batch from what the store has of it, unless its fate is still open.
pub(super) async fn settle(queue: &QueueContext, batch: &Staged) -> Result<()> {
    let store = queue.store();
    match fate(store, batch).await? {
        Fate::Decided => release(queue, batch, staging::jobs(store, batch.id).await?).await,
        Fate::Undecided => Ok(()),
        Fate::Dropped => {
            BY_AGE.of(store.kv()).remove(&age_key(batch.date, batch.id)).await?;
            staging::forget(store, batch.id).await
        }
    }
}

/// Settles the batches that are older than the heartbeat limit, whose processes have probably died.
pub(crate) async fn repair(queue: &QueueContext) -> Result<()> {
    let limit = queue.connection().options.heartbeat_limit;
    let mut repaired: Result<()> = Ok(());
    for batch in staging::all(queue.store()).await? {
        if time::between(batch.date, queue.store().now()) > limit {
            repaired = settle(queue, &batch).await.and(repaired);
        }
    }
    repaired
}
