//! Failing jobs, as the stores keep them for the error groups.

use std::collections::HashSet;
use std::sync::Arc;

use crate::error_cause::cause;
use crate::{JobId, JobState, Status, Time, job};

/// What is kept of a job with a [standing error](job::standing_error).
#[derive(Debug, Clone)]
pub struct FailingJob {
    pub id: JobId,
    pub cause: Arc<str>,
    pub at: Time,
    pub revision: u64,
    pub gave_up: bool,
    pub repeats: bool,
}

/// Lets failures with one cause share its text.
#[derive(Default)]
pub struct Causes(HashSet<Arc<str>>);

impl Causes {
    pub fn failure(&mut self, job: &JobState) -> Option<FailingJob> {
        let text = cause(job::standing_error(job)?);
        let cause: Arc<str> = self.0.get(text.as_str()).cloned().unwrap_or_else(|| text.into());
        self.0.insert(cause.clone());
        Some(FailingJob {
            id: job.id,
            cause,
            at: job.date_finished.unwrap_or(job.date_created),
            revision: job.revision,
            gave_up: job.status == Status::Terminated,
            repeats: job.repeats(),
        })
    }

    pub fn forget(&mut self, failure: FailingJob) {
        if Arc::strong_count(&failure.cause) <= 2 {
            self.0.remove(&failure.cause);
        }
    }
}
