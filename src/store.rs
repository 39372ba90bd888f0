//! The durable truth. Stores know no lifecycle rules: they keep jobs, apply guarded changes and say what changed.
//!
//! Every write may be sent again after an [`Unavailable`](crate::ErrorKind::Unavailable) error without
//! happening twice.

#[cfg(test)]
mod conformance;
mod location;
mod records;
mod rethinkdb;
mod sqlite;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::location::Location;
pub(crate) use self::records::{QueueRecord, RecordKind, StoredRetention};
pub(crate) use self::rethinkdb::exported_job;

use crate::event::Feed;
use crate::failing::Failing;
use crate::lifecycle::Change;
use crate::model::time::Time;
use crate::{
    Counts, Error, ErrorKind, Job, JobId, JobState, JobSummary, Json, LogTail, Pause, QueueName, Result,
    Status, StatusFilter, Unreadable,
};

pub(crate) async fn open(location: &Location) -> Result<Arc<dyn Store>> {
    Ok(match location {
        Location::Sqlite(path) => Arc::new(sqlite::Sqlite::open(path.clone()).await?),
        Location::RethinkDb(address) => Arc::new(rethinkdb::RethinkDb::open(address.clone()).await?),
    })
}

/// Does not [`open`] the store, which would bring its format up to date.
pub(crate) async fn back_up(location: Location, to: &Path) -> Result<()> {
    match location {
        Location::Sqlite(path) => sqlite::back_up(path, to.to_owned()).await,
        Location::RethinkDb(_) => {
            Err(Error::invalid("RethinkDB has a tool of its own for backups: rethinkdb dump"))
        }
    }
}

fn check_format(found: usize, newest: usize) -> Result<()> {
    if found > newest {
        let cause = format!("a newer Jobdeck wrote it (format {found}; this one reads up to {newest})");
        return Err(Error::new(ErrorKind::Store, cause));
    }
    Ok(())
}

#[async_trait]
pub(crate) trait Store: Queues + Jobs + Queries + Records + Entries + Send + Sync {
    /// The store's time, in whole milliseconds.
    fn now(&self) -> Time;

    /// Whether the store answers.
    async fn ping(&self) -> Result<()>;

    /// Leaves the store tidy. It stays usable.
    async fn flush(&self);
}

#[async_trait]
pub(crate) trait Queues {
    async fn queue_names(&self) -> Result<Vec<QueueName>>;

    /// Makes an existing queue ready for use. False if there is none.
    async fn open_queue(&self, queue: &QueueName) -> Result<bool>;

    /// Creates the queue if it is missing, and opens it.
    async fn create_queue(&self, queue: &QueueName) -> Result<()>;

    /// From 0 to 1 while indexes are being built, during which [`Queries`] of many jobs are unavailable.
    async fn index_progress(&self, _queue: &QueueName) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Only a store that Node can use has anything to fence.
    async fn set_fence(&self, _queue: &QueueName, _is_on: bool, _is_paused: bool) -> Result<()> {
        Ok(())
    }

    async fn drop_queue(&self, queue: &QueueName) -> Result<()>;

    /// The queue's feed in this process. It may be silent until someone calls [`follow`](Self::follow).
    fn feed(&self, queue: &QueueName) -> Feed;

    /// Whether the feed's meters count a queue's events before anyone follows it.
    fn counts_unfollowed_events(&self) -> bool {
        false
    }

    /// Returns once every later change, by any process, will reach the feed or be covered by a resync.
    async fn follow(&self, queue: &QueueName);

    /// Tells every process that the pause in the queue's record has begun or ended.
    async fn announce_pause(&self, queue: &QueueName, paused: bool) -> Result<()>;
}

#[async_trait]
pub(crate) trait Jobs {
    /// Refuses a value that the store would alter or reject, naming the path.
    fn check(&self, value: &Json) -> Result<()>;

