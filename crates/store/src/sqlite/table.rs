//! One queue's part of `jobs`, and the reads and writes of single rows there.

use std::cell::{RefCell, RefMut};

use jobdeck_model::{ErrorKind, JobId, JobState, QueueName, Status, Time, names};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{CachedStatement, Connection, OptionalExtension, params, params_from_iter};

use super::error::{DbError, DbResult};
use super::row::{self, LogSummary, Row};
use super::statement::Statement;
use crate::contract::unreadable_job;
use crate::no_queue;

/// The tables that hold the rest of a job, each under the job's key in a column `job`.
pub(super) const PARTS: [&str; 3] = ["payloads", "results", "log"];

pub(super) struct Table<'a> {
    pub(super) db: &'a Connection,
    pub(super) key: i64,
    pub(super) name: QueueName,
    /// The statements are held here, since the connection's cache hashes a statement's whole text for each use.
    statements: RefCell<Vec<(Statement, CachedStatement<'a>)>>,
    /// By how much the writes have changed the number of jobs of each status, with and without the mark `early`.
    count_changes: RefCell<Vec<((Status, bool), i64)>>,
}

impl<'a> Table<'a> {
    pub(super) fn find(db: &'a Connection, name: &QueueName) -> DbResult<Self> {
        let mut select = db.prepare_cached("SELECT key FROM queues WHERE name = ?")?;
        let key =
            select.query_row([name.as_str()], |row| row.get(0)).optional()?.ok_or_else(|| no_queue(name))?;
        Ok(Self {
            db,
            key,
            name: name.clone(),
            statements: RefCell::default(),
            count_changes: RefCell::default(),
        })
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

    pub(super) fn get(&self, id: JobId) -> DbResult<Option<Row>> {
        let mut select = self.prepared(Statement::Get)?;
        let mut rows = select.query(params![self.key, names::id_bytes(&id)])?;
        let row = rows.next()?.map(|row| Row::decode(row, &self.name)).transpose();
        row.map_err(|DbError(cause)| unreadable_job(id, &cause).into())
    }

    pub(super) fn get_readable(&self, id: JobId) -> DbResult<Option<Row>> {
        match self.get(id) {
            Err(DbError(error)) if error.kind() == ErrorKind::Unreadable => Ok(None),
            found => found,
        }
    }

    /// The unfinished job that has this unique key.
    pub(super) fn key_holder(&self, key: &str) -> DbResult<Option<JobId>> {
        let mut select = self.prepared(Statement::KeyHolder)?;
        Ok(select.query_row(params![self.key, key], |row| row.get(0)).optional()?.map(names::id_of))
    }

    /// The new row's key. `None` if the id is known.
    pub(super) fn insert(&self, job: &JobState, log: &LogSummary, now: Time) -> DbResult<Option<i64>> {
        let is_early = row::is_early(job, now);
        let identity = [
            ValueRef::Integer(self.key),
            ValueRef::Blob(names::id_bytes(&job.id)),
            ValueRef::Integer(job.date_created.timestamp_millis()),
            job.unique_key.as_deref().into(),
        ];
        let values = row::values(job, log, is_early).into_iter().chain(identity).map(ToSqlOutput::Borrowed);
        if self.prepared(Statement::Insert)?.execute(params_from_iter(values))? == 0 {
            return Ok(None);
        }
        self.count(job.status, is_early, 1);
        Ok(Some(self.db.last_insert_rowid()))
    }

    /// Names only the columns that change, since SQLite rewrites every index on a column that is named.
    pub(super) fn update(&self, row: &Row, job: &JobState, log: &LogSummary, now: Time) -> DbResult<()> {
        let (is_early, mut columns, mut changed) = (row::is_early(job, now), 0, Vec::with_capacity(16));
        let old = row::values(&row.state, &row.log, row.is_early);
        let pairs = old.into_iter().zip(row::values(job, log, is_early));
        for (at, (_, new)) in pairs.enumerate().filter(|(_, (old, new))| old != new) {
            columns |= 1 << at;
            changed.push(ToSqlOutput::Borrowed(new));
        }
        if !changed.is_empty() {
            changed.push(row.key.into());
            self.prepared(Statement::Update(columns))?.execute(params_from_iter(changed))?;
        }
        self.count(row.state.status, row.is_early, -1);
        self.count(job.status, is_early, 1);
        Ok(())
    }

    pub(super) fn remove(&self, row: &Row) -> DbResult<()> {
        self.prepared(Statement::Delete("jobs", "key"))?.execute([row.key])?;
        for part in PARTS {
            self.prepared(Statement::Delete(part, "job"))?.execute([row.key])?;
        }
        self.count(row.state.status, row.is_early, -1);
        Ok(())
    }

    pub(super) fn count(&self, status: Status, is_early: bool, jobs: i64) {
        let mut changes = self.count_changes.borrow_mut();
        match changes.iter_mut().find(|(kind, _)| *kind == (status, is_early)) {
            Some((_, change)) => *change += jobs,
            None => changes.push(((status, is_early), jobs)),
        }
    }

    /// Stores what the writes did to the counts. Every use of a table for writing ends with this.
    pub(super) fn save_counts(self) -> DbResult<()> {
        for ((status, is_early), change) in
            self.count_changes.take().into_iter().filter(|(_, jobs)| *jobs != 0)
        {
            self.db
                .prepare_cached(
                    "INSERT OR FAIL INTO counts VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET jobs = jobs + ?4",
                )?
                .execute(params![self.key, status.as_str(), is_early, change])?;
        }
        Ok(())
    }
}
