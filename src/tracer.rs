//! The hook through which the binary makes spans of attempts.

use jobdeck_model::{Change, JobState, Status, Time, Traceparent};
use jobdeck_store::Applied;

/// Makes a span of each attempt.
///
/// One process may start an attempt and another end it: any server can take a remote worker's outcome, and any process
/// can cancel a job or fail a dead worker's. So no span is held open. All of it must follow from the job's state, and
/// the process that writes the attempt's end records it whole.
pub trait Tracer: Send + Sync {
    /// The span of the job's latest attempt. Every process must arrive at the same one.
    fn span_of(&self, job: &JobState) -> Option<Traceparent>;

    /// Records the job's latest attempt, which `end` has just ended. It must not block.
    fn record(&self, job: &JobState, end: &Change, now: Time);
}

/// Tells the tracer of the attempts that these changes have ended.
pub(crate) fn record_ends(tracer: &dyn Tracer, changes: &[Change], applied: &[Option<Applied>], now: Time) {
    for (change, applied) in changes.iter().zip(applied) {
        if let Some(Applied { state, .. }) = applied
            && change.guard.status == Status::Active
            && (state.status != Status::Active || change.update().is_none())
        {
            tracer.record(state, change, now);
        }
    }
}
