//! Counts how the jobs of a retry end, which may be long after the operation itself has ended.
//!
//! Each step leaves a list of the jobs that it retried. Any process may read those in order and look the jobs up. The
//! place that it has reached is saved in the same write as the counts, so no job is counted twice.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::outcomes::{Outcome, Retried, take_settled};
use super::{Stored, change};
use crate::console::Ledger;
use crate::{JobId, Queue, Result};

/// No more lists are read while this many jobs have no outcome.
const MOST_AWAITED: usize = 250;
/// The failures travel to a page and back as a list of ids.
const MOST_OFFERED: usize = 10_000;
/// So that one large operation does not keep the others waiting.
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// Jobs that have not run this long after the operation's end, or after the time that it gave them, are no longer looked at.
const GIVE_UP_AFTER: TimeDelta = TimeDelta::days(1);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FollowUp {
    /// Where the first step that has not been read begins, among the chosen jobs.
    position: u64,
    awaited: Vec<Retried>,
}

impl FollowUp {
    pub(super) fn starting_at(position: u64) -> Self {
        Self { position, awaited: Vec::new() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Step {
    /// Where the next one begins.
    end: u64,
    retried: Vec<Retried>,
}

fn prefix(operation: JobId) -> String {
    format!("retried/{operation}/")
}

/// Lists of the jobs that failed again. Two processes may each note the same job.
fn failures(operation: JobId) -> String {
    format!("failed/{operation}/")
}

fn step_name(position: u64) -> String {
    format!("{position:07}")
}

/// To be called before the step is counted. A step that is taken again replaces its list.
pub(super) async fn note_step(
    ledger: &Ledger,
    stored: &Stored,
    taken: u64,
    retried: &[Retried],
) -> Result<()> {
    let step = Step { end: stored.position + taken, retried: retried.to_vec() };
    ledger.put(&(prefix(stored.operation.id) + &step_name(stored.position)), &step).await
}

pub(super) async fn forget(ledger: &Ledger, operation: JobId) -> Result<()> {
    ledger.remove_after(&failures(operation), "").await?;
    ledger.remove_after(&prefix(operation), "").await
}

/// The jobs that failed again and still stand failed, as far as [`MOST_OFFERED`].
pub(super) async fn still_failing(queue: &Queue, operation: JobId) -> Result<Vec<JobId>> {
    let (mut failing, mut after): (BTreeSet<JobId>, String) = (BTreeSet::new(), String::new());
    while failing.len() < MOST_OFFERED
        && let Some((name, ids)) =
            queue.ledger().list::<Vec<JobId>>(&failures(operation), &after, 1).await?.pop()
    {
        let jobs = queue.store().states(queue.name(), &ids).await?;
        failing.extend(jobs.iter().filter(|job| job.standing_error().is_some()).map(|job| job.id));
        after = name;
    }
    Ok(failing.into_iter().take(MOST_OFFERED).collect())
}

/// Counts the outcomes that there are so far.
pub(super) async fn count(queue: &Queue, mut stored: Stored) -> Result<()> {
    let (began, id, due) = (Instant::now(), stored.operation.id, stored.operation.terms.date_enable);
    if due.is_some_and(|due| due > queue.store().now()) {
        return Ok(());
    }
    while let Some(before) =
        stored.follow_up.clone().filter(|_| stored.operation.pending > 0 && began.elapsed() < LONGEST_TURN)
    {
        let mut after = read_steps(&queue.ledger(), &stored, before.clone()).await?;
        let read = after.awaited.len();
        let outcomes = take_settled(queue, &mut after.awaited).await?;
        let with = |wanted: Outcome| {
            outcomes.iter().filter(move |(_, outcome)| *outcome == wanted).map(|(id, _)| *id)
        };
        let (succeeded, failed): (u64, Vec<JobId>) =
            (with(Outcome::Succeeded).count() as u64, with(Outcome::Failed).collect());
        if let Some(first) = failed.first() {
            queue.ledger().put(&format!("{}{first}-{}", failures(id), failed.len()), &failed).await?;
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
        stored = change(&queue.ledger(), id, save).await?;
        if stored.follow_up.as_ref() == Some(&after) && after.position > before.position {
            queue.ledger().remove_before(&prefix(id), &step_name(after.position)).await?;
        }
    }
    Ok(())
}

async fn read_steps(ledger: &Ledger, stored: &Stored, mut follow_up: FollowUp) -> Result<FollowUp> {
    while follow_up.position < stored.position && follow_up.awaited.len() < MOST_AWAITED {
        let step: Option<Step> =
            ledger.get(&(prefix(stored.operation.id) + &step_name(follow_up.position))).await?;
        // A list is missing if another process has just counted it, and the save then changes nothing.
        let Step { end, retried } = step.unwrap_or(Step { end: stored.position, retried: Vec::new() });
        follow_up.position = end;
        follow_up.awaited.extend(retried);
    }
    Ok(follow_up)
}
