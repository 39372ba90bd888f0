//! An attempt, from its claim to its outcome. Past the claim, `job` is the state that the claim left.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use super::change::{Change, Effect, Guard, Stamp, Update, to_the_back, without_checkpoint};
use super::operator::{cancel, check_repeat, edited};
use crate::log_format::message;
use crate::{
    AttemptId, Detail, Edit, EventKind, Fault, JobRef, JobState, Json, LogEvent, Outcome, Repeat, Report,
    Result, RetryBackoff, Status, Time, json, limits, text, time,
};

const LONGEST_DOUBLING: Duration = Duration::from_secs(24 * 60 * 60);

/// Starts an attempt by the stamp's writer. `None` unless the job is due.
pub fn claim(job: &JobState, stamp: &Stamp) -> Option<Change> {
    let attempt = AttemptId { number: job.process_count.saturating_add(1), started: Some(stamp.now) };
    let update = Update {
        status: Some(Status::Active),
        claim: Some((attempt, stamp.writer.clone())),
        date_enable: Some(lease_end(job, stamp.now)),
        ..Update::default()
    };
    job.is_due(stamp.now)
        .then(|| stamp.change(job, update, [EventKind::Claimed]).guarded_by(Guard::untouched(job)))
}

/// Makes `unblock` and the job's claim in one change. `None` unless that leaves the job due.
pub fn unblock_and_claim(job: &JobState, unblock: &Change, stamp: &Stamp) -> Option<Change> {
    let mut both = claim(&unblock.applied_to(job)?, stamp)?.setting(unblock.update()?.details.clone());
    if let Effect::Update { events, .. } = &mut both.effect {
        events.splice(..0, unblock.events().iter().cloned());
    }
    Some(both.guarded_by(unblock.guard))
}

/// How long the job waits if its current attempt fails.
fn back_off(job: &JobState) -> Duration {
    match job.backoff {
        RetryBackoff::Linear => job.retry_delay.saturating_mul(job.retry_count),
        RetryBackoff::Exponential => {
            let doubled = job.retry_delay.saturating_mul(2_u32.saturating_pow(job.retry_count));
            // The jitter is a hash and not random, because the lease and the failure must agree on the wait.
            let draw = BuildHasherDefault::<DefaultHasher>::new().hash_one((job.id, job.retry_count));
            doubled.min(LONGEST_DOUBLING.max(job.retry_delay)).mul_f64(1.0 - (draw % 500) as f64 / 1000.0)
        }
    }
}

/// A lease covers the back-off too, so a job whose lease runs out is due for its retry at once.
fn lease_end(job: &JobState, now: Time) -> Time {
    time::after(now, job.timeout.saturating_add(back_off(job)))
}

/// Whether the job has a repeat left after the current attempt.
fn repeats(job: &JobState) -> bool {
    match job.repeat {
        Repeat::Never => false,
        Repeat::Forever => true,
        Repeat::Times(times) => times > 0 && job.process_count.saturating_sub(job.pass_backs) <= times,
    }
}

/// Writes progress, log lines and a checkpoint. Progress or a checkpoint renews the lease.
pub fn report(job: &JobState, report: Report, stamp: &Stamp) -> Change {
    let date_enable =
        (report.progress.is_some() || report.checkpoint.is_some()).then(|| lease_end(job, stamp.now));
    let details = Vec::from_iter(report.checkpoint.map(|json| Detail::Checkpoint(Some(json.to_string()))));
    let lines = report
        .lines
        .into_iter()
        .map(|(date, line)| LogEvent { date, ..stamp.event(job, EventKind::Logged(line)) });
    let progress = report.log_progress_from.map(|from| stamp.event(job, EventKind::Progressed { from }));
    let effect = Effect::Update {
        update: Update { progress: report.progress, date_enable, details, ..Update::default() },
        events: lines.chain(progress).collect(),
        skipped_lines: report.skipped_lines,
    };
    Change { id: job.id, guard: Guard::same_attempt(job), writer: stamp.writer.clone(), effect }
}

/// Makes the lease last until `until`, for a handler that is given time to stop.
pub fn extend_lease(job: &JobState, until: Time, stamp: &Stamp) -> Change {
    stamp.change(job, Update { date_enable: Some(until), ..Update::default() }, [])
}

/// Ends the attempt. `payload` is the job's, which a pass back may replace.
pub fn end(job: &JobState, payload: Option<&Json>, outcome: Outcome, stamp: &Stamp) -> Result<Change> {
    match outcome {
        Outcome::Completed(result) => Ok(complete(job, result, stamp)),
        Outcome::Failed(fault) => Ok(fail(job, &fault, stamp)),
        Outcome::Cancelled(reason) => cancel(job, Some(&reason), stamp),
        Outcome::PassedBack(edit) => check_repeat(job, &edit).map(|()| pass_back(job, payload, &edit, stamp)),
    }
}

