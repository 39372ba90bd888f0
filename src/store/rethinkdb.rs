//! The clustered store. A queue is a table that rethinkdb-job-queue can use at the same time.

mod answer;
mod changefeed;
mod clock;
mod creation;
pub(super) mod decode;
pub(super) mod document;
mod events;
mod fence;
mod indexes;
mod insert;
mod ledger;
mod link;
mod projection;
mod read;
mod records;
mod session;
mod state_row;
mod tables;
mod tally;
mod term;
mod term_type;
mod values;
mod waker;
mod write;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) use self::decode::exported_job;
use self::events::Publisher;
use self::fence::Fence;
use self::link::{LONG_TIMEOUT, Link};
use self::tally::Tally;
use self::term::{func, null};
use self::waker::Waker;
use super::location::Address;
use super::{Applied, Batch, Due, Jobs, Position, Queries, Queues, RecordKind, Records, Span, Store, lock};
use crate::background::keep_alive;
use crate::event::Feed;
use crate::failing::Failing;
use crate::model::time::Time;
use crate::{
    Counts, ErrorKind, Event, Job, JobId, JobState, JobSummary, Json, LogTail, QueueName, Result, Unreadable,
};

const PING_EVERY: Duration = Duration::from_secs(2);

pub(super) struct RethinkDb {
    link: Arc<Link>,
    feeds: Mutex<HashMap<QueueName, Feed>>,
    followed: Mutex<HashMap<QueueName, Arc<Followed>>>,
    _pinger: Tasks,
}

/// Background tasks that end when this is dropped.
struct Tasks(DropGuard);

impl Default for Tasks {
    fn default() -> Self {
        Self(CancellationToken::new().drop_guard())
    }
}

impl Tasks {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.token().clone().run_until_cancelled_owned(task));
    }
}

/// A queue's two changefeeds. Each starts when it is first needed, so a mere producer has none.
#[derive(Default)]
struct Followed {
    events_tried: OnceLock<watch::Receiver<bool>>,
    tally: OnceLock<Tally>,
    waker: OnceLock<Waker>,
    /// Set once its indexes have been seen ready.
    is_indexed: AtomicBool,
    tasks: Tasks,
}

impl RethinkDb {
    pub(super) async fn open(address: Address) -> Result<Self> {
        let link = Arc::new(Link::new(address));
        link.set_clock().await?;
        tables::prepare_database(&link).await?;
        let (pinger, pinged) = (Tasks::default(), link.clone());
        pinger.spawn(async move {
            loop {
                tokio::time::sleep(PING_EVERY).await;
                // Whoever has a query or feed open hears of a failure from the link.
                let _ = pinged.ping().await;
            }
        });
        Ok(Self { link, feeds: Mutex::default(), followed: Mutex::default(), _pinger: pinger })
    }

    fn followed(&self, queue: &QueueName) -> Arc<Followed> {
        lock(&self.followed).entry(queue.clone()).or_default().clone()
    }

    fn tally(&self, queue: &QueueName) -> Tally {
        let followed = self.followed(queue);
        let start = || {
            let (link, queue, tally) = (self.link.clone(), queue.clone(), Tally::new(queue.clone()));
            let follower = tally.clone();
            followed.tasks.spawn(async move { changefeed::follow(&link, &queue, follower).await });
            tally
        };
        followed.tally.get_or_init(start).clone()
    }

    fn waker(&self, queue: &QueueName) -> Waker {
        let followed = self.followed(queue);
        let start = || {
            let waker = Waker::new(self.link.clone(), queue.clone());
            let own = waker.clone();
            followed.tasks.spawn(keep_alive("the waking of Node workers", move || own.clone().keep_waking()));
            waker
        };
        followed.waker.get_or_init(start).clone()
    }

    /// Runs a write so that later counts wait for it. `written` says which of its results changed a row.
    async fn counted<T>(
        &self,
        queue: &QueueName,
        ids: Vec<JobId>,
        write: impl Future<Output = Result<Vec<T>>>,
        written: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let Some(tally) = self.followed(queue).tally.get().cloned() else { return write.await };
        tally.expect(ids.iter().copied());
        let results = write.await;
        let was_written =
            |at: usize| results.as_ref().is_ok_and(|results| results.get(at).is_some_and(&written));
        tally.forget(ids.into_iter().enumerate().filter(|(at, _)| !was_written(*at)).map(|(_, id)| id));
        results
    }
}

