//! The claim protocol, which local and remote workers share.
//!
//! The invariant is that a job has at most one attempt at a time, and that every attempt either reaches a worker or is
//! ended. A claim is a guarded change from pending to active, so of the workers that race for a job, the store lets one
//! win. The same write checks that the queue has not been paused since the worker last looked.
//!
//! A claim whose answer is lost may still have happened, or may yet arrive. No worker knows of such an attempt, and the
//! job would be stuck until its lease ran out. So those jobs are looked up for a while, and passed back if need be.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Change, Edit, Fault, JobId, JobState, Json, Pause, Result, Stamp, Time, lifecycle};
use jobdeck_store::retry::until_answered;
use jobdeck_store::{Applied, Batch, ClaimTerms, retry};

use crate::context::QueueContext;
use crate::rate_limiter::Allowance;

/// How often the jobs of an unanswered claim are looked up, at growing intervals. It comes to about a minute.
const LOOKS: usize = 20;
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(4);
/// A payload's size shows only once its job is claimed, so jobs are taken a few at a time until there is enough.
const JOBS_PER_STEP: usize = 16;

/// A job whose attempt has started.
#[derive(Debug)]
pub(crate) struct Claimed {
    pub(crate) state: Arc<JobState>,
    pub(crate) payload: Json,
    /// When the job was due before the claim, so that giving it back restores its place.
    pub(crate) due_since: Time,
}

/// What came of asking for some jobs.
pub(crate) struct Claims {
    /// The claimed jobs, in claim order. Any other job that was tried was lost to another worker or to a pause.
    pub(crate) won: Vec<Claimed>,
    /// How many of the first jobs it tried for. The rate limit held back the rest.
    pub(crate) tried: usize,
    /// When the rate limit will allow more, if it held any back.
    pub(crate) limited_until: Option<Time>,
}

/// Starts an attempt by `worker` on each of the `due` jobs that is still as it was read.
/// `pause` is the one in the queue's settings as the worker last read them: none, or one that has run out.
/// With `enough_bytes`, it stops once the payloads come to that.
pub(crate) async fn claim(
    queue: &QueueContext,
    worker: &Arc<str>,
    due: &[Arc<JobState>],
    pause: Option<Pause>,
    enough_bytes: Option<usize>,
) -> Result<Claims> {
    if !queue.settings().may_rescue() {
        queue.update_settings(|settings| settings.claimed = true).await?;
    }
    let allowance = Allowance::take(queue, due.len()).await?;
    let (mut won, mut bytes, mut written): (Vec<Claimed>, usize, Result<()>) = (Vec::new(), 0, Ok(()));
    for step in due[..allowance.jobs].chunks(enough_bytes.map_or(usize::MAX, |_| JOBS_PER_STEP)) {
        match write_claims(queue, worker, step, pause.clone()).await {
            Ok(claimed) => {
                bytes += claimed.iter().map(|job| job.payload.as_str().len()).sum::<usize>();
                won.extend(claimed);
            }
            Err(error) => written = Err(error),
        }
        if written.is_err() || enough_bytes.is_some_and(|enough| bytes >= enough) {
            break;
        }
    }
    allowance.return_unused(queue, won.len()).await;
    // After an error, the attempts of earlier steps have still started, so the worker gets those.
    if won.is_empty() {
        written?;
    }
    Ok(Claims { won, tried: allowance.jobs, limited_until: allowance.more_at })
}

async fn write_claims(
    queue: &QueueContext,
    worker: &Arc<str>,
    due: &[Arc<JobState>],
    pause: Option<Pause>,
) -> Result<Vec<Claimed>> {
    let stamp = Stamp::new(worker.clone(), queue.store().now());
    let claims = due.iter().filter_map(|job| lifecycle::claim(job, &stamp)).collect();
    let batch = queue.batch(claims, Some(ClaimTerms { pause }));
    if batch.changes.is_empty() {
        return Ok(Vec::new());
    }
    let applied = queue.write(batch.clone()).await.inspect_err(|_| {
        tokio::spawn(pass_back_unanswered(queue.acting_as(None), batch.clone()));
    })?;
    let (mut won, mut damaged): (Vec<Claimed>, Vec<Change>) = (Vec::with_capacity(applied.len()), Vec::new());
    for (claim, applied) in batch.changes.iter().zip(applied) {
        match applied {
            Some(Applied { state, payload: Some(payload) }) => {
                won.push(Claimed { state, payload, due_since: due_since(claim) })
            }
            Some(Applied { state, .. }) => {
                damaged.push(lifecycle::fail(&state, &Fault::damaged_payload(), &stamp))
            }
            None => {}
        }
    }
    if queue.apply(damaged.clone()).await.is_err() {
        end_in_background(queue, damaged);
    }
    Ok(won)
}

fn due_since(claim: &Change) -> Time {
    claim.guard.date_enable.unwrap_or_default()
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
    let (queue, batch) = (queue.clone(), queue.batch(ends, None));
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
                ends.push(give_back(&queue, job, due_since(claim)));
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
