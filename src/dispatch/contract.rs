//! What a dispatch must do, and what it holds.

use async_trait::async_trait;
use jobdeck_model::{BoxError, JobId, JobState, QueueName, Result};
use serde::{Deserialize, Serialize};

/// The most entries that a dispatch holds for one queue.
pub const WINDOW: usize = 1000;

/// Holds a window of each queue's due jobs, in order of [`Entry::rank`] and then of arrival.
///
/// An implementation is right if it passes [`conformance::check`](super::conformance::check).
#[async_trait]
pub trait Dispatch: Send + Sync + 'static {
    /// Adds entries behind their equals. An entry replaces one with the same queue and id.
    /// Past [`WINDOW`] entries in a queue, the last ones are dropped and returned.
    async fn push(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError>;

    /// Takes out up to `count` of a queue's first entries. No entry goes to two callers.
    async fn each(&self, queue: &QueueName, count: usize) -> Result<Vec<Entry>, BoxError>;

    /// Like [`push`](Self::push), but ahead of their equals, for entries that were taken and could not be used.
    async fn requeue(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError>;

    /// Forgets a queue's entries.
    async fn empty(&self, queue: &QueueName) -> Result<(), BoxError>;
}

/// A due job: its id, its queue, and what is needed to claim it. It can be serialized for storing elsewhere.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Entry(pub(crate) std::sync::Arc<JobState>);

/// A place in claim order: priority, then when the job fell due, then when it was added. The least comes first.
pub type Rank = [i64; 3];

impl Entry {
    /// The job.
    pub fn id(&self) -> JobId {
        self.0.id
    }

    /// Its queue.
    pub fn queue(&self) -> &QueueName {
        &self.0.queue
    }

    /// Its place in claim order. No part is negative.
    pub fn rank(&self) -> Rank {
        [
            self.0.priority as i64,
            self.0.date_enable.timestamp_millis(),
            self.0.date_created.timestamp_millis(),
        ]
    }
}
