//! Puts off rewriting the rows of jobs whose groups take turns.
//!
//! Turns take each job from another part of a long queue, so a commit would write up to four pages for each job: its row
//! twice, its list and its lane. Instead, a batch appends its jobs' new states to the table `journal`, which is just as
//! durable. A later commit [folds](super::folding) many batches into the rows, and by then each page has several changes to share.
//!
//! The invariant is that a read sees every write that returned before it, and a write sees all before it. Finding a job by
//! its id looks in the journal first. The counts and the indexes follow the rows, so whoever needs them has the journal
//! folded first. Any process may do that, so a crash leaves nothing to repair.

use std::collections::HashMap;
use std::ops::Range;

use jobdeck_model::{QueueName, Status, status};
use rusqlite::{Connection, params};

use super::error::DbResult;
use super::packed::Packed;
use super::packed_values::{append, damaged};
use super::row::Row;

/// A job's key, its status and its [packed](super::packed) state. A row of `journal` has many, one after another.
type Entry<'a> = (i64, &'a str, &'a [u8]);

/// A queue's journal, as far as it has been loaded.
#[derive(Default)]
pub(super) struct Journal {
    /// The queue's key.
    queue: i64,
    /// The number of its first row, or 0 if it has none. No number is used twice.
    first: i64,
    last: i64,
    entries: Vec<u8>,
    /// The latest status of each job, by its key, and where in `entries` its state is.
    states: HashMap<i64, (Status, Range<usize>)>,
    /// Where the entries of the batch that is being applied start, if that goes to the journal.
    unsaved_from: Option<usize>,
}

impl Journal {
    pub(super) fn new(queue: i64, first: i64) -> Self {
        Self { queue, first, ..Self::default() }
    }

    /// Whether both are the same journal, with no fold in between.
    pub(super) fn starts_like(&self, other: &Self) -> bool {
        self.first == other.first
    }

    pub(super) fn bytes(&self) -> usize {
        self.entries.len()
    }

    /// Each job's key, status and packed state, in the order of their rows.
    pub(super) fn latest(&self) -> Vec<(i64, Status, &[u8])> {
        let states = self.states.iter().map(|(key, (status, at))| (*key, *status, &self.entries[at.clone()]));
        let mut latest: Vec<(i64, Status, &[u8])> = states.collect();
        latest.sort_unstable_by_key(|(key, ..)| *key);
        latest
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first == 0
    }

    /// Reads the rows that have not been loaded.
    pub(super) fn load(&mut self, db: &Connection) -> DbResult<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut select =
            db.prepare_cached("SELECT seq, entries FROM journal WHERE seq >= ? AND queue = ? ORDER BY seq")?;
        let mut rows = select.query([self.first.max(self.last + 1), self.queue])?;
        while let Some(row) = rows.next()? {
            let mut entries: &[u8] = row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?;
            self.last = row.get(0)?;
            self.entries.extend_from_slice(entries);
            while !entries.is_empty() {
                let ((key, status, state), rest): (Entry<'_>, _) =
                    postcard::take_from_bytes(entries).map_err(damaged)?;
                let end: usize = self.entries.len() - rest.len();
                self.states.insert(key, (status::from_stored(status)?, end - state.len()..end));
                entries = rest;
            }
        }
        Ok(())
    }

    /// Whether the journal has outdated the row with this key.
    pub(super) fn has(&self, key: i64) -> bool {
        self.states.contains_key(&key)
    }

    /// Whether the job with this key is no longer pending, though its lane may still have it.
    pub(super) fn takes_from_lanes(&self, key: i64) -> bool {
        self.states.get(&key).is_some_and(|(status, _)| !status.is_pending())
    }

    /// Whether any pending job may be missing from its lane, or in the wrong place there.
    pub(super) fn adds_to_lanes(&self) -> bool {
        self.states.values().any(|(status, _)| status.is_pending())
    }

    /// The latest state of the job with this key, if the journal has it.
    pub(super) fn row(&self, queue: &QueueName, key: i64) -> DbResult<Option<Row>> {
        let Some((status, at)) = self.states.get(&key) else { return Ok(None) };
        let (state, log) = Packed::from_bytes(&self.entries[at.clone()])?.unpack(queue, *status)?;
        Ok(Some(Row { key, state, log, early: None }))
    }

    /// Has the journal [accept](Self::accepts) the changes until it is next [saved](Self::save).
    pub(super) fn begin_batch(&mut self) {
        self.unsaved_from = Some(self.entries.len());
    }

    /// Takes a job's new state if its batch goes to the journal, and says whether it did.
    pub(super) fn accepts(&mut self, key: i64, status: Status, state: &[u8]) -> DbResult<bool> {
        if self.unsaved_from.is_none() {
            return Ok(false);
        }
        // This writes an `Entry`, whose state serde would copy byte by byte.
        append(&mut self.entries, &(key, status.as_str(), state.len()))?;
        let start: usize = self.entries.len();
        self.entries.extend_from_slice(state);
        self.states.insert(key, (status, start..self.entries.len()));
        Ok(true)
    }

    /// Appends the batch's entries.
    pub(super) fn save(&mut self, db: &Connection) -> DbResult<()> {
        let Some(from) = self.unsaved_from.take().filter(|from| *from < self.entries.len()) else {
            return Ok(());
        };
        let mut insert = db.prepare_cached("INSERT INTO journal (queue, entries) VALUES (?, ?)")?;
        self.last = insert.insert(params![self.queue, &self.entries[from..]])?;
        if self.is_empty() {
            self.first = self.last;
            self.save_first(db)?;
        }
        Ok(())
    }

    /// Empties the journal, and returns what it had.
    pub(super) fn take(&mut self, db: &Connection) -> DbResult<Self> {
        let taken: Self = std::mem::replace(self, Self::new(self.queue, 0));
        if !taken.is_empty() {
            db.prepare_cached("DELETE FROM journal WHERE queue = ?")?.execute([self.queue])?;
            self.save_first(db)?;
        }
        Ok(taken)
    }

    fn save_first(&self, db: &Connection) -> DbResult<()> {
        let mut update = db.prepare_cached("UPDATE queues SET journal = ? WHERE key = ?")?;
        Ok(update.execute([self.first, self.queue]).map(drop)?)
    }
}
