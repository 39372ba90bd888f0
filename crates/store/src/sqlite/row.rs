//! A job's state as a row of `states`.

use chrono::Utc;
use jobdeck_model::{Error, JobState, QueueName, Status, Time, job, status, time};

use super::error::DbResult;
use super::lists;
use super::packed::{LogSummary, Packed};

/// The columns that [`Row::decode`] reads. More may follow them in a query.
pub(super) const COLUMNS: &str = "key, list, status, state, early";

pub(super) struct Row {
    pub(super) key: i64,
    pub(super) state: JobState,
    pub(super) log: LogSummary,
    /// The column `early`. A state from the journal has none until it is folded.
    pub(super) early: Option<i64>,
}

impl Row {
    pub(super) fn decode(row: &rusqlite::Row<'_>, queue: &QueueName) -> DbResult<Self> {
        let (packed, status) = Self::packed(row)?;
        let (state, log) = packed.unpack(queue, status)?;
        Ok(Self { key: row.get(0)?, state, log, early: row.get(4)? })
    }

    pub(super) fn packed<'a>(row: &'a rusqlite::Row<'_>) -> DbResult<(Packed<'a>, Status)> {
        let (list, status): (i64, &str) =
            (row.get(1)?, row.get_ref(2)?.as_str().map_err(rusqlite::Error::from)?);
        let status = status::from_stored(status).map_err(|error| error.within("status"))?;
        if lists::status_of(list) != Some(status) {
            return Err(Error::invalid("was set by hand").within("status").into());
        }
        Ok((Packed::from_bytes(row.get_ref(3)?.as_blob().map_err(rusqlite::Error::from)?)?, status))
    }
}

/// The columns that are null for most jobs, and that most changes leave alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sparse<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) held_key: Option<&'a str>,
    pub(super) failing: Option<i64>,
    pub(super) early: Option<i64>,
}

impl<'a> Sparse<'a> {
    pub(super) fn of(job: &'a JobState, now: Time) -> Self {
        let is_early = job.status == Status::Waiting && !job.is_due(now);
        Self {
            name: job::given_name(job),
            held_key: job::held_key(job),
            failing: job::standing_error(job).map(|_| 1 + i64::from(job.repeats())),
            early: is_early.then(|| job.date_enable.timestamp_millis()),
        }
    }
}

pub(super) fn now() -> Time {
    time::whole_ms(Utc::now())
}
