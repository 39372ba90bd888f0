//! A queue seen from above: its counts, its pause and its workers.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::time::as_ms;
use crate::{QueueName, RateLimit, Status, StatusFilter, Time, status, time};

/// How many jobs a queue holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Counts {
    /// Ready and scheduled together.
    pub waiting: u64,
    /// Waiting and due.
    pub ready: u64,
    /// Waiting and not yet due.
    pub scheduled: u64,
    /// Waiting for other jobs.
    #[serde(default)]
    pub blocked: u64,
    /// Held by a worker.
    pub active: u64,
    /// Succeeded.
    pub completed: u64,
    /// Failed, with a retry to come.
    pub failed: u64,
    /// Failed, with no retry left.
    pub terminated: u64,
    /// Cancelled.
    pub cancelled: u64,
    /// Every job. Unreadable rows are none.
    pub total: u64,
    /// Rows that are no valid job.
    pub unreadable: u64,
}

pub fn unfinished(counts: &Counts) -> u64 {
    counts.total.saturating_sub(counts.completed + counts.terminated + counts.cancelled)
}

/// Builds the counts from the number of jobs `of` each status, and how many of the waiting ones are `scheduled`.
pub fn counts(of: impl Fn(Status) -> u64, scheduled: u64, unreadable: u64) -> Counts {
    let waiting = of(Status::Waiting);
    Counts {
        waiting,
        ready: waiting.saturating_sub(scheduled),
        scheduled,
        blocked: of(Status::Blocked),
        active: of(Status::Active),
        completed: of(Status::Completed),
        failed: of(Status::Failed),
        terminated: of(Status::Terminated),
        cancelled: of(Status::Cancelled),
        total: status::ALL.into_iter().map(of).sum(),
        unreadable,
    }
}

impl Counts {
    /// How many rows the list under `filter` has.
    pub fn of(&self, filter: StatusFilter) -> u64 {
        match filter {
            StatusFilter::All => self.total,
            StatusFilter::Ready => self.ready,
            StatusFilter::Scheduled => self.scheduled,
            StatusFilter::Unreadable => self.unreadable,
            StatusFilter::Only(Status::Waiting) => self.waiting,
            StatusFilter::Only(Status::Blocked) => self.blocked,
            StatusFilter::Only(Status::Active) => self.active,
            StatusFilter::Only(Status::Completed) => self.completed,
            StatusFilter::Only(Status::Failed) => self.failed,
            StatusFilter::Only(Status::Terminated) => self.terminated,
            StatusFilter::Only(Status::Cancelled) => self.cancelled,
        }
    }
}

/// A pause of every worker of a queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pause {
    /// When it began.
    pub since: DateTime<Utc>,
    /// When it ends by itself.
    pub until: Option<DateTime<Utc>>,
    /// Why, in the words of whoever paused.
    pub reason: Option<String>,
    /// The user or token that paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

pub fn pause(since: Time, until: Option<Time>, reason: Option<String>, by: Option<String>) -> Pause {
    Pause { since, until, reason, by }
}

/// Whether the pause still holds at `now`. A pause with an end runs out by itself.
pub fn is_in_force(pause: &Pause, now: Time) -> bool {
    pause.until.is_none_or(|until| now < until)
}

/// A queue's name, pause and counts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct QueueSummary {
    /// The queue.
    pub name: QueueName,
    /// Whether a pause is in force.
    pub paused: bool,
    /// That pause.
    pub pause: Option<Pause>,
    /// How many jobs each worker runs at once, if that was set for all of them.
    pub concurrency: Option<usize>,
    /// How fast its jobs may start.
    #[serde(rename = "rateLimit", skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
    /// Its jobs by status.
    pub counts: Counts,
}

/// A worker, as its latest heartbeat describes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkerInfo {
    /// As `host:database:queue:pid:uuid`.
    pub id: Arc<str>,
    /// The queue that it serves.
    pub queue: QueueName,
    /// How many jobs it runs at once.
    pub concurrency: usize,
    /// How many it was running.
    pub running: usize,
    /// When it started.
    pub date_started: DateTime<Utc>,
    /// When it last said that it lives.
    pub date_heartbeat: DateTime<Utc>,
    /// After this long without a heartbeat it counts as dead.
    #[serde(with = "as_ms")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub heartbeat_limit: Duration,
}

/// Stands for the process id in the id of a worker that claims over HTTP.
pub const REMOTE: &str = "remote";

pub fn is_remote(worker: &str) -> bool {
    worker.rsplit(':').nth(1) == Some(REMOTE)
}

/// Builds the first heartbeat of a worker that starts `now`, with nothing running.
pub fn worker(id: Arc<str>, queue: QueueName, concurrency: usize, now: Time, limit: Duration) -> WorkerInfo {
    WorkerInfo {
        id,
        queue,
        concurrency,
        running: 0,
        date_started: now,
        date_heartbeat: now,
        heartbeat_limit: limit,
    }
}

impl WorkerInfo {
    /// Whether it claims its jobs over HTTP.
    pub fn is_remote(&self) -> bool {
        is_remote(&self.id)
    }

    /// Whether its heartbeat has not lapsed.
    pub fn is_alive(&self, now: DateTime<Utc>) -> bool {
        time::between(self.date_heartbeat, now) <= self.heartbeat_limit
    }
}
