//! What must be done to existing jobs before others are added that wait for them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{
    Change, Error, ErrorKind, JobRef, JobState, QueueName, Result, Retention, Stamp, Time, lifecycle, time,
};

use super::predecessors::{Key, Known, by_queue, key, key_of};
use crate::context::QueueContext;

const TRIES: usize = 50;
/// Until its dependant is stored, nothing shows that a job is needed. So retention is held off for at least this long,
/// and a little longer for each job of the add.
const HOLD_MS: i64 = 2000;
const HOLD_MS_PER_JOB: i64 = 2;
/// A job whose retention ends later than this needs no hold.
const SOON: Duration = Duration::from_secs(60);

fn refusal(job: &Key, why: &str) -> Error {
    Error::invalid(format!("job {} in {} {why}", job.1, job.0)).within("after")
}

/// Checks that each job exists and can end, and marks it as needed in the queue beside it.
pub(crate) async fn link_to(
    queue: &QueueContext,
    links: Vec<(JobRef, QueueName)>,
    is_staged: bool,
) -> Result<()> {
    // Staged jobs may be stored only by a repair, which comes after the heartbeat limit.
    let until_repair = if is_staged { 2 * time::ms(queue.connection().options.heartbeat_limit) } else { 0 };
    let hold_ms = HOLD_MS + until_repair + HOLD_MS_PER_JOB * links.len() as i64;
    let mut left: HashSet<(Key, QueueName)> =
        links.into_iter().map(|(job, needed_in)| (key(&job), needed_in)).collect();
    for _ in 0..TRIES {
        let mut known = Known::default();
        known.load(queue.store(), left.iter().map(|(job, _)| job.clone()).collect()).await?;
        let mut found: Vec<(QueueName, (Arc<JobState>, QueueName))> = Vec::new();
        for (job, needed_in) in left.drain() {
            match known.get(&job).filter(|_| queue.scope().has(&job.0)) {
                None => return Err(refusal(&job, "does not exist")),
                Some(state) if state.repeats() => {
                    return Err(refusal(&job, "repeats, so it cannot be waited for"));
                }
                Some(state) => found.push((job.0, (state, needed_in))),
            }
        }
        for (name, jobs) in by_queue(found) {
            let owner = queue.sibling(&name).await?;
            let (stamp, retention) =
                (Stamp { actor: None, ..owner.stamp() }, owner.settings().shortest_retention());
            let mark = |(job, needed_in): (Arc<JobState>, QueueName)| {
                let change = lifecycle::mark_needed(
                    &job,
                    &needed_in,
                    hold(&job, retention, hold_ms, stamp.now),
                    &stamp,
                )?;
                Some(((key_of(&job), needed_in), change))
            };
            let (links, marks): (Vec<(Key, QueueName)>, Vec<Change>) =
                jobs.into_iter().filter_map(mark).unzip();
            let refused = links
                .into_iter()
                .zip(owner.commit_changes(marks).await?)
                .filter(|(_, applied)| applied.is_none());
            left.extend(refused.map(|(link, _)| link));
        }
        if left.is_empty() {
            return Ok(());
        }
    }
    Err(Error::new(ErrorKind::Unavailable, "a job to wait for keeps changing; try again"))
}

fn hold(job: &JobState, retention: Retention, hold_ms: i64, now: Time) -> Option<Time> {
    let Retention::For(age) = retention else { return None };
    let ends = job.date_finished.filter(|_| job.status.is_finished()).unwrap_or(now);
    // The time is rounded up, so that adds in quick succession share one write.
    let until = time::from_ms(((now.timestamp_millis() + hold_ms) / HOLD_MS + 1) * HOLD_MS);
    (time::after(ends, age) < time::after(now, SOON)).then_some(until)
}

/// Refuses a predecessor for a job that `parent` adds, if that itself waits for `parent`, and so for the new job.
pub(crate) async fn refuse_waiting_for_itself(
    queue: &QueueContext,
    parent: &JobState,
    named: Vec<JobRef>,
) -> Result<()> {
    let (mut known, store) = (Known::default(), queue.store());
    let mut next: Vec<Key> =
        named.iter().map(key).filter(|job| *job != key_of(parent) && queue.scope().has(&job.0)).collect();
    if next.is_empty() {
        return Ok(());
    }
    let ancestors = known.ancestors(store, &[Arc::new(parent.clone())]).await?;
    let family: HashSet<Key> = ancestors.iter().map(|job| key_of(job)).chain([key_of(parent)]).collect();
    let mut seen: HashSet<Key> = HashSet::new();
    while !next.is_empty() {
        if let Some(job) = next.iter().find(|job| family.contains(job)) {
            let why = "would be waited for by a job that it waits for";
            let unnamed = Error::invalid(format!("a job {why}")).within("after");
            return Err(if queue.scope().has(&job.0) { refusal(job, why) } else { unnamed });
        }
        next.retain(|job| seen.insert(job.clone()));
        known.load(store, next.clone()).await?;
        let jobs: Vec<Arc<JobState>> = next.drain(..).filter_map(|job| known.get(&job)).collect();
        for job in jobs {
            let waits_for = job.details.after.iter().filter(|_| lifecycle::is_waiting_on_others(&job));
            next.extend(waits_for.chain(&job.details.added).map(key));
        }
    }
    Ok(())
}
