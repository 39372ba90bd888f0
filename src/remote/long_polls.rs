//! Serves all the claims that wait on one queue in this process, in the order in which they came.
//!
//! One task reads the due jobs and claims them for everyone in one write. So the workers never race for the same jobs,
//! their claims share commits, and a new job costs the same however many of them wait. Once it has found no more due
//! jobs it relies on the feed, so a claim that joins the others or gives up costs no read.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Event, JobState, Result, Time, time};
use jobdeck_store::{ClaimTerms, Due, Events};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::delivery::Delivery;
use super::presence::beat_period;
use super::read_ahead::ReadAhead;
use crate::batcher::next_or_close;
use crate::claim::{self, Claimant, Claimed};
use crate::context::QueueContext;
use crate::groups::Turns;

const ENOUGH_BYTES: usize = 4 * 1024 * 1024;
const MOST_PER_ROUND: usize = 1000;
/// The feed may lag behind the store, so a claim that waits less than this gets a read of its own.
const FEED_LAG: Duration = Duration::from_secs(1);
/// A smaller claim spends too little of its time on the read to be worth reading ahead for.
const FEWEST_READ_AHEAD_FOR: usize = 20;
/// A worker that stays away for longer has jobs that take longer still, beside which the read is nothing.
const READ_AHEAD_KEPT_FOR: Duration = Duration::from_millis(50);

/// The groups' turns, once the queue has any. They outlast the task, which ends whenever no claim waits.
pub(super) type SharedTurns = Arc<Mutex<Option<Turns>>>;

/// A claim that waits for jobs.
pub(super) struct LongPoll {
    pub(super) worker: Arc<str>,
    pub(super) count: usize,
    pub(super) until: Instant,
    pub(super) caller: oneshot::Sender<Result<Delivery>>,
}

impl LongPoll {
    fn is_short(&self) -> bool {
        self.until < Instant::now() + FEED_LAG
    }
}

/// What one look at the queue came to.
#[derive(Default)]
struct Round {
    /// The jobs for each of the first polls.
    won: Vec<Vec<Claimed>>,
    /// Whether due jobs may be left.
    has_more: bool,
    /// When a job falls due, or a pause or the rate limit ends.
    again_at: Option<Time>,
}

impl Round {
    /// How many jobs the next claim is likely to want, if this round served one busy worker.
    fn next_wanted(&self) -> Option<usize> {
        let [jobs] = self.won.as_slice() else { return None };
        Some(jobs.len()).filter(|count| self.has_more && *count >= FEWEST_READ_AHEAD_FOR)
    }

    /// How long the next look can wait if the feed stays silent.
    fn rest(&self, queue: &QueueContext) -> Duration {
        let until_due = self.again_at.map_or(Duration::MAX, |at| time::between(queue.store().now(), at));
        if self.has_more { Duration::ZERO } else { until_due.min(beat_period(queue)) }
    }
}

/// Runs until no claim waits.
pub(super) async fn serve(
    queue: QueueContext,
    turns: SharedTurns,
    first: LongPoll,
    mut arrivals: mpsc::UnboundedReceiver<LongPoll>,
) {
    let (mut events, mut polls): (Events, Vec<LongPoll>) = (queue.events().await, Vec::new());
    let mut turns = turns.lock().await;
    let (mut arrived, mut look_at): (Option<LongPoll>, Instant) = (Some(first), Instant::now());
    let (mut next_wanted, mut ahead): (Option<usize>, Option<ReadAhead>) = (None, None);
    loop {
        let mut must_look = false;
        for poll in arrived.take().into_iter().chain(std::iter::from_fn(|| arrivals.try_recv().ok())) {
            must_look |= poll.is_short();
            polls.push(poll);
        }
        turns.iter_mut().filter(|_| must_look).for_each(Turns::distrust_feed);
        ahead.take_if(|_| must_look);
        while let Some(event) = events.try_next() {
            ahead.take_if(|ahead| ahead.is_outdated_by(&event));
            must_look |= is_news_of_work(&event, turns.is_some());
        }
        polls.retain(|poll| !poll.caller.is_closed());
        look_at = if must_look { Instant::now() } else { look_at };
        if polls.is_empty() {
            ahead = None;
            if let Some(count) = next_wanted.take() {
                ahead = ReadAhead::read(&queue, count).await;
                arrived = timeout(READ_AHEAD_KEPT_FOR, arrivals.recv()).await.ok().flatten();
                continue;
            }
            let Some(poll) = next_or_close(&mut arrivals).await else { return };
            arrived = Some(poll);
            continue;
        }
        let mut round = Round::default();
        if look_at <= Instant::now() {
            match claim_due(&queue, &mut turns, &polls, ahead.take()).await {
                Ok(claimed) => round = claimed,
                Err(error) => {
                    polls.drain(..).for_each(|poll| _ = poll.caller.send(Err(error.clone())));
                    continue;
                }
            }
            look_at = Instant::now() + round.rest(&queue);
        }
        // On a store in another process the feed lags further, and a read that goes unused costs far more.
        let may_read_ahead =
            turns.is_none() && queue.store().keeps_write_order() && !polls.iter().any(LongPoll::is_short);
        next_wanted = round.next_wanted().filter(|_| may_read_ahead);
        answer(&queue, &mut polls, round);
        let Some(first_to_end) =
            polls.iter().map(|poll| poll.until).min().filter(|_| Instant::now() < look_at)
        else {
            continue;
        };
        tokio::select! {
            Some(poll) = arrivals.recv() => arrived = Some(poll),
            () = news_of_work(&mut events, turns.is_some()) => look_at = Instant::now(),
            () = sleep_until(look_at.min(first_to_end)) => {}
        }
    }
}

