use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::future::{join_all, try_join_all};
use tokio::sync::Semaphore;

use crate::console::{Actor, Ledger};
use crate::dispatch::{Dispatch, MemoryDispatch};
use crate::model::edit::check_label;
use crate::store::{self, Location, Store, lock, no_queue};
use crate::{
    Added, Error, ErrorKind, JobId, NewJob, Queue, QueueName, QueueOptions, QueueSummary, Result, WorkerInfo,
};

/// How one process works with its store.
#[derive(Clone)]
pub struct Options {
    pub(crate) heartbeat_limit: Duration,
    pub(crate) lease_grace: Duration,
    pub(crate) review_every: Option<Duration>,
    pub(crate) rescan_every: Option<Duration>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            heartbeat_limit: Duration::from_secs(30),
            lease_grace: Duration::from_secs(10),
            review_every: Some(Duration::from_secs(3)),
            rescan_every: Some(Duration::from_secs(30)),
            dispatch: Arc::new(MemoryDispatch::default()),
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// After this long without a heartbeat a worker counts as dead, and its attempts fail. The default is 30 s.
    #[must_use]
    pub fn heartbeat_limit(self, heartbeat_limit: Duration) -> Self {
        Self { heartbeat_limit, ..self }
    }

    /// How long after its lease has ended the review fails an attempt. The default is 10 s.
    #[must_use]
    pub fn lease_grace(self, lease_grace: Duration) -> Self {
        Self { lease_grace, ..self }
    }

    /// How often this process reviews its open queues, or `None` for never. The default is 3 s.
    #[must_use]
    pub fn review_every(self, review_every: Option<Duration>) -> Self {
        Self { review_every, ..self }
    }

    /// How often an idle worker looks for jobs that the change feed missed, or `None`. The default is 30 s.
    #[must_use]
    pub fn rescan_every(self, rescan_every: Option<Duration>) -> Self {
        Self { rescan_every, ..self }
    }

    /// Where due jobs wait for a worker. The default is a [`MemoryDispatch`].
    #[must_use]
    pub fn dispatch(self, dispatch: Arc<dyn Dispatch>) -> Self {
        Self { dispatch, ..self }
    }

    fn check(&self) -> Result<()> {
        let periods = [
            ("heartbeat_limit", Some(self.heartbeat_limit)),
            ("review_every", self.review_every),
            ("rescan_every", self.rescan_every),
        ];
        let allowed = Duration::from_millis(10)..=crate::limits::LONGEST_DURATION;
        match periods.into_iter().find(|(_, period)| period.is_some_and(|period| !allowed.contains(&period)))
        {
            Some((name, _)) => Err(Error::invalid("must be between 10 ms and 100 years").within(name)),
            None => Ok(()),
        }
    }
}

/// What all queues of one [`Jobdeck`] share.
pub(crate) struct Context {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) location: Location,
    pub(crate) options: Options,
    /// Reads of many jobs take turns, so that the store always has room for the workers'.
    pub(crate) scans: Semaphore,
}

impl Context {
    /// Refuses jobs that could not be stored as they are.
    pub(crate) fn check(&self, jobs: &[NewJob], many: bool) -> Result<()> {
        NewJob::check_count(jobs.len())?;
        jobs.iter().enumerate().try_for_each(|(index, job)| {
            let payload = self.store.check(&job.payload).map_err(|error| error.within("payload"));
            job.settings
                .check()
                .and(check_label("uniqueKey", job.unique_key.as_deref()))
                .and(payload)
                .map_err(|error| if many { error.within(format!("[{index}]")) } else { error })
        })
    }
}

/// A connection to a store. Cheap to clone.
#[derive(Clone)]
pub struct Jobdeck {
    pub(crate) context: Arc<Context>,
    open: Arc<Mutex<HashMap<QueueName, Queue>>>,
    pub(crate) actor: Option<Arc<Actor>>,
}

