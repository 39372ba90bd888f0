//! Hands a job that is new or unblocked straight to an idle worker in the same process. The worker would otherwise hear of
//! it from the feed, and the job would wait for two writes in a row.
//!
//! For a new job, the worker sends its claim right behind the add, and the two share a commit. That works only in a store
//! that keeps the order of writes. Like an entry in the dispatch it is just a hint: if the add fails, so does the claim,
//! and no handler starts before both are on disk.
//!
//! An unblocking is [offered](Offer) to the worker, which makes it part of its claim. Whatever the worker does not claim is
//! then unblocked as usual. Both writes have the same guard, so only one of them can apply.

use std::sync::Arc;

use futures::future::join;
use jobdeck_model::{Change, JobState};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout_at};

/// A larger add takes so long to write that a second commit hardly matters.
const MOST_HANDED_OVER: usize = 100;
/// A worker that claims fewer at a time would take a wide fan-out more slowly than it can be unblocked for all workers.
const FEWEST_TO_KEEP_UP: usize = 32;

type Jobs = Vec<Arc<JobState>>;

/// A job, and a change to make to it.
pub(crate) type Step<'a> = (&'a Arc<JobState>, &'a Change);

pub(crate) enum Handed {
    /// New jobs, whose add the store has been given.
    Added(Jobs),
    Offer(Offer),
}

/// Blocked jobs whose unblocking waits for the worker's answer. Dropping it declines them.
pub(crate) struct Offer {
    /// Each job, with the change that unblocks it.
    pub(crate) jobs: Vec<(Arc<JobState>, Change)>,
    claimed: oneshot::Sender<Jobs>,
}

impl Offer {
    pub(crate) fn is_large(&self) -> bool {
        self.jobs.len() >= FEWEST_TO_KEEP_UP
    }

    pub(crate) fn answer(self, claimed: Jobs) {
        // Whoever made the offer may have stopped waiting.
        let _ = self.claimed.send(claimed);
    }
}

struct IdleWorker {
    inbox: oneshot::Sender<Handed>,
    free_slots: usize,
}

/// Where a queue's latest idle worker waits.
#[derive(Default)]
pub(crate) struct Handover {
    worker: Mutex<Option<IdleWorker>>,
    has_come: Notify,
    /// After a worker has taken a large offer, the next waits for it until then.
    expected_by: Mutex<Option<Instant>>,
}

impl Handover {
    /// The worker counts as idle until it drops this.
    pub(crate) fn wait(&self, free_slots: usize) -> oneshot::Receiver<Handed> {
        let (inbox, handed) = oneshot::channel();
        *self.worker.lock() = Some(IdleWorker { inbox, free_slots });
        self.has_come.notify_one();
        handed
    }

    fn idle_worker(&self, slots: usize) -> Option<IdleWorker> {
        self.worker.lock().take_if(|worker| worker.free_slots >= slots && !worker.inbox.is_closed())
    }

    /// Runs an add of `count` due jobs, and hands them to any idle worker. `write` is told whether a claim follows.
    pub(crate) async fn around<F: Future>(
        &self,
        count: usize,
        jobs: impl FnOnce() -> Jobs,
        write: impl FnOnce(bool) -> F,
    ) -> F::Output {
        let worker = (1..=MOST_HANDED_OVER).contains(&count).then(|| self.idle_worker(1)).flatten();
        // `join` polls the write first, so the store has it before the claim.
        join(write(worker.is_some()), async { worker.map(|worker| worker.inbox.send(Handed::Added(jobs()))) })
            .await
            .0
    }

    /// Offers these unblockings in order, for as long as an idle worker keeps up. Returns the jobs that were claimed.
    pub(crate) async fn offer(&self, mut unblockings: &[Step<'_>]) -> Jobs {
        let mut all: Jobs = Vec::new();
        while !unblockings.is_empty()
            && let Some(worker) = self.expected_worker(unblockings.len().min(FEWEST_TO_KEEP_UP)).await
        {
            let jobs = unblockings
                .iter()
                .take(worker.free_slots)
                .map(|&(job, change)| (job.clone(), change.clone()));
            let (began, (claimed, answer)) = (Instant::now(), oneshot::channel());
            // If the worker has just woken, the offer comes back and is dropped, which declines it.
            drop(worker.inbox.send(Handed::Offer(Offer { jobs: jobs.collect(), claimed })));
            let claimed: Jobs = answer.await.unwrap_or_default();
            let keeps_up: bool = claimed.len() >= FEWEST_TO_KEEP_UP;
            // The worker has about as long for the handlers as for its write of their outcomes.
            *self.expected_by.lock() = keeps_up.then(|| Instant::now() + 2 * began.elapsed());
            let last =
                claimed.last().and_then(|last| unblockings.iter().position(|(job, _)| job.id == last.id));
            unblockings = last.filter(|_| keeps_up).map_or(&[], |last| &unblockings[last + 1..]);
            all.extend(claimed);
        }
        all
    }

    async fn expected_worker(&self, slots: usize) -> Option<IdleWorker> {
        loop {
            if let Some(worker) = self.idle_worker(slots) {
                return Some(worker);
            }
            let by: Instant = (*self.expected_by.lock()).filter(|by| Instant::now() < *by)?;
            timeout_at(by, self.has_come.notified()).await.ok()?;
        }
    }
}