    /// Says of each job whether it was stored. One whose id is known is left out.
    async fn insert(&self, queue: &QueueName, jobs: Arc<Vec<Job>>) -> Result<Vec<bool>>;

    /// Applies each change atomically, in order. `None` for one whose guard failed or whose job is gone.
    async fn apply(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>>;

    /// Whether writes are made in the order in which they were first polled.
    fn keeps_write_order(&self) -> bool {
        false
    }

    /// Removes every row, and says how many.
    async fn clear(&self, queue: &QueueName) -> Result<u64>;
}

/// Reads of one job fail on an unreadable row. Reads of many leave it out.
#[async_trait]
pub(crate) trait Queries {
    async fn job(&self, queue: &QueueName, id: JobId) -> Result<Option<Job>>;

    async fn state(&self, queue: &QueueName, id: JobId) -> Result<Option<JobState>>;

    /// In no order.
    async fn states(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>>;

    /// The entries logged since the job had this revision, as far as they are kept.
    async fn log_since(&self, queue: &QueueName, id: JobId, revision: u64) -> Result<Option<LogTail>>;

    async fn due(&self, queue: &QueueName, now: Time, limit: usize) -> Result<Due>;

    /// How many due jobs are claimed before this one, up to `most`.
    async fn ahead(&self, job: &JobState, now: Time, most: usize) -> Result<u64>;

    /// A job that is not due, and stands first in the order of Node's workers. Only a store that Node can use has any.
    async fn first_if_early(&self, _queue: &QueueName, _now: Time) -> Result<Option<JobState>> {
        Ok(None)
    }

    /// The jobs with a [standing error](JobState::standing_error), in no order.
    async fn failures(&self, queue: &QueueName, only_repeating: bool) -> Result<Vec<Failing>>;

    async fn list(&self, queue: &QueueName, span: &Span, limit: usize)
    -> Result<Vec<(Position, JobSummary)>>;

    /// Whether the list of all jobs has those of one millisecond in the reverse of their claim order.
    fn lists_ties_newest_first(&self) -> bool {
        false
    }

    /// In the order of their ids, from after `after`.
    async fn unreadable(&self, queue: &QueueName, after: &str, limit: usize) -> Result<Vec<Unreadable>>;

    /// The oldest first.
    async fn named(&self, queue: &QueueName, name: &str, limit: usize) -> Result<Vec<JobId>>;

    /// Never scans more than once per process. Includes this process's own finished writes.
    async fn counts(&self, queue: &QueueName, now: Time) -> Result<Counts>;
}

/// Small JSON objects beside the jobs.
#[async_trait]
pub(crate) trait Records {
    async fn record(&self, kind: RecordKind, id: &str) -> Result<Option<Value>>;

    async fn records(&self, kind: RecordKind) -> Result<Vec<Value>>;

    /// Atomically replaces these fields and keeps the others. Creates the record if it is missing.
    async fn set_fields(&self, kind: RecordKind, id: &str, fields: Map<String, Value>) -> Result<()>;

    /// The same, only if the record's field has the `expected` value.
    async fn set_fields_if(
        &self,
        kind: RecordKind,
        id: &str,
        expected: (&'static str, Value),
        fields: Map<String, Value>,
    ) -> Result<()>;

    async fn remove_record(&self, kind: RecordKind, id: &str) -> Result<()>;
}

/// The [ledger](crate::ledger)'s entries, in the order of their keys. A range leaves out both its ends.
#[async_trait]
pub(crate) trait Entries {
    async fn entry(&self, key: &str) -> Result<Option<Entry>>;

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>>;

    /// Replaces or removes the entry, if it has the `expected` version or, for `None`, is missing.
    async fn swap(&self, key: &str, expected: Option<&str>, new: Option<Entry>) -> Result<bool>;

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "id")]
    pub(crate) key: String,
    /// Never used twice.
    pub(crate) version: String,
    /// JSON, as text so that no store alters it.
    pub(crate) body: String,
}

#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) queue: QueueName,
    pub(crate) changes: Vec<Change>,
    pub(crate) log_limit: usize,
    pub(crate) claim: Option<ClaimTerms>,
    /// Lets a store recognise its own earlier write when the batch is sent again.
    pub(crate) token: uuid::Uuid,
}

