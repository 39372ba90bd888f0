//! A local worker's heartbeat, which tells the rescuer that its attempts are still running.

use std::sync::Arc;

use jobdeck_model::{ErrorKind, Result, Time, summary};
use jobdeck_store::background::keep_alive;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::state::WorkerState;
use crate::heartbeats;

const BEATS_PER_LIMIT: u32 = 6;

/// Returns once the first heartbeat is stored. The task beats until `done`, and then removes the heartbeat.
pub(super) async fn start(worker: Arc<WorkerState>, done: CancellationToken) -> Result<JoinHandle<()>> {
    let started = worker.queue.store().now();
    beat(&worker, started).await?;
    Ok(tokio::spawn(keep_alive("a heartbeat", move || keep_beating(worker.clone(), started, done.clone()))))
}

async fn keep_beating(worker: Arc<WorkerState>, started: Time, done: CancellationToken) {
    let period = worker.queue.connection().options.heartbeat_limit / BEATS_PER_LIMIT;
    let (mut controls, mut settings) = (worker.controls.subscribe(), worker.queue.settings_changes());
    loop {
        // It also beats when its concurrency may have changed, so that the new one shows at once.
        tokio::select! {
            () = done.cancelled() => break,
            () = worker.queue.connection().tick(period) => {}
            _ = controls.changed() => {}
            _ = settings.changed() => {}
        }
        // An outage is not reported here, because the main loop and the completer already report it.
        if let Err(error) = beat(&worker, started).await
            && error.kind() != ErrorKind::Unavailable
        {
            worker.queue.report("send a heartbeat", error);
        }
    }
    if let Err(error) = heartbeats::remove(worker.queue.store(), &worker.id).await {
        worker.queue.report("remove a stopped worker's heartbeat", error);
    }
}

async fn beat(worker: &WorkerState, started: Time) -> Result<()> {
    let (queue, limit) = (&worker.queue, worker.queue.connection().options.heartbeat_limit);
    let mut record = summary::worker(worker.id.clone(), queue.name().clone(), worker.slots(), started, limit);
    record.running = *worker.running.borrow();
    heartbeats::beat(queue.connection(), record).await
}
