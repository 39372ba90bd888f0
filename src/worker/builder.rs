//! Describes a worker, and starts it.

use std::time::Duration;

use jobdeck_model::{BoxError, Json, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::layer::util::{Identity, Stack};
use tower::{Layer, Service};

use super::attempt::Attempt;
use super::handle::Worker;
use super::handler::HandlerService;
use super::state::{WorkerOptions, WorkerState, Workers, check_concurrency};
use super::{handler, main_loop};
use crate::context::QueueContext;

/// Describes a worker. It comes from [`Queue::worker`](crate::Queue::worker).
#[derive(Debug)]
#[must_use = "a worker does nothing until `run` or `start`"]
pub struct WorkerBuilder<L = Identity> {
    queue: QueueContext,
    workers: Workers,
    options: WorkerOptions,
    layers: L,
}

impl WorkerBuilder {
    pub(crate) fn new(queue: QueueContext, workers: Workers) -> Self {
        let options = WorkerOptions {
            concurrency: 1,
            drain_for: Duration::from_secs(60),
            stop_grace: Duration::from_secs(8),
        };
        Self { queue, workers, options, layers: Identity::new() }
    }
}

impl<L> WorkerBuilder<L> {
    /// How many jobs run at once. The default is 1.
    pub fn concurrency(mut self, jobs: usize) -> Self {
        self.options.concurrency = jobs;
        self
    }

    /// How long [`Worker::stop`] lets running jobs go on before it passes them back. The default is 60 s.
    pub fn drain_for(mut self, period: Duration) -> Self {
        self.options.drain_for = period;
        self
    }

    /// How long a handler that watches [`Attempt::stopped`] gets to clean up. The default is 8 s.
    pub fn stop_grace(mut self, period: Duration) -> Self {
        self.options.stop_grace = period;
        self
    }

    /// Wraps the handler in a tower layer. The first one added is the outermost.
    pub fn layer<N>(self, layer: N) -> WorkerBuilder<Stack<N, L>> {
        WorkerBuilder {
            queue: self.queue,
            workers: self.workers,
            options: self.options,
            layers: Stack::new(layer, self.layers),
        }
    }

    /// Starts the worker in the background.
    ///
    /// What the handler returns becomes the job's result. An error or a panic fails the attempt, but for
    /// [`Cancel`](crate::Cancel) and [`PassBack`](crate::PassBack). So does a payload that is no `T`.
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
        check_concurrency(self.options.concurrency)?;
        let handler = handler::erase(self.layers.layer(HandlerService::new(handler)));
        let worker = self.workers.add(WorkerState::new(self.queue, self.options));
        main_loop::start(worker.clone(), handler).await?;
        Ok(Worker(worker))
    }

    /// Like [`start`](Self::start), and waits until [`Queue::stop`](crate::Queue::stop) or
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
