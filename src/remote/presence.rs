//! Who a remote worker is, and whether it lives.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::names::digest;
use jobdeck_model::summary::REMOTE;
use jobdeck_model::{Result, WorkerInfo, summary, time};
use parking_lot::Mutex;

use crate::context::QueueContext;
use crate::heartbeats;

/// Derives a worker's id from its name, so that every server gives it the same id.
pub(super) fn id_of(queue: &QueueContext, name: &str) -> Arc<str> {
    let (database, queue) = (queue.connection().location.database(), queue.name());
    let uuid = digest(&format!("{queue}:{name}"));
    format!("{}:{database}:{queue}:{REMOTE}:{uuid}", name.replace(':', "-")).into()
}

pub(super) fn beat_period(queue: &QueueContext) -> Duration {
    queue.connection().options.heartbeat_limit / 10
}

/// The heartbeats that this process has lately written, so that most calls need not read theirs.
#[derive(Default)]
pub(super) struct Presence(Mutex<HashMap<Arc<str>, WorkerInfo>>);

impl Presence {
    /// Writes the worker's heartbeat unless a recent one is stored, since any call shows that the worker is alive.
    /// `slots` is how many jobs it asks for.
    pub(super) async fn note_alive(&self, queue: &QueueContext, id: &Arc<str>, slots: usize) -> Result<()> {
        let (now, limit) = (queue.store().now(), queue.connection().options.heartbeat_limit);
        let is_alive = |worker: &WorkerInfo| worker.is_alive(now);
        let written: Option<WorkerInfo> = self.0.lock().get(id).cloned().filter(is_alive);
        let known = match written {
            None => heartbeats::of(queue.store(), &[id]).await?.pop().filter(is_alive),
            written => written,
        };
        let mut worker = summary::worker(id.clone(), queue.name().clone(), slots, now, limit);
        if let Some(known) = known {
            if known.concurrency >= slots && time::between(known.date_heartbeat, now) < beat_period(queue) {
                return Ok(());
            }
            (worker.concurrency, worker.date_started) = (known.concurrency.max(slots), known.date_started);
        }
        heartbeats::beat(queue.connection(), worker.clone()).await?;
        let mut written = self.0.lock();
        if written.insert(id.clone(), worker).is_none() {
            written.retain(|_, worker| is_alive(worker));
        }
        Ok(())
    }
}
