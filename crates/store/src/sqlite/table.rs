//! One queue's part of `jobs` and `states`, and the reads and writes of single jobs there.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;

use jobdeck_model::{ErrorKind, JobId, JobState, Json, QueueName, Result, Time, details, json, names};
use rusqlite::{CachedStatement, Connection, OptionalExtension, params};

use super::entries::{self, LaneEntry, NO_LANES};
use super::error::{DbError, DbResult};
use super::hints::KeyHints;
use super::journal::Journal;
use super::lists;
use super::packed::{self, LogSummary};
use super::row::{Row, Sparse};
use super::statement::Statement;
use crate::contract::unreadable_job;
use crate::no_queue;

/// The tables that hold a part of each job, with the column that has its key.
pub(super) const PARTS: [(&str, &str); 4] =
    [("log", "job"), ("results", "job"), ("states", "key"), ("jobs", "key")];

pub(super) struct Table<'a> {
    pub(super) db: &'a Connection,
    pub(super) key: i64,
    pub(super) name: QueueName,
    pub(super) lanes: Cell<i64>,
    pub(super) journal: RefCell<Journal>,
    /// The statements are held here, since the connection's cache hashes a statement's whole text for each use.
    statements: RefCell<Vec<(Statement, CachedStatement<'a>)>>,
    /// For each list, by how much the writes have changed its number of jobs, and of early ones.
    count_changes: RefCell<BTreeMap<i64, (i64, i64)>>,
}

impl<'a> Table<'a> {
    /// Its journal has yet to be [loaded](Journal::load).
    pub(super) fn find(db: &'a Connection, name: &QueueName) -> DbResult<Self> {
        let mut select = db.prepare_cached("SELECT key, lanes, journal FROM queues WHERE name = ?")?;
        let (key, lanes, first): (i64, i64, i64) = select
            .query_row([name.as_str()], |row| row.try_into())
            .optional()?
            .ok_or_else(|| no_queue(name))?;
        Ok(Self {
            lanes: lanes.into(),
            journal: Journal::new(key, first).into(),
            ..Self::new(db, key, name.clone())
        })
    }

    pub(super) fn new(db: &'a Connection, key: i64, name: QueueName) -> Self {
        Self {
            db,
            key,
            name,
            lanes: Cell::new(NO_LANES),
            journal: RefCell::default(),
            statements: RefCell::default(),
            count_changes: RefCell::default(),
        }
    }

    /// Borrows a prepared statement. Only one may be borrowed at a time, since they share a `RefCell`.
    pub(super) fn prepared(&self, statement: Statement) -> DbResult<RefMut<'_, CachedStatement<'a>>> {
        let mut held = self.statements.borrow_mut();
        let at = held.iter().position(|(kind, _)| *kind == statement).unwrap_or(held.len());
        if at == held.len() {
            held.push((statement, self.db.prepare_cached(&statement.sql())?));
        }
        Ok(RefMut::map(held, |held| &mut held[at].1))
    }

    /// A job's row, and its payload if that is asked for. The payload is an error if it was damaged by hand.
    pub(super) fn get_with(
        &self,
        id: JobId,
        with_payload: bool,
    ) -> DbResult<Option<(Row, Option<Result<Json>>)>> {
        let mut select = self.prepared(Statement::Get { by_key: false, with_payload })?;
        let mut rows = select.query(params![self.key, names::id_bytes(&id)])?;
        let found = rows.next()?.map(|row| self.decode(row, with_payload)).transpose();
        found.map_err(|DbError(cause)| unreadable_job(id, &cause).into())
    }

    /// Like [`get_with`](Self::get_with) for a readable job, but tries the hinted key first.
    pub(super) fn get_hinted(
        &self,
        hints: &KeyHints,
        id: JobId,
        with_payload: bool,
    ) -> DbResult<Option<(Row, Option<Result<Json>>)>> {
        let hinted = self.get_by_key(hints.guess(id), with_payload)?;
        if let Some(found) = hinted.filter(|(row, _)| row.state.id == id) {
            return Ok(Some(found));
        }
        Ok(if_readable(self.get_with(id, with_payload))?.inspect(|(row, _)| hints.note(id, row.key)))
    }

