//! The contract's methods, and the background tasks that a queue needs.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use jobdeck_model::{
    Counts, Error, ErrorKind, Event, FailingJob, Job, JobId, JobState, Json, LogTail, QueueName, RESERVED_ID,
    Result, Time, Unreadable, job, names,
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::counter::Counter;
use super::echoes::Echoes;
use super::events::Publisher;
use super::open_side_rows::OpenSideRows;
use super::pool::{LONG_TIMEOUT, Pool};
use super::side_feed::SideFeed;
use super::sightings::{SIGHTINGS, Sightings};
use super::term::func;
use super::waker::Waker;
use super::{changefeed, decode, insert, read, side_row, side_write, state_row, tables, values, write};
use crate::background::keep_alive;
use crate::feed::Feeds;
use crate::kv::QUEUE_SETTINGS;
use crate::location::Address;
use crate::{Applied, Batch, Due, Feed, KeyValueStore, Listed, Span, Store, no_queue};

const PING_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct RethinkDb {
    pub(super) pool: Arc<Pool>,
    feeds: Feeds,
    followed: Mutex<HashMap<QueueName, Arc<Followed>>>,
    /// Dropping a set of tasks ends them.
    _pinger: JoinSet<()>,
}

/// A queue's two changefeeds. Each starts when it is first needed, so a mere producer has none.
#[derive(Default)]
struct Followed {
    events_tried: OnceLock<watch::Receiver<bool>>,
    counter: OnceLock<Counter>,
    waker: OnceLock<Waker>,
    echoes: Echoes,
    open_side_rows: OpenSideRows,
    /// Set once its index has been seen ready.
    is_indexed: AtomicBool,
    tasks: Mutex<JoinSet<()>>,
}

impl RethinkDb {
    pub(crate) async fn open(address: Address) -> Result<Self> {
        let pool = Arc::new(Pool::new(address));
        pool.set_clock().await?;
        tables::prepare_database(&pool).await?;
        let (mut pinger, pinged) = (JoinSet::new(), pool.clone());
        pinger.spawn(async move {
            loop {
                tokio::time::sleep(PING_EVERY).await;
                // Whoever has a query or feed open hears of a failure from the pool.
                let _ = pinged.ping().await;
            }
        });
        Ok(Self { pool, feeds: Feeds::default(), followed: Mutex::default(), _pinger: pinger })
    }

    fn followed(&self, queue: &QueueName) -> Arc<Followed> {
        self.followed.lock().entry(queue.clone()).or_default().clone()
    }

    async fn prepare_index(&self, queue: &QueueName) -> Result<()> {
        if !tables::prepare_index(&self.pool, queue).await? {
            self.followed(queue)
                .tasks
                .lock()
                .spawn(tables::log_index_progress(self.pool.clone(), queue.clone()));
        }
        Ok(())
    }

    /// The queue's counter, once it has caught up.
    pub(super) async fn counter(&self, queue: &QueueName) -> Result<Counter> {
        let followed = self.followed(queue);
        let start = || {
            let (pool, queue, counter) = (self.pool.clone(), queue.clone(), Counter::new(queue.clone()));
            let follower = counter.clone();
            followed.tasks.lock().spawn(async move { changefeed::follow(&pool, &queue, follower).await });
            counter
        };
        let counter: Counter = followed.counter.get_or_init(start).clone();
        // A dropped table breaks a feed just as an outage does, and the feed learns only at its next try that the
        // table is gone, or is there again. So the server is asked after every failure.
        if counter.catch_up().await.is_err() {
            if !tables::is_queue(&self.pool, queue).await? {
                return Err(no_queue(queue));
            }
            counter.note_that_the_table_exists();
            counter.catch_up().await?;
        }
        Ok(counter)
    }

    /// It has none unless the queue is followed.
    pub(super) fn open_side_rows(&self, queue: &QueueName) -> OpenSideRows {
        self.followed.lock().get(queue).map(|followed| followed.open_side_rows.clone()).unwrap_or_default()
    }

