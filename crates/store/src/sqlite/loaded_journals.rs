//! Keeps [journals](super::journal) in memory, so that each use need only read the rows that are new.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::QueueName;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::error::DbResult;
use super::journal::Journal;
use super::table::Table;

/// The writer and the readers each have their own, since the writer's may be ahead of the file. Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct LoadedJournals(Arc<Mutex<HashMap<QueueName, Journal>>>);

impl LoadedJournals {
    /// Runs `work` on a queue's table, with its journal loaded.
    pub(super) fn with_table<T>(
        &self,
        db: &Connection,
        queue: &QueueName,
        work: impl FnOnce(&Table<'_>) -> DbResult<T>,
    ) -> DbResult<T> {
        // It is taken before a reader's snapshot begins, so that it cannot be the newer of the two.
        let loaded: Option<Journal> = self.0.lock().remove(queue);
        let mut table = Table::find(db, queue)?;
        // Someone else may have folded it since.
        if let Some(loaded) = loaded.filter(|loaded| loaded.starts_like(table.journal.get_mut())) {
            table.journal = loaded.into();
        }
        table.journal.get_mut().load(db)?;
        let done = work(&table)?;
        if !table.journal.get_mut().is_empty() {
            self.0.lock().insert(queue.clone(), table.journal.take());
        }
        Ok(done)
    }

    /// Forgets them, because a commit that added to them was undone.
    pub(super) fn forget(&self) {
        self.0.lock().clear();
    }
}
