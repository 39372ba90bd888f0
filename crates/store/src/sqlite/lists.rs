//! The lists that a job can be in, and its place there. These numbers are stored, so they never change.

use std::ops::RangeInclusive;

use jobdeck_model::{JobState, Priority, Status, job, status};

const LISTS_PER_QUEUE: i64 = 256;
const LISTS_PER_STATUS: i64 = 8;
/// A status has its index here as its number.
const STATUSES: [Status; 7] = [
    Status::Waiting,
    Status::Failed,
    Status::Active,
    Status::Completed,
    Status::Terminated,
    Status::Cancelled,
    Status::Blocked,
];

/// The list of a queue's jobs with this status. Pending jobs have a list for each priority.
pub(super) fn list(queue: i64, status: Status, priority: Priority) -> i64 {
    let Some(number) = STATUSES.iter().position(|known| *known == status) else { return unreadable(queue) };
    let lane = if status.is_pending() { priority as i64 / 10 } else { 0 };
    queue * LISTS_PER_QUEUE + number as i64 * LISTS_PER_STATUS + lane
}

/// The list of a queue's rows that are no valid job.
pub(super) fn unreadable(queue: i64) -> i64 {
    *of_queue(queue).end()
}

pub(super) fn of_queue(queue: i64) -> RangeInclusive<i64> {
    queue * LISTS_PER_QUEUE..=(queue + 1) * LISTS_PER_QUEUE - 1
}

/// `None` for the list of unreadable rows.
pub(super) fn status_of(list: i64) -> Option<Status> {
    STATUSES.get((list % LISTS_PER_QUEUE / LISTS_PER_STATUS) as usize).copied()
}

/// The first and the last list of the jobs with this status, whatever their priority.
pub(super) fn of_status(queue: i64, status: Status) -> [i64; 2] {
    [Priority::Highest, Priority::Lowest].map(|priority| list(queue, status, priority))
}

/// The lists that hold the due jobs of one priority.
pub(super) fn pending(queue: i64, priority: Priority) -> [i64; 2] {
    status::PENDING.map(|status| list(queue, status, priority))
}

/// The job's values for the columns `list`, `listed` and `tie`. New entries go at a list's end, where an index takes
/// them most cheaply, so the lists that show the latest first are read backwards. Their ties are negated keys, so that
/// jobs of one date still come in the order of adding.
pub(super) fn place(queue: i64, key: i64, job: &JobState) -> [i64; 3] {
    let tie = if job.status.is_pending() { job.date_created.timestamp_millis() } else { -key };
    [list(queue, job.status, job.priority), job::listed_date(job).timestamp_millis(), tie]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_status_has_lists_of_its_own() {
        for status in status::ALL {
            for priority in Priority::ALL {
                assert_eq!(status_of(list(3, status, *priority)), Some(status));
            }
        }
        assert_eq!(status_of(unreadable(3)), None);
    }
}
