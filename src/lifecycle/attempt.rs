//! An attempt, from its claim to its outcome. Past the claim, `job` is the state that the claim left.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use serde_json::json;

use super::change::with_fields;
use super::operator::{edit_entry, edited};
use super::{Change, Field, Guard, Stamp};
use crate::model::time::{self, Time};
use crate::model::{limits, message};
use crate::{Edit, JobState, Json, Level, LogEntry, LogLine, Repeat, RetryBackoff, Status};

const LONGEST_DOUBLING: Duration = Duration::from_secs(24 * 60 * 60);

/// `None` unless the job is due.
pub(crate) fn claim(job: &JobState, stamp: &Stamp) -> Option<Change> {
    if !job.is_due(stamp.now) {
        return None;
    }
    let set = vec![
        Field::Status(Status::Active),
        Field::Claim { worker: stamp.writer.clone(), date_started: stamp.now },
        Field::ProcessCount(job.process_count.saturating_add(1)),
        Field::DateEnable(lease_end(job, stamp.now)),
    ];
    let entry = LogEntry { status: Some(Status::Active), ..stamp.entry(job, message::CLAIMED) };
    Some(Change::update(job, Guard::untouched(job), stamp, set, vec![entry]))
}

fn back_off(job: &JobState) -> Duration {
    match job.backoff {
        RetryBackoff::Linear => job.retry_delay.saturating_mul(job.retry_count),
        RetryBackoff::Exponential => {
            let doubled = job.retry_delay.saturating_mul(2_u32.saturating_pow(job.retry_count));
            // Drawn from the job, since its lease holds the same wait.
            let draw = BuildHasherDefault::<DefaultHasher>::new().hash_one((job.id, job.retry_count));
            doubled.min(LONGEST_DOUBLING.max(job.retry_delay)).mul_f64(1.0 - (draw % 500) as f64 / 1000.0)
        }
    }
}

fn lease_end(job: &JobState, now: Time) -> Time {
    time::after(now, job.timeout.saturating_add(back_off(job)))
}

/// What a running attempt has to say since its last write.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) progress: Option<f64>,
    /// The value that progress had before, if this step is to be logged.
    pub(crate) log_progress_from: Option<f64>,
    pub(crate) lines: VecDeque<(Time, LogLine)>,
    /// Lines before those, which are counted and not stored, since the log's limits would drop them at once.
    pub(crate) skipped_lines: u64,
}

pub(crate) fn report(job: &JobState, report: Report, stamp: &Stamp) -> Change {
    let set = report.progress.map_or_else(Vec::new, |progress| {
        vec![Field::Progress(progress), Field::DateEnable(lease_end(job, stamp.now))]
    });
    let lines =
        report.lines.into_iter().map(|(date, line)| LogEntry { date, ..stamp.manual_entry(job, line) });
    let progress = report.log_progress_from.map(|old| LogEntry {
        // Through its text, so that a whole number has no ".0".
        data: Json::stored(old.to_string()).ok(),
        ..stamp.entry(job, message::PROGRESS)
    });
    let change = Change::update(job, Guard::same_attempt(job), stamp, set, lines.chain(progress).collect());
    Change { skipped_lines: report.skipped_lines, ..change }
}

/// Makes the lease last until `until`, for a handler that is given time to stop.
pub(crate) fn extend_lease(job: &JobState, until: Time, stamp: &Stamp) -> Change {
    Change::update(job, Guard::same_attempt(job), stamp, vec![Field::DateEnable(until)], Vec::new())
}

fn repeats(job: &JobState) -> bool {
    match job.repeat {
        Repeat::Never => false,
        Repeat::Forever => true,
        Repeat::Times(times) => times > 0 && job.process_count.saturating_sub(job.pass_backs) <= times,
    }
}

fn next_repeat(job: &JobState, now: Time) -> Vec<Field> {
    vec![
        Field::Status(Status::Waiting),
        Field::RetryCount(0),
        Field::DateEnable(time::after(now, job.repeat_delay)),
    ]
}

fn run_time_ms(job: &JobState, now: Time) -> Option<u64> {
    Some(time::ms(time::between(job.date_started.unwrap_or(now), now)).unsigned_abs())
}

pub(crate) fn complete(job: &JobState, result: Json, stamp: &Stamp) -> Change {
    let mut set = if repeats(job) {
        [next_repeat(job, stamp.now), vec![Field::Progress(0.0)]].concat()
    } else {
        vec![Field::Status(Status::Completed), Field::Progress(100.0)]
    };
    set.push(Field::DateFinished(stamp.now));
    let fits_log = result.as_str().len() <= limits::LOG_MESSAGE_BYTES;
    // A later run's lines can push this entry out of the log, so a job that repeats keeps a copy beside it.
    let beside = (!fits_log || (repeats(job) && !result.is_null())).then(|| result.clone());
    let logged = fits_log.then_some(result);
    // An earlier run may have left a large result to clear.
    if beside.is_some() || job.process_count > 1 {
        set.push(Field::ResultBeside(beside));
    }
    let entry = LogEntry {
        data: logged,
        duration: run_time_ms(job, stamp.now),
        ..stamp.entry(&with_fields(job, &set), message::COMPLETED)
    };
    Change::update(job, Guard::same_attempt(job), stamp, set, vec![entry])
}

