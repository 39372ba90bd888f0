//! Writes attempts' reports and outcomes.
//!
//! Whatever arrives during one write shares the next, so batches form under load and a lone change waits for
//! nothing. While the store is away changes are held, and sent again until it answers.

use tokio::sync::{mpsc, oneshot};

use crate::Queue;
use crate::backoff::until_answered;
use crate::lifecycle::Change;

const MOST_PER_WRITE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recorded {
    Yes,
    /// The attempt no longer holds its job.
    Refused,
    /// The store would not take the change. The attempt may still hold its job.
    Failed,
}

#[derive(Clone)]
pub(super) struct Recorder(mpsc::UnboundedSender<(Change, oneshot::Sender<Recorded>)>);

impl Recorder {
    /// The channel needs no bound: each attempt waits for its one change.
    pub(super) fn start(queue: Queue) -> Self {
        let (sender, mut requests) = mpsc::unbounded_channel::<(Change, oneshot::Sender<Recorded>)>();
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while requests.recv_many(&mut waiting, MOST_PER_WRITE).await > 0 {
                let (changes, callers): (Vec<Change>, Vec<_>) = waiting.drain(..).unzip();
                for (caller, recorded) in callers.into_iter().zip(write(&queue, changes).await) {
                    // The caller is gone only if the runtime is shutting down.
                    let _ = caller.send(recorded);
                }
            }
        });
        Self(sender)
    }

    pub(super) async fn record(&self, change: Change) -> Recorded {
        let (caller, answer) = oneshot::channel();
        if self.0.send((change, caller)).is_err() {
            return Recorded::Failed;
        }
        answer.await.unwrap_or(Recorded::Failed)
    }
}

async fn write(queue: &Queue, changes: Vec<Change>) -> Vec<Recorded> {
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
