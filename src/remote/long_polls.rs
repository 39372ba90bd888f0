//! Serves all the claims that wait on one queue in this process, in the order in which they came.
//!
//! One task reads the due jobs and claims them for everyone in one write. So the workers never race for the same jobs,
//! their claims share commits, and a new job costs the same however many of them wait.

use std::sync::Arc;

use jobdeck_model::{Event, JobState, Result, Time, time};
use jobdeck_store::Events;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::delivery::Delivery;
use super::presence::beat_period;
use crate::batcher::next_or_close;
use crate::claim::{self, Claimant, Claimed};
use crate::context::QueueContext;

const ENOUGH_BYTES: usize = 4 * 1024 * 1024;
const MOST_PER_ROUND: usize = 1000;

/// A claim that waits for jobs.
pub(super) struct LongPoll {
    pub(super) worker: Arc<str>,
    pub(super) count: usize,
    pub(super) until: Instant,
    pub(super) caller: oneshot::Sender<Result<Delivery>>,
}

/// What one look at the queue came to.
#[derive(Default)]
struct Round {
    /// The jobs for each of the first polls.
    won: Vec<Vec<Claimed>>,
    /// Whether due jobs may be left for the polls that got none.
    has_more: bool,
    /// When to look again if the feed stays silent.
    again_at: Option<Time>,
}

/// Runs until no claim waits.
pub(super) async fn serve(
    queue: QueueContext,
    first: LongPoll,
    mut arrivals: mpsc::UnboundedReceiver<LongPoll>,
) {
    let (mut events, mut polls): (Events, Vec<LongPoll>) = (queue.events().await, vec![first]);
    loop {
        polls.extend(std::iter::from_fn(|| arrivals.try_recv().ok()));
        polls.retain(|poll| !poll.caller.is_closed());
        if polls.is_empty() {
            let Some(poll) = next_or_close(&mut arrivals).await else { return };
            polls.push(poll);
        }
        while events.try_next().is_some() {}
        let round = claim_due(&queue, &polls).await;
        let Some(again_at) = answer(&queue, &mut polls, round) else { continue };
        tokio::select! {
            Some(poll) = arrivals.recv() => polls.push(poll),
            () = news_of_work(&mut events) => {}
            () = sleep_until(again_at) => {}
        }
    }
}

async fn claim_due(queue: &QueueContext, polls: &[LongPoll]) -> Result<Round> {
    let (wanted, now) = (polls.iter().map(|poll| poll.count).sum::<usize>(), queue.store().now());
    let (settings, due) = tokio::try_join!(
        queue.read_settings(),
        queue.store().due(queue.name(), now, wanted.min(MOST_PER_ROUND))
    )?;
    if let Some(pause) = settings.pause_at(now) {
        return Ok(Round { again_at: pause.until, ..Round::default() });
    }
    let next_due = due.next();
    let due: Vec<Arc<JobState>> = due.jobs.into_iter().map(Arc::new).collect();
    if due.is_empty() {
        return Ok(Round { again_at: next_due, ..Round::default() });
    }
    let claimants: Vec<Claimant<'_>> = polls
        .iter()
        .take(due.len())
        .map(|poll| Claimant { worker: &poll.worker, count: poll.count })
        .collect();
    let claims = claim::claim(queue, &claimants, &due, settings.pause.clone(), Some(ENOUGH_BYTES)).await?;
    let is_all_taken =
        claims.won.iter().map(Vec::len).sum::<usize>() == due.len() && due.len() < MOST_PER_ROUND;
    let has_more = !is_all_taken && claims.limited_until.is_none();
    Ok(Round { won: claims.won, has_more, again_at: claims.limited_until.or(next_due) })
}

/// Answers the polls that got jobs, and those whose wait is over. Returns when to look again, or `None` for at once.
fn answer(queue: &QueueContext, polls: &mut Vec<LongPoll>, round: Result<Round>) -> Option<Instant> {
    // A send fails if its caller has gone, and the delivery that is then dropped gives its jobs back.
    let Round { won, has_more, again_at } = round
        .inspect_err(|error| polls.drain(..).for_each(|poll| _ = poll.caller.send(Err(error.clone()))))
        .ok()?;
    let (mut won, now) = (won.into_iter(), Instant::now());
    for poll in std::mem::take(polls) {
        // A poll that does not wait is still owed a try at the jobs that are there.
        let (had_its_try, jobs) = won.next().map_or((!has_more, Vec::new()), |jobs| (true, jobs));
        if !jobs.is_empty() || (had_its_try && poll.until <= now) {
            let _ = poll.caller.send(Ok(Delivery::new(queue, jobs)));
        } else {
            polls.push(poll);
        }
    }
    let nap = again_at
        .map_or(beat_period(queue), |at| time::between(queue.store().now(), at).min(beat_period(queue)));
    polls.iter().map(|poll| poll.until.min(now + nap)).min().filter(|_| !has_more)
}

async fn news_of_work(events: &mut Events) {
    while let Some(event) = events.next().await {
        match event {
            Event::Job(_, job) if job.status.is_pending() => return,
            Event::Resumed | Event::Resync => return,
            _ => {}
        }
    }
}
