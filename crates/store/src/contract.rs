//! What a store must do.
//!
//! A store keeps jobs, applies guarded [`Change`]s to them, and says what changed. It knows none of the lifecycle's
//! rules. Three things hold for every method:
//!
//! - A write that has returned is on disk.
//! - One job, or one entry of the [key-value store](crate::kv), changes atomically. Nothing larger has to.
//! - [`Unavailable`](ErrorKind::Unavailable) means that the write may or may not have happened. The caller sends the
//!   same write again, and it must then not happen twice.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use jobdeck_model::{
    Change, Counts, Error, ErrorKind, FailingJob, Job, JobId, JobState, JobSummary, Json, LogTail, Pause,
    QueueName, QueueSettings, Result, Status, StatusFilter, Time, Unreadable,
};

use crate::{Feed, GroupIndex, KeyValueStore, LinkIndex, kv};

#[async_trait]
pub trait Store: LinkIndex + GroupIndex + Any + Send + Sync {
    /// The store's time in whole milliseconds. It decides when jobs are due, so that the hosts' clocks do not matter.
    fn now(&self) -> Time;
    /// Whether the store answers.
    async fn ping(&self) -> Result<()>;
    /// Leaves the store tidy before the process ends. It stays usable.
    async fn flush(&self) {}
    /// Everything that is not a job: queues' settings, heartbeats, schedules and so on.
    fn kv(&self) -> &dyn KeyValueStore;

    // Queues. A method that names a missing queue fails with `NotFound`.

    async fn queue_names(&self) -> Result<Vec<QueueName>>;
    /// Makes an existing queue ready for use. False if there is none.
    async fn open_queue(&self, queue: &QueueName) -> Result<bool>;
    /// Creates the queue if it is missing, with [`created`](QueueSettings::created) in its settings, and opens it.
    async fn create_queue(&self, queue: &QueueName) -> Result<()>;
    /// Removes the queue with its jobs and settings.
    async fn drop_queue(&self, queue: &QueueName) -> Result<()>;
    /// From 0 to 1 while indexes are being built, during which reads of many jobs are unavailable.
    async fn index_progress(&self, _queue: &QueueName) -> Result<Option<f64>> {
        Ok(None)
    }
    /// Where the store publishes the queue's changes, in the order in which they were made to each job.
    fn feed(&self, queue: &QueueName) -> Feed;
    /// Returns once every later change, by any process, will reach the feed or be covered by a resync.
    /// Before this is called, the feed may be silent.
    async fn follow(&self, _queue: &QueueName) {}

    // Writes

