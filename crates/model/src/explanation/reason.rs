//! The kinds of explanation, for programs.

use serde::{Deserialize, Serialize};

/// The kind of an explanation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// It is not due yet.
    Scheduled,
    /// It is waiting out the delay before a retry.
    Backoff,
    /// It is due, and the queue is paused.
    Paused,
    /// It is due, and nothing is working the queue.
    NoWorker,
    /// It is due, and waits its turn.
    Queued,
    /// A worker has it.
    Running,
    /// It completed, gave up or was cancelled.
    Finished,
    /// It waits for other jobs.
    Blocked,
    /// It is due, and its group has no free slot, or is ordered and has an earlier job.
    GroupFull,
    /// It is due, and its group has used up its rate limit.
    GroupLimited,
    /// It is due, and its group is paused.
    GroupPaused,
}
