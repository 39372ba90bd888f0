//! Counts how the jobs of a bulk retry end, which may be long after the operation itself has ended.
//!
//! Each step stores a list of the jobs that it retried. Any process may read those lists in order and look the jobs up.
//! No job is counted twice, even if two processes count at once: the position is saved in the same write as the counts,
//! and that write changes nothing if another process has saved first.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use jobdeck::internals::QueueContext;
use jobdeck_model::{JobId, Result, job};
use jobdeck_store::{KeyValueStore, Keyspace, Values};
use serde::{Deserialize, Serialize};

use super::outcomes::{Outcome, Retried, take_settled};
use super::stored::{FollowUp, Stored, change};

/// No more lists are read while this many jobs have no outcome.
const MOST_AWAITED: usize = 250;
/// The most failed jobs offered for another operation. They travel to a page and back as a list of ids.
const MOST_OFFERED: usize = 10_000;
/// How long one call counts for, so that a large operation does not keep the others waiting.
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// Counting gives up on jobs that have not run this long after the operation ended, or after the due time that it gave
/// them if that is later.
const GIVE_UP_AFTER: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Serialize, Deserialize)]
struct Step {
    /// The position among the chosen jobs at which the next step begins.
    end: u64,
    retried: Vec<Retried>,
}

fn steps(kv: &dyn KeyValueStore, operation: JobId) -> Values<'_, Step> {
    Keyspace::new("retried/").of(kv).under(operation)
}

/// Lists of the jobs that failed again. Two processes may each note the same job.
fn failures(kv: &dyn KeyValueStore, operation: JobId) -> Values<'_, Vec<JobId>> {
    Keyspace::new("failed/").of(kv).under(operation)
}

fn step_name(position: u64) -> String {
    format!("{position:07}")
}

/// Stores the list of jobs that a step retried. Call it before saving the step's progress, so that no saved step lacks
/// a list. A step that is taken again replaces its list.
pub(super) async fn note_step(
    kv: &dyn KeyValueStore,
    stored: &Stored,
    taken: u64,
    retried: &[Retried],
) -> Result<()> {
    let step = Step { end: stored.position + taken, retried: retried.to_vec() };
    steps(kv, stored.operation.id).put(&step_name(stored.position), &step).await
}

pub(super) async fn forget(kv: &dyn KeyValueStore, operation: JobId) -> Result<()> {
    failures(kv, operation).remove_after("").await?;
    steps(kv, operation).remove_after("").await
}

/// Returns up to [`MOST_OFFERED`] of the jobs that failed again and are still failing.
pub(super) async fn still_failing(queue: &QueueContext, operation: JobId) -> Result<Vec<JobId>> {
    let (mut failing, mut after): (BTreeSet<JobId>, String) = (BTreeSet::new(), String::new());
    while failing.len() < MOST_OFFERED
        && let Some((name, ids)) = failures(queue.store().kv(), operation).list(&after, 1).await?.pop()
    {
        let jobs = queue.store().states(queue.name(), &ids).await?;
        failing.extend(jobs.iter().filter(|job| job::standing_error(job).is_some()).map(|job| job.id));
        after = name;
    }
    Ok(failing.into_iter().take(MOST_OFFERED).collect())
}

/// Adds the outcomes that have arrived so far to the operation's counts.
pub(super) async fn count(queue: &QueueContext, mut stored: Stored) -> Result<()> {
    let (began, id, due) = (Instant::now(), stored.operation.id, stored.operation.terms.date_enable);
    if due.is_some_and(|due| due > queue.store().now()) {
        return Ok(());
    }
    while let Some(before) =
        stored.follow_up.clone().filter(|_| stored.operation.pending > 0 && began.elapsed() < LONGEST_TURN)
    {
        let mut after = read_steps(queue.store().kv(), &stored, before.clone()).await?;
        let read = after.awaited.len();
        let outcomes = take_settled(queue, &mut after.awaited, true).await?;
        let with = |wanted: Outcome| {
            outcomes.iter().filter(move |(_, outcome)| *outcome == wanted).map(|(id, _)| *id)
        };
        let (succeeded, failed): (u64, Vec<JobId>) =
            (with(Outcome::Succeeded).count() as u64, with(Outcome::Failed).collect());
        if let Some(first) = failed.first() {
            failures(queue.store().kv(), id).put(&format!("{first}-{}", failed.len()), &failed).await?;
        }
        let settled = (read - after.awaited.len()) as u64;
        let ended = stored.operation.date_finished.map(|ended| ended.max(due.unwrap_or(ended)));
        if settled == 0 && ended.is_some_and(|ended| queue.store().now() - ended > GIVE_UP_AFTER) {
            after = FollowUp::starting_at(stored.position);
        }
        if after == before {
            break;
        }
        let save = |stored: &mut Stored| {
            if stored.follow_up.as_ref() == Some(&before) {
                let operation = &mut stored.operation;
                operation.succeeded += succeeded;
                operation.failed_again += failed.len() as u64;
                operation.pending = match after.position == stored.position {
                    true => after.awaited.len() as u64,
                    false => operation.pending.saturating_sub(settled),
                };
                stored.follow_up = Some(after.clone());
            }
            Ok(stored.clone())
        };
        stored = change(queue.store().kv(), id, save).await?;
        if stored.follow_up.as_ref() == Some(&after) && after.position > before.position {
            steps(queue.store().kv(), id).remove_before(&step_name(after.position)).await?;
        }
    }
    Ok(())
}

async fn read_steps(kv: &dyn KeyValueStore, stored: &Stored, mut follow_up: FollowUp) -> Result<FollowUp> {
    while follow_up.position < stored.position && follow_up.awaited.len() < MOST_AWAITED {
        let step: Option<Step> = steps(kv, stored.operation.id).get(&step_name(follow_up.position)).await?;
        // A list is missing if another process has just counted it, and the save then changes nothing.
        let Step { end, retried } = step.unwrap_or(Step { end: stored.position, retried: Vec::new() });
        follow_up.position = end;
        follow_up.awaited.extend(retried);
    }
    Ok(follow_up)
}
