//! A program's connection to a store, from which it opens queues.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::future::join_all;
use jobdeck_model::{
    Actor, Error, ErrorKind, JobId, NewJob, QueueName, QueueOptions, QueueScope, Result, WorkerInfo, new_job,
};
use jobdeck_store::no_queue;
use parking_lot::Mutex;

use crate::connection::Connection;
use crate::context::{OpenQueues, QueueContext};
use crate::heartbeats;
use crate::options::Options;
use crate::producer::{Added, Producer};
use crate::queue::Queue;

/// A connection to a store. Cheap to clone.
#[derive(Clone)]
pub struct Jobdeck {
    pub(crate) connection: Arc<Connection>,
    contexts: OpenQueues,
    open: Arc<Mutex<HashMap<QueueName, Queue>>>,
    /// On whose behalf it acts. A library user's connection has none.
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
        Ok(Self {
            connection: Arc::new(Connection::open(url, options).await?),
            contexts: OpenQueues::default(),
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
        if !self.scope().has(&name) {
            return Err(no_queue(&name));
        }
        self.connection.store.create_queue(&name).await?;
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
        queue.context.configure(&options).await?;
        Ok(queue)
    }

    /// The names of the store's queues, in alphabetical order.
    pub async fn queue_names(&self) -> Result<Vec<QueueName>> {
        let mut names = self.connection.store.queue_names().await?;
        names.retain(|name| self.scope().has(name));
        names.sort_by_cached_key(|name| (name.as_str().to_lowercase(), name.clone()));
        Ok(names)
    }

    /// Like [`Queue::add`], on a queue that is created only if the job is valid.
    pub async fn add(&self, queue: impl AsRef<str>, job: NewJob) -> Result<Added> {
        new_job::check(&job, |payload| self.connection.store.check(payload))?;
        Producer { queue: &self.queue(queue).await?.context }.add_checked(job).await
    }

    /// Like [`Queue::add_all`], on a queue that is created only if every job is valid.
    pub async fn add_all(&self, queue: impl AsRef<str>, jobs: Vec<NewJob>) -> Result<Vec<Added>> {
        new_job::check_all(&jobs, |payload| self.connection.store.check(payload))?;
        Producer { queue: &self.queue(queue).await?.context }.add_all_checked(jobs).await
    }

    /// The workers, in any process, whose heartbeat has not lapsed.
    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut workers = self.all_workers().await?;
        workers.retain(|worker| worker.is_alive(self.now()));
        Ok(workers)
    }

    /// The store's time, which decides when jobs are due.
    pub fn now(&self) -> DateTime<Utc> {
        self.connection.store.now()
    }

    /// Whether the store answers.
    pub async fn ping(&self) -> Result<()> {
        self.connection.store.ping().await
    }

    /// [Stops](crate::Worker::stop) this connection's workers, and waits for them.
    pub async fn shutdown(&self) {
        join_all(self.open_queues(|_| true).iter().map(Queue::stop)).await;
        self.connection.store.flush().await;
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

    /// Copies the SQLite store at `url`, as it is at one instant, to a new file. Workers carry on meanwhile.
    /// Unlike [`connect`](Self::connect), it leaves an older format as it is, so the copy is a way back.
    pub async fn back_up(url: &str, to: impl AsRef<Path>) -> Result<()> {
        jobdeck_store::back_up(url.parse()?, to.as_ref()).await
    }

    /// Lists every worker, including those whose heartbeat has lapsed lately.
    pub(crate) async fn all_workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut workers = heartbeats::all(&*self.connection.store).await?;
        workers.retain(|worker| self.scope().has(&worker.queue));
        let served: BTreeSet<QueueName> =
            workers.iter().filter(|worker| worker.is_remote()).map(|worker| worker.queue.clone()).collect();
        for name in served {
            let count =
                async { self.existing_queue(&name).await?.remote().count_attempts(&mut workers).await };
            self.connection.unless_away(count).await?;
        }
        Ok(workers)
    }

    pub(crate) fn open_queues(&self, test: impl Fn(&QueueContext) -> bool) -> Vec<Queue> {
        self.open
            .lock()
            .values()
            .filter(|queue| !queue.context.is_dropped() && test(&queue.context))
            .cloned()
            .collect()
    }

    /// The queues that its actor may use. No other can be opened, created or listed through it.
    pub(crate) fn scope(&self) -> &QueueScope {
        Actor::scope(self.actor.as_deref())
    }

    fn for_actor(&self, queue: &Queue) -> Queue {
        queue.with_context(queue.context.acting_as(self.actor.clone()))
    }

    async fn find(&self, name: &QueueName) -> Result<Option<Queue>> {
        if !self.scope().has(name) {
            return Ok(None);
        }
        if let Some(queue) = self.open.lock().get(name).filter(|queue| !queue.context.is_dropped()) {
            return Ok(Some(self.for_actor(queue)));
        }
        if !self.connection.store.open_queue(name).await? {
            return Ok(None);
        }
        self.keep_open(name).await.map(Some)
    }

    async fn keep_open(&self, name: &QueueName) -> Result<Queue> {
        let opened = Queue::new(
            QueueContext::open(self.connection.clone(), self.contexts.clone(), name.clone()).await?,
        );
        let mut open = self.open.lock();
        open.retain(|_, queue| !queue.context.is_dropped());
        let queue = open.entry(name.clone()).or_insert(opened);
        self.contexts.note(&queue.context);
        Ok(self.for_actor(queue))
    }
}

/// For Jobdeck's own crates. See [`internals`](crate::internals).
#[cfg(feature = "internals")]
impl Jobdeck {
    /// What its queues share.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Its key-value store.
    pub fn kv(&self) -> &dyn jobdeck_store::kv::KeyValueStore {
        self.connection.store.kv()
    }

    /// On whose behalf it acts.
    pub fn actor(&self) -> Option<&Actor> {
        self.actor.as_deref()
    }

    /// The queues that its actor may use.
    pub fn queue_scope(&self) -> &QueueScope {
        self.scope()
    }

    /// The same connection, whose actions are signed and audited and whose reads are redacted.
    #[must_use]
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self { actor: Some(Arc::new(actor)), ..self.clone() }
    }

    /// Records in the audit trail what the actor has done.
    pub async fn audit(&self, action: String, queue: Option<&QueueName>, reason: Option<String>) {
        let entry = jobdeck_model::AuditEntry { action, queue: queue.cloned(), reason, ..Default::default() };
        crate::audit::record(&*self.connection.store, self.actor(), entry).await;
    }
}

/// The store's URL, without its password.
impl fmt::Display for Jobdeck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.connection.location.fmt(f)
    }
}

impl fmt::Debug for Jobdeck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Jobdeck({self})")
    }
}
