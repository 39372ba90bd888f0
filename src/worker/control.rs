//! What a worker's handle and its tasks share.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Plan;
use crate::lifecycle::Stamp;
use crate::model::limits;
use crate::store::writer_id;
use crate::{Event, Queue, WorkerEvent};

#[derive(Debug, Clone, Copy)]
pub(super) struct Orders {
    pub(super) concurrency: usize,
    /// The queue's, which goes before its own.
    imposed: Option<usize>,
    pub(super) paused: bool,
    /// Set once the worker is to stop: when to give up on its running jobs.
    pub(super) drain_until: Option<Instant>,
}

impl Orders {
    pub(super) fn slots(&self) -> usize {
        self.imposed.unwrap_or(self.concurrency)
    }
}

pub(crate) struct Control {
    pub(super) id: Arc<str>,
    pub(super) queue: Queue,
    pub(super) plan: Plan,
    pub(super) orders: watch::Sender<Orders>,
    pub(super) running: watch::Sender<usize>,
    /// Held during a claim, so that a pause can wait for it.
    pub(super) claiming: Mutex<()>,
    pub(super) stopped: CancellationToken,
}

impl Control {
    pub(super) fn new(queue: Queue, plan: Plan) -> Self {
        Self {
            id: writer_id(&queue.context().location.database(), queue.name()),
            orders: watch::Sender::new(Orders {
                concurrency: plan.concurrency,
                imposed: None,
                paused: false,
                drain_until: None,
            }),
            running: watch::Sender::new(0),
            claiming: Mutex::new(()),
            stopped: CancellationToken::new(),
            queue,
            plan,
        }
    }

    pub(super) fn stamp(&self) -> Stamp {
        Stamp::new(self.id.clone(), self.queue.store().now())
    }

    pub(crate) fn impose(&self, concurrency: Option<usize>) {
        self.orders
            .send_if_modified(|orders| std::mem::replace(&mut orders.imposed, concurrency) != concurrency);
    }

    pub(super) fn announce(&self, event: WorkerEvent) {
        self.queue.publish(Event::Worker(event, self.id.clone()));
    }

    /// Asking again can only shorten the drain.
    pub(super) fn ask_to_stop(&self, drain_for: Option<Duration>) {
        let until = Instant::now() + drain_for.unwrap_or(self.plan.drain_for).min(limits::LONGEST_DURATION);
        self.orders.send_modify(|orders| {
            if orders.drain_until.is_none() {
                self.announce(WorkerEvent::Stopping);
            }
            orders.drain_until = Some(orders.drain_until.map_or(until, |earlier| earlier.min(until)));
        });
    }

    pub(crate) async fn stop(&self, drain_for: Option<Duration>) {
        self.ask_to_stop(drain_for);
        self.stopped.cancelled().await;
    }
}