#[async_trait]
impl Store for RethinkDb {
    fn now(&self) -> Time {
        self.link.clock.now()
    }

    async fn ping(&self) -> Result<()> {
        self.link.ping().await
    }

    async fn flush(&self) {}
}

#[async_trait]
impl Queues for RethinkDb {
    async fn queue_names(&self) -> Result<Vec<QueueName>> {
        let mut queues = Vec::new();
        for table in tables::table_names(&self.link).await? {
            let is_known = lock(&self.followed).contains_key(&table);
            let is_queue = if is_known { Ok(true) } else { tables::is_queue(&self.link, &table).await };
            match is_queue {
                // A table that has no replica cannot say what it is, but a queue that Jobdeck has used has a record.
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    let record = self.record(RecordKind::Queues, table.as_str()).await?;
                    queues.extend(record.map(|_| table));
                }
                is_queue => queues.extend(is_queue?.then_some(table)),
            }
        }
        Ok(queues)
    }

    async fn open_queue(&self, queue: &QueueName) -> Result<bool> {
        if !tables::is_queue(&self.link, queue).await? {
            return Ok(false);
        }
        tables::prepare_indexes(&self.link, queue).await?;
        state_row::reconcile(&self.link, queue).await.map(|_| true)
    }

    async fn create_queue(&self, queue: &QueueName) -> Result<()> {
        tables::create_table(&self.link, queue).await?;
        tables::prepare_indexes(&self.link, queue).await
    }

    async fn index_progress(&self, queue: &QueueName) -> Result<Option<f64>> {
        let followed = self.followed(queue);
        if followed.is_indexed.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let progress = tables::index_progress(&self.link, queue).await?;
        followed.is_indexed.store(progress.is_none(), Ordering::Relaxed);
        Ok(progress)
    }

    async fn set_fence(&self, queue: &QueueName, is_on: bool, is_paused: bool) -> Result<()> {
        fence::set(&self.link, queue, Fence::new(is_on, is_paused)).await
    }

    async fn drop_queue(&self, queue: &QueueName) -> Result<()> {
        lock(&self.followed).remove(queue);
        self.link.value(self.link.db().table_drop(queue.as_str())).await?;
        self.feed(queue).publish(&[Event::Resync]);
        records::remove(&self.link, RecordKind::Queues, queue.as_str()).await
    }

    fn feed(&self, queue: &QueueName) -> Feed {
        lock(&self.feeds).entry(queue.clone()).or_default().clone()
    }

    async fn follow(&self, queue: &QueueName) {
        let followed = self.followed(queue);
        let start = || {
            let (link, queue, (tried, waiter)) = (self.link.clone(), queue.clone(), watch::channel(false));
            let publisher = Publisher {
                link: link.clone(),
                queue: queue.clone(),
                feed: self.feed(&queue),
                tried,
                waker: self.waker(&queue),
                paused: None,
            };
            followed.tasks.spawn(async move { changefeed::follow(&link, &queue, publisher).await });
            waiter
        };
        let mut tried = followed.events_tried.get_or_init(start).clone();
        // It fails only if the queue has been dropped.
        let _ = tried.wait_for(|tried| *tried).await;
    }

    async fn announce_pause(&self, queue: &QueueName, paused: bool) -> Result<()> {
        state_row::announce_pause(&self.link, queue, paused).await
    }
}

#[async_trait]
impl Jobs for RethinkDb {
    fn check(&self, value: &Json) -> Result<()> {
        values::check(value.as_str())
    }

    async fn insert(&self, queue: &QueueName, jobs: Arc<Vec<Job>>) -> Result<Vec<bool>> {
        let ids = jobs.iter().map(|job| job.id).collect();
        self.counted(queue, ids, insert::insert(&self.link, queue, &jobs), |stored| *stored).await
    }

