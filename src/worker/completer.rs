//! The completer, which writes attempts' reports and outcomes in batches.
//!
//! Whatever arrives during one write shares the next, so batches form under load and a lone change waits for nothing.
//! While the store is away, changes are held and sent again until it answers.
//!
//! The invariant is that a worker's next claim never overtakes the outcome that freed its slot. Otherwise the worker
//! could hold more active jobs than it has slots, or step over a job that the outcome makes due again. So a slot is
//! freed only once the outcome is recorded, or is queued in a store that keeps the order of writes.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join;
use jobdeck_model::{Change, JobState, Result, details};
use jobdeck_store::retry::until_answered;
use jobdeck_store::{Applied, Batch};
use tokio::sync::{mpsc, oneshot};

use super::slots::Slot;
use crate::batcher::{Inbox, next_or_close};
use crate::context::QueueContext;
use crate::dependencies::Resolver;

const MOST_PER_WRITE: usize = 1000;
/// How long a busy worker's outcome waits for others, in a store where each write costs milliseconds.
const WAIT_FOR_COMPANY: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recorded {
    Yes,
    /// The attempt no longer holds its job.
    Refused,
    /// The store would not take the change. The attempt may still hold its job.
    Failed,
}

type Caller = oneshot::Sender<Recorded>;

struct Request {
    change: Change,
    caller: Caller,
    /// The attempt's slot, if the change is its outcome.
    slot: Option<Slot>,
    /// The job, if the change ends it and others may wait for that.
    awaited: Option<Arc<JobState>>,
}

pub(super) struct Completer {
    requests: mpsc::UnboundedSender<Request>,
}

impl Completer {
    /// Starts the completer's task. Its channel needs no bound, because every sender waits for its change to be
    /// written.
    pub(super) fn start(queue: QueueContext) -> Self {
        let (sender, mut requests) = mpsc::unbounded_channel::<Request>();
        let store_keeps_order = queue.store().keeps_write_order();
        tokio::spawn(async move {
            let (mut waiting, follow_ups) = (Vec::new(), Inbox::default());
            while requests.recv_many(&mut waiting, MOST_PER_WRITE).await > 0 {
                if !store_keeps_order && waiting[0].slot.as_ref().is_some_and(Slot::may_have_company) {
                    tokio::time::sleep(WAIT_FOR_COMPANY).await;
                }
                gather(&mut requests, &mut waiting).await;
                let frees_early = |request: &&mut Request| store_keeps_order && request.change.finishes_job();
                let slots: Vec<Slot> = waiting
                    .iter_mut()
                    .filter(frees_early)
                    .filter_map(|request| request.slot.take())
                    .collect();
                let written = write(
                    &queue,
                    &follow_ups,
                    std::mem::take(&mut waiting),
                    slots.first().is_some_and(Slot::is_wanted),
                );
                // `join` polls the write first, so the store has the batch before the freed slots allow another claim.
                join(written, async move { drop(slots) }).await;
            }
        });
        Self { requests: sender }
    }

    // These send the change at once and return a small future, so that no attempt's task needs room for a change.

    pub(super) fn record(&self, change: Change) -> impl Future<Output = Recorded> + use<> {
        self.request(change, None, None)
    }

    /// Writes an outcome and frees its slot. If the store keeps the order of writes, the slot is freed early, so that
    /// the next claim shares the commit. A job that will run again keeps its slot until the write returns, because it
    /// may be the next in claim order.
    pub(super) fn record_outcome(
        &self,
        job: &Arc<JobState>,
        outcome: Change,
        slot: Slot,
    ) -> impl Future<Output = Recorded> + use<> {
        let awaited = (details::may_be_awaited(job) && outcome.finishes_job()).then(|| job.clone());
        self.request(outcome, Some(slot.ending()), awaited)
    }

    fn request(
        &self,
        change: Change,
        slot: Option<Slot>,
        awaited: Option<Arc<JobState>>,
    ) -> impl Future<Output = Recorded> + use<> {
        let (caller, answer) = oneshot::channel();
        // If the completer has gone, the request is dropped, which the answer shows.
        let _ = self.requests.send(Request { change, caller, slot, awaited });
        answer.map(|recorded| recorded.unwrap_or(Recorded::Failed))
    }
}