/// Why an attempt failed.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) message: String,
    pub(crate) stack: Option<String>,
    /// Replaces the back-off.
    pub(crate) retry_after: Option<Duration>,
}

impl Fault {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), stack: None, retry_after: None }
    }

    pub(crate) fn damaged_payload() -> Self {
        Self::new("The stored payload is not valid JSON")
    }

    pub(crate) fn timed_out(job: &JobState) -> Self {
        Self::new(format!("Job timed out (run time > {} ms)", job.timeout.as_millis()))
    }
}

/// Where a failure leaves the job, and how serious that is. Only a repeat moves `dateEnable` here.
fn after_failure(job: &JobState, now: Time) -> (Vec<Field>, Level) {
    let (mut set, level) = if job.retry_count < job.retry_max {
        (vec![Field::Status(Status::Failed), Field::RetryCount(job.retry_count + 1)], Level::Warning)
    } else if repeats(job) {
        (next_repeat(job, now), Level::Error)
    } else {
        (vec![Field::Status(Status::Terminated)], Level::Error)
    };
    set.push(Field::DateFinished(now));
    (set, level)
}

pub(crate) fn fail(job: &JobState, fault: &Fault, stamp: &Stamp) -> Change {
    let (mut set, level) = after_failure(job, stamp.now);
    let after = with_fields(job, &set);
    set.push(Field::Progress(0.0));
    match after.status {
        Status::Failed => {
            let wait = fault.retry_after.unwrap_or_else(|| back_off(job));
            set.push(Field::DateEnable(time::after(stamp.now, wait)));
        }
        Status::Terminated => set.push(Field::DateEnable(stamp.now)),
        _ => {}
    }
    let or = |text: Option<&str>, none: &str| {
        limits::cut(text.filter(|text| !text.is_empty()).unwrap_or(none), limits::LOG_MESSAGE_BYTES)
    };
    let error = or(Some(&fault.message), message::NO_ERROR_MESSAGE);
    let stack = or(fault.stack.as_deref(), message::NO_ERROR_STACK);
    let entry = LogEntry {
        level,
        data: Some(Json::from_value(&json!({"name": "Error", "message": error, "stack": stack}))),
        duration: run_time_ms(job, stamp.now),
        error_message: Some(error),
        error_stack: Some(stack),
        ..stamp.entry(&after, message::FAILED)
    };
    Change::update(job, Guard::same_attempt(job), stamp, set, vec![entry])
}

/// For an attempt that no process here supervises. `job` is its latest state. `None` while it has time left.
pub(crate) fn time_out(job: &JobState, stamp: &Stamp) -> Option<Change> {
    (time::before(job.date_enable, back_off(job)) < stamp.now).then(|| {
        let guard = Guard { date_enable: Some(job.date_enable), ..Guard::same_attempt(job) };
        Change { guard, ..fail(job, &Fault::timed_out(job), stamp) }
    })
}

/// The failure that the review records. It applies only while the lease has not been renewed.
pub(crate) fn lease_ended(job: &JobState, stamp: &Stamp) -> Change {
    let (set, level) = after_failure(job, stamp.now);
    let entry = LogEntry {
        level,
        status: Some(with_fields(job, &set).status),
        date_enable: Some(job.date_enable),
        ..stamp.entry(job, message::LEASE_ENDED)
    };
    let guard = Guard { date_enable: Some(job.date_enable), ..Guard::same_attempt(job) };
    Change::update(job, guard, stamp, set, vec![entry])
}

/// Returns the job to the queue, due at once unless `edit` says otherwise, using up no retry and no repeat.
pub(crate) fn pass_back(job: &JobState, payload: &Json, edit: &Edit, stamp: &Stamp) -> Change {
    let mut edit = edit.clone();
    if edit.settings.start.is_none() {
        edit = edit.delay(Duration::ZERO);
    }
    let (mut set, old_values) = edited(job, Some(payload), &edit, stamp.now);
    set.extend([
        Field::Status(Status::Waiting),
        Field::Progress(0.0),
        Field::PassBacks(job.pass_backs.saturating_add(1)),
    ]);
    let after = with_fields(job, &set);
    let log = vec![
        LogEntry { data: Some(Json::from_value(&json!({}))), ..stamp.entry(&after, message::PASSED_BACK) },
        edit_entry(&after, &set, old_values, stamp),
    ];
    Change::update(job, Guard::same_attempt(job), stamp, set, log)
}
