//! Claimed jobs on their way to a remote worker.
//!
//! The invariant is that every claimed job is either delivered or given back. The caller can disconnect at any moment,
//! even while the claim is being written, which would leave jobs active that no worker knows of. So a claim's result is
//! a [`Delivery`], which gives its jobs back if it is dropped.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jobdeck_model::{
    AttemptId, Change, ErrorKind, Fault, Inputs, JobState, Json, QueueScope, Result, Time, details,
    lifecycle, time,
};
use serde::Serialize;

use crate::claim::{self, Claimed};
use crate::context::QueueContext;
use crate::dependencies;

const READS_AT_ONCE: usize = 8;

/// A job that a remote worker now holds.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RemoteJob {
    /// Status, settings and dates.
    #[serde(flatten)]
    pub state: Arc<JobState>,
    /// With nothing redacted.
    pub payload: Json,
    /// The statuses and results of the jobs that it waited for, by their workflow keys or else their ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Inputs>,
    /// How far an earlier attempt said that it had got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Json>,
    /// To be sent with each report.
    pub attempt: String,
    /// The milliseconds without a call after which the worker is taken for dead.
    #[serde(rename = "heartbeatLimit")]
    pub heartbeat_limit: i64,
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
            heartbeat_limit: time::ms(queue.connection().options.heartbeat_limit),
            inputs: None,
            checkpoint: details::checkpoint(&state),
            state: with_attempt_traceparent(queue, state),
            payload,
            due_since,
        };
        Self { queue: queue.clone(), jobs: claimed.into_iter().map(remote).collect() }
    }

    /// Reads the inputs of the jobs that waited for others. A job whose inputs are past their limit gives up instead.
    pub(super) async fn with_inputs(mut self, scope: &QueueScope) -> Result<Self> {
        let (queue, waited) =
            (&self.queue, self.jobs.iter().filter(|job| !job.state.details.after.is_empty()));
        let reads: Vec<_> = waited.map(|job| dependencies::inputs(queue, &job.state, scope)).collect();
        let mut inputs =
            stream::iter(reads).buffered(READS_AT_ONCE).collect::<Vec<Result<Inputs>>>().await.into_iter();
        let mut given_up: Vec<Change> = Vec::new();
        for job in self.jobs.iter_mut().filter(|job| !job.state.details.after.is_empty()) {
            match inputs.next().transpose() {
                Err(error) if error.kind() == ErrorKind::TooLarge => {
                    given_up.push(lifecycle::fail(&job.state, &Fault::giving_up(error), &queue.stamp()));
                }
                read => job.inputs = read?,
            }
        }
        self.jobs.retain(|job| given_up.iter().all(|end| end.id != job.state.id));
        claim::end_in_background(queue, given_up);
        Ok(self)
    }

    /// Takes out of the jobs whatever names a queue that the worker may not use.
    pub(super) fn within(mut self, scope: &QueueScope) -> Self {
        for job in self.jobs.iter_mut().filter(|job| scope.hides_part_of(&job.state)) {
            scope.hide_in(Arc::make_mut(&mut job.state));
        }
        self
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

/// A worker's spans belong below its attempt's, so it gets that context in place of the job's.
fn with_attempt_traceparent(queue: &QueueContext, mut job: Arc<JobState>) -> Arc<JobState> {
    let context = queue.attempt_traceparent(&job);
    if context != job.details.traceparent {
        details::fields_mut(Arc::make_mut(&mut job)).traceparent = context;
    }
    job
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let ends = self.jobs.iter().map(|job| claim::give_back(&self.queue, &job.state, job.due_since));
        claim::end_in_background(&self.queue, ends.collect());
    }
}
