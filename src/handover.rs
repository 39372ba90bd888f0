//! Hands a new job straight to an idle worker in the same process, so that its add and its claim share one commit.
//!
//! The worker would otherwise hear of the job from the feed, after the add's commit, and the job would wait for two syncs.
//! This works only in a store that keeps the order of writes. Like an entry in the dispatch it is just a hint: if the add
//! fails, so does the claim, and no handler starts before both are on disk.

use std::sync::Arc;

use jobdeck_model::JobState;
use parking_lot::Mutex;
use tokio::sync::oneshot;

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

    /// The way to an idle worker, if there is one. The jobs must be sent only once the store has been given their add.
    pub(crate) fn idle_worker(&self) -> Option<oneshot::Sender<Jobs>> {
        self.0.lock().take().filter(|worker| !worker.is_closed())
    }
}
