//! Failing jobs, as the stores keep them for the error groups.

mod cause;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use self::cause::cause;
use crate::model::time::Time;
use crate::{JobId, JobState, Status};

/// What is kept of a job with a [standing error](JobState::standing_error).
#[derive(Debug, Clone)]
pub(crate) struct Failing {
    pub(crate) id: JobId,
    pub(crate) cause: Arc<str>,
    pub(crate) at: Time,
    pub(crate) revision: u64,
    pub(crate) gave_up: bool,
    pub(crate) repeats: bool,
}

/// Lets failures with one cause share its text.
#[derive(Default)]
pub(crate) struct Causes(HashSet<Arc<str>>);

impl Causes {
    pub(crate) fn failure(&mut self, job: &JobState) -> Option<Failing> {
        let text = cause(job.standing_error()?);
        let cause: Arc<str> = self.0.get(text.as_str()).cloned().unwrap_or_else(|| text.into());
        self.0.insert(cause.clone());
        Some(Failing {
            id: job.id,
            cause,
            at: job.date_finished.unwrap_or(job.date_created),
            revision: job.revision,
            gave_up: job.status == Status::Terminated,
            repeats: job.repeats(),
        })
    }

    pub(crate) fn forget(&mut self, failure: Failing) {
        if Arc::strong_count(&failure.cause) <= 2 {
            self.0.remove(&failure.cause);
        }
    }
}