    fn waker(&self, queue: &QueueName) -> Waker {
        let followed = self.followed(queue);
        let start = || {
            let waker = Waker::new(self.pool.clone(), queue.clone());
            let own = waker.clone();
            followed
                .tasks
                .lock()
                .spawn(keep_alive("the waking of Node workers", move || own.clone().keep_waking()));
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
        let Some(counter) = self.followed(queue).counter.get().cloned() else { return write.await };
        let ticket = counter.expect(ids.iter().copied());
        let results = write.await;
        let was_written =
            |at: usize| results.as_ref().is_ok_and(|results| results.get(at).is_some_and(&written));
        counter.forget(
            ticket,
            ids.into_iter().enumerate().filter(|(at, _)| !was_written(*at)).map(|(_, id)| id),
        );
        results
    }
}

#[async_trait]
impl Store for RethinkDb {
    fn now(&self) -> Time {
        self.pool.clock.now()
    }

    async fn ping(&self) -> Result<()> {
        self.pool.ping().await
    }

    fn kv(&self) -> &dyn KeyValueStore {
        &*self.pool
    }

    async fn queue_names(&self) -> Result<Vec<QueueName>> {
        let mut queues = Vec::new();
        for table in tables::table_names(&self.pool).await? {
            let is_known = self.followed.lock().contains_key(&table);
            let is_queue = if is_known { Ok(true) } else { tables::is_queue(&self.pool, &table).await };
            match is_queue {
                // A table with no replica cannot list its indexes, but a queue that Jobdeck has used has queue
                // settings.
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    let record = QUEUE_SETTINGS.of(self.kv()).get(table.as_str()).await?;
                    queues.extend(record.map(|_| table));
                }
                is_queue => queues.extend(is_queue?.then_some(table)),
            }
        }
        Ok(queues)
    }

    async fn open_queue(&self, queue: &QueueName) -> Result<bool> {
        if !tables::is_queue(&self.pool, queue).await? {
            return Ok(false);
        }
        self.prepare_index(queue).await?;
        state_row::reconcile(&self.pool, queue).await.map(|_| true)
    }

    async fn create_queue(&self, queue: &QueueName) -> Result<()> {
        let _turn = self.pool.creations.acquire().await;
        tables::create_table(&self.pool, queue).await?;
        self.prepare_index(queue).await
    }

    async fn index_progress(&self, queue: &QueueName) -> Result<Option<f64>> {
        let followed = self.followed(queue);
        if followed.is_indexed.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let progress = tables::index_progress(&self.pool, queue).await?;
        followed.is_indexed.store(progress.is_none(), Ordering::Relaxed);
        Ok(progress)
    }

    async fn drop_queue(&self, queue: &QueueName) -> Result<()> {
        self.followed.lock().remove(queue);
        self.pool.value(self.pool.db().table_drop(queue.as_str())).await?;
        self.feed(queue).publish(&[Event::Resync]);
        SIGHTINGS.of(self.kv()).remove(queue.as_str()).await?;
        QUEUE_SETTINGS.of(self.kv()).remove(queue.as_str()).await
    }

    fn feed(&self, queue: &QueueName) -> Feed {
        let feed = self.feeds.of(queue);
        feed.traffic.lock().starts_late = true;
        feed
    }

    async fn follow(&self, queue: &QueueName) {
        let followed = self.followed(queue);
        let start = || {
            let (pool, queue, (tried, waiter)) = (self.pool.clone(), queue.clone(), watch::channel(false));
            let publisher = Publisher {
                pool: pool.clone(),
                queue: queue.clone(),
                feed: self.feed(&queue),
                tried,
                waker: self.waker(&queue),
                echoes: followed.echoes.clone(),
                paused: None,
                side_feed: SideFeed::new(followed.open_side_rows.clone()),
                sightings: Sightings::default(),
            };
            followed.tasks.lock().spawn(async move { changefeed::follow(&pool, &queue, publisher).await });
            waiter
        };
        let mut tried = followed.events_tried.get_or_init(start).clone();
        // The wait fails only if the queue has been dropped.
        let _ = tried.wait_for(|tried| *tried).await;
    }

    fn check(&self, value: &Json) -> Result<()> {
        values::check(value.as_str())
    }