impl Jobdeck {
    /// Opens `sqlite://PATH` or `rethinkdb://[user:password@]host[:port][,host...]/database`, and creates what
    /// is missing.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::connect_with(url, Options::default()).await
    }

    /// Like [`connect`](Self::connect), with other than the default options.
    pub async fn connect_with(url: &str, options: Options) -> Result<Self> {
        options.check()?;
        let location: Location = url.parse()?;
        let store = store::open(&location).await?;
        Ok(Self {
            context: Arc::new(Context { store, location, options, scans: Semaphore::new(1) }),
            open: Arc::default(),
            actor: None,
        })
    }

    /// Opens a queue, and creates it if it is missing.
    pub async fn queue(&self, name: impl AsRef<str>) -> Result<Queue> {
        let name: QueueName = name.as_ref().parse()?;
        if let Some(queue) = self.find(&name).await? {
            return Ok(queue);
        }
        self.context.store.create_queue(&name).await?;
        self.keep_open(&name).await
    }

    /// Opens a queue, and fails with [`NotFound`](crate::ErrorKind::NotFound) if there is none.
    pub async fn existing_queue(&self, name: impl AsRef<str>) -> Result<Queue> {
        let name: QueueName = name.as_ref().parse()?;
        self.find(&name).await?.ok_or_else(|| no_queue(&name))
    }

    /// Like [`queue`](Self::queue), and replaces its options.
    pub async fn queue_with(&self, name: impl AsRef<str>, options: QueueOptions) -> Result<Queue> {
        options.check()?;
        let queue = self.queue(name).await?;
        queue.configure(options).await?;
        Ok(queue)
    }

    /// The names of the store's queues, in alphabetical order.
    pub async fn queue_names(&self) -> Result<Vec<QueueName>> {
        let mut names = self.context.store.queue_names().await?;
        names.sort_by_cached_key(|name| (name.as_str().to_lowercase(), name.clone()));
        Ok(names)
    }

    /// Like [`Queue::add`], on a queue that is created only if the job is valid.
    pub async fn add(&self, queue: impl AsRef<str>, job: NewJob) -> Result<Added> {
        self.context.check(std::slice::from_ref(&job), false)?;
        self.queue(queue).await?.add_one_checked(job).await
    }

    /// Like [`Queue::add_all`], on a queue that is created only if every job is valid.
    pub async fn add_all(&self, queue: impl AsRef<str>, jobs: Vec<NewJob>) -> Result<Vec<Added>> {
        self.context.check(&jobs, true)?;
        self.queue(queue).await?.add_checked(jobs).await
    }

    /// The workers, in any process, whose heartbeat has not lapsed.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut workers = self.all_workers().await?;
        workers.retain(|worker| worker.is_alive(self.now()));
        Ok(workers)
    }

    /// The store's time, which decides when jobs are due.
    pub fn now(&self) -> DateTime<Utc> {
        self.context.store.now()
    }

    /// Whether the store answers.
    pub async fn ping(&self) -> Result<()> {
        self.context.store.ping().await
    }

    /// [Stops](crate::Worker::stop) this connection's workers, and waits for them.
    pub async fn shutdown(&self) {
        join_all(self.open_queues().iter().map(Queue::stop)).await;
        self.context.store.flush().await;
    }

    /// The queue that holds the job with this id. It is a [`NotFound`](ErrorKind::NotFound) error if none does,
    /// and a [`Conflict`](ErrorKind::Conflict) if several do.
    pub async fn queue_of(&self, id: JobId) -> Result<Queue> {
        let (mut holders, mut away): (Vec<Queue>, Option<Error>) = (Vec::new(), None);
        for name in self.queue_names().await? {
            let look = async {
                let queue = self.existing_queue(name).await?;
                match queue.log_since(id, u64::MAX).await {
                    Err(error) if error.kind() != ErrorKind::Unreadable => Err(error),
                    _ => Ok(queue),
                }
            };
            match look.await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.kind() == ErrorKind::Unavailable => away = Some(error),
                holder => holders.push(holder?),
            }
        }
        if holders.len() > 1 {
            let names: Vec<&str> = holders.iter().map(|queue| queue.name().as_str()).collect();
            let cause = format!("job {id} is in several queues: {}. Say which", names.join(", "));
            return Err(Error::new(ErrorKind::Conflict, cause));
        }
        // A queue that is away matters only if no other has the job.
        let nowhere = || Error::new(ErrorKind::NotFound, format!("there is no job {id} in any queue"));
        holders.pop().ok_or_else(|| away.unwrap_or_else(nowhere))
    }

    /// Every queue's summary, without those of queues that are away.
    #[doc(hidden)]
    pub async fn summaries(&self) -> Result<Vec<QueueSummary>> {
        let summary = |name: QueueName| async move {
            self.unless_away(async { self.existing_queue(name).await?.summary().await }).await
        };
        let summaries = try_join_all(self.queue_names().await?.into_iter().map(summary)).await?;
        Ok(summaries.into_iter().flatten().collect())
    }

    /// For a read of one queue among many: `None` if that queue is gone or away while the store itself answers.
    pub(crate) async fn unless_away<T>(&self, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        match read.await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == ErrorKind::Unavailable => self.ping().await.map(|()| None),
            read => read.map(Some),
        }
    }

    /// Whether the store takes writes, which it may not though it answers, as on a full disk.
    #[doc(hidden)]
    pub async fn check_writes(&self) -> Result<()> {
        self.context.store.try_writing().await
    }

    /// Also those whose heartbeat has lapsed lately.
    #[doc(hidden)]
    pub async fn all_workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut workers = self.context.store.workers().await?;
        self.count_remote_attempts(&mut workers).await?;
        Ok(workers)
    }

    /// Copies the SQLite store at `url`, as it is at one instant, to a new file. Workers carry on meanwhile.
    /// Unlike [`connect`](Self::connect), it leaves an older format as it is, so the copy is a way back.
    pub async fn back_up(url: &str, to: impl AsRef<Path>) -> Result<()> {
        store::back_up(url.parse()?, to.as_ref()).await
    }

    /// The same connection, whose actions are signed and audited and whose reads are redacted.
    #[doc(hidden)]
    #[must_use]
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { actor: Some(Arc::new(actor)), ..self.clone() }
    }

    /// The same connection, whose action on a job or schedule is refused unless that still has this version.
    #[doc(hidden)]
    #[must_use]
    pub fn if_version(&self, if_version: Option<String>) -> Self {
        self.acting_as(Actor { if_version, ..self.actor.as_deref().cloned().unwrap_or_default() })
    }

    /// The store's URL, valid from any folder, and without its password.
    #[doc(hidden)]
    pub fn url_for_commands(&self) -> std::io::Result<String> {
        self.context.location.for_other_programs()
    }

    #[doc(hidden)]
    pub fn ledger(&self) -> Ledger {
        Ledger(self.context.store.clone())
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn open_queues(&self) -> Vec<Queue> {
        lock(&self.open).values().filter(|queue| !queue.is_dropped()).cloned().collect()
    }

    async fn find(&self, name: &QueueName) -> Result<Option<Queue>> {
        if let Some(queue) = lock(&self.open).get(name).filter(|queue| !queue.is_dropped()) {
            return Ok(Some(queue.acting_as(self.actor.clone())));
        }
        if !self.context.store.open_queue(name).await? {
            return Ok(None);
        }
        self.keep_open(name).await.map(Some)
    }

    async fn keep_open(&self, name: &QueueName) -> Result<Queue> {
        let opened = Queue::open(self.context.clone(), name.clone()).await?;
        let mut open = lock(&self.open);
        open.retain(|_, queue| !queue.is_dropped());
        Ok(open.entry(name.clone()).or_insert(opened).acting_as(self.actor.clone()))
    }
}

/// The store's URL, without its password.
impl fmt::Display for Jobdeck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.location.fmt(f)
    }
}

impl fmt::Debug for Jobdeck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Jobdeck({self})")
    }
}
