//! Remembers the keys of the jobs that are about to be claimed or completed, or that a join will soon read.
//!
//! Ids are random, so finding a job by its id reads another page of the index each time, while the rows themselves lie
//! side by side. A hint may be out of date or another job's, so whoever follows one checks the row that it leads to.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use jobdeck_model::JobId;

use super::packed_values::pack_id;

const SLOTS: usize = 1 << 18;

/// Cheap to clone.
#[derive(Clone)]
pub(super) struct KeyHints(Arc<[AtomicI64]>);

impl KeyHints {
    pub(super) fn new() -> Self {
        Self((0..SLOTS).map(|_| AtomicI64::new(0)).collect())
    }

    fn slot(&self, id: JobId) -> &AtomicI64 {
        let (high, low): (u64, u64) = pack_id(id).as_u64_pair();
        &self.0[(high >> 32 ^ low) as usize % SLOTS]
    }

    pub(super) fn note(&self, id: JobId, key: i64) {
        self.slot(id).store(key, Ordering::Relaxed);
    }

    pub(super) fn guess(&self, id: JobId) -> i64 {
        self.slot(id).load(Ordering::Relaxed)
    }
}
