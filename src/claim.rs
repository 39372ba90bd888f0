//! The claim protocol, which local and remote workers share.
//!
//! The invariant is that a job has at most one attempt at a time, and that every attempt either reaches a worker or is
//! ended. A claim is a guarded change from pending to active, so of the workers that race for a job, the store lets one
//! win. The same write checks that the queue has not been paused or limited since the worker last looked.
//!
//! A claim whose answer is lost may still have happened, or may yet arrive. No worker knows of such an attempt, and the
//! job would be stuck until its lease ran out. So those jobs are looked up for a while, and passed back if need be.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Change, Edit, Fault, JobId, JobState, Json, Result, Stamp, Time, lifecycle, time};
use jobdeck_store::kv::Put;
use jobdeck_store::retry::until_answered;
use jobdeck_store::{Applied, Batch, ClaimTerms, retry};

use crate::context::QueueContext;
use crate::dependencies::Resolver;
use crate::handover::Offer;
use crate::rate_limiter::Allowance;

/// How often the jobs of an unanswered claim are looked up, at growing intervals. It comes to about a minute.
const LOOKS: usize = 20;
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(4);
/// A payload's size shows only once its job is claimed. So unless the store can stop in mid-batch, jobs are taken a few
/// at a time until there is enough.
const JOBS_PER_STEP: usize = 16;

/// A rate limit may be raised or lifted while a worker waits for it.
pub(crate) const LIMIT_LOOKED_AT_EVERY: Duration = Duration::from_secs(3);

/// A job whose attempt has started.
#[derive(Debug)]
pub(crate) struct Claimed {
    pub(crate) state: Arc<JobState>,
    pub(crate) payload: Json,
    /// When the job was due before the claim, so that giving it back restores its place.
    pub(crate) due_since: Time,
}

/// A worker, and how many jobs it has room for.
pub(crate) struct Claimant<'a> {
    pub(crate) worker: &'a Arc<str>,
    pub(crate) count: usize,
}

/// What came of asking for some jobs.
#[derive(Default)]
pub(crate) struct Claims {
    /// The claimed jobs of each claimant for whom any was tried, in claim order. Any other job that was tried was lost
    /// to another worker or to a pause.
    pub(crate) won: Vec<Vec<Claimed>>,
    /// How many of the first jobs were tried.
    pub(crate) tried: usize,
    /// Whether an error ended the claims after some had been won.
    pub(crate) was_cut_short: bool,
    /// When the rate limit will allow more, if it held any back.
    pub(crate) limited_until: Option<Time>,
}

impl Claims {
    /// When to claim again, if the rate limit held any jobs back.
    pub(crate) fn try_again_at(&self, now: Time) -> Option<Time> {
        self.limited_until.map(|until| until.min(time::after(now, LIMIT_LOOKED_AT_EVERY)))
    }
}

