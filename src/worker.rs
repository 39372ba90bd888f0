//! Workers: they claim due jobs in batches, run a handler on each, and record the outcomes in batches.

mod attempt;
mod control;
mod crew;
mod ending;
mod feeder;
mod handler;
mod heartbeat;
mod recorder;
mod slots;
mod supervise;
mod unwritten;
mod upcoming;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::layer::util::{Identity, Stack};
use tower::{Layer, Service};

pub use self::attempt::Attempt;
pub(crate) use self::attempt::Running;
pub(crate) use self::control::Control;
pub(crate) use self::ending::Ending;
pub use self::ending::{Cancel, Failure, PassBack};
pub use self::handler::HandlerService;
use crate::{BoxError, Error, Json, Queue, Result, WorkerEvent};

/// The most jobs that one worker runs at once.
const MOST_CONCURRENCY: usize = 100_000;

/// Describes a worker. It comes from [`Queue::worker`].
#[derive(Debug)]
#[must_use = "a worker does nothing until `run` or `start`"]
pub struct WorkerBuilder<L = Identity> {
    queue: Queue,
    plan: Plan,
    layers: L,
}

#[derive(Debug, Clone, Copy)]
struct Plan {
    concurrency: usize,
    drain_for: Duration,
    stop_grace: Duration,
}

impl WorkerBuilder {
    pub(crate) fn new(queue: Queue) -> Self {
        let plan =
            Plan { concurrency: 1, drain_for: Duration::from_secs(60), stop_grace: Duration::from_secs(8) };
        Self { queue, plan, layers: Identity::new() }
    }
}

impl<L> WorkerBuilder<L> {
    /// How many jobs run at once. The default is 1.
    pub fn concurrency(mut self, jobs: usize) -> Self {
        self.plan.concurrency = jobs;
        self
    }

    /// How long [`Worker::stop`] lets running jobs go on before it passes them back. The default is 60 s.
    pub fn drain_for(mut self, period: Duration) -> Self {
        self.plan.drain_for = period;
        self
    }

    /// How long a handler that watches [`Attempt::stopped`] gets to clean up. The default is 8 s.
    pub fn stop_grace(mut self, period: Duration) -> Self {
        self.plan.stop_grace = period;
        self
    }

    /// Wraps the handler in a tower layer. The first one added is the outermost.
    pub fn layer<N>(self, layer: N) -> WorkerBuilder<Stack<N, L>> {
        WorkerBuilder { queue: self.queue, plan: self.plan, layers: Stack::new(layer, self.layers) }
    }

    /// Starts the worker in the background.
    ///
    /// What the handler returns becomes the job's result. An error or a panic fails the attempt, but for
    /// [`Cancel`] and [`PassBack`]. So does a payload that is no `T`.
    pub async fn start<T, R, H, F>(self, handler: H) -> Result<Worker>
    where
        T: DeserializeOwned + Send + Sync + 'static,
        R: Serialize,
        H: Fn(Attempt<T>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, BoxError>> + Send + 'static,
        L: Layer<HandlerService<T>>,
        L::Service: Service<Attempt<T>, Response = Json, Error: Into<BoxError>, Future: Send>,
        L::Service: Clone + Send + Sync + 'static,
    {
        check_concurrency(self.plan.concurrency)?;
        let handler = handler::erase(self.layers.layer(HandlerService::new(handler)));
        crew::start(self.queue, self.plan, handler).await.map(Worker)
    }

    /// Like [`start`](Self::start), and waits until [`Queue::stop`] or
    /// [`Jobdeck::shutdown`](crate::Jobdeck::shutdown) has stopped the worker.
    pub async fn run<T, R, H, F>(self, handler: H) -> Result<()>
    where
        T: DeserializeOwned + Send + Sync + 'static,
        R: Serialize,
        H: Fn(Attempt<T>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, BoxError>> + Send + 'static,
        L: Layer<HandlerService<T>>,
        L::Service: Service<Attempt<T>, Response = Json, Error: Into<BoxError>, Future: Send>,
        L::Service: Clone + Send + Sync + 'static,
    {
        let worker = self.start(handler).await?;
        worker.0.stopped.cancelled().await;
        Ok(())
    }
}

pub(crate) fn check_concurrency(jobs: usize) -> Result<()> {
    if (1..=MOST_CONCURRENCY).contains(&jobs) {
        return Ok(());
    }
    Err(Error::invalid(format!("must be from 1 to {MOST_CONCURRENCY}")).within("concurrency"))
}

/// A running worker. Dropping it stops the worker as [`stop`](Self::stop) does, without waiting.
#[must_use = "a worker stops when it is dropped"]
pub struct Worker(Arc<Control>);

impl Worker {
    /// The id with which it signs its attempts.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// How many jobs it runs at once.
    pub fn concurrency(&self) -> usize {
        self.0.orders.borrow().slots()
    }

    /// Changes how many jobs it runs at once. Lowering it interrupts none.
    /// A number from [`Queue::set_concurrency`] goes before this one.
    pub fn set_concurrency(&self, jobs: usize) -> Result<()> {
        check_concurrency(jobs)?;
        self.0.orders.send_modify(|orders| orders.concurrency = jobs);
        Ok(())
    }

    /// How many jobs it is running.
    pub fn running(&self) -> usize {
        *self.0.running.borrow()
    }

    /// Waits until it is running no job.
    pub async fn idle(&self) {
        // The sender lives as long as `self`.
        let _ = self.0.running.subscribe().wait_for(|running| *running == 0).await;
    }

    /// Pauses this worker alone. Once this returns it claims nothing more. Running jobs go on.
    pub async fn pause(&self) {
        self.0.orders.send_modify(|orders| orders.paused = true);
        drop(self.0.claiming.lock().await);
        self.0.announce(WorkerEvent::Paused);
    }

    /// Ends a [`pause`](Self::pause) of this worker.
    pub fn resume(&self) {
        self.0.orders.send_modify(|orders| orders.paused = false);
        self.0.announce(WorkerEvent::Resumed);
    }

    /// Whether this worker alone is paused.
    pub fn is_paused(&self) -> bool {
        self.0.orders.borrow().paused
    }

    /// Takes no more jobs, and waits for the running ones. Those still running after
    /// [`drain_for`](WorkerBuilder::drain_for) are stopped and passed back, which uses up no retry.
    pub async fn stop(&self) {
        self.0.stop(None).await;
    }

    /// Like [`stop`](Self::stop), and passes running jobs back at once.
    pub async fn stop_now(&self) {
        self.0.stop(Some(Duration::ZERO)).await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.ask_to_stop(None);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Worker({})", self.id())
    }
}
