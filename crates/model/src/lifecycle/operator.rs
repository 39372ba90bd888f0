//! What people and programs do to a job from outside an attempt.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::change::{Change, Effect, Guard, Stamp, Update, to_the_back, without_checkpoint};
use crate::request::Request;
use crate::{
    Detail, Edit, Error, ErrorKind, EventKind, JobState, Json, LogLine, Result, Settings, Start, Status,
    Time, details, json, limits, status, text, time,
};

fn require(job: &JobState, allowed: fn(Status) -> bool, done: &str) -> Result<()> {
    if allowed(job.status) {
        return Ok(());
    }
    let mut statuses: Vec<&str> =
        status::ALL.into_iter().filter(|status| allowed(*status)).map(Status::as_str).collect();
    let last = statuses.pop().unwrap_or_default();
    let cause = format!(
        "job {} is {}; only {} or {last} jobs can be {done}",
        job.id,
        job.status,
        statuses.join(", ")
    );
    Err(Error::new(ErrorKind::Conflict, cause))
}

/// Cancels the job. Its `progress` stays as it is, to show how far the job had got.
pub fn cancel(job: &JobState, reason: Option<&str>, stamp: &Stamp) -> Result<Change> {
    require(job, Status::can_cancel, "cancelled")?;
    let update =
        Update { status: Some(Status::Cancelled), date_finished: Some(stamp.now), ..Update::default() };
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
    let reason = reason.map(|reason| text::cut(reason, limits::LOG_MESSAGE_BYTES));
    Ok(stamp.change(job, update, [EventKind::Cancelled { reason }]))
}

/// Makes a cancel that a predecessor caused count as an operator's own, so that retrying the predecessor does not undo it.
pub fn confirm_cancel(job: &JobState, stamp: &Stamp) -> Change {
    let update = Update { details: vec![Detail::CancelledBy(None)], ..Update::default() };
    let event =
        EventKind::Logged("It was also chosen to be cancelled, so only its own retry brings it back".into());
    stamp.change(job, update, [event]).guarded_by(Guard::untouched(job))
}

/// Gives the job its retries back. One that has predecessors is blocked, until they are [looked at](super::resolve).
pub fn retry(job: &JobState, at: Time, stamp: &Stamp) -> Result<Change> {
    require(job, Status::can_retry, "retried")?;
    let mut update = Update {
        status: Some(Status::Waiting),
        retry_count: Some(0),
        progress: Some(0.0),
        date_enable: Some(at),
        details: Vec::from_iter(to_the_back(job, stamp.now)),
        ..Update::default()
    };
    if !job.details.after.is_empty() {
        update.status = Some(Status::Blocked);
        update.details.extend([
            Detail::CancelledBy(None),
            Detail::DelayMs(None),
            Detail::Retried(Some(stamp.now)),
        ]);
    }
    Ok(stamp.change(job, update, [EventKind::Retried]).guarded_by(Guard::untouched(job)))
}

/// Like [`retry`], for a job whose predecessors are being retried too. It keeps its delay, and it is cancelled again if
/// they are not retried after all.
pub fn retry_with_predecessors(job: &JobState, stamp: &Stamp) -> Result<Change> {
    let kept = [Detail::DelayMs(details::marks(job).delay_ms), Detail::Retried(None)];
    Ok(retry(job, stamp.now, stamp)?.setting(kept.into_iter().filter(|_| !job.details.after.is_empty())))
}

pub fn delay(job: &JobState, until: Time, stamp: &Stamp) -> Result<Change> {
    reschedule(job, Start::At(until), stamp)
}

/// Sets when the job is due. For a blocked job, a length of time counts from when it is unblocked.
pub fn reschedule(job: &JobState, start: Start, stamp: &Stamp) -> Result<Change> {
    require(job, Status::can_delay, "delayed")?;
    let change = match start {
        Start::After(delay) => Edit::new().delay(delay),
        Start::At(date) => Edit::new().at(date),
    };
    edit(job, None, &change, stamp)
}

