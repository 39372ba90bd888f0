//! Writes attempts' reports and outcomes.
//!
//! Whatever arrives during one write shares the next, so batches form under load and a lone change waits for
//! nothing. While the store is away changes are held, and sent again until it answers.

use futures::future::join;
use jobdeck_model::Change;
use jobdeck_store::retry::until_answered;
use tokio::sync::{mpsc, oneshot};

use super::slots::Slot;
use crate::context::QueueContext;

const MOST_PER_WRITE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recorded {
    Yes,
    /// The attempt no longer holds its job.
    Refused,
    /// The store would not take the change. The attempt may still hold its job.
    Failed,
}

struct Request {
    change: Change,
    caller: oneshot::Sender<Recorded>,
    /// To free as soon as the store has been given the change.
    slot: Option<Slot>,
}

pub(super) struct Completer {
    requests: mpsc::UnboundedSender<Request>,
    store_keeps_order: bool,
}

impl Completer {
    /// The channel needs no bound: each attempt waits for its one change.
    pub(super) fn start(queue: QueueContext) -> Self {
        let (sender, mut requests) = mpsc::unbounded_channel::<Request>();
        let store_keeps_order = queue.store().keeps_write_order();
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while requests.recv_many(&mut waiting, MOST_PER_WRITE).await > 0 {
                gather(&mut requests, &mut waiting).await;
                let (changes, callers, slots): (Vec<Change>, Vec<_>, Vec<Option<Slot>>) =
                    waiting.drain(..).map(|request| (request.change, request.caller, request.slot)).collect();
                // `join` polls in this order.
                let (recorded, ()) = join(write(&queue, changes), async move { drop(slots) }).await;
                for (caller, recorded) in callers.into_iter().zip(recorded) {
                    // The caller is gone only if the runtime is shutting down.
                    let _ = caller.send(recorded);
                }
            }
        });
        Self { requests: sender, store_keeps_order }
    }

    pub(super) async fn record(&self, change: Change) -> Recorded {
        self.request(change, None).await
    }

    /// Where the next claim cannot overtake the outcome, the slot is freed early, so that they share a commit.
    /// Not if the job is to run again: it may be the next in order.
    pub(super) async fn record_outcome(&self, outcome: Change, slot: Slot) -> Recorded {
        if self.store_keeps_order && outcome.finishes_job() {
            self.request(outcome, Some(slot)).await
        } else {
            self.record(outcome).await
        }
    }

    async fn request(&self, change: Change, slot: Option<Slot>) -> Recorded {
        let (caller, answer) = oneshot::channel();
        if self.requests.send(Request { change, caller, slot }).is_err() {
            return Recorded::Failed;
        }
        answer.await.unwrap_or(Recorded::Failed)
    }
}

/// Lets the attempts that are about to end do so. It costs a lone change microseconds, and saves a commit.
async fn gather(requests: &mut mpsc::UnboundedReceiver<Request>, waiting: &mut Vec<Request>) {
    let mut had = 0;
    while had < waiting.len() {
        had = waiting.len();
        tokio::task::yield_now().await;
        waiting.extend(std::iter::from_fn(|| requests.try_recv().ok()).take(MOST_PER_WRITE - had));
    }
}

async fn write(queue: &QueueContext, changes: Vec<Change>) -> Vec<Recorded> {
    let batch = queue.batch(changes, None);
    match until_answered(|| queue.write(batch.clone())).await {
        Ok(applied) => applied
            .iter()
            .map(|applied| applied.as_ref().map_or(Recorded::Refused, |_| Recorded::Yes))
            .collect(),
        Err(error) if batch.changes.len() == 1 => {
            queue.report("record what an attempt did", error);
            vec![Recorded::Failed]
        }
        // One change that the store refuses must not cost the others theirs.
        Err(_) => {
            let mut recorded = Vec::new();
            for change in &batch.changes {
                recorded.extend(Box::pin(write(queue, vec![change.clone()])).await);
            }
            recorded
        }
    }
}
