//! Moves the write-ahead log into the main file on another thread, while commits go on.
//!
//! SQLite's own checkpoint runs inside a commit, and holds up every write for as long as the disk takes. It is still
//! needed, since the log can start afresh only when no write is under way. But it now finds little left to move.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::error::{DbError, DbResult};
use super::file;

/// Fewer pages than this are left in the log, since each checkpoint copies the same busy ones again.
const FEWEST_PAGES: i64 = 2000;

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct Checkpointer {
    /// The file, which is locked during a checkpoint.
    path: Arc<Mutex<PathBuf>>,
}

impl Checkpointer {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path: Arc::new(Mutex::new(path)) }
    }

    /// Starts a checkpoint if one is due and none is under way.
    pub(super) fn start_if_due(&self, db: &Connection) -> DbResult<()> {
        if self.path.is_locked() {
            return Ok(());
        }
        let (_, logged, moved): (bool, i64, i64) =
            db.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.try_into())?;
        if logged - moved >= FEWEST_PAGES {
            let path = self.path.clone();
            let checkpoint = move || -> DbResult<()> {
                let path = path.lock();
                Ok(file::connect_to_existing(&path)?.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
            };
            let run = move || {
                if let Err(DbError(error)) = checkpoint() {
                    tracing::debug!(%error, "could not checkpoint the store, which a commit will do");
                }
            };
            // Without a thread, too, SQLite's own checkpoint does the work.
            let _ = std::thread::Builder::new().name("jobdeck-checkpoint".to_owned()).spawn(run);
        }
        Ok(())
    }

    /// Runs `work` once any checkpoint has ended, and starts none meanwhile.
    pub(super) fn excluding<T>(&self, work: impl FnOnce() -> T) -> T {
        let _idle = self.path.lock();
        work()
    }
}
