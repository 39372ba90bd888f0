//! What the rest of Jobdeck may ask about rethinkdb-job-queue: its configuration keys, and its notices.

use std::any::Any;

use jobdeck_model::{ErrorKind, JobState, NodeWorker, QueueName, Result, Status, Time};

use super::fence::Fence;
use super::pool::Pool;
use super::sightings::{SIGHTINGS, latest_of_each};
use super::store::RethinkDb;
use super::{fence, read, tables};
use crate::{Span, Store};

/// How many of the latest jobs of a status are looked at for signs of Node workers.
const LATEST_JOBS: usize = 20;
/// How far back a log is read for a cancel.
const LATEST_ENTRIES: u64 = 200;

/// The Node library's side of one queue.
pub struct NodeLibrary<'a> {
    store: &'a RethinkDb,
    queue: &'a QueueName,
}

impl<'a> NodeLibrary<'a> {
    /// `None` for any other store than RethinkDB.
    pub fn of(store: &'a dyn Store, queue: &'a QueueName) -> Option<Self> {
        (store as &dyn Any).downcast_ref().map(|store| Self { store, queue })
    }

    /// Carries out `fence_node_workers`. The steps are in this order so that the settings never ask for a fence that
    /// was refused or is being taken down.
    pub async fn set_fence(&self, is_on: bool) -> Result<()> {
        let (store, pool): (&dyn Store, &Pool) = (self.store, &self.store.pool);
        let settings = store.settings(self.queue).await?;
        let save = store.update_settings(self.queue, |settings| {
            settings.others.insert(fence::SETTING.to_owned(), is_on.into());
        });
        let set_hook = fence::set(pool, self.queue, Fence::new(is_on, settings.pause.is_some()));
        if is_on {
            set_hook.await?;
            save.await?;
        } else if settings.others.get(fence::SETTING).is_some_and(|was_on| *was_on == true) {
            save.await?;
            set_hook.await?;
        }
        Ok(())
    }

    /// Fails if the queue has a table that cannot be fenced. It changes nothing.
    pub async fn allow_fence(&self) -> Result<()> {
        match fence::present_hook(&self.store.pool, self.queue, Fence::Running).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            read => read.map(drop),
        }
    }

    /// Carries out `node_indexes`. Nothing is saved, since the table's own indexes say whether it is shared.
    pub async fn set_indexes(&self, are_wanted: bool) -> Result<()> {
        tables::set_node_indexes(&self.store.pool, self.queue, are_wanted).await
    }

    /// Whether the queue has a table, and that has Node's indexes.
    pub async fn shares_the_table(&self) -> Result<bool> {
        match tables::is_shared(&self.store.pool, self.queue).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            is_shared => is_shared,
        }
    }

    /// The Node workers that have been seen to take a job, the latest first.
    pub async fn workers(&self) -> Result<Vec<NodeWorker>> {
        let mut seen = SIGHTINGS.of(self.store.kv()).get(self.queue.as_str()).await?.unwrap_or_default();
        // The jobs themselves show the workers that came and went while no server was watching.
        for status in [Status::Active, Status::Completed, Status::Terminated] {
            let jobs = self.latest_jobs(status).await?.into_iter();
            seen.extend(
                jobs.filter_map(|job| Some(NodeWorker { last_seen: job.date_started?, id: job.queue_id })),
            );
        }
        Ok(latest_of_each(seen.into_iter()))
    }

    /// Whether a Node worker holds a job.
    pub async fn is_busy(&self) -> Result<bool> {
        Ok(self.latest_jobs(Status::Active).await?.iter().any(|job| job.date_enable > self.store.now()))
    }

    /// A job that is not due, and stands before the due ones in Node's order. Its workers look at no more jobs than
    /// they have free slots, so such a job can block them. Jobdeck's workers step over it.
    pub async fn blocker(&self) -> Result<Option<JobState>> {
        let now = self.store.now();
        let first = read::first_pending(&self.store.pool, self.queue).await?.filter(|job| !job.is_due(now));
        Ok(if first.is_some() && !self.store.due(self.queue, now, 1).await?.jobs.is_empty() {
            first
        } else {
            None
        })
    }

    /// When the job was cancelled, if it is not cancelled now and nobody has retried it. Node's writes check nothing.
    pub async fn overwritten_cancel(&self, job: &JobState) -> Result<Option<Time>> {
        if job.status == Status::Cancelled || job.process_count == 0 {
            return Ok(None);
        }
        let tail =
            self.store.log_since(self.queue, job.id, job.revision.saturating_sub(LATEST_ENTRIES)).await?;
        let since_retry =
            tail.iter().flat_map(|tail| &tail.entries).rev().take_while(|entry| !entry.is_retry());
        Ok(since_retry.filter(|entry| entry.status == Some(Status::Cancelled)).last().map(|entry| entry.date))
    }

    /// The latest jobs of a status that name no worker. Jobdeck signs its own attempts, so these were run by Node.
    async fn latest_jobs(&self, status: Status) -> Result<Vec<JobState>> {
        let rows = self.store.list(self.queue, &Span::whole(Some(status)), LATEST_JOBS).await?;
        Ok(rows.into_iter().map(|(_, job)| job.state).filter(|job| job.worker.is_none()).collect())
    }
}