/// Makes a batch one of claims, which return payloads.
#[derive(Debug)]
pub(crate) struct ClaimTerms {
    /// Nothing applies unless the queue's record still holds this: no pause, or one that has run out.
    pub(crate) pause: Option<Pause>,
}

#[derive(Debug, Clone)]
pub(crate) struct Applied {
    /// After an update; before a removal.
    pub(crate) state: Arc<JobState>,
    /// Only for a claim.
    pub(crate) payload: Option<Json>,
}

#[derive(Debug, Default)]
pub(crate) struct Due {
    /// In claim order.
    pub(crate) jobs: Vec<JobState>,
    /// Jobs that are not yet due, as far as the read came across them.
    pub(crate) upcoming: Vec<JobState>,
    /// When the first of the others may fall due.
    pub(crate) unread_from: Option<Time>,
}

impl Due {
    /// When the next job falls due. It is certain only if `jobs` stopped short of the limit.
    pub(crate) fn next(&self) -> Option<Time> {
        self.upcoming.iter().map(|job| job.date_enable).chain(self.unread_from).min()
    }

    fn stop_reading_at(&mut self, date: Time) {
        self.unread_from = Some(self.unread_from.map_or(date, |earlier| earlier.min(date)));
    }
}

/// A stretch of a list, in ascending order of key.
///
/// A job's key is a time in milliseconds: its `dateEnable` if it is pending, else the negative of when it
/// started or finished. In the list of all jobs it is the negative of `dateCreated`.
#[derive(Debug, Clone)]
pub(crate) struct Span {
    /// `None` for all jobs.
    pub(crate) status: Option<Status>,
    pub(crate) keys: std::ops::RangeInclusive<i64>,
    pub(crate) after: Option<Position>,
    /// How much of each payload to bring as its preview. At 0, a store may leave previews out.
    pub(crate) preview_bytes: usize,
}

impl Span {
    /// Beyond any date, and still exact as a double.
    pub(crate) const FAR: i64 = 1 << 50;

    pub(crate) fn whole(status: Option<Status>) -> Self {
        Self { status, keys: -Self::FAR..=Self::FAR, after: None, preview_bytes: 0 }
    }

    /// The list under `filter` at `now`. Unreadable rows are in none.
    pub(crate) fn of(filter: StatusFilter, now: Time) -> Option<Self> {
        let (now, waiting) = (now.timestamp_millis(), Self::whole(Some(Status::Waiting)));
        Some(match filter {
            StatusFilter::All => Self::whole(None),
            StatusFilter::Ready => Self { keys: -Self::FAR..=now, ..waiting },
            StatusFilter::Scheduled => Self { keys: now + 1..=Self::FAR, ..waiting },
            StatusFilter::Only(status) => Self::whole(Some(status)),
            StatusFilter::Unreadable => return None,
        })
    }
}

/// A place in a list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) key: i64,
    /// Orders equal keys. Its meaning is the store's own.
    pub(crate) tie: String,
}

/// A new id for something that writes jobs, in the form that Node uses.
pub(crate) fn writer_id(database: &str, queue: &QueueName) -> Arc<str> {
    let host = gethostname::gethostname();
    format!("{}:{database}:{queue}:{}:{}", host.display(), std::process::id(), uuid::Uuid::new_v4()).into()
}

pub(crate) fn no_queue(queue: &QueueName) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no queue named {queue}"))
}

fn unreadable_job(id: JobId, cause: &Error) -> Error {
    Error::new(ErrorKind::Unreadable, format!("the row {id} is no valid job: {cause}"))
}

/// Locks a mutex whose data is sound even if a holder panicked.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
