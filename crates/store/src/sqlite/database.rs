//! The open file: its writer thread, and a few connections that read beside it.

use std::path::PathBuf;
use std::sync::Arc;

use jobdeck_model::{Error, ErrorKind, QueueName, Result};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::checkpoint::Checkpointer;
use super::commits::Happened;
use super::error::{DbError, DbResult};
use super::folding;
use super::hints::KeyHints;
use super::loaded_journals::LoadedJournals;
use super::requests::Role;
use super::table::Table;
use super::writer::Writer;
use super::{file, migration, read};
use crate::feed::Feeds;

const READERS: usize = 4;

pub(crate) struct Sqlite {
    path: PathBuf,
    pub(super) writer: Writer,
    pub(super) checkpointer: Checkpointer,
    pub(super) feeds: Feeds,
    pub(super) hints: KeyHints,
    readers_journals: LoadedJournals,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reader_slots: Semaphore,
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> DbResult<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(ErrorKind::Unavailable, error))?.map_err(|DbError(error)| error)
}

pub(crate) async fn back_up(path: PathBuf, to: PathBuf) -> Result<()> {
    off_thread(move || file::copy(&path, &to)).await
}

impl Sqlite {
    pub(crate) async fn open(path: PathBuf) -> Result<Self> {
        let (feeds, checkpointer) = (Feeds::default(), Checkpointer::new(path.clone()));
        let (file, published, background) = (path.clone(), feeds.clone(), checkpointer.clone());
        let writer = off_thread(move || Writer::start(migration::open(&file)?, published, background))
            .await
            .map_err(|error| {
                Error::new(error.kind(), format!("cannot open the store {}: {error}", path.display()))
            })?;
        Ok(Self {
            path,
            writer,
            checkpointer,
            feeds,
            hints: KeyHints::new(),
            readers_journals: LoadedJournals::default(),
            idle_readers: Arc::default(),
            reader_slots: Semaphore::new(READERS),
        })
    }

    pub(super) async fn with_reader<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let _slot = self.reader_slots.acquire().await;
        let (idle, path) = (self.idle_readers.clone(), self.path.clone());
        off_thread(move || {
            let spare = idle.lock().pop();
            let mut db = spare.map_or_else(|| file::connect(&path), Ok)?;
            let result = work(&mut db);
            idle.lock().push(db);
            result
        })
        .await
    }

    /// Reads one snapshot of a queue, whose indexes and counts have every write that returned before this call.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&Table<'_>) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let name = queue.clone();
        let unless_journalled = self.with_reader(move |db| {
            let snapshot = db.transaction()?;
            let table = Table::find(&snapshot, &name)?;
            Ok(if table.journal.borrow().is_empty() { Ok(work(&table)?) } else { Err(work) })
        });
        match unless_journalled.await? {
            Ok(found) => Ok(found),
            Err(work) => {
                self.write(queue, |_, _| Ok(())).await?;
                self.read_jobs(queue, work).await
            }
        }
    }

    /// Reads one snapshot of a queue without folding its [journal](super::journal), which will do for finding jobs by their ids.
    pub(super) async fn read_jobs<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&Table<'_>) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let (queue, journals) = (queue.clone(), self.readers_journals.clone());
        self.with_reader(move |db| journals.with_table(&*db.transaction()?, &queue, work)).await
    }

    pub(super) async fn fold_journals(&self) -> Result<()> {
        for queue in self.with_reader(|db| read::queues_with_journals(db)).await? {
            self.write(&queue, |_, _| Ok(())).await?;
        }
        Ok(())
    }

    /// Writes to a queue whose journal has been folded, so that its indexes and counts are up to date.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&Table<'_>, &mut Happened) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        self.write_unfolded(queue, |table, news| folding::fold(table).and_then(|()| work(table, news))).await
    }

    /// Like [`write`](Self::write), for work that throws the journal away and so needs no fold.
    pub(super) async fn write_unfolded<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&Table<'_>, &mut Happened) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let recent = self.writer.memory.recent_rows.clone();
        let forget_first = move |table: &Table<'_>, news: &mut Happened| {
            recent.lock().forget();
            work(table, news)
        };
        self.write_jobs(queue, Role::Alone, forget_first).await
    }

    /// Writes without folding the queue's journal. The work decides by itself whether it needs a [fold](folding::fold),
    /// and must keep the [recent rows](super::recent_rows) right.
    pub(super) async fn write_jobs<T: Send + 'static>(
        &self,
        queue: &QueueName,
        role: Role,
        work: impl FnOnce(&Table<'_>, &mut Happened) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let (name, journals) = (queue.clone(), self.writer.memory.journals.clone());
        let write = move |db: &Connection, news: &mut Happened| {
            journals.with_table(db, &name, |table| {
                let written = work(table, news)?;
                table.finish().map(|()| written)
            })
        };
        self.writer.run(Some(queue.clone()), role, write).await
    }
}
