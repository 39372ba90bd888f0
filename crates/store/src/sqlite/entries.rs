//! The rows that a job has in `links` and `lanes`. They follow from its state alone, so a write need only compare
//! the rows of the state before with those of the state after. The numbers here are stored, so they never change.

use jobdeck_model::{JobId, JobState, Status, details};

pub(super) const AFTER: i64 = 0;
pub(super) const WATCH: i64 = 1;
pub(super) const MEMBER: i64 = 2;

pub(super) const ORDER_LANE: i64 = 0;
pub(super) const BLOCKED_LANE: i64 = 1;

/// The values of a queue's column `lanes`, each of which has more kept than the one before.
pub(super) const NO_LANES: i64 = 0;
pub(super) const LANES: i64 = 1;
pub(super) const LANES_AND_ORDER: i64 = 2;

/// The columns `kind`, `target` and `position`.
pub(super) type LinkEntry = (i64, JobId, i64);

/// The links that never change. A job with one predecessor counts as its watcher for good, which spares the unblocking of
/// a fan-out one write for each job.
pub(super) fn lasting_links(job: &JobState) -> impl Iterator<Item = LinkEntry> {
    let position = details::marks(job).position.unwrap_or(0);
    let member = job.details.workflow.as_ref().map(|workflow| (MEMBER, workflow.id, position));
    let watch = only_predecessor(job).map(|id| (WATCH, id, 0));
    job.details.after.iter().map(|other| (AFTER, other.id, 0)).chain(member).chain(watch)
}

/// The link to the watched job, unless that is a lasting one.
pub(super) fn watch(job: &JobState) -> Option<LinkEntry> {
    details::marks(job).watch.filter(|id| Some(*id) != only_predecessor(job)).map(|id| (WATCH, id, 0))
}

fn only_predecessor(job: &JobState) -> Option<JobId> {
    if let [only] = &*job.details.after { Some(only.id) } else { None }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LaneEntry<'a> {
    pub(super) lane: i64,
    pub(super) group: &'a str,
    pub(super) due: i64,
    pub(super) place: i64,
    pub(super) has_failed: bool,
}

pub(super) fn lanes(job: &JobState, kept: i64) -> [Option<LaneEntry<'_>>; 2] {
    let (group, place) = (job.details.group.as_deref(), details::place(job));
    let entry = |lane: i64, group| LaneEntry { lane, group, due: 0, place, has_failed: false };
    match job.status {
        Status::Blocked => [None, group.map(|group| entry(BLOCKED_LANE, group))],
        status if status.is_pending() => {
            let (due, has_failed) = (job.date_enable.timestamp_millis(), status == Status::Failed);
            let by_priority =
                LaneEntry { due, has_failed, ..entry(job.priority as i64, group.unwrap_or_default()) };
            [
                Some(by_priority),
                group.filter(|_| kept == LANES_AND_ORDER).map(|group| entry(ORDER_LANE, group)),
            ]
        }
        _ => [None, None],
    }
}
