//! What a worker's handle and its tasks share.

use std::sync::{Arc, Weak};
use std::time::Duration;

use jobdeck_model::{Error, Event, Result, Stamp, WorkerEvent, limits};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::context::QueueContext;

/// The most jobs that one worker runs at once.
const MOST_CONCURRENCY: usize = 100_000;

pub(crate) fn check_concurrency(jobs: usize) -> Result<()> {
    if (1..=MOST_CONCURRENCY).contains(&jobs) {
        return Ok(());
    }
    Err(Error::invalid(format!("must be from 1 to {MOST_CONCURRENCY}")).within("concurrency"))
}

#[derive(Debug, Clone, Copy)]
pub(super) struct WorkerOptions {
    pub(super) concurrency: usize,
    pub(super) drain_for: Duration,
    pub(super) stop_grace: Duration,
}

/// What the worker's owner has asked of it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Controls {
    pub(super) concurrency: usize,
    pub(super) paused: bool,
    /// Set once the worker is to stop: when to give up on its running jobs.
    pub(super) drain_until: Option<Instant>,
}

pub(crate) struct WorkerState {
    pub(super) id: Arc<str>,
    pub(super) queue: QueueContext,
    pub(super) options: WorkerOptions,
    pub(super) controls: watch::Sender<Controls>,
    pub(super) running: watch::Sender<usize>,
    /// Held during a claim, so that a pause can wait for it.
    pub(super) claiming: tokio::sync::Mutex<()>,
    pub(super) stopped: CancellationToken,
}

impl WorkerState {
    pub(super) fn new(queue: QueueContext, options: WorkerOptions) -> Self {
        Self {
            id: queue.new_writer(),
            controls: watch::Sender::new(Controls {
                concurrency: options.concurrency,
                paused: false,
                drain_until: None,
            }),
            running: watch::Sender::new(0),
            claiming: tokio::sync::Mutex::new(()),
            stopped: CancellationToken::new(),
            queue,
            options,
        }
    }

    pub(super) fn stamp(&self) -> Stamp {
        Stamp::new(self.id.clone(), self.queue.store().now())
    }

    /// How many jobs it may run at once. A number in the queue's settings goes before its own.
    pub(super) fn slots(&self) -> usize {
        self.queue.settings().concurrency.unwrap_or(self.controls.borrow().concurrency)
    }

    pub(super) fn announce(&self, event: WorkerEvent) {
        self.queue.publish(Event::Worker(event, self.id.clone()));
    }

    /// Starts the drain. Asking again can only shorten it.
    pub(super) fn ask_to_stop(&self, drain_for: Option<Duration>) {
        let until =
            Instant::now() + drain_for.unwrap_or(self.options.drain_for).min(limits::LONGEST_DURATION);
        self.controls.send_modify(|controls| {
            if controls.drain_until.is_none() {
                self.announce(WorkerEvent::Stopping);
            }
            controls.drain_until = Some(controls.drain_until.map_or(until, |earlier| earlier.min(until)));
        });
    }

    pub(crate) async fn stop(&self, drain_for: Option<Duration>) {
        self.ask_to_stop(drain_for);
        self.stopped.cancelled().await;
    }
}

/// A queue's workers in this process. Cheap to clone.
#[derive(Debug, Clone, Default)]
pub(crate) struct Workers {
    all: Arc<Mutex<Vec<Weak<WorkerState>>>>,
    /// While it has a receiver, a new worker stops before its first claim.
    held_off: watch::Sender<()>,
}

impl Workers {
    pub(super) fn add(&self, worker: WorkerState) -> Arc<WorkerState> {
        let (worker, mut all) = (Arc::new(worker), self.all.lock());
        all.retain(|worker| worker.strong_count() > 0);
        all.push(Arc::downgrade(&worker));
        if !self.held_off.is_closed() {
            worker.ask_to_stop(Some(Duration::ZERO));
        }
        worker
    }

    /// Keeps new workers from claiming until the result is dropped.
    #[cfg(feature = "internals")]
    pub(crate) fn hold_off(&self) -> impl Sized + use<> {
        self.held_off.subscribe()
    }

    pub(crate) fn running(&self) -> Vec<Arc<WorkerState>> {
        self.all.lock().iter().filter_map(Weak::upgrade).collect()
    }
}
