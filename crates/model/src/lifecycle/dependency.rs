//! Jobs that wait for jobs.
//!
//! Whether a job may run is derived from the states of its predecessors each time, and never counted down. So
//! [`resolve`] can be applied any number of times, by any number of processes, and after any crash.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::change::{Change, Guard, Stamp, Update, to_the_back};
use crate::details::marks;
use crate::text::quoted;
use crate::{Detail, EventKind, JobId, JobRef, JobState, QueueName, RunIf, Status, Time, time};

/// A job that another waits for, as it was just read.
#[derive(Debug, Clone)]
pub struct Predecessor {
    pub job: JobRef,
    /// `None` if the store does not have it.
    pub state: Option<Arc<JobState>>,
}

/// What a predecessor means for a job that waits for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It has ended as the job needs.
    Met,
    /// It may yet do so.
    Open,
    /// It is yet to be stored or imported.
    Expected,
    /// It gave up, was cancelled, or (`None`) was removed unfinished.
    Broken(Option<Status>),
}

/// Each predecessor's status, or how it was last seen to have ended if it is gone.
pub fn statuses(job: &JobState, predecessors: &[Predecessor]) -> Vec<Option<Status>> {
    let seen: HashMap<JobId, Status> = marks(job).ended.iter().copied().collect();
    let status = |other: &Predecessor| {
        other.state.as_ref().map(|state| state.status).or_else(|| seen.get(&other.job.id).copied())
    };
    predecessors.iter().map(status).collect()
}

/// `is_arriving` says that the batch which the job came in is still being stored.
pub fn standings(job: &JobState, predecessors: &[Predecessor], is_arriving: bool) -> Vec<Standing> {
    let takes_any_end = job.details.run_if == Some(RunIf::Finished);
    let standing = |(other, status): (&Predecessor, Option<Status>)| {
        let finished = other.state.as_ref().and_then(|state| state.date_finished);
        let is_known_failure =
            finished.zip(marks(job).retried).is_some_and(|(finished, retried)| finished <= retried);
        match status {
            None if is_arriving || marks(job).is_imported => Standing::Expected,
            Some(status) if !status.is_finished() => Standing::Open,
            Some(Status::Completed) => Standing::Met,
            _ if takes_any_end => Standing::Met,
            _ if is_known_failure => Standing::Open,
            status => Standing::Broken(status),
        }
    };
    predecessors.iter().zip(statuses(job, predecessors)).map(standing).collect()
}

/// Whether the job's status depends on its predecessors: it is blocked, or was cancelled because of one.
pub fn is_waiting_on_others(job: &JobState) -> bool {
    job.status == Status::Blocked || (job.status == Status::Cancelled && job.details.cancelled_by.is_some())
}

/// Brings a job into line with its predecessors, which are those that it names and then any that they added: unblocks it, cancels it, or blocks it again. Failing that, it moves
/// the job's watch to a predecessor that has yet to end, and notes how the others ended. `None` if all is as it should be.
pub fn resolve(
    job: &JobState,
    predecessors: &[Predecessor],
    is_arriving: bool,
    stamp: &Stamp,
) -> Option<Change> {
    if !is_waiting_on_others(job) {
        return None;
    }
    let standings = standings(job, predecessors, is_arriving);
    let with = |wanted: fn(&Standing) -> bool| -> Vec<(&JobRef, Standing)> {
        predecessors
            .iter()
            .map(|other| &other.job)
            .zip(standings.iter().copied())
            .filter(|(_, standing)| wanted(standing))
            .collect()
    };
    let (broken, unmet) = (
        with(|standing| matches!(standing, Standing::Broken(_))),
        with(|standing| *standing != Standing::Met),
    );
    let watched = pick_watch(job, predecessors, if broken.is_empty() { &unmet } else { &broken });

    let (mut update, mut event) = (Update::default(), None);
    match (watched, job.status) {
        (Some((cause, Standing::Broken(how))), status) => {
            if status == Status::Blocked {
                (update.status, update.date_finished) = (Some(Status::Cancelled), Some(stamp.now));
                event = Some(EventKind::Cancelled { reason: Some(cancel_reason(cause, how)) });
            }
            update.details.extend(
                (job.details.cancelled_by.as_ref() != Some(cause))
                    .then(|| Detail::CancelledBy(Some(cause.clone()))),
            );
        }
        (_, Status::Cancelled) => {
            (update.status, event) = (Some(Status::Blocked), Some(EventKind::Retried));
            update.details.push(Detail::CancelledBy(None));
        }
        (None, _) => (update, event) = (unblocked(job, stamp.now), Some(EventKind::Unblocked)),
        (Some(_), _) => {}
    }

    let watch = watched.map(|(other, _)| other.id);
    // A job that is removed takes with it the list of those that it added, so its end counts only once theirs do.
    let awaits_added = (predecessors.iter().zip(&standings))
        .skip(job.details.after.len())
        .any(|(_, standing)| *standing != Standing::Met);
    let has_added =
        |other: &Predecessor| other.state.as_ref().is_some_and(|state| !state.details.added.is_empty());
    let ended: Vec<(JobId, Status)> = (predecessors.iter().zip(statuses(job, predecessors)))
        .filter(|(other, _)| !(awaits_added && has_added(other)))
        .filter_map(|(other, status)| Some((other.job.id, status.filter(|status| status.is_finished())?)))
        .collect();
    let is_whole = marks(job).is_imported && !standings.contains(&Standing::Expected);
    update.details.extend((watch != marks(job).watch).then_some(Detail::Watch(watch)));
    update.details.extend((ended != marks(job).ended).then_some(Detail::Ended(ended)));
    update.details.extend(is_whole.then_some(Detail::IsImported(false)));
    (event.is_some() || !update.details.is_empty())
        .then(|| stamp.change(job, update, event).guarded_by(Guard::untouched(job)))
}

