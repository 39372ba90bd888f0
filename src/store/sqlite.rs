//! The embedded store: one SQLite file in WAL mode, with one writer thread and a few readers.

mod commits;
mod file;
mod ledger;
mod log;
mod read;
mod row;
mod shrink;
mod statement;
mod write;
mod writer;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use chrono::Utc;
use rusqlite::{Connection, OptionalExtension};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use self::commits::Feeds;
use self::writer::Writer;
use super::{Applied, Batch, Due, Jobs, Position, Queries, Queues, RecordKind, Records, Span, Store, lock};
use crate::event::Feed;
use crate::failing::Failing;
use crate::model::time::{self, Time};
use crate::{
    Counts, Error, ErrorKind, Event, Job, JobId, JobState, JobSummary, Json, LogTail, QueueName, Result,
    Unreadable,
};

const READERS: usize = 4;
/// Counting corrects for jobs that fell due since they were written. Past this many, they are marked as due.
const MOST_CORRECTIONS: u64 = 1000;

pub(super) struct Sqlite {
    path: PathBuf,
    writer: Writer,
    feeds: Feeds,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reader_slots: Semaphore,
}

/// An error inside a read or write, which `?` makes from either kind.
struct Fail(Error);
type Done<T> = Result<T, Fail>;

impl From<Error> for Fail {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for Fail {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::*;
        let kind = match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure | CannotOpen | ReadOnly) => {
                ErrorKind::Unavailable
            }
            _ => ErrorKind::Store,
        };
        let hint = match error.sqlite_error_code() {
            Some(DiskFull | SystemIoFailure) => {
                ". If the disk is full, free some space; Jobdeck then carries on by itself"
            }
            Some(DatabaseBusy) => {
                ". Another process has held the file's write lock for over 10 s. If it is frozen, resume or end it"
            }
            _ => "",
        };
        Self(Error::new(kind, format!("SQLite: {error}{hint}")))
    }
}

impl From<serde_json::Error> for Fail {
    fn from(error: serde_json::Error) -> Self {
        Self(Error::new(ErrorKind::Store, format!("SQLite holds damaged JSON: {error}")))
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Done<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(ErrorKind::Unavailable, error))?.map_err(|Fail(error)| error)
}

fn now() -> Time {
    time::whole_ms(Utc::now())
}

pub(super) async fn back_up(path: PathBuf, to: PathBuf) -> Result<()> {
    off_thread(move || file::copy(&path, &to)).await
}

impl Sqlite {
    pub(super) async fn open(path: PathBuf) -> Result<Self> {
        let feeds = Feeds::default();
        let (file, published) = (path.clone(), feeds.clone());
        let writer =
            off_thread(move || Writer::start(file::prepare(&file)?, published)).await.map_err(|error| {
                Error::new(error.kind(), format!("cannot open the store {}: {error}", path.display()))
            })?;
        Ok(Self { path, writer, feeds, idle_readers: Arc::default(), reader_slots: Semaphore::new(READERS) })
    }

    async fn with_reader<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        let _slot = self.reader_slots.acquire().await;
        let (idle, path) = (self.idle_readers.clone(), self.path.clone());
        off_thread(move || {
            let spare = lock(&idle).pop();
            let mut db = spare.map_or_else(|| file::connect(&path), Ok)?;
            let result = work(&mut db);
            lock(&idle).push(db);
            result
        })
        .await
    }

    /// Reads one snapshot of a queue.
    async fn read<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&row::Table<'_>) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        let queue = queue.clone();
        self.with_reader(move |db| work(&row::Table::find(&*db.transaction()?, &queue)?)).await
    }

    async fn write<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&row::Table<'_>, &mut Vec<Event>) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        let name = queue.clone();
        self.writer
            .run(Some(queue.clone()), move |db, events| work(&row::Table::find(db, &name)?, events))
            .await
    }
}

#[async_trait]
impl Store for Sqlite {
    fn now(&self) -> Time {
        now()
    }

    async fn ping(&self) -> Result<()> {
        self.queue_names().await.map(drop)
    }

    /// Moves the write-ahead log into the main file, so that a copy of that file alone is whole.
    async fn flush(&self) {
        let checkpoint = self.with_reader(|db| Ok(db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?));
        if let Err(error) = checkpoint.await {
            tracing::warn!(%error, "could not checkpoint the store");
        }
    }
}

#[async_trait]
impl Queues for Sqlite {
    async fn queue_names(&self) -> Result<Vec<QueueName>> {
        self.with_reader(|db| read::queue_names(db)).await
    }

