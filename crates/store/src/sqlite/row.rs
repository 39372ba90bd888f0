//! A job's state as a row of `jobs`.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use jobdeck_model::{
    Error, JobState, QueueName, Repeat, RetryBackoff, Status, Time, job, json, log_limit, names, priority,
    status, time,
};
use rusqlite::types::ValueRef;

use super::derived::Derived;
use super::error::DbResult;

/// What a job's row says of its log.
#[derive(Debug, Clone, Default)]
pub(super) struct LogSummary {
    pub(super) length: u32,
    pub(super) bytes: u32,
    pub(super) dropped: u32,
    pub(super) derived: Derived,
}

pub(super) struct Row {
    pub(super) key: i64,
    pub(super) state: JobState,
    pub(super) log: LogSummary,
    pub(super) is_early: bool,
}

impl Row {
    /// Reads the columns of [`select`](super::statement::select).
    pub(super) fn decode(row: &rusqlite::Row<'_>, queue: &QueueName) -> DbResult<Self> {
        let text = |at: usize| row.get_ref(at)?.as_str_or_null().map_err(rusqlite::Error::from);
        let date = |at: usize| row.get::<_, Option<i64>>(at).map(|ms| ms.map(time::from_ms));
        let duration = |at: usize| row.get::<_, i64>(at).map(|ms| Duration::from_millis(ms.unsigned_abs()));
        let id = names::id_of(row.get(1)?);
        let worker: Option<Arc<str>> = text(20)?.map(Arc::from);
        let writer: Arc<str> = text(19)?.map(Arc::from).or_else(|| worker.clone()).unwrap_or_default();
        let result = row.get::<_, Option<String>>(28)?.map(json::stored).transpose()?;
        let log = LogSummary {
            length: row.get(22)?,
            bytes: row.get(23)?,
            dropped: row.get(24)?,
            derived: Derived::from_columns(row.get(27)?, result),
        };
        let mut state = job::new_state(id, queue.clone(), time::from_ms(row.get(2)?), writer);
        (state.unique_key, state.name) = (row.get(3)?, job::name_or_id(row.get(4)?, id));
        state.status =
            status::from_stored(text(5)?.unwrap_or_default()).map_err(|error| error.within("status"))?;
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
        (state.worker, state.error) = (worker, row.get(21)?);
        state.revision = log_limit::revision(log.length.into(), log.dropped.into());
        state.backoff = if row.get(26)? { RetryBackoff::Exponential } else { RetryBackoff::Linear };
        Ok(Self { key: row.get(0)?, state, log, is_early: row.get(25)? })
    }
}

pub(super) fn is_early(job: &JobState, now: Time) -> bool {
    job.status == Status::Waiting && !job.is_due(now)
}

/// The value of the column `failing`.
pub(super) fn failing(job: &JobState) -> Option<i64> {
    job::standing_error(job).map(|_| 1 + i64::from(job.repeats()))
}

/// The values of the columns that an update may set.
pub(super) fn values<'a>(job: &'a JobState, log: &'a LogSummary, is_early: bool) -> [ValueRef<'a>; 26] {
    use ValueRef::{Integer, Null, Real};
    let date = |date: Option<Time>| date.map_or(Null, |date| Integer(date.timestamp_millis()));
    [
        job::given_name(job).into(),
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
        Some(&*job.queue_id).filter(|writer| job.worker.as_deref() != Some(writer)).into(),
        job.worker.as_deref().into(),
        job.error.as_deref().into(),
        Integer(log.length.into()),
        Integer(log.bytes.into()),
        Integer(log.dropped.into()),
        Integer(is_early.into()),
        Integer((job.backoff == RetryBackoff::Exponential).into()),
        Integer(log.derived.bits()),
        log.derived.result().into(),
        failing(job).map_or(Null, Integer),
    ]
}

pub(super) fn now() -> Time {
    time::whole_ms(Utc::now())
}
