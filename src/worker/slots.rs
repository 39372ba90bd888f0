//! How many of a worker's slots are in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tokio::sync::Notify;

/// A batch of this many jobs keeps a store busy for so long that a second one beside it gains nothing.
const LARGE_BATCH: usize = 16;

#[derive(Default)]
pub(super) struct Slots {
    in_use: AtomicUsize,
    /// Those in use whose outcomes are on their way to the store.
    ending: AtomicUsize,
    freed: Notify,
    are_wanted: AtomicBool,
}

/// Room for one attempt, which counts as in use until it is dropped.
pub(super) struct Slot {
    slots: Arc<Slots>,
    is_ending: bool,
}

impl Slots {
    pub(super) fn take(self: &Arc<Self>) -> Slot {
        self.in_use.fetch_add(1, Ordering::SeqCst);
        Slot { slots: self.clone(), is_ending: false }
    }

    pub(super) fn in_use(&self) -> usize {
        self.in_use.load(Ordering::SeqCst)
    }

    /// Whether a claim for `free` slots would be large, and at least twice the size, once the pending outcomes are stored.
    pub(super) fn will_double(&self, free: usize) -> bool {
        self.ending.load(Ordering::SeqCst) >= free.max(LARGE_BATCH)
    }

    /// Notes whether the worker would claim again as soon as a slot is free.
    pub(super) fn set_wanted(&self, are_wanted: bool) {
        self.are_wanted.store(are_wanted, Ordering::Relaxed);
    }

    /// Returns once a slot has been freed since it last returned.
    pub(super) async fn freed(&self) {
        self.freed.notified().await;
    }
}

impl Slot {
    pub(super) fn is_wanted(&self) -> bool {
        self.slots.are_wanted.load(Ordering::Relaxed)
    }

    /// Notes that the attempt has its outcome.
    pub(super) fn ending(mut self) -> Self {
        self.slots.ending.fetch_add(1, Ordering::SeqCst);
        self.is_ending = true;
        self
    }

    /// Whether the worker has a backlog, and enough attempts without an outcome to make a large batch.
    pub(super) fn may_have_company(&self) -> bool {
        self.is_wanted() && self.slots.in_use() >= self.slots.ending.load(Ordering::SeqCst) + LARGE_BATCH
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.in_use.fetch_sub(1, Ordering::SeqCst);
        self.slots.ending.fetch_sub(self.is_ending.into(), Ordering::SeqCst);
        self.slots.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_waits_only_for_many_outcomes_that_would_double_it() {
        let slots = Arc::<Slots>::default();
        let mut ending: Vec<Slot> = (0..LARGE_BATCH).map(|_| slots.take().ending()).collect();
        let _running: Slot = slots.take();
        assert_eq!(
            [1, LARGE_BATCH, LARGE_BATCH + 1].map(|free| slots.will_double(free)),
            [true, true, false]
        );
        ending.pop();
        assert!(!slots.will_double(1));
    }
}
