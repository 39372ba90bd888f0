//! A job's state as a row of `jobs`.

use std::cell::{RefCell, RefMut};
use std::time::Duration;

use chrono::Utc;
use jobdeck_model::{
    Error, ErrorKind, JobId, JobState, QueueName, Repeat, RetryBackoff, Status, Time, job, log_limit,
    priority, status, time,
};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{CachedStatement, Connection, OptionalExtension, params, params_from_iter};

use super::error::{DbError, DbResult};
use super::statement::Statement;
use crate::contract::unreadable_job;
use crate::no_queue;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LogSize {
    pub(super) length: u32,
    pub(super) bytes: u32,
    pub(super) dropped: u32,
}

pub(super) struct Row {
    pub(super) key: i64,
    pub(super) state: JobState,
    pub(super) log: LogSize,
    is_early: bool,
}

/// One queue's part of `jobs`.
pub(super) struct Table<'a> {
    pub(super) db: &'a Connection,
    pub(super) key: i64,
    pub(super) name: QueueName,
    /// The statements are held here, since the connection's cache hashes a statement's whole text for each use.
    statements: RefCell<Vec<(Statement, CachedStatement<'a>)>>,
}

impl<'a> Table<'a> {
    pub(super) fn find(db: &'a Connection, name: &QueueName) -> DbResult<Self> {
        let mut select = db.prepare_cached("SELECT key FROM queues WHERE name = ?")?;
        let key =
            select.query_row([name.as_str()], |row| row.get(0)).optional()?.ok_or_else(|| no_queue(name))?;
        Ok(Self { db, key, name: name.clone(), statements: RefCell::default() })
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
        let mut rows = select.query(params![self.key, id.to_string()])?;
        let row = rows.next()?.map(|row| self.decode(row)).transpose();
        row.map_err(|DbError(cause)| unreadable_job(id, &cause).into())
    }

    pub(super) fn get_readable(&self, id: JobId) -> DbResult<Option<Row>> {
        match self.get(id) {
            Err(DbError(error)) if error.kind() == ErrorKind::Unreadable => Ok(None),
            found => found,
        }
    }

    pub(super) fn decode(&self, row: &rusqlite::Row<'_>) -> DbResult<Row> {
        let text = |at: usize| row.get_ref(at)?.as_str().map_err(rusqlite::Error::from);
        let date = |at: usize| row.get::<_, Option<i64>>(at).map(|ms| ms.map(time::from_ms));
        let duration = |at: usize| row.get::<_, i64>(at).map(|ms| Duration::from_millis(ms.unsigned_abs()));
        let id: JobId = text(1)?.parse().map_err(|error: Error| error.within("id"))?;
        let log = LogSize { length: row.get(22)?, bytes: row.get(23)?, dropped: row.get(24)? };
        let mut state = job::new_state(id, self.name.clone(), time::from_ms(row.get(2)?), row.get(19)?);
        (state.unique_key, state.name) = (row.get(3)?, job::name_or_id(row.get(4)?, id));
        state.status = status::from_stored(text(5)?).map_err(|error| error.within("status"))?;
        state.priority = priority::from_number(row.get(6)?)
            .ok_or_else(|| Error::invalid("is not one of the six").within("priority"))?;
        state.date_enable = time::from_ms(row.get(7)?);
        (state.date_started, state.date_finished, state.timeout) = (date(8)?, date(9)?, duration(10)?);
        (state.retry_max, state.retry_delay, state.retry_count) = (row.get(11)?, duration(12)?, row.get(13)?);
        state.repeat = match row.get::<_, Option<i64>>(14)? {
            None => Repeat::Never,
            Some(times) => u32::try_from(times).map_or(Repeat::Forever, Repeat::Times),
        };
        state.repeat_delay = duration(15)?;
        (state.process_count, state.pass_backs, state.progress) = (row.get(16)?, row.get(17)?, row.get(18)?);
        (state.worker, state.error) = (row.get(20)?, row.get(21)?);
        state.revision = log_limit::revision(log.length.into(), log.dropped.into());
        state.backoff = if row.get(26)? { RetryBackoff::Exponential } else { RetryBackoff::Linear };
        Ok(Row { key: row.get(0)?, state, log, is_early: row.get(25)? })
    }

    /// The new row's key. `None` if the id is known.
    pub(super) fn insert(&self, job: &JobState, log: LogSize, now: Time) -> DbResult<Option<i64>> {
        let id = job.id.to_string();
        let identity = [
            ValueRef::Integer(self.key),
            id.as_str().into(),
            ValueRef::Integer(job.date_created.timestamp_millis()),
            job.unique_key.as_deref().into(),
        ];
        let values =
            values(job, &id, log, is_early(job, now)).into_iter().chain(identity).map(ToSqlOutput::Borrowed);
        let added = self.prepared(Statement::Insert)?.execute(params_from_iter(values))?;
        Ok((added == 1).then(|| self.db.last_insert_rowid()))
    }

    /// Names only the columns that change, since SQLite rewrites every index on a column that is named.
    /// `OR FAIL` spares it a journal for the statement; an error undoes the whole commit anyway.
    pub(super) fn update(&self, row: &Row, job: &JobState, log: LogSize, now: Time) -> DbResult<()> {
        let (id, mut columns, mut changed) = (job.id.to_string(), 0, Vec::with_capacity(16));
        let old = values(&row.state, &id, row.log, row.is_early);
        let pairs = old.into_iter().zip(values(job, &id, log, is_early(job, now)));
        for (at, (_, new)) in pairs.enumerate().filter(|(_, (old, new))| old != new) {
            columns |= 1 << at;
            changed.push(ToSqlOutput::Borrowed(new));
        }
        if !changed.is_empty() {
            changed.push(row.key.into());
            self.prepared(Statement::Update(columns))?.execute(params_from_iter(changed))?;
        }
        Ok(())
    }
}

fn is_early(job: &JobState, now: Time) -> bool {
    job.status == Status::Waiting && !job.is_due(now)
}

fn values<'a>(job: &'a JobState, id: &str, log: LogSize, is_early: bool) -> [ValueRef<'a>; 23] {
    use ValueRef::{Integer, Null, Real};
    let date = |date: Option<Time>| date.map_or(Null, |date| Integer(date.timestamp_millis()));
    [
        Some(job.name.as_str()).filter(|name| *name != id).into(),
        job.status.as_str().into(),
        Integer(job.priority as i64),
        date(Some(job.date_enable)),
        date(job.date_started),
        date(job.date_finished),
        Integer(time::ms(job.timeout)),
        Integer(job.retry_max.into()),
        Integer(time::ms(job.retry_delay)),
        Integer(job.retry_count.into()),
        match job.repeat {
            Repeat::Forever => Integer(-1),
            Repeat::Times(times) => Integer(times.into()),
            _ => Null,
        },
        Integer(time::ms(job.repeat_delay)),
        Integer(job.process_count.into()),
        Integer(job.pass_backs.into()),
        Real(job.progress),
        (&*job.queue_id).into(),
        job.worker.as_deref().into(),
        job.error.as_deref().into(),
        Integer(log.length.into()),
        Integer(log.bytes.into()),
        Integer(log.dropped.into()),
        Integer(is_early.into()),
        Integer((job.backoff == RetryBackoff::Exponential).into()),
    ]
}

pub(super) fn now() -> Time {
    time::whole_ms(Utc::now())
}
