//! Decides which batches go to the [journal](super::journal), and folds it into the rows.

#[cfg(test)]
mod tests;

use jobdeck_model::{Change, Status};

use super::entries::LANES;
use super::error::DbResult;
use super::lists;
use super::packed::Packed;
use super::row::now;
use super::table::Table;
use crate::Batch;

/// A smaller batch writes few pages anyway.
const FEWEST_CHANGES: usize = 8;
/// A shorter queue lies on few pages, and its lanes are read too often for a journal to last.
const FEWEST_WAITING: i64 = 2000;
/// This bounds the time that a fold takes, and that a reader needs to load the journal.
const MOST_BYTES: usize = 4 * 1024 * 1024;

/// Has the batch go to the journal if that is worth it, or else readies the rows for it.
pub(super) fn begin(table: &Table<'_>, batch: &Batch) -> DbResult<()> {
    // A removal needs the job's row as it is stored, and a retry needs the index of unique keys.
    let may_wait = |change: &Change| change.update().is_some() && !change.guard.status.is_finished();
    // Ordered groups are left out, since each of their claims reads an index.
    let may_wait = table.lanes.get() == LANES && batch.changes.iter().all(may_wait);
    if !may_wait || table.journal.borrow().bytes() > MOST_BYTES {
        fold(table)?;
    }
    if may_wait && (!table.journal.borrow().is_empty() || is_scattered(table, batch)?) {
        table.journal.borrow_mut().begin_batch();
    }
    Ok(())
}

fn is_scattered(table: &Table<'_>, batch: &Batch) -> DbResult<bool> {
    if batch.changes.len() < FEWEST_CHANGES {
        return Ok(false);
    }
    let mut select =
        table.db.prepare_cached("SELECT total(jobs) >= ? FROM counts WHERE list BETWEEN ? AND ?")?;
    let [first, last] = lists::of_status(table.key, Status::Waiting);
    Ok(select.query_row([FEWEST_WAITING, first, last], |row| row.get(0))?)
}

/// Writes the journal's states to their rows, and empties it.
pub(super) fn fold(table: &Table<'_>) -> DbResult<()> {
    let (journal, now) = (table.journal.borrow_mut().take(table.db)?, now());
    // The journal has been taken out of the table, so the table gives each row as it is stored.
    for (key, status, state) in journal.latest() {
        if let Some((row, _)) = table.get_by_key(key, false)? {
            let (job, _) = Packed::from_bytes(state)?.unpack(&table.name, status)?;
            table.rewrite(&row, &job, state, now)?;
        }
    }
    Ok(())
}
