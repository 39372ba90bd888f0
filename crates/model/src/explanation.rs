//! Why a job is where it is, in one sentence.

mod obstacles;
mod reason;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

pub use self::obstacles::{Hold, Obstacle, Obstacles};
pub use self::reason::Reason;
use crate::words::{counted, relative};
use crate::{JobState, NodeNotices, Pause, RateLimit, Status, job, summary, words};

/// What bears on a job besides its own state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Circumstances {
    /// The queue's pause.
    pub pause: Option<Pause>,
    /// The queue's rate limit.
    pub rate_limit: Option<RateLimit>,
    /// The total slots of the workers that have a heartbeat.
    pub slots: usize,
    /// Jobs that are running, by any worker.
    pub active: u64,
    /// Due jobs that go first, counted up to [`MOST_AHEAD`](Self::MOST_AHEAD).
    pub ahead: u64,
    /// Attempts that ended each second, lately.
    pub rate: Option<f64>,
    pub node: NodeNotices,
    /// Whether the queue has groups. Then `ahead` counts only the job's own, up to
    /// [`MOST_AHEAD_IN_GROUP`](Self::MOST_AHEAD_IN_GROUP).
    pub takes_turns: bool,
    pub hold: Option<Hold>,
    /// The jobs that it waits for, or that its `hold` is due to.
    pub obstacles: Obstacles,
}

impl Circumstances {
    /// The count of jobs ahead stops here, because counting further would cost too much.
    pub const MOST_AHEAD: u64 = 50_000;
    /// Those are read one by one.
    pub const MOST_AHEAD_IN_GROUP: u64 = 500;
}

/// Why a job is where it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Explanation {
    /// For programs.
    pub reason: Reason,
    /// For people.
    pub message: String,
    /// What Node workers have to do with it, or a likely slip in its settings.
    pub notes: Vec<String>,
}

impl Explanation {
    /// Explains where the job stands at `now`.
    pub fn of(job: &JobState, around: &Circumstances, now: DateTime<Utc>) -> Self {
        let (reason, message) = sentence(job, around, now);
        let slip =
            words::delay_slip(job.date_created, job.date_enable).filter(|_| reason == Reason::Scheduled);
        Self { reason, message, notes: around.node.notes(job, now).chain(slip).collect() }
    }
}

fn sentence(job: &JobState, around: &Circumstances, now: DateTime<Utc>) -> (Reason, String) {
    let when = |time: Option<DateTime<Utc>>| relative(time.unwrap_or(job.date_created), now);
    let (due, finished, tries) = (when(Some(job.date_enable)), when(job.date_finished), words::tries(job));
    let error = job.error.as_deref().map_or_else(|| ".".to_owned(), |error| format!(": {error}"));
    match job.status {
        Status::Active => (Reason::Running, format!("Try {tries} started {}.", when(job.date_started))),
        Status::Completed => (Reason::Finished, format!("It completed {finished}.")),
        Status::Blocked => (Reason::Blocked, obstacles::blocked(job, &around.obstacles)),
        Status::Cancelled if let Some(cause) = &job.details.cancelled_by => {
            (Reason::Finished, obstacles::cancelled_by(cause, &around.obstacles, &finished))
        }
        Status::Cancelled => {
            (Reason::Finished, format!("It was cancelled {finished}, and runs again only if you retry it."))
        }
        Status::Terminated if job.retry_count < job.retry_max => {
            (Reason::Finished, format!("It gave up {finished}, without using its retries{error}"))
        }
        Status::Terminated => (Reason::Finished, format!("It gave up {finished}, with no retry left{error}")),
        _ if job.is_due(now) => held_up(job, around, now),
        Status::Failed => (Reason::Backoff, format!("It tries again {due}, after try {tries} failed{error}")),
        _ if job::standing_error(job).is_some() => {
            (Reason::Scheduled, format!("It repeats {due}, though its last run failed{error}"))
        }
        _ => (Reason::Scheduled, format!("It is scheduled, and due {due}.")),
    }
}

/// Explains why a job that is due has not started.
fn held_up(job: &JobState, around: &Circumstances, now: DateTime<Utc>) -> (Reason, String) {
    if let Some(pause) = around.pause.as_ref().filter(|pause| summary::is_in_force(pause, now)) {
        return (
            Reason::Paused,
            format!("It is due, but the queue is not running. {}", words::pause(pause, now)),
        );
    }
    if let Some(hold) = around.hold {
        return obstacles::held(job, hold, &around.obstacles, now);
    }
    if around.slots == 0 && !around.node.is_at_work(now) {
        let message = around
            .node
            .no_worker(now)
            .unwrap_or_else(|| "It is due, but nothing is working this queue.".to_owned());
        return (Reason::NoWorker, message);
    }
    let limit =
        around.rate_limit.map(|limit| format!("; the queue starts at most {limit}")).unwrap_or_default();
    if around.takes_turns {
        let within = if job.details.group.is_some() { "in its group" } else { "among those with no group" };
        let over = if around.ahead >= Circumstances::MOST_AHEAD_IN_GROUP { "over " } else { "" };
        let place = match around.ahead {
            0 => "It is next".to_owned(),
            ahead => format!("It has {over}{} ahead of it", counted(ahead, "job")),
        };
        return (Reason::Queued, format!("{place} {within}, and groups of one priority take turns{limit}."));
    }
    let is_capped = around.ahead >= Circumstances::MOST_AHEAD;
    let place = match around.ahead {
        0 => "It is next in line".to_owned(),
        ahead if is_capped => format!("It has over {} ahead of it", counted(ahead, "job")),
        ahead => format!("It has {} ahead of it", counted(ahead, "job")),
    };
    let outlook = match around.rate {
        Some(rate) => format!(
            ", and at the last minute's pace starts in {} {}",
            if is_capped { "over" } else { "about" },
            words::span((((around.ahead + 1) as f64 / rate).ceil() * 1000.0) as i64)
        ),
        None if around.slots > 0 && around.active >= around.slots as u64 => {
            format!(", with {} busy and none freed in the last minute", counted(around.slots as u64, "slot"))
        }
        None => String::new(),
    };
    (Reason::Queued, format!("{place}{outlook}{limit}."))
}
