//! An attempt: one run of a job by one worker, from its claim to its outcome.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use crate::{Edit, Error, ErrorKind, JobState, Json, LogLine, Result, Status, Time, limits};

/// Names one attempt of a job. The start is part of it because the number alone comes round again when a job is
/// removed and another is added under its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AttemptId {
    /// The attempt's number counts from 1. It is 0 for a job that has never been claimed.
    pub number: u32,
    pub started: Option<Time>,
}

impl AttemptId {
    pub fn latest_of(job: &JobState) -> Self {
        Self { number: job.process_count, started: job.date_started }
    }

    /// Whether this attempt still has the job.
    pub fn holds(self, job: &JobState) -> bool {
        job.status == Status::Active && Self::latest_of(job) == self
    }
}

/// The token that a remote worker sends with each report.
impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{}", self.started.unwrap_or_default().timestamp_millis(), self.number)
    }
}

/// How an attempt ends. [`lifecycle::end`](crate::lifecycle::end) says what that does to the job.
#[derive(Debug, Clone)]
pub enum Outcome {
    Completed(Json),
    Failed(Fault),
    /// The handler cancelled the job, for this reason.
    Cancelled(String),
    /// The job goes back in the queue with these changes, and uses up no retry.
    PassedBack(Edit),
}

/// Why an attempt failed.
#[derive(Debug, Clone)]
pub struct Fault {
    pub message: String,
    pub stack: Option<String>,
    /// The wait before the next retry, in place of the job's back-off.
    pub retry_after: Option<Duration>,
    /// Whether the job gives up, whatever retries it has left.
    pub is_final: bool,
}

impl Fault {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), stack: None, retry_after: None, is_final: false }
    }

    pub fn giving_up(message: impl ToString) -> Self {
        Self { is_final: true, ..Self::new(message) }
    }

    pub fn damaged_payload() -> Self {
        Self::new("The stored payload is not valid JSON")
    }

    pub fn timed_out(job: &JobState) -> Self {
        Self::new(format!("Job timed out (run time > {} ms)", job.timeout.as_millis()))
    }
}

/// What a running attempt has to say since its last write.
#[derive(Debug, Default)]
pub struct Report {
    pub progress: Option<f64>,
    /// The value that progress had before, if this step is to be logged.
    pub log_progress_from: Option<f64>,
    pub lines: VecDeque<(Time, LogLine)>,
    /// How many lines came before `lines`. They are only counted, since the log's limits would drop them at once.
    pub skipped_lines: u64,
    pub checkpoint: Option<Json>,
}

impl Report {
    pub fn is_empty(&self) -> bool {
        self.progress.is_none() && self.lines.is_empty() && self.checkpoint.is_none()
    }
}

pub fn check_checkpoint(checkpoint: &Json) -> Result<()> {
    if checkpoint.as_str().len() > limits::CHECKPOINT_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, "larger than the limit of 64 KiB").within("checkpoint"));
    }
    Ok(())
}
