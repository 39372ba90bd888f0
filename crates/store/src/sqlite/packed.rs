//! A job's state as the bytes of the column `state`.
//!
//! SQLite spends about as long on each column of a row as on finding the row, so what no index needs is one value, in
//! [postcard](https://postcard.jamesmunns.com/wire-format)'s stable format.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{
    Error, JobState, QueueName, Repeat, Result, RetryBackoff, Status, job, json, log_limit, priority, time,
};
use serde::{Deserialize, Serialize};

use super::derived::Derived;
use super::packed_details;
use super::packed_values::{Id, append, damaged, pack_id, unpack_id};

const SPARE_BYTES: usize = 10;

/// What a job's state says of its log.
#[derive(Debug, Clone, Default)]
pub(super) struct LogSummary {
    /// With the derived entries.
    pub(super) length: u32,
    /// Without them.
    pub(super) bytes: u32,
    pub(super) dropped: u32,
    pub(super) derived: Derived,
}

/// The format stores fields by their order alone. So a released layout never changes: a later one is a new variant,
/// and rows take it on as they are written, with no migration.
#[derive(Serialize, Deserialize)]
enum Layout<'a> {
    #[serde(borrow)]
    First(Packed<'a>),
}

/// Times and durations are milliseconds.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed<'a> {
    pub(super) id: Id,
    /// `None` when it is the id.
    pub(super) name: Option<&'a str>,
    pub(super) unique_key: Option<&'a str>,
    pub(super) priority: i64,
    pub(super) date_created: i64,
    pub(super) date_enable: i64,
    pub(super) date_started: Option<i64>,
    pub(super) date_finished: Option<i64>,
    pub(super) timeout: i64,
    pub(super) retry_max: u32,
    pub(super) retry_delay: i64,
    pub(super) is_exponential: bool,
    pub(super) retry_count: u32,
    /// `None` for never, -1 for ever, or a count.
    pub(super) repeat: Option<i64>,
    pub(super) repeat_delay: i64,
    pub(super) process_count: u32,
    pub(super) pass_backs: u32,
    pub(super) progress: f64,
    /// `None` when it is the worker.
    pub(super) writer: Option<&'a str>,
    pub(super) worker: Option<&'a str>,
    pub(super) error: Option<&'a str>,
    pub(super) log_length: u32,
    pub(super) log_bytes: u32,
    pub(super) log_dropped: u32,
    pub(super) derived: u8,
    /// Of a derived completion.
    pub(super) result: Option<&'a str>,
    /// The date and the writer of a derived unblocking.
    pub(super) unblocking: Option<(i64, &'a str)>,
    /// The bytes that follow the rest, with the job's [details](super::packed_details).
    #[serde(skip)]
    pub(super) details: &'a [u8],
}

/// A job that has not run gets spare bytes, which reading ignores. Its row would otherwise grow by its unblocking and by
/// the dates of its attempt, and split the full page that it is on.
pub(super) fn pack(job: &JobState, log: &LogSummary) -> Result<Vec<u8>> {
    let mut bytes: Vec<u8> = Packed::of(job, log).into_bytes()?;
    packed_details::pack(job, &mut bytes)?;
    let to_start: usize = if job.date_started.is_none() { SPARE_BYTES } else { 0 };
    let to_unblock: usize = match job.status {
        Status::Blocked => SPARE_BYTES + job.queue_id.len() + packed_details::bytes_to_note_ends(job),
        _ => 0,
    };
    bytes.resize(bytes.len() + to_start + to_unblock, 0);
    Ok(bytes)
}

