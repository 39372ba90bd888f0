//! The embedded store: one SQLite file in WAL mode, with one writer thread and a few readers.

mod busy;
mod checkpoint;
mod commits;
mod database;
mod derived;
mod entries;
mod error;
mod file;
mod folding;
mod hints;
mod journal;
mod kv;
mod lanes;
mod links;
mod lists;
mod loaded_journals;
mod log;
mod migration;
mod packed;
mod packed_details;
mod packed_values;
mod read;
mod recent_rows;
mod requests;
mod row;
mod shrink;
mod statement;
mod table;
mod walk;
mod write;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;
use jobdeck_model::{
    Counts, ErrorKind, FailingJob, Job, JobId, JobState, LogTail, QueueName, Result, Time, Unreadable,
};

pub(crate) use self::database::{Sqlite, back_up};
use self::requests::Role;
use crate::{Applied, Batch, Due, Feed, KeyValueStore, Listed, Span, Store, UniqueKeyIndex};

/// Counting corrects for jobs that fell due since they were written. Past this many, they are marked as due.
const MOST_CORRECTIONS: u64 = 1000;

#[async_trait]
impl Store for Sqlite {
    fn now(&self) -> Time {
        row::now()
    }

    fn kv(&self) -> &dyn KeyValueStore {
        self
    }

    async fn ping(&self) -> Result<()> {
        self.queue_names().await.map(drop)
    }

    /// Folds the journals. Then it moves the write-ahead log into the main file, so that a copy of that file alone is
    /// whole, and empties it.
    async fn flush(&self) {
        if let Err(error) = self.fold_journals().await {
            tracing::warn!(%error, "could not fold the store's journal, which the next process will do");
        }
        let checkpointer = self.checkpointer.clone();
        let checkpoint = self.with_reader(move |db| {
            Ok(checkpointer.excluding(|| busy::without_waiting(db, shrink::truncate))?)
        });
        if let Err(error) = checkpoint.await {
            tracing::warn!(%error, "could not checkpoint the store");
        }
    }

    async fn queue_names(&self) -> Result<Vec<QueueName>> {
        self.with_reader(|db| read::queue_names(db)).await
    }

    async fn open_queue(&self, queue: &QueueName) -> Result<bool> {
        match self.read_jobs(queue, |_| Ok(())).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|()| true),
        }
    }

    async fn create_queue(&self, queue: &QueueName) -> Result<()> {
        let queue = queue.clone();
        self.writer.run(None, Role::Alone, move |db, _| write::create_queue(db, &queue)).await
    }

    async fn drop_queue(&self, queue: &QueueName) -> Result<()> {
        self.write_unfolded(queue, write::drop_queue).await
    }

    fn feed(&self, queue: &QueueName) -> Feed {
        self.feeds.of(queue)
    }

    async fn insert(&self, queue: &QueueName, jobs: Arc<Vec<Job>>) -> Result<Vec<bool>> {
        Ok(self.insert_unless_held(queue, jobs, false).await?.iter().map(Option::is_none).collect())
    }

    fn unique_key_index(&self) -> Option<&dyn UniqueKeyIndex> {
        Some(self)
    }

    async fn apply(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        let (hints, recent) = (self.hints.clone(), self.writer.memory.recent_rows.clone());
        let role = match batch.claim {
            Some(_) => Role::Claim,
            None if batch.claim_follows => Role::BeforeClaim,
            None if batch.is_bulk => Role::Bulk,
            None => Role::Alone,
        };
        self.write_jobs(&batch.queue.clone(), role, move |table, news| {
            write::apply(table, &hints, &mut recent.lock(), &batch, news)
        })
        .await
    }

    fn keeps_write_order(&self) -> bool {
        true
    }

    fn stops_at_enough_bytes(&self) -> bool {
        true
    }

    async fn clear(&self, queue: &QueueName) -> Result<u64> {
        self.write_unfolded(queue, write::clear).await
    }

    async fn job(&self, queue: &QueueName, id: JobId) -> Result<Option<Job>> {
        self.read_jobs(queue, move |table| read::job(table, id)).await
    }

    async fn states(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>> {
        let (ids, hints) = (ids.to_vec(), self.hints.clone());
        self.read_jobs(queue, move |table| {
            let rows = ids.into_iter().filter_map(|id| table.get_hinted(&hints, id, false).transpose());
            rows.map(|row| Ok(row?.0.state)).collect()
        })
        .await
    }

    async fn ahead(&self, job: &JobState, now: Time, most: usize) -> Result<u64> {
        let own = job.clone();
        self.read(&job.queue, move |table| read::ahead(table, &own, now, most)).await
    }

    async fn failures(&self, queue: &QueueName, only_repeating: bool) -> Result<Vec<FailingJob>> {
        self.read(queue, move |table| read::failures(table, only_repeating)).await
    }

    async fn log_since(&self, queue: &QueueName, id: JobId, revision: u64) -> Result<Option<LogTail>> {
        self.read_jobs(queue, move |table| read::log_since(table, id, revision)).await
    }

    async fn due(&self, queue: &QueueName, now: Time, limit: usize) -> Result<Due> {
        let hints = self.hints.clone();
        self.read(queue, move |table| read::due(table, &hints, now, limit)).await
    }

    async fn list(&self, queue: &QueueName, span: &Span, limit: usize) -> Result<Vec<Listed>> {
        let span = span.clone();
        self.read(queue, move |table| walk::list(table, &span, limit)).await
    }

    async fn unreadable(&self, queue: &QueueName, after: &str, limit: usize) -> Result<Vec<Unreadable>> {
        let after = after.to_owned();
        self.read(queue, move |table| read::unreadable(table, &after, limit)).await
    }

    async fn named(&self, queue: &QueueName, name: &str, limit: usize) -> Result<Vec<JobId>> {
        let name = name.to_owned();
        self.read(queue, move |table| read::named(table, &name, limit)).await
    }

    async fn counts(&self, queue: &QueueName, now: Time) -> Result<Counts> {
        let (counts, corrections) = self.read(queue, move |table| read::counts(table, now)).await?;
        if corrections > MOST_CORRECTIONS
            && let Err(error) = self.write(queue, move |table, _| write::mark_due(table, now)).await
        {
            tracing::warn!(%error, "could not mark jobs as due, which only slows counting");
        }
        Ok(counts)
    }
}

#[async_trait]
impl UniqueKeyIndex for Sqlite {
    async fn insert_unless_held(
        &self,
        queue: &QueueName,
        jobs: Arc<Vec<Job>>,
        claim_follows: bool,
    ) -> Result<Vec<Option<JobId>>> {
        let role = if claim_follows { Role::BeforeClaim } else { Role::Alone };
        self.write_jobs(queue, role, move |table, news| write::insert(table, &jobs, news)).await
    }

    async fn holder(&self, queue: &QueueName, key: &str) -> Result<Option<JobId>> {
        let key = key.to_owned();
        self.read(queue, move |table| table.key_holder(&key)).await
    }
}
