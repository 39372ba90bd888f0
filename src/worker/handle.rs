//! A running worker, as its owner sees it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Result, WorkerEvent};

use super::state::{WorkerState, check_concurrency};

/// A running worker. Dropping it stops the worker as [`stop`](Self::stop) does, without waiting.
#[must_use = "a worker stops when it is dropped"]
pub struct Worker(pub(super) Arc<WorkerState>);

impl Worker {
    /// The id with which it signs its attempts.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// How many jobs it runs at once.
    pub fn concurrency(&self) -> usize {
        self.0.slots()
    }

    /// Changes how many jobs it runs at once. Lowering it interrupts none.
    /// A number from [`Queue::set_concurrency`](crate::Queue::set_concurrency) goes before this one.
    pub fn set_concurrency(&self, jobs: usize) -> Result<()> {
        check_concurrency(jobs)?;
        self.0.controls.send_modify(|controls| controls.concurrency = jobs);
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
        self.0.controls.send_modify(|controls| controls.paused = true);
        drop(self.0.claiming.lock().await);
        self.0.announce(WorkerEvent::Paused);
    }

    /// Ends a [`pause`](Self::pause) of this worker.
    pub fn resume(&self) {
        self.0.controls.send_modify(|controls| controls.paused = false);
        self.0.announce(WorkerEvent::Resumed);
    }

    /// Whether this worker alone is paused.
    pub fn is_paused(&self) -> bool {
        self.0.controls.borrow().paused
    }

    /// Takes no more jobs, and waits for the running ones. Those still running after
    /// [`drain_for`](crate::WorkerBuilder::drain_for) are stopped and passed back, which uses up no retry.
    pub async fn stop(&self) {
        self.0.stop(None).await;
    }

    /// Like [`stop`](Self::stop), and passes running jobs back at once.
    pub async fn stop_now(&self) {
        self.0.stop(Some(Duration::ZERO)).await;
    }
}

#[cfg(feature = "internals")]
pub(crate) fn has_stopped(worker: &Worker) -> bool {
    worker.0.stopped.is_cancelled()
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