    /// Refuses a payload or result that the store would alter or reject, naming the path.
    fn check(&self, _value: &Json) -> Result<()> {
        Ok(())
    }
    /// Says of each job whether it was stored. One whose id is known is left out.
    async fn insert(&self, queue: &QueueName, jobs: Arc<Vec<Job>>) -> Result<Vec<bool>>;
    /// `None` if the store cannot keep unique keys unique by itself. The engine then reserves them in the key-value
    /// store, which is slower.
    fn unique_key_index(&self) -> Option<&dyn UniqueKeyIndex> {
        None
    }
    /// Applies each change in order if its guard holds, and keeps the job's log [within its
    /// limits](jobdeck_model::log_limit). `None` for a change whose guard failed or whose job is gone.
    async fn apply(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>>;
    /// Whether writes other than [bulk](Batch::is_bulk) ones are made in the order in which they were first polled. A
    /// worker can then send its next claim without waiting for the last outcome, and the two share a commit.
    fn keeps_write_order(&self) -> bool {
        false
    }
    /// Whether it heeds a batch's [`enough_bytes`](Batch::enough_bytes).
    fn stops_at_enough_bytes(&self) -> bool {
        false
    }
    /// Removes every job, and says how many.
    async fn clear(&self, queue: &QueueName) -> Result<u64>;

    // Reads. A read of one job fails on a row that is no valid job, and a read of many leaves it out.

    async fn job(&self, queue: &QueueName, id: JobId) -> Result<Option<Job>>;
    /// A job's state, and the entries logged since it had this revision, as far as they are kept.
    async fn log_since(&self, queue: &QueueName, id: JobId, revision: u64) -> Result<Option<LogTail>>;
    /// The states of those of the jobs that exist, in no order.
    async fn states(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>>;
    /// The first due jobs in claim order: by priority, then due time, then the order of adding.
    async fn due(&self, queue: &QueueName, now: Time, limit: usize) -> Result<Due>;
    /// How many due jobs are claimed before this one, up to `most`.
    async fn ahead(&self, job: &JobState, now: Time, most: usize) -> Result<u64>;
    /// The first rows of a span. It costs the same at any depth.
    async fn list(&self, queue: &QueueName, span: &Span, limit: usize) -> Result<Vec<Listed>>;
    /// The jobs with this name, the oldest first.
    async fn named(&self, queue: &QueueName, name: &str, limit: usize) -> Result<Vec<JobId>>;
    /// Counts the jobs by status, including this process's own finished writes. It is called many times a second, so it
    /// must not scan.
    async fn counts(&self, queue: &QueueName, now: Time) -> Result<Counts>;
    /// The jobs with a [standing error](jobdeck_model::job::standing_error), in no order.
    async fn failures(&self, queue: &QueueName, only_repeating: bool) -> Result<Vec<FailingJob>>;
    /// Rows that are no valid job, in the order of their ids, from after `after`.
    async fn unreadable(&self, queue: &QueueName, after: &str, limit: usize) -> Result<Vec<Unreadable>>;
}

/// A store that has this lets no two unfinished jobs of a queue have one unique key. A change that would do that fails
/// as if its guard had. The one exception is a [follow-up](jobdeck_model::lifecycle::follow_up), which takes the key over
/// from the job that it follows.
#[async_trait]
pub trait UniqueKeyIndex: Send + Sync {
    /// Like [`Store::insert`]. For each job that is left out, it gives the job that has its id, or else its key.
    /// `claim_follows` is as for a [`Batch`].
    async fn insert_unless_held(
        &self,
        queue: &QueueName,
        jobs: Arc<Vec<Job>>,
        claim_follows: bool,
    ) -> Result<Vec<Option<JobId>>>;
    /// The latest unfinished job that has this key.
    async fn holder(&self, queue: &QueueName, key: &str) -> Result<Option<JobId>>;
}

impl dyn Store {
    pub async fn state(&self, queue: &QueueName, id: JobId) -> Result<Option<JobState>> {
        Ok(self.log_since(queue, id, u64::MAX).await?.map(|tail| tail.state))
    }

    pub async fn settings(&self, queue: &QueueName) -> Result<QueueSettings> {
        Ok(kv::QUEUE_SETTINGS.of(self.kv()).get(queue.as_str()).await?.unwrap_or_default())
    }

    /// Changes a queue's settings atomically. `change` runs again if someone else wrote in between.
    pub async fn update_settings(
        &self,
        queue: &QueueName,
        change: impl Fn(&mut QueueSettings),
    ) -> Result<QueueSettings> {
        kv::update_settings(self.kv(), queue, change).await
    }
}

/// Changes to jobs of one queue. Each applies or fails by itself.
#[derive(Debug)]
pub struct Batch {
    pub queue: QueueName,
    pub changes: Vec<Change>,
    pub log_limit: usize,
    pub claim: Option<ClaimTerms>,
    /// A write to the key-value store that is made first. If its entry is not as expected, no change applies.
    pub only_if: Option<kv::Put>,
    /// Whether these changes free slots that a claim is about to fill. A store that
    /// [keeps the order of writes](Store::keeps_write_order) may wait a moment for it, so that the two share a commit.
    pub claim_follows: bool,
    /// Whether this is one of a run of large batches, which later writes may overtake unless a claim follows. A store with
    /// one writer then puts only one in each commit, and works on it while the workers run the jobs of the last.
    pub is_bulk: bool,
    /// Claims stop once their payloads come to this. The answer is then shorter than the batch, whose rest was not tried.
    pub enough_bytes: Option<usize>,
    /// Lets a store recognise its own earlier write when the batch is sent again.
    pub token: uuid::Uuid,
}

/// Makes a batch one of claims, which return payloads. No claim applies unless the queue's settings still agree with
/// these terms, so a worker that has not yet heard of a new pause or limit cannot start a job.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClaimTerms {
    /// None, or a pause that has run out.
    pub pause: Option<Pause>,
    /// The [version](jobdeck_model::GroupRules::version) of the groups' rules.
    pub rules_version: u64,
}

impl ClaimTerms {
    pub fn of(settings: &QueueSettings) -> Self {
        Self { pause: settings.pause.clone(), rules_version: settings.groups.version }
    }
}

#[derive(Debug, Clone)]
pub struct Applied {
    /// The job's state after an update, or before a removal.
    pub state: Arc<JobState>,
    /// The payload, which only a claim returns. It is `None` for a claim too if the payload is damaged.
    pub payload: Option<Json>,
}

#[derive(Debug, Default)]
pub struct Due {
    /// In claim order.
    pub jobs: Vec<JobState>,
    /// Jobs that are not yet due, as far as the read came across them.
    pub upcoming: Vec<JobState>,
    /// The earliest time at which a job that the read did not reach may fall due.
    pub unread_from: Option<Time>,
}

impl Due {
    /// When the next job falls due. It is certain only if `jobs` stopped short of the limit.
    pub fn next(&self) -> Option<Time> {
        self.upcoming.iter().map(|job| job.date_enable).chain(self.unread_from).min()
    }

