//! Claimed jobs on their way to a remote worker.
//!
//! The invariant is that every claimed job is either delivered or given back. The caller can disconnect at any moment,
//! even while the claim is being written, which would leave jobs active that no worker knows of. So a claim's result is
//! a [`Delivery`], which gives its jobs back if it is dropped.

use std::sync::Arc;

use jobdeck_model::{AttemptId, JobState, Json, Time};
use serde::Serialize;

use crate::claim::{self, Claimed};
use crate::context::QueueContext;

/// A job that a remote worker now holds.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RemoteJob {
    /// Status, settings and dates.
    #[serde(flatten)]
    pub state: Arc<JobState>,
    /// With nothing redacted.
    pub payload: Json,
    /// To be sent with each report.
    pub attempt: String,
    #[serde(skip)]
    due_since: Time,
}

/// Jobs on their way to a worker. Dropped before they are [delivered](Self::delivered), they go back in the queue.
pub struct Delivery {
    queue: QueueContext,
    jobs: Vec<RemoteJob>,
}

impl Delivery {
    pub(super) fn new(queue: &QueueContext, claimed: Vec<Claimed>) -> Self {
        let remote = |Claimed { state, payload, due_since }: Claimed| RemoteJob {
            attempt: AttemptId::latest_of(&state).to_string(),
            state,
            payload,
            due_since,
        };
        Self { queue: queue.clone(), jobs: claimed.into_iter().map(remote).collect() }
    }

    /// The claimed jobs, in claim order.
    pub fn jobs(&self) -> &[RemoteJob] {
        &self.jobs
    }

    /// Marks the jobs as delivered. From then on, only the worker's reports or the rescuer end their attempts.
    pub fn delivered(mut self) {
        self.jobs.clear();
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let ends = self.jobs.iter().map(|job| claim::give_back(&self.queue, &job.state, job.due_since));
        claim::end_in_background(&self.queue, ends.collect());
    }
}