    async fn apply(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        let ids = batch.changes.iter().map(|change| change.id).collect();
        let applied =
            self.counted(&batch.queue, ids, write::apply(&self.link, &batch), Option::is_some).await?;
        // A process that follows the queue wakes Node when its feed shows the change.
        if self.followed(&batch.queue).events_tried.get().is_none()
            && applied.iter().flatten().any(|job| job.state.is_due(self.now()))
        {
            self.waker(&batch.queue).wake_now().await;
        }
        Ok(applied)
    }

    async fn clear(&self, queue: &QueueName) -> Result<u64> {
        let jobs = self.link.jobs(queue).filter(func(|row| row.at("id").equals(JobId::STATE_ROW).not()));
        let result = self.link.value_within(LONG_TIMEOUT, jobs.delete()).await?;
        if let Some(error) = result["first_error"].as_str() {
            return Err(self.link.write_error(error));
        }
        if let Some(tally) = self.followed(queue).tally.get() {
            tally.wait_for_none().await;
        }
        Ok(result["deleted"].as_u64().unwrap_or(0))
    }
}

#[async_trait]
impl Queries for RethinkDb {
    async fn job(&self, queue: &QueueName, id: JobId) -> Result<Option<Job>> {
        Ok(read::one(&self.link, queue, id, Clone::clone).await?.map(|(state, row)| decode::job(state, &row)))
    }

    async fn state(&self, queue: &QueueName, id: JobId) -> Result<Option<JobState>> {
        Ok(read::one(&self.link, queue, id, |_| null()).await?.map(|(state, _)| state))
    }

    async fn states(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>> {
        read::states(&self.link, queue, ids).await
    }

    async fn ahead(&self, job: &JobState, now: Time, most: usize) -> Result<u64> {
        read::ahead(&self.link, job, now, most).await
    }

    async fn first_if_early(&self, queue: &QueueName, now: Time) -> Result<Option<JobState>> {
        Ok(read::first_pending(&self.link, queue).await?.filter(|job| !job.is_due(now)))
    }

    async fn failures(&self, queue: &QueueName, only_repeating: bool) -> Result<Vec<Failing>> {
        self.tally(queue).failures(only_repeating).await
    }

    async fn log_since(&self, queue: &QueueName, id: JobId, revision: u64) -> Result<Option<LogTail>> {
        let found = read::one(&self.link, queue, id, |row| read::log_since(row, revision)).await?;
        Ok(found.map(|(state, log)| LogTail { entries: decode::log(&log, &state), state }))
    }

    async fn due(&self, queue: &QueueName, now: Time, limit: usize) -> Result<Due> {
        read::due(&self.link, queue, now, limit).await
    }

    async fn list(
        &self,
        queue: &QueueName,
        span: &Span,
        limit: usize,
    ) -> Result<Vec<(Position, JobSummary)>> {
        read::list(&self.link, queue, span, limit).await
    }

    async fn unreadable(&self, queue: &QueueName, after: &str, limit: usize) -> Result<Vec<Unreadable>> {
        self.tally(queue).unreadable(after, limit).await
    }

    async fn named(&self, queue: &QueueName, name: &str, limit: usize) -> Result<Vec<JobId>> {
        read::named(&self.link, queue, name, limit).await
    }

    async fn counts(&self, queue: &QueueName, now: Time) -> Result<Counts> {
        self.tally(queue).counts(now).await
    }
}

#[async_trait]
impl Records for RethinkDb {
    async fn record(&self, kind: RecordKind, id: &str) -> Result<Option<Value>> {
        records::get(&self.link, kind, id).await
    }

    async fn records(&self, kind: RecordKind) -> Result<Vec<Value>> {
        self.link.rows(self.link.committed_records(kind)).await
    }

    async fn set_fields(&self, kind: RecordKind, id: &str, fields: Map<String, Value>) -> Result<()> {
        records::set_fields(&self.link, kind, id, fields).await
    }

    async fn set_fields_if(
        &self,
        kind: RecordKind,
        id: &str,
        expected: (&'static str, Value),
        fields: Map<String, Value>,
    ) -> Result<()> {
        records::set_fields_if(&self.link, kind, id, expected, fields).await
    }

    async fn remove_record(&self, kind: RecordKind, id: &str) -> Result<()> {
        records::remove(&self.link, kind, id).await
    }
}