    async fn insert(&self, queue: &QueueName, jobs: Arc<Vec<Job>>) -> Result<Vec<bool>> {
        if let Some(job) = jobs.iter().find(|job| !names::is_of_early_version(job.id))
            && tables::is_shared(&self.pool, queue).await?
        {
            let cause = format!(
                "{} is not a UUID of version 1 to 5, which a table that is shared with Node needs",
                job.id
            );
            return Err(Error::invalid(cause).within("id"));
        }
        let ids = jobs.iter().map(|job| job.id).collect();
        self.counted(queue, ids, insert::insert(&self.pool, queue, &jobs), |stored| *stored).await
    }

    async fn apply(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        if let Some(put) = &batch.only_if
            && self.kv().put_all(vec![put.clone()]).await? != [true]
        {
            return Ok(vec![None; batch.changes.len()]);
        }
        let ids = batch.changes.iter().map(|change| change.id).collect();
        let followed = self.followed(&batch.queue);
        let write = write::apply(&self.pool, &batch, &followed.echoes, &followed.open_side_rows);
        let applied = self.counted(&batch.queue, ids, write, Option::is_some).await?;
        // A process that follows the queue wakes Node when its feed shows the change. Any other must do so here.
        if followed.events_tried.get().is_none()
            && applied.iter().flatten().any(|job| job.state.is_due(self.now()))
        {
            self.waker(&batch.queue).wake_now().await;
        }
        Ok(applied)
    }

    async fn clear(&self, queue: &QueueName) -> Result<u64> {
        let is_job = func(|row| row.at("id").equals(RESERVED_ID).or(side_row::has_side_id(&row)).not());
        let jobs = self.pool.jobs(queue).filter(is_job);
        let result = self.pool.value_within(LONG_TIMEOUT, jobs.delete()).await?;
        if let Some(error) = result["first_error"].as_str() {
            return Err(self.pool.write_error(error));
        }
        side_write::log_failure(queue, side_write::tidy_all(&self.pool, queue).await);
        if let Some(counter) = self.followed(queue).counter.get() {
            counter.wait_for_none().await;
        }
        Ok(result["deleted"].as_u64().unwrap_or(0))
    }

    async fn job(&self, queue: &QueueName, id: JobId) -> Result<Option<Job>> {
        Ok(read::one(&self.pool, queue, id, Clone::clone).await?.map(|(state, row)| decode::job(state, &row)))
    }

    async fn states(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>> {
        self.open_side_rows(queue).states(&self.pool, queue, ids).await
    }

    async fn ahead(&self, job: &JobState, now: Time, most: usize) -> Result<u64> {
        read::ahead(&self.pool, job, now, most).await
    }

    async fn failures(&self, queue: &QueueName, only_repeating: bool) -> Result<Vec<FailingJob>> {
        Ok(self.counter(queue).await?.failures(only_repeating))
    }

    async fn log_since(&self, queue: &QueueName, id: JobId, revision: u64) -> Result<Option<LogTail>> {
        let found = read::one(&self.pool, queue, id, |row| read::log_since(row, revision)).await?;
        Ok(found.map(|(state, log)| {
            let entries = decode::log(&log, &state);
            job::log_tail(state, entries)
        }))
    }

    async fn due(&self, queue: &QueueName, now: Time, limit: usize) -> Result<Due> {
        read::due(&self.pool, queue, now, limit).await
    }

    async fn list(&self, queue: &QueueName, span: &Span, limit: usize) -> Result<Vec<Listed>> {
        read::list(&self.pool, queue, span, limit).await
    }

    async fn unreadable(&self, queue: &QueueName, after: &str, limit: usize) -> Result<Vec<Unreadable>> {
        Ok(self.counter(queue).await?.unreadable(after, limit))
    }

    async fn named(&self, queue: &QueueName, name: &str, limit: usize) -> Result<Vec<JobId>> {
        read::named(&self.pool, queue, name, limit).await
    }

    async fn counts(&self, queue: &QueueName, now: Time) -> Result<Counts> {
        Ok(self.counter(queue).await?.counts(now))
    }
}