    /// Finds a readable job by its key.
    pub(super) fn get_by_key(
        &self,
        key: i64,
        with_payload: bool,
    ) -> DbResult<Option<(Row, Option<Result<Json>>)>> {
        // Deleting a job or setting its status by hand turns the lanes off, so while they are on the journal is right.
        if !with_payload
            && self.lanes.get() != NO_LANES
            && let Some(row) = self.journal.borrow().row(&self.name, key)?
        {
            return Ok(Some((row, None)));
        }
        let mut select = self.prepared(Statement::Get { by_key: true, with_payload })?;
        Ok(select.query([self.key, key])?.next()?.and_then(|row| self.decode(row, with_payload).ok()))
    }

    fn decode(&self, row: &rusqlite::Row<'_>, with_payload: bool) -> DbResult<(Row, Option<Result<Json>>)> {
        let latest: Row = match self.journal.borrow().row(&self.name, row.get(0)?)? {
            // A row that was spoiled by hand stays unreadable, whatever the journal says.
            Some(journalled) => Row::packed(row).map(|_| journalled)?,
            None => Row::decode(row, &self.name)?,
        };
        Ok((latest, with_payload.then(|| payload_at(row, 5))))
    }

    /// The payload of the job with this key. It is an error if it was damaged by hand.
    pub(super) fn payload(&self, key: i64) -> DbResult<Result<Json>> {
        Ok(self.prepared(Statement::Payload)?.query_row([key], |row| Ok(payload_at(row, 0)))?)
    }

    pub(super) fn get(&self, id: JobId) -> DbResult<Option<Row>> {
        Ok(self.get_with(id, false)?.map(|(row, _)| row))
    }

    pub(super) fn get_readable(&self, id: JobId) -> DbResult<Option<Row>> {
        if_readable(self.get(id))
    }

    /// The latest unfinished job that has this unique key.
    pub(super) fn key_holder(&self, key: &str) -> DbResult<Option<JobId>> {
        let mut select = self.prepared(Statement::KeyHolder)?;
        Ok(select.query_row(params![self.key, key], |row| row.get(0)).optional()?.map(names::id_of))
    }

    pub(super) fn insert_state(&self, key: i64, job: &JobState, log: &LogSummary, now: Time) -> DbResult<()> {
        let ([list, listed, tie], state) = (lists::place(self.key, key, job), packed::pack(job, log)?);
        let (Sparse { name, held_key, failing, early }, status) = (Sparse::of(job, now), job.status.as_str());
        self.prepared(Statement::InsertState)?.execute(params![
            key, self.key, status, state, list, listed, tie, name, held_key, failing, early
        ])?;
        self.count(list, 1, early.is_some().into());
        self.move_entries(key, None, Some(job))
    }

    pub(super) fn update(&self, row: &Row, job: &JobState, log: &LogSummary, now: Time) -> DbResult<()> {
        let state: Vec<u8> = packed::pack(job, log)?;
        if self.journal.borrow_mut().accepts(row.key, job.status, &state)? {
            return Ok(());
        }
        self.rewrite(row, job, &state, now)
    }

    /// Gives a row the `state` that `job` was packed into.
    pub(super) fn rewrite(&self, row: &Row, job: &JobState, state: &[u8], now: Time) -> DbResult<()> {
        let [list, listed, tie] = lists::place(self.key, row.key, job);
        self.prepared(Statement::UpdateState)?.execute(params![
            job.status.as_str(),
            state,
            list,
            listed,
            tie,
            row.key
        ])?;
        let sparse @ Sparse { name, held_key, failing, early } = Sparse::of(job, now);
        if sparse != (Sparse { early: row.early, ..Sparse::of(&row.state, now) }) {
            self.prepared(Statement::UpdateSparse)?
                .execute(params![name, held_key, failing, early, row.key])?;
        }
        self.uncount(row);
        self.count(list, 1, early.is_some().into());
        self.move_entries(row.key, Some(&row.state), Some(job))
    }