/// A job that repeats never ends, so nothing may wait for it.
pub(super) fn check_repeat(job: &JobState, edit: &Edit) -> Result<()> {
    if edit.settings.repeats() && (details::may_be_awaited(job) || job.details.workflow.is_some()) {
        return Err(Error::invalid("is not for a job that others wait for, or a workflow's").within("repeat"));
    }
    Ok(())
}

/// Fails if the job no longer has the version that someone has `read`.
pub fn check_version(job: &JobState, read: Option<&str>) -> Result<()> {
    if read.is_some_and(|read| read != job.version()) {
        let cause = format!("job {} has changed since it was read, and is now {}", job.id, job.status);
        return Err(Error::new(ErrorKind::Stale, cause));
    }
    Ok(())
}

/// Edits the job. `payload` is the stored payload, which is needed only if the edit replaces it. An edit that changes
/// nothing logs nothing.
pub fn edit(job: &JobState, payload: Option<&Json>, edit: &Edit, stamp: &Stamp) -> Result<Change> {
    check_version(job, edit.version.as_deref())?;
    require(job, Status::can_edit, "edited")?;
    check_repeat(job, edit)?;
    let (mut update, old_values) = edited(job, payload, edit, stamp.now);
    if job.status == Status::Blocked && (edit.settings.delay.is_some() || edit.settings.date_enable.is_some())
    {
        update.details.push(Detail::DelayMs(edit.settings.delay.map(|delay| time::ms(delay).unsigned_abs())));
    }
    let event = old_values.map(|old_values| EventKind::Edited { old_values, due: update.date_enable });
    Ok(stamp.change(job, update, event).guarded_by(Guard::untouched(job)))
}

/// Returns the update that `edit` makes and, for the log, the old values of any fields that really change.
pub(super) fn edited(
    job: &JobState,
    payload: Option<&Json>,
    edit: &Edit,
    now: Time,
) -> (Update, Option<Json>) {
    let mut after = job.clone();
    edit.settings.apply_to(&mut after, now);
    // The log has a priority as its number.
    let [old, new]: [Value; 2] = [job, &after].map(|state| {
        let mut fields = json!(state);
        fields["priority"] = (state.priority as u8).into();
        // These two are written even when they are empty, so that an edit can clear them.
        fields["group"] = state.details.group.clone().unwrap_or_default().into();
        fields["tags"] = state.details.tags.clone().into();
        fields
    });
    let changed = || Settings::keys().into_iter().filter(|key| old[key] != new[key]);
    let mut old_values: BTreeMap<&str, Json> =
        changed().map(|key| (key, json::from_value(&old[key]))).collect();
    // Only what changes is written, so that another program's odd spelling of the rest survives.
    let new_values: Value = changed().map(|key| (key, new[key].clone())).collect();
    let mut settings = Settings::read(&new_values.to_string()).unwrap_or_else(|_| Settings::of(&after));
    let payload = edit.payload.clone().zip(payload.cloned()).filter(|(new, old)| new != old);
    old_values.extend(payload.as_ref().map(|(_, old)| ("payload", old.clone())));
    let date_enable = settings.date_enable.take();
    let details = Vec::from_iter(payload.as_ref().and(without_checkpoint(job)));
    let update =
        Update { date_enable, settings: Some(Box::new(settings)), payload, details, ..Update::default() };
    let text = serde_json::to_string(&old_values).ok().filter(|_| !old_values.is_empty());
    (update, text.and_then(|text| json::stored(text).ok()).map(Json::cut_for_log))
}

pub fn log(job: &JobState, line: LogLine, stamp: &Stamp) -> Change {
    stamp.change(job, Update::default(), [EventKind::Logged(line)])
}

pub fn remove(job: &JobState, stamp: &Stamp) -> Change {
    // A finished job may be retried and cancelled between the read and the write, which restarts its retention. Only
    // the revision is sure to show that, so it is part of the guard.
    let guard = if job.status.is_finished() { Guard::untouched(job) } else { Guard::same_attempt(job) };
    Change { id: job.id, guard, writer: stamp.writer.clone(), effect: Effect::Remove }
}