async fn claim_due(
    queue: &QueueContext,
    turns: &mut Option<Turns>,
    polls: &[LongPoll],
    ahead: Option<ReadAhead>,
) -> Result<Round> {
    let (wanted, now) =
        (polls.iter().map(|poll| poll.count).sum::<usize>().min(MOST_PER_ROUND), queue.store().now());
    let in_claim_order = async {
        match ahead.and_then(|ahead| ahead.first(wanted, now)) {
            Some(due) => Ok(due),
            None if turns.is_some() => Ok(Due::default()),
            None => queue.store().due(queue.name(), now, wanted).await,
        }
    };
    let (settings, due) = tokio::try_join!(queue.read_settings(), in_claim_order)?;
    if let Some(pause) = settings.pause_at(now) {
        return Ok(Round { again_at: pause.until, ..Round::default() });
    }
    let claimants = |most: usize| -> Vec<Claimant<'_>> {
        polls.iter().take(most).map(|poll| Claimant { worker: &poll.worker, count: poll.count }).collect()
    };
    if turns.is_none()
        && (settings.groups.needs_turns() || due.jobs.iter().any(|job| job.details.group.is_some()))
    {
        *turns = Some(Turns::new(queue).await);
    }
    if let Some(turns) = turns {
        let won = turns.claim(queue, &claimants(MOST_PER_ROUND), &settings, Some(ENOUGH_BYTES)).await?.won;
        let again_at = turns.wake_at(now);
        return Ok(Round { won, has_more: again_at == Some(now), again_at });
    }
    let next_due = due.next();
    let due: Vec<Arc<JobState>> = due.jobs.into_iter().map(Arc::new).collect();
    if due.is_empty() {
        return Ok(Round { again_at: next_due, ..Round::default() });
    }
    let claims = claim::claim(
        queue,
        &claimants(due.len()),
        &due,
        &ClaimTerms::of(&settings),
        None,
        Some(ENOUGH_BYTES),
    )
    .await?;
    let is_all_taken = claims.won.iter().map(Vec::len).sum::<usize>() == due.len() && due.len() < wanted;
    let has_more = !is_all_taken && claims.limited_until.is_none();
    Ok(Round { won: claims.won, has_more, again_at: claims.limited_until.or(next_due) })
}

/// Answers the polls that got jobs, and those whose wait is over.
fn answer(queue: &QueueContext, polls: &mut Vec<LongPoll>, round: Round) {
    let (mut won, now) = (round.won.into_iter(), Instant::now());
    for poll in std::mem::take(polls) {
        // A poll that does not wait is still owed a try at the jobs that are there.
        let (had_its_try, jobs) = won.next().map_or((!round.has_more, Vec::new()), |jobs| (true, jobs));
        if !jobs.is_empty() || (had_its_try && poll.until <= now) {
            // The send fails if its caller has gone, and the delivery that is then dropped gives its jobs back.
            let _ = poll.caller.send(Ok(Delivery::new(queue, jobs)));
        } else {
            polls.push(poll);
        }
    }
}

fn is_news_of_work(event: &Event, has_turns: bool) -> bool {
    match event {
        _ if has_turns => Turns::is_news(event),
        Event::Job(_, job) => job.status.is_pending(),
        other => matches!(other, Event::Resumed | Event::Resync),
    }
}

async fn news_of_work(events: &mut Events, has_turns: bool) {
    while events.next().await.is_some_and(|event| !is_news_of_work(&event, has_turns)) {}
}