/// What a completion sets to say that its attempt added these jobs, and not those of any earlier run.
pub fn having_added(job: &JobState, added: Vec<JobRef>) -> Option<Detail> {
    (!added.is_empty() || !job.details.added.is_empty()).then_some(Detail::Added(added))
}

fn next_repeat(job: &JobState, now: Time) -> Update {
    let due = time::after(now, job.repeat_delay);
    let details = Vec::from_iter(to_the_back(job, due));
    Update {
        status: Some(Status::Waiting),
        retry_count: Some(0),
        date_enable: Some(due),
        details,
        ..Update::default()
    }
}

fn ran_for(job: &JobState, now: Time) -> Duration {
    time::between(job.date_started.unwrap_or(now), now)
}

pub fn complete(job: &JobState, result: Json, stamp: &Stamp) -> Change {
    let mut update = if repeats(job) {
        Update { progress: Some(0.0), ..next_repeat(job, stamp.now) }
    } else {
        Update { status: Some(Status::Completed), progress: Some(100.0), ..Update::default() }
    };
    update.date_finished = Some(stamp.now);
    update.details.extend(without_checkpoint(job).into_iter().chain(having_added(job, Vec::new())));
    let fits_log = result.as_str().len() <= limits::LOG_MESSAGE_BYTES;
    // A later run's lines can push this entry out of the log, so a job that repeats keeps a copy beside it.
    let beside = (!fits_log || (repeats(job) && !result.is_null())).then(|| result.clone());
    // An earlier run may have left a result there, which this one must clear.
    update.result_beside = (beside.is_some() || job.process_count > 1).then_some(beside);
    let event = EventKind::Completed { result: fits_log.then_some(result), ran_for: ran_for(job, stamp.now) };
    stamp.change(job, update, [event])
}

/// Where a failure leaves the job: it waits for a retry, or else for a repeat, or else it gives up.
fn after_failure(job: &JobState, may_retry: bool, now: Time) -> Update {
    let update = if may_retry && job.retry_count < job.retry_max {
        Update { status: Some(Status::Failed), retry_count: Some(job.retry_count + 1), ..Update::default() }
    } else if repeats(job) {
        next_repeat(job, now)
    } else {
        Update { status: Some(Status::Terminated), ..Update::default() }
    };
    Update { date_finished: Some(now), ..update }
}

/// Ends the attempt as a failure. If a retry is left, the job falls due again after its back-off.
pub fn fail(job: &JobState, fault: &Fault, stamp: &Stamp) -> Change {
    let mut update = Update { progress: Some(0.0), ..after_failure(job, !fault.is_final, stamp.now) };
    let wait = match update.status {
        Some(Status::Failed) => fault.retry_after.unwrap_or_else(|| back_off(job)),
        _ => Duration::ZERO,
    };
    update.date_enable.get_or_insert(time::after(stamp.now, wait));
    let kept = |text: &str| (!text.is_empty()).then(|| text::cut(text, limits::LOG_MESSAGE_BYTES));
    let event = EventKind::Failed {
        error: kept(&fault.message).unwrap_or_else(|| message::NO_ERROR_MESSAGE.to_owned()),
        stack: fault.stack.as_deref().and_then(kept),
        ran_for: Some(ran_for(job, stamp.now)),
    };
    stamp.change(job, update, [event])
}

/// Fails a remote worker's attempt if it has timed out. `job` is its latest state.
pub fn time_out(job: &JobState, stamp: &Stamp) -> Option<Change> {
    (time::before(job.date_enable, back_off(job)) < stamp.now)
        .then(|| fail(job, &Fault::timed_out(job), stamp).guarded_by(Guard::same_lease(job)))
}

/// Fails an attempt whose lease has run out, unless the lease is renewed first.
pub fn lease_ended(job: &JobState, stamp: &Stamp) -> Change {
    let mut change = stamp.change(
        job,
        after_failure(job, true, stamp.now),
        [EventKind::LeaseEnded(Some(job.date_enable))],
    );
    if let Effect::Update { events, .. } = &mut change.effect {
        // In the log's format, this entry has the retry count from before the failure.
        events.iter_mut().for_each(|event| event.retry_count = job.retry_count);
    }
    change.guarded_by(Guard::same_lease(job))
}

/// Returns the job to the queue, due at once unless `edit` says otherwise, using up no retry and no repeat.
pub fn pass_back(job: &JobState, payload: Option<&Json>, edit: &Edit, stamp: &Stamp) -> Change {
    let mut edit = edit.clone();
    if edit.settings.date_enable.is_none() {
        edit.settings.delay.get_or_insert_default();
    }
    let (update, old_values) = edited(job, payload, &edit, stamp.now);
    let events = [
        EventKind::PassedBack,
        EventKind::Edited {
            old_values: old_values.unwrap_or_else(|| json::from_value(&serde_json::json!({}))),
            due: update.date_enable,
        },
    ];
    let pass_backs = Some(job.pass_backs.saturating_add(1));
    stamp.change(
        job,
        Update { status: Some(Status::Waiting), progress: Some(0.0), pass_backs, ..update },
        events,
    )
}
