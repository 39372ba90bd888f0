//! This process's writes that the [counter](super::counter)'s feed has yet to show.
//!
//! A feed shows one job's changes in order, so each change stands for the job's oldest unseen write. One by another process
//! can thus end a wait early, which leaves the counts a moment behind and no more.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use jobdeck_model::JobId;

/// Numbers the writes in the order in which they began.
pub(super) type Ticket = u64;

#[derive(Default)]
pub(super) struct UnseenWrites {
    by_job: HashMap<JobId, VecDeque<Ticket>>,
    latest: Ticket,
}

impl UnseenWrites {
    pub(super) fn begin(&mut self, ids: impl Iterator<Item = JobId>) -> Ticket {
        self.latest += 1;
        ids.for_each(|id| self.by_job.entry(id).or_default().push_back(self.latest));
        self.latest
    }

    /// Notes that a write did not change this job after all. If a change was already taken for it, that was the next one's.
    pub(super) fn withdraw(&mut self, id: JobId, write: Ticket) {
        self.change(id, |writes| {
            _ = writes.remove(writes.iter().position(|other| *other == write).unwrap_or(0))
        });
    }

    pub(super) fn see(&mut self, id: JobId) {
        self.change(id, |writes| _ = writes.pop_front());
    }

    /// Stops waiting for the writes up to `last`.
    pub(super) fn give_up(&mut self, last: Ticket) {
        self.by_job.retain(|_, writes| {
            writes.retain(|write| *write > last);
            !writes.is_empty()
        });
    }

    pub(super) fn latest(&self) -> Ticket {
        self.latest
    }

    pub(super) fn has_any_up_to(&self, last: Ticket) -> bool {
        self.by_job.values().any(|writes| writes.front().is_some_and(|write| *write <= last))
    }

    fn change(&mut self, id: JobId, change: impl FnOnce(&mut VecDeque<Ticket>)) {
        if let Entry::Occupied(mut writes) = self.by_job.entry(id) {
            change(writes.get_mut());
            if writes.get().is_empty() {
                writes.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_waits_for_each_earlier_write_to_a_job_and_for_no_later_one() {
        let (mut unseen, id) = (UnseenWrites::default(), JobId::random());
        let [_, refused, last, later] = [(); 4].map(|()| unseen.begin([id].into_iter()));
        unseen.withdraw(id, refused);
        unseen.see(id);
        assert!(unseen.has_any_up_to(last));
        unseen.see(id);
        assert!(!unseen.has_any_up_to(last) && unseen.has_any_up_to(later));
    }

    #[test]
    fn a_write_that_is_shown_before_its_rival_is_refused_leaves_nothing_to_wait_for() {
        let (mut unseen, id) = (UnseenWrites::default(), JobId::random());
        let [refused, made] = [(); 2].map(|()| unseen.begin([id].into_iter()));
        unseen.see(id);
        unseen.withdraw(id, refused);
        assert!(!unseen.has_any_up_to(made));
    }
}