/// Keeps the present watch if it is among the `candidates`. Jobs mostly end in the order of adding, so the next is the
/// last of them. If they are ending in another order, it is picked by the job's id, as if at random. So in any order,
/// a job that waits for n others is looked at only about log(n) times.
fn pick_watch<'a>(
    job: &JobState,
    all: &[Predecessor],
    candidates: &[(&'a JobRef, Standing)],
) -> Option<(&'a JobRef, Standing)> {
    let (watch, last) = (marks(job).watch, candidates.last()?);
    let place = |id: Option<JobId>| all.iter().position(|other| Some(other.job.id) == id);
    let draw = u128::from_le_bytes(*crate::names::id_bytes(&job.id)) % candidates.len() as u128;
    let next = if place(watch) < place(Some(last.0.id)) { last } else { &candidates[draw as usize] };
    Some(*candidates.iter().find(|(other, _)| Some(other.id) == watch).unwrap_or(next))
}

fn unblocked(job: &JobState, now: Time) -> Update {
    let delay = marks(job).delay_ms.map(Duration::from_millis);
    let due = delay.map_or(job.date_enable.max(now), |delay| time::after(now, delay));
    let details = Vec::from_iter(to_the_back(job, now));
    Update { status: Some(Status::Waiting), date_enable: Some(due), details, ..Update::default() }
}

/// It names no queue, since a reader of this job's log may not be allowed to see the other.
fn cancel_reason(cause: &JobRef, how: Option<Status>) -> String {
    let name = cause.key.as_deref().map_or_else(|| format!("job {}", cause.id), quoted);
    let how = match how {
        Some(Status::Terminated) => "gave up",
        Some(_) => "was cancelled",
        None => "was removed before it finished",
    };
    format!("It waited for {name}, which {how}")
}

/// Moves a job's watch from a predecessor that has just completed to the last job that it added, if it added any. That
/// spares a long line of jobs that each add the next from being read in full at every step.
pub fn watch_added(job: &JobState, watched: &JobState, stamp: &Stamp) -> Option<Change> {
    let is_own_parent = job.details.added_by.as_ref().is_some_and(|parent| parent.id == watched.id);
    let last = watched.details.added.last().filter(|_| job.status == Status::Blocked && !is_own_parent)?;
    let update = Update { details: vec![Detail::Watch(Some(last.id))], ..Update::default() };
    Some(stamp.change(job, update, []).guarded_by(Guard::untouched(job)))
}

/// Notes on a job that one in `queue` waits for it, or is about to, and keeps it from retention until `until`. `None`
/// if it has both marks already.
pub fn mark_needed(job: &JobState, queue: &QueueName, until: Option<Time>, stamp: &Stamp) -> Option<Change> {
    let (known, mut details) = (marks(job), Vec::new());
    if !known.needed_in.contains(queue) {
        details.push(Detail::NeededIn(known.needed_in.iter().chain([queue]).cloned().collect()));
    }
    details.extend((until > known.keep_until).then_some(Detail::KeepUntil(until)));
    // The entry raises the revision, so that a removal or another mark which read the job earlier cannot apply.
    let event = EventKind::Logged("Another job waits for this one".into());
    (!details.is_empty()).then(|| {
        stamp
            .change(job, Update { details, ..Update::default() }, [event])
            .guarded_by(Guard { date_enable: None, ..Guard::untouched(job) })
    })
}

/// Keeps an unfinished job from retention until `until`, for someone who waits for its end.
pub fn keep_until(job: &JobState, until: Time, stamp: &Stamp) -> Change {
    stamp.change(job, Update { details: vec![Detail::KeepUntil(Some(until))], ..Update::default() }, [])
}