    async fn open_queue(&self, queue: &QueueName) -> Result<bool> {
        match self.read(queue, |_| Ok(())).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            found => found.map(|()| true),
        }
    }

    async fn create_queue(&self, queue: &QueueName) -> Result<()> {
        let queue = queue.clone();
        self.writer.run(None, move |db, _| write::create_queue(db, &queue)).await
    }

    async fn drop_queue(&self, queue: &QueueName) -> Result<()> {
        self.write(queue, write::drop_queue).await
    }

    fn feed(&self, queue: &QueueName) -> Feed {
        self.feeds.of(queue)
    }

    fn counts_unfollowed_events(&self) -> bool {
        true
    }

    async fn follow(&self, _queue: &QueueName) {}

    async fn announce_pause(&self, queue: &QueueName, paused: bool) -> Result<()> {
        self.write(queue, move |_, events| {
            events.push(if paused { Event::Paused } else { Event::Resumed });
            Ok(())
        })
        .await
    }
}

#[async_trait]
impl Jobs for Sqlite {
    fn check(&self, _value: &Json) -> Result<()> {
        Ok(())
    }

    async fn insert(&self, queue: &QueueName, jobs: Arc<Vec<Job>>) -> Result<Vec<bool>> {
        self.write(queue, move |table, events| write::insert(table, &jobs, events)).await
    }

    async fn apply(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        self.write(&batch.queue.clone(), move |table, events| write::apply(table, &batch, events)).await
    }

    fn keeps_write_order(&self) -> bool {
        true
    }

    async fn clear(&self, queue: &QueueName) -> Result<u64> {
        self.write(queue, write::clear).await
    }
}

#[async_trait]
impl Queries for Sqlite {
    async fn job(&self, queue: &QueueName, id: JobId) -> Result<Option<Job>> {
        self.read(queue, move |table| read::job(table, id)).await
    }

    async fn state(&self, queue: &QueueName, id: JobId) -> Result<Option<JobState>> {
        self.read(queue, move |table| Ok(table.get(id)?.map(|row| row.state))).await
    }

    async fn states(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>> {
        let ids = ids.to_vec();
        self.read(queue, move |table| {
            let rows = ids.into_iter().filter_map(|id| table.get_readable(id).transpose());
            rows.map(|row| Ok(row?.state)).collect()
        })
        .await
    }

    async fn ahead(&self, job: &JobState, now: Time, most: usize) -> Result<u64> {
        let own = job.clone();
        self.read(&job.queue, move |table| read::ahead(table, &own, now, most)).await
    }

    async fn failures(&self, queue: &QueueName, only_repeating: bool) -> Result<Vec<Failing>> {
        self.read(queue, move |table| read::failures(table, only_repeating)).await
    }

    async fn log_since(&self, queue: &QueueName, id: JobId, revision: u64) -> Result<Option<LogTail>> {
        self.read(queue, move |table| read::log_since(table, id, revision)).await
    }

    async fn due(&self, queue: &QueueName, now: Time, limit: usize) -> Result<Due> {
        self.read(queue, move |table| read::due(table, now, limit)).await
    }

    async fn list(
        &self,
        queue: &QueueName,
        span: &Span,
        limit: usize,
    ) -> Result<Vec<(Position, JobSummary)>> {
        let span = span.clone();
        self.read(queue, move |table| read::list(table, &span, limit)).await
    }

    fn lists_ties_newest_first(&self) -> bool {
        true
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
impl Records for Sqlite {
    async fn record(&self, kind: RecordKind, id: &str) -> Result<Option<Value>> {
        let id = id.to_owned();
        self.with_reader(move |db| record(db, kind, &id)).await
    }

    async fn records(&self, kind: RecordKind) -> Result<Vec<Value>> {
        self.with_reader(move |db| {
            let mut select = db.prepare_cached("SELECT json FROM records WHERE kind = ?")?;
            let texts = select.query_map([kind.as_str()], |row| row.get::<_, String>(0))?;
            texts.map(|text| Ok(serde_json::from_str(&text?)?)).collect()
        })
        .await
    }

    async fn set_fields(&self, kind: RecordKind, id: &str, fields: Map<String, Value>) -> Result<()> {
        let id = id.to_owned();
        self.writer.run(None, move |db, _| write::set_fields(db, kind, &id, fields)).await
    }

    async fn set_fields_if(
        &self,
        kind: RecordKind,
        id: &str,
        (key, expected): (&'static str, Value),
        fields: Map<String, Value>,
    ) -> Result<()> {
        let id = id.to_owned();
        self.writer
            .run(None, move |db, _| {
                if record(db, kind, &id)?.is_some_and(|record| record[key] == expected) {
                    write::set_fields(db, kind, &id, fields)?;
                }
                Ok(())
            })
            .await
    }

    async fn remove_record(&self, kind: RecordKind, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.writer.run(None, move |db, _| write::remove_record(db, kind, &id)).await
    }
}

fn record(db: &Connection, kind: RecordKind, id: &str) -> Done<Option<Value>> {
    let mut select = db.prepare_cached("SELECT json FROM records WHERE kind = ? AND id = ?")?;
    let text: Option<String> = select.query_row([kind.as_str(), id], |row| row.get(0)).optional()?;
    Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
}
