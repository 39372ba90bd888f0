//! Puts off rewriting the rows of jobs whose groups take turns.
//!
//! Turns take each job from another part of a long queue, so a commit would write up to four pages for each job: its row
//! twice, its list and its lane. Instead, a batch appends its jobs' new states to the table `journal`, which is just as
//! durable. A later commit [folds](super::folding) many batches into the rows, and by then each page has several changes to share.
//!
//! The invariant is that a read sees every write that returned before it, and a write sees all before it. Finding a job by
//! its id looks in the journal first. The counts and the indexes follow the rows, so whoever needs them has the journal
//! folded first. Any process may do that, so a crash leaves nothing to repair.

use std::collections::BTreeMap;

use jobdeck_model::{JobState, QueueName, Status, status};
use rusqlite::{Connection, params};

use super::error::DbResult;
use super::lists;
use super::packed::{LogSummary, Packed, damaged};
use super::row::{Row, Sparse, now};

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
    bytes: usize,
    /// The latest state of each job, by its key.
    states: BTreeMap<i64, (Status, Vec<u8>)>,
    /// The entries of the batch that is being applied, if that goes to the journal.
    unsaved: Option<Vec<u8>>,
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
        self.bytes
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = i64> {
        self.states.keys().copied()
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
            (self.last, self.bytes) = (row.get(0)?, self.bytes + entries.len());
            while !entries.is_empty() {
                let ((key, status, state), rest): (Entry<'_>, _) =
                    postcard::take_from_bytes(entries).map_err(damaged)?;
                self.states.insert(key, (status::from_stored(status)?, state.to_vec()));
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

    /// The row that the job with this key would have after a fold, if the journal has the job.
    pub(super) fn row(&self, queue: &QueueName, key: i64) -> DbResult<Option<Row>> {
        let Some((status, bytes)) = self.states.get(&key) else { return Ok(None) };
        let (state, log) = Packed::from_bytes(bytes)?.unpack(queue, *status)?;
        let (list, early) =
            (lists::list(self.queue, *status, state.priority), Sparse::of(&state, now()).early);
        Ok(Some(Row { key, list, state, log, early }))
    }

    /// Has the journal [accept](Self::accepts) the changes until it is next [saved](Self::save).
    pub(super) fn begin_batch(&mut self) {
        self.unsaved = Some(Vec::new());
    }

    /// Takes a job's new state if its batch goes to the journal, and says whether it did.
    pub(super) fn accepts(&mut self, key: i64, job: &JobState, log: &LogSummary) -> DbResult<bool> {
        let Some(entries) = self.unsaved.take() else { return Ok(false) };
        let state: Vec<u8> = Packed::of(job, log).into_bytes()?;
        let entry: Entry<'_> = (key, job.status.as_str(), &state);
        self.unsaved = Some(postcard::to_extend(&entry, entries).map_err(damaged)?);
        self.states.insert(key, (job.status, state));
        Ok(true)
    }

    /// Appends the batch's entries.
    pub(super) fn save(&mut self, db: &Connection) -> DbResult<()> {
        let Some(entries) = self.unsaved.take().filter(|entries| !entries.is_empty()) else { return Ok(()) };
        let mut insert = db.prepare_cached("INSERT INTO journal (queue, entries) VALUES (?, ?)")?;
        (self.last, self.bytes) = (insert.insert(params![self.queue, entries])?, self.bytes + entries.len());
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