impl<'a> Packed<'a> {
    fn of(job: &'a JobState, log: &'a LogSummary) -> Self {
        Self {
            id: pack_id(job.id),
            name: job::given_name(job),
            unique_key: job.unique_key.as_deref(),
            priority: job.priority as i64,
            date_created: job.date_created.timestamp_millis(),
            date_enable: job.date_enable.timestamp_millis(),
            date_started: job.date_started.map(|date| date.timestamp_millis()),
            date_finished: job.date_finished.map(|date| date.timestamp_millis()),
            timeout: time::ms(job.timeout),
            retry_max: job.retry_max,
            retry_delay: time::ms(job.retry_delay),
            is_exponential: job.backoff == RetryBackoff::Exponential,
            retry_count: job.retry_count,
            repeat: match job.repeat {
                Repeat::Forever => Some(-1),
                Repeat::Times(times) => Some(times.into()),
                _ => None,
            },
            repeat_delay: time::ms(job.repeat_delay),
            process_count: job.process_count,
            pass_backs: job.pass_backs,
            progress: job.progress,
            writer: Some(&*job.queue_id).filter(|writer| job.worker.as_deref() != Some(writer)),
            worker: job.worker.as_deref(),
            error: job.error.as_deref(),
            log_length: log.length,
            log_bytes: log.bytes,
            log_dropped: log.dropped,
            derived: log.derived.bits(),
            result: log.derived.result(),
            unblocking: log
                .derived
                .unblocking
                .as_ref()
                .map(|(date, writer)| (date.timestamp_millis(), &**writer)),
            details: &[],
        }
    }

    pub(super) fn unpack(&self, queue: &QueueName, status: Status) -> Result<(JobState, LogSummary)> {
        let duration = |ms: i64| Duration::from_millis(ms.unsigned_abs());
        let (id, worker): (_, Option<Arc<str>>) = (unpack_id(self.id), self.worker.map(Arc::from));
        let writer: Arc<str> = self.writer.map(Arc::from).or_else(|| worker.clone()).unwrap_or_default();
        let mut job = job::new_state(id, queue.clone(), time::from_ms(self.date_created), writer);
        job.name = job::name_or_id(self.name.map(str::to_owned), id);
        (job.status, job.unique_key) = (status, self.unique_key.map(str::to_owned));
        job.priority = priority::from_number(self.priority)
            .ok_or_else(|| Error::invalid("is not one of the six").within("priority"))?;
        job.date_enable = time::from_ms(self.date_enable);
        (job.date_started, job.date_finished) =
            (self.date_started.map(time::from_ms), self.date_finished.map(time::from_ms));
        (job.timeout, job.retry_delay) = (duration(self.timeout), duration(self.retry_delay));
        (job.retry_max, job.retry_count) = (self.retry_max, self.retry_count);
        job.backoff = if self.is_exponential { RetryBackoff::Exponential } else { RetryBackoff::Linear };
        job.repeat = self
            .repeat
            .map_or(Repeat::Never, |times| u32::try_from(times).map_or(Repeat::Forever, Repeat::Times));
        job.repeat_delay = duration(self.repeat_delay);
        (job.process_count, job.pass_backs, job.progress) =
            (self.process_count, self.pass_backs, self.progress);
        (job.worker, job.error) = (worker, self.error.map(str::to_owned));
        job.revision = log_limit::revision(self.log_length.into(), self.log_dropped.into());
        packed_details::unpack(&mut job, self.details)?;
        let derived = self.unpack_derived()?;
        Ok((
            job,
            LogSummary { length: self.log_length, bytes: self.log_bytes, dropped: self.log_dropped, derived },
        ))
    }

    pub(super) fn unpack_derived(&self) -> Result<Derived> {
        let mut derived =
            Derived::from_bits(self.derived, self.result.map(str::to_owned).map(json::stored).transpose()?);
        derived.unblocking = self.unblocking.map(|(date, writer)| (time::from_ms(date), writer.into()));
        Ok(derived)
    }

    pub(super) fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let (Layout::First(packed), details) = postcard::take_from_bytes(bytes).map_err(damaged)?;
        Ok(Self { details, ..packed })
    }

    /// Leaves out the details.
    pub(super) fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes: Vec<u8> = Vec::with_capacity(512);
        append(&mut bytes, &Layout::First(self)).map(|()| bytes)
    }
}