/// Deals the `due` jobs out in order, and starts an attempt on each that is still as it was read. The claimants share
/// their writes.
/// `terms` are from the queue's settings as they were last read.
/// With a `reservation`, nothing is claimed unless that is written first.
/// With `enough_bytes`, it stops claiming for a worker once that one's payloads come to so much.
pub(crate) async fn claim(
    queue: &QueueContext,
    claimants: &[Claimant<'_>],
    due: &[Arc<JobState>],
    terms: &ClaimTerms,
    mut reservation: Option<Put>,
    enough_bytes: Option<usize>,
) -> Result<Claims> {
    allow_rescues(queue).await?;
    // A job that failed while it had a follow-up is ended here, if whoever failed it has not yet done so.
    if due.iter().any(|job| lifecycle::may_be_superseded(job)) {
        let mut resolver = Resolver::new(queue);
        due.iter()
            .filter(|job| lifecycle::may_be_superseded(job))
            .for_each(|job| resolver.check_dependants(job.clone()));
        Box::pin(resolver.run()).await?;
    }
    let allowance = Allowance::take(queue, due.len()).await?;
    let allowed = &due[..allowance.jobs];
    let per_step = if enough_bytes.is_none() || queue.store().stops_at_enough_bytes() {
        usize::MAX
    } else {
        JOBS_PER_STEP
    };
    let mut rooms: Vec<usize> = claimants.iter().map(|claimant| claimant.count).collect();
    let mut won: Vec<Vec<Claimed>> = claimants.iter().map(|_| Vec::new()).collect();
    let mut tried = 0;
    let written: Result<()> = loop {
        // The claimant that each of the next jobs goes to.
        let mut owners: Vec<usize> = Vec::new();
        // The step ends as soon as any of its claimants could have enough.
        let mut bytes_left: Option<usize> = enough_bytes;
        for (at, room) in rooms.iter().enumerate().filter(|(_, room)| **room > 0) {
            let bytes: usize = won[at].iter().map(|job| job.payload.as_str().len()).sum();
            let lacking: Option<usize> = enough_bytes.map(|enough| enough.saturating_sub(bytes));
            if lacking != Some(0) {
                bytes_left = bytes_left.min(lacking);
                owners.extend(repeat_n(at, per_step.min(*room).min(allowed.len() - tried - owners.len())));
            }
        }
        let now = queue.store().now();
        let stamps: Vec<Stamp> =
            claimants.iter().map(|claimant| Stamp::new(claimant.worker.clone(), now)).collect();
        let claim = |(place, at): (usize, &usize)| {
            Some((place, lifecycle::claim(&allowed[tried + place], &stamps[*at])?))
        };
        let (places, claims): (Vec<usize>, Vec<Change>) = owners.iter().enumerate().filter_map(claim).unzip();
        let is_reserving = reservation.is_some();
        let batch = Batch {
            claim: Some(terms.clone()),
            only_if: reservation.take(),
            enough_bytes: bytes_left,
            ..queue.batch(claims)
        };
        let claimed = if places.is_empty() { Ok(Vec::new()) } else { write_claims(queue, batch).await };
        let first_untried = claimed.as_ref().ok().and_then(|claimed| places.get(claimed.len()));
        owners.truncate(first_untried.copied().unwrap_or(usize::MAX));
        owners.iter().for_each(|at| rooms[*at] -= 1);
        tried += owners.len();
        match claimed {
            Ok(claimed) if claimed.is_empty() || (is_reserving && claimed.iter().all(Option::is_none)) => {
                break Ok(());
            }
            Ok(claimed) => {
                places.into_iter().zip(claimed).for_each(|(place, job)| won[owners[place]].extend(job))
            }
            Err(error) => break Err(error),
        }
    };
    let started: usize = won.iter().map(Vec::len).sum();
    let (limited_until, was_cut_short) = (allowance.more_at, written.is_err());
    allowance.return_unused(queue, started).await;
    // After an error, the attempts of earlier steps have still started, so the workers get those.
    if started == 0 {
        written?;
    }
    won.truncate(claimants.iter().zip(rooms).take_while(|(claimant, room)| *room < claimant.count).count());
    Ok(Claims { won, tried, was_cut_short, limited_until })
}

/// Unblocks and claims the offered jobs in one write, as far as the rate limit allows.
pub(crate) async fn claim_offer(
    queue: &QueueContext,
    worker: &Arc<str>,
    offer: Offer,
    terms: &ClaimTerms,
) -> Result<Vec<Claimed>> {
    allow_rescues(queue).await?;
    let allowance = Allowance::take(queue, offer.jobs.len()).await?;
    let stamp = Stamp::new(worker.clone(), queue.store().now());
    let claims = offer.jobs[..allowance.jobs]
        .iter()
        .filter_map(|(job, unblock)| lifecycle::unblock_and_claim(job, unblock, &stamp));
    let written =
        write_claims(queue, Batch { claim: Some(terms.clone()), ..queue.batch(claims.collect()) }).await;
    let won: Result<Vec<Claimed>> = written.map(|claimed| claimed.into_iter().flatten().collect());
    allowance.return_unused(queue, won.as_ref().map_or(0, Vec::len)).await;
    won.inspect(|won| offer.answer(won.iter().map(|job| job.state.clone()).collect()))
}

/// Notes that Jobdeck's workers claim from the queue, so that the review looks after their attempts.
async fn allow_rescues(queue: &QueueContext) -> Result<()> {
    if queue.settings().may_rescue() {
        return Ok(());
    }
    queue.update_settings(|settings| settings.claimed = true).await
}

/// Gives for each claim that was tried the job, if it was won and can be run.
async fn write_claims(queue: &QueueContext, batch: Batch) -> Result<Vec<Option<Claimed>>> {
    let batch = Arc::new(batch);
    let applied = queue.write(batch.clone()).await.inspect_err(|_| {
        tokio::spawn(pass_back_unanswered(queue.acting_as(None), batch.clone()));
    })?;
    let mut damaged: Vec<Change> = Vec::new();
    let claimed = |(claim, applied): (&Change, Option<Applied>)| {
        let Applied { state, payload } = applied?;
        if payload.is_none() {
            let stamp = Stamp::new(claim.writer.clone(), queue.store().now());
            damaged.push(lifecycle::fail(&state, &Fault::damaged_payload(), &stamp));
        }
        Some(Claimed { state, payload: payload?, due_since: claim.due_since() })
    };
    let won: Vec<Option<Claimed>> = batch.changes.iter().zip(applied).map(claimed).collect();
    if queue.apply(damaged.clone()).await.is_err() {
        end_in_background(queue, damaged);
    }
    Ok(won)
}

/// Ends an attempt that reached no worker. The job gets back the place that it had, and uses up no retry.
pub(crate) fn give_back(queue: &QueueContext, job: &JobState, due_since: Time) -> Change {
    lifecycle::pass_back(job, None, &Edit::new().at(due_since), &queue.stamp())
}

/// Writes these ends of attempts, however long the store is away.
pub(crate) fn end_in_background(queue: &QueueContext, ends: Vec<Change>) {
    let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| !ends.is_empty()) else {
        return;
    };
    let (queue, batch) = (queue.clone(), Arc::new(queue.batch(ends)));
    runtime.spawn(async move {
        if let Err(error) = until_answered(|| queue.write(batch.clone())).await {
            queue.report("end attempts that reached no worker", error);
        }
    });
}