    pub(crate) fn stop_reading_at(&mut self, date: Time) {
        self.unread_from = Some(self.unread_from.map_or(date, |earlier| earlier.min(date)));
    }
}

/// A stretch of a list, in ascending order of key.
///
/// A job's key is a time in milliseconds: its `dateEnable` if it is pending, else the negative of when it
/// started or finished. In the list of all jobs it is the negative of `dateCreated`.
#[derive(Debug, Clone)]
pub struct Span {
    /// `None` for all jobs.
    pub status: Option<Status>,
    pub keys: std::ops::RangeInclusive<i64>,
    pub after: Option<Position>,
    /// How much of each payload to bring as its preview. At 0, a store may leave previews out.
    pub preview_bytes: usize,
}

impl Span {
    /// Beyond any date, and still exact as a double.
    pub const FAR: i64 = 1 << 50;

    pub fn whole(status: Option<Status>) -> Self {
        Self { status, keys: -Self::FAR..=Self::FAR, after: None, preview_bytes: 0 }
    }

    /// The list under `filter` at `now`. Unreadable rows are in none.
    pub fn of(filter: StatusFilter, now: Time) -> Option<Self> {
        let (now, waiting) = (now.timestamp_millis(), Self::whole(Some(Status::Waiting)));
        Some(match filter {
            StatusFilter::All => Self::whole(None),
            StatusFilter::Ready => Self { keys: -Self::FAR..=now, ..waiting },
            StatusFilter::Scheduled => Self { keys: now + 1..=Self::FAR, ..waiting },
            StatusFilter::Only(status) => Self::whole(Some(status)),
            _ => return None,
        })
    }
}

/// A place in a list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position {
    pub key: i64,
    /// Tells jobs with equal keys apart, and sorts in the order in which they were added. A list may have them in
    /// that order or its reverse.
    pub tie: String,
}

pub fn no_queue(queue: &QueueName) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no queue named {queue}"))
}

pub(crate) fn unreadable_job(id: JobId, cause: &Error) -> Error {
    Error::new(ErrorKind::Unreadable, format!("the row {id} is no valid job: {cause}"))
}

/// Refuses a format that a later release wrote.
pub(crate) fn check_format(found: usize, newest: usize) -> Result<()> {
    if found > newest {
        let cause = format!("a newer Jobdeck wrote it (format {found}; this one reads up to {newest})");
        return Err(Error::new(ErrorKind::Store, cause));
    }
    Ok(())
}

/// A row of a list, with its place there.
pub type Listed = (Position, JobSummary);
