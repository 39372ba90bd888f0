//! Who a remote worker is, and whether it lives.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::names::digest;
use jobdeck_model::summary::REMOTE;
use jobdeck_model::{Result, WorkerInfo, summary, time};

use crate::context::QueueContext;
use crate::heartbeats;
use crate::reader::Reader;

/// The remote workers of one queue.
pub struct RemoteWorkers<'a> {
    /// The queue.
    pub queue: &'a QueueContext,
}

impl RemoteWorkers<'_> {
    /// Derives a worker's id from its name, so that every server gives it the same id.
    pub(super) fn id_of(&self, name: &str) -> Arc<str> {
        let (database, queue) = (self.queue.connection().location.database(), self.queue.name());
        let uuid = digest(&format!("{queue}:{name}"));
        format!("{}:{database}:{queue}:{REMOTE}:{uuid}", name.replace(':', "-")).into()
    }

    pub(super) fn beat_period(&self) -> Duration {
        self.queue.connection().options.heartbeat_limit / 10
    }

    /// Writes the worker's heartbeat unless a recent one is stored, since any call shows that the worker is alive.
    /// `slots` is how many jobs it asks for.
    pub(super) async fn note_alive(&self, id: &Arc<str>, slots: usize) -> Result<()> {
        let (store, limit) = (self.queue.store(), self.queue.connection().options.heartbeat_limit);
        let mut worker = summary::worker(id.clone(), self.queue.name().clone(), slots, store.now(), limit);
        if let Some(known) = heartbeats::get(store, id).await?.filter(|known| known.is_alive(store.now())) {
            if known.concurrency >= slots
                && time::between(known.date_heartbeat, store.now()) < self.beat_period()
            {
                return Ok(());
            }
            (worker.concurrency, worker.date_started) = (known.concurrency.max(slots), known.date_started);
        }
        heartbeats::beat(store, worker).await
    }

    /// Fills in how many jobs each of this queue's remote workers holds. They do not report that, so it is counted from
    /// the active jobs.
    pub(crate) async fn count_attempts(&self, workers: &mut [WorkerInfo]) -> Result<()> {
        let active = Reader { queue: self.queue }.active_jobs().await?;
        for worker in
            workers.iter_mut().filter(|worker| worker.is_remote() && worker.queue == *self.queue.name())
        {
            worker.running = active.iter().filter(|job| job.worker.as_ref() == Some(&worker.id)).count();
            worker.concurrency = worker.concurrency.max(worker.running);
        }
        Ok(())
    }
}