/// Looks up the jobs of an unanswered claim, and passes back those that it did start. A job stays in doubt for as long
/// as its claim's guard holds, since the claim could then still apply.
async fn pass_back_unanswered(queue: QueueContext, batch: Arc<Batch>) {
    let mut in_doubt: HashMap<JobId, &Change> = batch.changes.iter().map(|claim| (claim.id, claim)).collect();
    for wait in retry::waits(LONGEST_BETWEEN_LOOKS).take(LOOKS) {
        let ids: Vec<JobId> = in_doubt.keys().copied().collect();
        let jobs = match until_answered(|| queue.store().states(queue.name(), &ids)).await {
            Ok(jobs) => jobs,
            Err(error) => return queue.report("look up the jobs of a claim that got no answer", error),
        };
        let (claims, mut ends) = (std::mem::take(&mut in_doubt), Vec::new());
        for (job, claim) in jobs.iter().filter_map(|job| Some((job, *claims.get(&job.id)?))) {
            if claim.has_claimed(job) {
                ends.push(give_back(&queue, job, claim.due_since()));
            } else if claim.guard.holds(job) {
                in_doubt.insert(job.id, claim);
            }
        }
        end_in_background(&queue, ends);
        if in_doubt.is_empty() {
            return;
        }
        tokio::time::sleep(wait).await;
    }
}