    pub(super) fn remove(&self, row: &Row) -> DbResult<()> {
        for (table, column) in PARTS {
            self.prepared(Statement::Delete(table, column))?.execute([row.key])?;
        }
        self.uncount(row);
        self.move_entries(row.key, Some(&row.state), None)
    }

    /// Keeps `links` and `lanes` in step with a job that is added, changed or removed.
    fn move_entries(&self, key: i64, old: Option<&JobState>, new: Option<&JobState>) -> DbResult<()> {
        if self.lanes.get() != NO_LANES {
            self.move_lanes(key, old, new)?;
        }
        if old.into_iter().chain(new).all(details::is_plain) {
            return Ok(());
        }
        let is_same_watch = old.and_then(entries::watch) == new.and_then(entries::watch);
        for (job, other, statement) in [(old, new, Statement::DeleteLink), (new, old, Statement::InsertLink)]
        {
            let lasting = job.filter(|_| other.is_none()).into_iter().flat_map(entries::lasting_links);
            for (kind, target, position) in
                lasting.chain(job.and_then(entries::watch).filter(|_| !is_same_watch))
            {
                self.prepared(statement)?.execute(params![
                    self.key,
                    kind,
                    names::id_bytes(&target),
                    position,
                    key
                ])?;
            }
        }
        Ok(())
    }

    pub(super) fn move_lanes(
        &self,
        key: i64,
        old: Option<&JobState>,
        new: Option<&JobState>,
    ) -> DbResult<()> {
        let [old, new] =
            [old, new].map(|job| job.map(|job| entries::lanes(job, self.lanes.get())).unwrap_or_default());
        for (old, new) in old.into_iter().zip(new).filter(|(old, new)| old != new) {
            for (entry, statement) in [(old, Statement::DeleteLane), (new, Statement::InsertLane)] {
                if let Some(LaneEntry { lane, group, due, place, has_failed }) = entry {
                    self.prepared(statement)?
                        .execute(params![self.key, lane, group, due, place, key, has_failed])?;
                }
            }
        }
        Ok(())
    }

    fn uncount(&self, row: &Row) {
        let list: i64 = lists::list(self.key, row.state.status, row.state.priority);
        self.count(list, -1, -i64::from(row.early.is_some()));
    }

    pub(super) fn count(&self, list: i64, jobs: i64, early: i64) {
        let mut changes = self.count_changes.borrow_mut();
        let change = changes.entry(list).or_default();
        *change = (change.0 + jobs, change.1 + early);
    }

    /// Stores what the writes did to the journal and the counts. Every use of a table for writing ends with this.
    pub(super) fn finish(&self) -> DbResult<()> {
        self.journal.borrow_mut().save(self.db)?;
        let mut add = self.db.prepare_cached(
            "INSERT OR FAIL INTO counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET jobs = jobs + ?2, early = early + ?3",
        )?;
        for (list, (jobs, early)) in
            self.count_changes.take().into_iter().filter(|(_, change)| *change != (0, 0))
        {
            add.execute([list, jobs, early])?;
        }
        Ok(())
    }
}

/// Reads the columns `payload` and `native`.
fn payload_at(row: &rusqlite::Row<'_>, at: usize) -> Result<Json> {
    let read = || -> DbResult<Json> { Ok(json::with_native(json::stored(row.get(at)?)?, row.get(at + 1)?)) };
    read().map_err(|DbError(cause)| cause)
}

/// Takes a row that is no valid job for no row.
fn if_readable<T>(found: DbResult<Option<T>>) -> DbResult<Option<T>> {
    match found {
        Err(DbError(error)) if error.kind() == ErrorKind::Unreadable => Ok(None),
        found => found,
    }
}
