//! A job's state as a row of `jobs`.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::{Done, Fail};
use crate::lifecycle::fresh::name_or_id;
use crate::lifecycle::log_limit;
use crate::model::time::{self, Time};
use crate::store::{no_queue, unreadable_job};
use crate::{Error, ErrorKind, JobId, JobState, Priority, QueueName, Repeat, RetryBackoff, Status};

/// The columns that [`Table::decode`] reads, which a query may follow with its own.
pub(super) const COLUMNS: &str = "key, id, name, status, priority, date_created, date_enable, date_started, \
    date_finished, timeout, retry_max, retry_delay, retry_count, repeat, repeat_delay, process_count, pass_backs, \
    progress, writer, worker, error, log_length, log_bytes, log_dropped, unique_key, exponential";
pub(super) const COLUMN_COUNT: usize = 26;

/// Both statements take the parameters of [`Table::store`].
const INSERT: &str = "INSERT INTO jobs (name, status, priority, date_enable, date_started, date_finished, timeout,
        retry_max, retry_delay, retry_count, repeat, repeat_delay, process_count, pass_backs, progress, writer,
        worker, error, log_length, log_bytes, log_dropped, early, exponential, queue, id, date_created, unique_key)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (queue, id) DO NOTHING";
const UPDATE: &str = "UPDATE jobs SET name = ?, status = ?, priority = ?, date_enable = ?, date_started = ?,
        date_finished = ?, timeout = ?, retry_max = ?, retry_delay = ?, retry_count = ?, repeat = ?,
        repeat_delay = ?, process_count = ?, pass_backs = ?, progress = ?, writer = ?, worker = ?, error = ?,
        log_length = ?, log_bytes = ?, log_dropped = ?, early = ?, exponential = ? WHERE key = ?";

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
}

/// One queue's part of `jobs`.
pub(super) struct Table<'a> {
    pub(super) db: &'a Connection,
    pub(super) key: i64,
    pub(super) name: QueueName,
    get: String,
}

impl<'a> Table<'a> {
    pub(super) fn find(db: &'a Connection, name: &QueueName) -> Done<Self> {
        let mut select = db.prepare_cached("SELECT key FROM queues WHERE name = ?")?;
        let key =
            select.query_row([name.as_str()], |row| row.get(0)).optional()?.ok_or_else(|| no_queue(name))?;
        Ok(Self {
            db,
            key,
            name: name.clone(),
            get: format!("SELECT {COLUMNS} FROM jobs WHERE queue = ? AND id = ?"),
        })
    }

    pub(super) fn get(&self, id: JobId) -> Done<Option<Row>> {
        let mut select = self.db.prepare_cached(&self.get)?;
        let mut rows = select.query(params![self.key, id.to_string()])?;
        let row = rows.next()?.map(|row| self.decode(row)).transpose();
        row.map_err(|Fail(cause)| unreadable_job(id, &cause).into())
    }

    pub(super) fn get_readable(&self, id: JobId) -> Done<Option<Row>> {
        match self.get(id) {
            Err(Fail(error)) if error.kind() == ErrorKind::Unreadable => Ok(None),
            found => found,
        }
    }

    pub(super) fn decode(&self, row: &rusqlite::Row<'_>) -> Done<Row> {
        let text = |at: usize| row.get_ref(at)?.as_str().map_err(rusqlite::Error::from);
        let date = |at: usize| row.get::<_, Option<i64>>(at).map(|ms| ms.map(time::from_ms));
        let duration = |at: usize| row.get::<_, i64>(at).map(|ms| Duration::from_millis(ms.unsigned_abs()));
        let id: JobId = text(1)?.parse().map_err(|error: Error| error.within("id"))?;
        let log = LogSize { length: row.get(21)?, bytes: row.get(22)?, dropped: row.get(23)? };
        let state = JobState {
            id,
            queue: self.name.clone(),
            name: name_or_id(row.get(2)?, id),
            status: Status::from_stored(text(3)?).map_err(|error| error.within("status"))?,
            priority: Priority::from_number(row.get(4)?)
                .ok_or_else(|| Error::invalid("is not one of the six").within("priority"))?,
            date_created: time::from_ms(row.get(5)?),
            date_enable: time::from_ms(row.get(6)?),
            date_started: date(7)?,
            date_finished: date(8)?,
            timeout: duration(9)?,
            retry_max: row.get(10)?,
            retry_delay: duration(11)?,
            retry_count: row.get(12)?,
            unique_key: row.get(24)?,
            backoff: if row.get(25)? { RetryBackoff::Exponential } else { RetryBackoff::Linear },
            repeat: match row.get::<_, Option<i64>>(13)? {
                None => Repeat::Never,
                Some(times) => u32::try_from(times).map_or(Repeat::Forever, Repeat::Times),
            },
            repeat_delay: duration(14)?,
            process_count: row.get(15)?,
            pass_backs: row.get(16)?,
            progress: row.get(17)?,
            queue_id: row.get(18)?,
            worker: row.get(19)?,
            error: row.get(20)?,
            revision: log_limit::revision(log.length.into(), log.dropped.into()),
        };
        Ok(Row { key: row.get(0)?, state, log })
    }

    /// The new row's key. `None` if the id is known.
    pub(super) fn insert(&self, job: &JobState, log: LogSize, now: Time) -> Done<Option<i64>> {
        let identity =
            params![self.key, job.id.to_string(), job.date_created.timestamp_millis(), job.unique_key];
        Ok((self.store(INSERT, job, log, now, identity)? == 1).then(|| self.db.last_insert_rowid()))
    }

    pub(super) fn update(&self, key: i64, job: &JobState, log: LogSize, now: Time) -> Done<()> {
        self.store(UPDATE, job, log, now, params![key]).map(drop)
    }

    fn store(
        &self,
        sql: &str,
        job: &JobState,
        log: LogSize,
        now: Time,
        rest: &[&dyn rusqlite::ToSql],
    ) -> Done<usize> {
        let ms = |date: Option<Time>| date.map(|date| date.timestamp_millis());
        let repeat: Option<i64> = match job.repeat {
            Repeat::Never => None,
            Repeat::Forever => Some(-1),
            Repeat::Times(times) => Some(times.into()),
        };
        let changing = params![
            Some(&job.name).filter(|name| **name != job.id.to_string()),
            job.status.as_str(),
            job.priority.number(),
            job.date_enable.timestamp_millis(),
            ms(job.date_started),
            ms(job.date_finished),
            time::ms(job.timeout),
            job.retry_max,
            time::ms(job.retry_delay),
            job.retry_count,
            repeat,
            time::ms(job.repeat_delay),
            job.process_count,
            job.pass_backs,
            job.progress,
            job.queue_id,
            job.worker,
            job.error,
            log.length,
            log.bytes,
            log.dropped,
            job.status == Status::Waiting && !job.is_due(now),
            job.backoff == RetryBackoff::Exponential,
        ];
        Ok(self.db.prepare_cached(sql)?.execute(rusqlite::params_from_iter(changing.iter().chain(rest)))?)
    }
}
