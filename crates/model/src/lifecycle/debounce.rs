//! What an add with `onDuplicate: replace` does to the job that holds its key.

use std::collections::HashSet;
use std::time::Duration;

use super::add::block;
use super::change::{Change, Guard, Stamp, Update, without_checkpoint};
use super::operator::edited;
use crate::{
    AttemptId, Detail, Edit, EventKind, Job, JobId, JobState, RunIf, Status, details, job, json, names, time,
};

/// Gives a holder that is not running the payload, due time and trace of `new`, and all its retries.
pub fn replace(holder: &Job, new: &Job, stamp: &Stamp) -> Change {
    let most = details::marks(new).max_delay_ms.or(details::marks(holder).max_delay_ms);
    let latest = most.map(|most| time::after(holder.date_created, Duration::from_millis(most)));
    let due = latest.map_or(new.date_enable, |latest| latest.min(new.date_enable));
    let edit = Edit::new().payload(new.payload.clone()).at(due);
    let (mut update, old_values) = edited(holder, Some(&holder.payload), &edit, stamp.now);
    (update.retry_count, update.status) =
        (Some(0), (holder.status == Status::Failed).then_some(Status::Waiting));
    update.details.extend(without_checkpoint(holder));
    // A blocked holder's own delay would count from its unblocking, and so override the new due time.
    update.details.extend(details::marks(holder).delay_ms.map(|_| Detail::DelayMs(None)));
    update.details.extend(new.details.traceparent.map(|context| Detail::Traceparent(Some(context))));
    // The entry is logged even if nothing differs, so that a claim which read the job earlier cannot apply.
    let old_values = old_values.unwrap_or_else(|| json::from_value(&serde_json::json!({})));
    let event = EventKind::Edited { old_values, due: update.date_enable };
    stamp.change(holder, update, [event]).guarded_by(Guard::untouched(holder))
}

/// Turns `new` into the job that runs after an active holder, and gives the change to make once that job is stored.
///
/// The holder's attempt determines a series of ids, and the job takes the next, so of two adds that race only one is
/// stored. The change notes on the holder that the id is used, so that it does not come back if the job is removed. A
/// crash can lose that note, so ids that `earlier` follow-ups have are skipped as well.
pub fn follow_up(holder: &JobState, mut new: Job, earlier: &[JobState], stamp: &Stamp) -> (Job, Change) {
    let taken: HashSet<JobId> = earlier.iter().map(|job| job.id).collect();
    let nth = |n: u32| names::id_from(&format!("{} {} {n}", holder.id, AttemptId::latest_of(holder)));
    let used: u32 = details::marks(holder).follow_ups.unwrap_or(0);
    let next: u32 = (used..u32::MAX).find(|n| !taken.contains(&nth(*n))).unwrap_or(0);
    job::set_id(&mut new.state, nth(next));
    block(&mut new, vec![details::ref_to(holder)], RunIf::Finished);
    details::marks_mut(&mut new.state).is_follow_up = true;
    let note = Update { details: vec![Detail::FollowUps(Some(next + 1))], ..Update::default() };
    let line = format!("Job {} will follow it, with a newer payload", new.id);
    (new, stamp.change(holder, note, [EventKind::Logged(line.into())]))
}

/// The job whose unique key this follow-up took over.
pub fn followed(job: &JobState) -> Option<JobId> {
    job.details.after.first().filter(|_| details::marks(job).is_follow_up).map(|holder| holder.id)
}

/// Whether the job awaits a retry that a follow-up would make needless.
pub fn may_be_superseded(job: &JobState) -> bool {
    job.status == Status::Failed && job.unique_key.is_some() && !details::marks(job).needed_in.is_empty()
}

/// Ends a job that has failed and has a follow-up, so that the older payload does not run again.
pub fn supersede(job: &JobState, follow_up: &JobState, stamp: &Stamp) -> Change {
    let update =
        Update { status: Some(Status::Terminated), date_finished: Some(stamp.now), ..Update::default() };
    let line = format!("It is not retried, because job {} has a newer payload", follow_up.id);
    stamp.change(job, update, [EventKind::Logged(line.into())]).guarded_by(Guard::untouched(job))
}
