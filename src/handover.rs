//! Hands a job that is new or unblocked straight to an idle worker in the same process, so that this write and its claim
//! share one commit.
//!
//! The worker would otherwise hear of the job from the feed, after that commit, and the job would wait for two syncs. This
//! works only in a store that keeps the order of writes. Like an entry in the dispatch it is just a hint: if the write fails,
//! so does the claim, and no handler starts before both are on disk.

use std::sync::Arc;

use futures::future::join;
use jobdeck_model::JobState;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A larger batch takes so long to write that a second commit hardly matters.
const MOST_HANDED_OVER: usize = 100;

type Jobs = Vec<Arc<JobState>>;

/// Where a queue's latest idle worker waits.
#[derive(Default)]
pub(crate) struct Handover(Mutex<Option<oneshot::Sender<Jobs>>>);

impl Handover {
    /// The worker counts as idle until it drops this.
    pub(crate) fn wait(&self) -> oneshot::Receiver<Jobs> {
        let (sender, jobs) = oneshot::channel();
        *self.0.lock() = Some(sender);
        jobs
    }

    /// Runs a write that makes these `count` jobs due, and hands them to any idle worker. `write` is told whether a
    /// claim follows.
    pub(crate) async fn around<F: Future>(
        &self,
        count: usize,
        jobs: impl FnOnce() -> Jobs,
        write: impl FnOnce(bool) -> F,
    ) -> F::Output {
        let worker = (1..=MOST_HANDED_OVER).contains(&count).then(|| self.0.lock().take()).flatten();
        let worker = worker.filter(|worker| !worker.is_closed());
        // `join` polls the write first, so the store has it before the claim.
        join(write(worker.is_some()), async { worker.map(|worker| worker.send(jobs())) }).await.0
    }
}
