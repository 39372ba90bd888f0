//! A worker's record, which tells the review that its attempts are still in hand.

use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Control;
use crate::background::keep_alive;
use crate::model::time::Time;
use crate::{ErrorKind, Result, WorkerInfo};

const BEATS_PER_LIMIT: u32 = 6;

pub(super) struct Heartbeat {
    done: CancellationToken,
    task: JoinHandle<()>,
}

impl Heartbeat {
    /// Returns once the worker is on record.
    pub(super) async fn start(control: Arc<Control>) -> Result<Self> {
        let started = control.queue.store().now();
        beat(&control, started).await?;
        let done = CancellationToken::new();
        let stop = done.clone();
        let task = tokio::spawn(keep_alive("a heartbeat", move || {
            keep_beating(control.clone(), started, stop.clone())
        }));
        Ok(Self { done, task })
    }

    /// Takes the worker off the record.
    pub(super) async fn finish(self) {
        self.done.cancel();
        // It has no result, and does not panic.
        let _ = self.task.await;
    }
}

async fn keep_beating(control: Arc<Control>, started: Time, done: CancellationToken) {
    let period = control.queue.context().options.heartbeat_limit / BEATS_PER_LIMIT;
    let mut orders = control.orders.subscribe();
    // Also when its orders change, so that a new concurrency shows at once.
    while done.run_until_cancelled(timeout(period, orders.changed())).await.is_some() {
        // Those who need the store for jobs already say when it is away.
        if let Err(error) = beat(&control, started).await
            && error.kind() != ErrorKind::Unavailable
        {
            control.queue.report("send a heartbeat", error);
        }
    }
    if let Err(error) = control.queue.store().remove_worker(&control.id).await {
        control.queue.report("take a stopped worker off the record", error);
    }
}

async fn beat(control: &Control, date_started: Time) -> Result<()> {
    let queue = &control.queue;
    let worker = WorkerInfo {
        id: control.id.clone(),
        queue: queue.name().clone(),
        concurrency: control.orders.borrow().slots(),
        running: *control.running.borrow(),
        date_started,
        date_heartbeat: queue.store().now(),
        heartbeat_limit: queue.context().options.heartbeat_limit,
    };
    queue.store().save_worker(&worker).await
}
