//! The open file: its writer thread, and a few connections that read beside it.

use std::path::PathBuf;
use std::sync::Arc;

use jobdeck_model::{Error, ErrorKind, QueueName, Result};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::commits::Happened;
use super::error::{DbError, DbResult};
use super::hints::KeyHints;
use super::table::Table;
use super::writer::{Role, Writer};
use super::{file, migration};
use crate::feed::Feeds;

const READERS: usize = 4;

pub(crate) struct Sqlite {
    path: PathBuf,
    pub(super) writer: Writer,
    pub(super) feeds: Feeds,
    pub(super) hints: KeyHints,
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
        let feeds = Feeds::default();
        let (file, published) = (path.clone(), feeds.clone());
        let writer =
            off_thread(move || Writer::start(migration::open(&file)?, published)).await.map_err(|error| {
                Error::new(error.kind(), format!("cannot open the store {}: {error}", path.display()))
            })?;
        Ok(Self {
            path,
            writer,
            feeds,
            hints: KeyHints::new(),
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

    /// Reads one snapshot of a queue.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        queue: &QueueName,
        work: impl FnOnce(&Table<'_>) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let queue = queue.clone();
        self.with_reader(move |db| work(&Table::find(&*db.transaction()?, &queue)?)).await
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        queue: &QueueName,
        role: Role,
        work: impl FnOnce(&Table<'_>, &mut Happened) -> DbResult<T> + Send + 'static,
    ) -> Result<T> {
        let name = queue.clone();
        let write = move |db: &Connection, news: &mut Happened| {
            let table = Table::find(db, &name)?;
            let written = work(&table, news)?;
            table.save_counts().map(|()| written)
        };
        self.writer.run(Some(queue.clone()), role, write).await
    }
}