/// Yields until no more changes arrive, so that attempts which are about to end join this batch. That costs a lone
/// change microseconds, and saves a commit.
async fn gather(requests: &mut mpsc::UnboundedReceiver<Request>, waiting: &mut Vec<Request>) {
    let mut had = 0;
    while had < waiting.len() {
        had = waiting.len();
        tokio::task::yield_now().await;
        waiting.extend(std::iter::from_fn(|| requests.try_recv().ok()).take(MOST_PER_WRITE - had));
    }
}

/// What one write means for the jobs that wait for others, and the callers to answer once that is seen to.
type FollowUp = (Resolver, Vec<(Caller, Recorded)>);

async fn write(
    queue: &QueueContext,
    follow_ups: &Inbox<FollowUp>,
    mut requests: Vec<Request>,
    claim_follows: bool,
) {
    let slots: Vec<Slot> = requests.iter_mut().filter_map(|request| request.slot.take()).collect();
    let mut resolver = Resolver::new(queue);
    resolver.read_ahead(requests.iter().filter_map(|request| request.awaited.clone()).collect());
    let (changes, callers): (Vec<Change>, Vec<Caller>) =
        requests.into_iter().map(|request| (request.change, request.caller)).unzip();
    let batch = Arc::new(Batch { claim_follows, ..queue.batch(changes) });
    let patiently = |batch: Arc<Batch>| until_answered(move || queue.write_unresolved(batch.clone()));
    let written = queue.write_each(batch.clone(), patiently).await;
    drop(slots);
    resolver.note_all(
        batch
            .changes
            .iter()
            .zip(&written)
            .filter_map(|(change, written)| Some((change, written.as_ref().ok()?))),
    );
    let recorded = |written: Result<Option<Applied>>| match written {
        Ok(applied) => applied.map_or(Recorded::Refused, |_| Recorded::Yes),
        Err(error) => {
            queue.report("record what an attempt did", error);
            Recorded::Failed
        }
    };
    let answers = callers.into_iter().zip(written.into_iter().map(recorded));
    if resolver.has_work() {
        follow_ups.send((resolver, answers.collect()), follow_up)
    } else {
        answer(answers)
    }
}

/// Runs beside the writes, so that the first jobs of a wide fan-out can end while the last are still being unblocked.
async fn follow_up(first: FollowUp, mut more: mpsc::UnboundedReceiver<FollowUp>) {
    let mut next = Some(first);
    while let Some((mut resolver, mut answers)) = next {
        while let Ok((other, others)) = more.try_recv() {
            resolver.take_over(other);
            answers.extend(others);
        }
        let has_much_left: bool = resolver.begin_or_report().await;
        let finish = async move {
            resolver.run_or_report().await;
            answer(answers);
        };
        // The rest of a wide fan-out gets a task of its own, so that later outcomes and their dependants need not wait.
        if has_much_left {
            drop(tokio::spawn(finish))
        } else {
            finish.await
        }
        next = next_or_close(&mut more).await;
    }
}

fn answer(answers: impl IntoIterator<Item = (Caller, Recorded)>) {
    for (caller, recorded) in answers {
        // The caller is gone only if the runtime is shutting down.
        let _ = caller.send(recorded);
    }
}

#[cfg(test)]
mod tests {
    use jobdeck_model::{Fault, NewJob, Status, lifecycle};
    use jobdeck_testkit::{TestStore, on_both_stores};

    use super::*;
    use crate::client::Jobdeck;
    use crate::worker::slots::Slots;

    on_both_stores!(a_job_that_will_run_again_keeps_its_slot_until_its_outcome_is_stored);

    async fn a_job_that_will_run_again_keeps_its_slot_until_its_outcome_is_stored(store: TestStore) {
        let queue = Jobdeck::connect(&store.url).await.unwrap().queue("jobs").await.unwrap();
        let (context, slots) = (&queue.context, Arc::<Slots>::default());
        let completer = Completer::start(context.clone());
        for _ in 0..5 {
            let job = queue.add(NewJob::new(&1).unwrap()).await.unwrap();
            let claim = lifecycle::claim(&job, &context.stamp()).unwrap();
            let job = context.apply(vec![claim]).await.unwrap().remove(0).unwrap().state;
            let failure = lifecycle::fail(&job, &Fault::damaged_payload(), &context.stamp());
            let recorded = completer.record_outcome(&job, failure, slots.take());
            slots.freed().await;
            assert_eq!(queue.job(job.id).await.unwrap().status, Status::Failed);
            assert_eq!(recorded.await, Recorded::Yes);
        }
    }
}
