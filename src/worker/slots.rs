//! How many of a worker's slots are in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Slots {
    in_use: AtomicUsize,
    freed: Notify,
    are_wanted: AtomicBool,
}

/// Room for one attempt, which counts as in use until it is dropped.
pub(super) struct Slot(Arc<Slots>);

impl Slots {
    pub(super) fn take(self: &Arc<Self>) -> Slot {
        self.in_use.fetch_add(1, Ordering::SeqCst);
        Slot(self.clone())
    }

    pub(super) fn in_use(&self) -> usize {
        self.in_use.load(Ordering::SeqCst)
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
        self.0.are_wanted.load(Ordering::Relaxed)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.in_use.fetch_sub(1, Ordering::SeqCst);
        self.0.freed.notify_one();
    }
}
