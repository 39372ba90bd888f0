//! Hands a job that is new or unblocked straight to an idle worker in the same process, so that this write and its claim
//! share one commit.
//!
//! The worker would otherwise hear of the job from the feed, and the job would wait for two writes in a row. If the store
//! keeps the order of writes, the worker sends its claim right behind the write. Like an entry in the dispatch that is just
//! a hint: if the write fails, so does the claim, and no handler starts before both are on disk.
//!
//! In any other store, an unblocking is [offered](Offer) to the worker, which makes it part of its claim. Whatever the
//! worker does not claim is then unblocked as usual. Both writes have the same guard, so only one of them can apply.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join;
use jobdeck_model::{Change, JobState};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// A larger batch takes so long to write that a second commit hardly matters.
const MOST_HANDED_OVER: usize = 100;
/// A worker that takes longer over an offer must not keep its jobs from other workers.
const LONGEST_WAIT_FOR_ANSWER: Duration = Duration::from_millis(250);

type Jobs = Vec<Arc<JobState>>;

pub(crate) enum Handed {
    /// Jobs as a write leaves them, which the store has been given.
    Due(Jobs),
    Offer(Offer),
}

/// Blocked jobs whose unblocking waits for the worker's answer. Dropping it declines them.
pub(crate) struct Offer {
    /// Each job, with the change that unblocks it.
    pub(crate) jobs: Vec<(Arc<JobState>, Change)>,
    claimed: oneshot::Sender<Jobs>,
}

impl Offer {
    pub(crate) fn answer(self, claimed: Jobs) {
        // Whoever made the offer may have stopped waiting.
        let _ = self.claimed.send(claimed);
    }
}

/// Where a queue's latest idle worker waits.
#[derive(Default)]
pub(crate) struct Handover(Mutex<Option<oneshot::Sender<Handed>>>);

impl Handover {
    /// The worker counts as idle until it drops this.
    pub(crate) fn wait(&self) -> oneshot::Receiver<Handed> {
        let (sender, handed) = oneshot::channel();
        *self.0.lock() = Some(sender);
        handed
    }

    fn idle_worker_for(&self, count: usize) -> Option<oneshot::Sender<Handed>> {
        let worker = (1..=MOST_HANDED_OVER).contains(&count).then(|| self.0.lock().take()).flatten();
        worker.filter(|worker| !worker.is_closed())
    }

    /// Runs a write that makes these `count` jobs due, and hands them to any idle worker. `write` is told whether a
    /// claim follows. The store must keep the order of writes.
    pub(crate) async fn around<F: Future>(
        &self,
        count: usize,
        jobs: impl FnOnce() -> Jobs,
        write: impl FnOnce(bool) -> F,
    ) -> F::Output {
        let worker = self.idle_worker_for(count);
        // `join` polls the write first, so the store has it before the claim.
        join(write(worker.is_some()), async { worker.map(|worker| worker.send(Handed::Due(jobs()))) }).await.0
    }

    /// Offers these `count` jobs to any idle worker, and returns those that it has claimed.
    pub(crate) async fn offer(
        &self,
        count: usize,
        jobs: impl FnOnce() -> Vec<(Arc<JobState>, Change)>,
    ) -> Jobs {
        let Some(worker) = self.idle_worker_for(count) else { return Vec::new() };
        let (claimed, answer) = oneshot::channel();
        // If the worker has just woken, the offer comes back and is dropped, which declines it.
        drop(worker.send(Handed::Offer(Offer { jobs: jobs(), claimed })));
        timeout(LONGEST_WAIT_FOR_ANSWER, answer).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}
