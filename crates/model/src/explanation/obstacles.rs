//! The other jobs that a job waits for, and the limits of its group.

use serde::{Deserialize, Serialize};

use super::reason::Reason;
use crate::lifecycle::{Predecessor, Standing};
use crate::text::quoted;
use crate::words::{counted, relative};
use crate::{JobRef, JobState, QueueScope, RateLimit, Status, Time, details, job};

/// A sentence names this many jobs, and counts the rest.
const MOST_NAMED: usize = 3;

/// Another job that keeps one from running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    pub job: JobRef,
    /// What a sentence calls it: its key, its name, or else its id.
    pub label: String,
    /// `None` if the store does not have it.
    pub status: Option<Status>,
}

impl Obstacle {
    fn new(job: &JobRef, state: Option<&JobState>) -> Self {
        let key = job.key.as_deref().filter(|key| *key != job.id.to_string());
        let label = key.or(state.and_then(job::given_name)).map_or_else(|| format!("job {}", job.id), quoted);
        Self { job: job.clone(), label, status: state.map(|state| state.status) }
    }

    fn in_words(&self) -> String {
        let standing = match self.status {
            None => "missing",
            Some(Status::Active) => "running",
            Some(Status::Failed) => "will retry",
            Some(Status::Terminated) => "gave up",
            Some(status) => status.as_str(),
        };
        format!("{} ({standing})", self.label)
    }
}

/// The jobs that keep one from running.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Obstacles {
    pub first: Vec<Obstacle>,
    pub total: usize,
}

impl Obstacles {
    pub fn of(jobs: &[JobState]) -> Self {
        let first = jobs.iter().take(MOST_NAMED).map(|job| Obstacle::new(&details::ref_to(job), Some(job)));
        Self { first: first.collect(), total: jobs.len() }
    }

    /// The predecessors that have not ended as the job needs. Those that need a person's attention come first. Those
    /// outside the reader's `scope` are counted, and not named.
    pub fn unmet(mut predecessors: Vec<(Predecessor, Standing)>, scope: &QueueScope) -> Self {
        predecessors.retain(|(_, standing)| *standing != Standing::Met);
        predecessors.sort_by_key(|(other, _)| other.state.as_ref().map(|state| !state.status.is_finished()));
        let first = predecessors.iter().filter(|(other, _)| scope.has(&other.job.queue)).take(MOST_NAMED);
        let first = first.map(|(other, _)| Obstacle::new(&other.job, other.state.as_deref()));
        Self { first: first.collect(), total: predecessors.len() }
    }

    fn in_words(&self) -> String {
        let mut names: Vec<String> = self.first.iter().map(Obstacle::in_words).collect();
        let rest = self.total - names.len();
        names.extend((rest > 0).then(|| counted(rest as u64, "other job")));
        match names.split_last() {
            Some((last, before)) if !before.is_empty() => format!("{} and {last}", before.join(", ")),
            _ => names.concat(),
        }
    }
}

/// The rule that keeps a due job from starting.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Hold {
    GroupPaused,
    GroupFull,
    /// Its group is ordered, and an earlier job has yet to run.
    OutOfTurn,
    GroupLimited {
        limit: RateLimit,
        until: Time,
    },
    /// The queue has its `max_active` jobs running.
    QueueFull,
}

pub(super) fn held(job: &JobState, hold: Hold, others: &Obstacles, now: Time) -> (Reason, String) {
    let (group, others) = (quoted(job.details.group.as_deref().unwrap_or_default()), others.in_words());
    let (reason, cause) = match hold {
        Hold::GroupPaused => (Reason::GroupPaused, format!("its group {group} is paused")),
        Hold::GroupFull => (Reason::GroupFull, format!("its group {group} is full, with {others}")),
        Hold::OutOfTurn => {
            (Reason::GroupFull, format!("its group {group} runs in order, and {others} goes first"))
        }
        Hold::GroupLimited { limit, until } => (
            Reason::GroupLimited,
            format!("its group {group} starts at most {limit}, and the next {}", relative(until, now)),
        ),
        Hold::QueueFull => (Reason::Queued, format!("the queue is at its max_active, with {others}")),
    };
    (reason, format!("It is due, but {cause}."))
}

pub(super) fn blocked(job: &JobState, unmet: &Obstacles) -> String {
    let has = |test: fn(Option<Status>) -> bool| unmet.first.iter().any(|other| test(other.status));
    let outlook = if details::marks(job).is_imported && has(|status| status.is_none()) {
        " It was imported, and stays blocked until what is missing is imported too."
    } else if has(|status| status.is_some_and(Status::is_finished)) {
        " It stays blocked until what did not complete is retried."
    } else {
        ""
    };
    match unmet.total {
        0 => format!("It waits for {}.", counted(job.details.after.len() as u64, "job")),
        _ => format!("It waits for {}.{outlook}", unmet.in_words()),
    }
}

/// Says why a job was cancelled because of `cause`.
pub(super) fn cancelled_by(cause: &JobRef, unmet: &Obstacles, when: &str) -> String {
    let known = unmet.first.iter().find(|other| other.job.id == cause.id);
    let end = match known.map(|other| other.status) {
        Some(None) => "was removed before it finished.",
        Some(Some(Status::Terminated)) => "gave up. Retrying that job brings this one back.",
        Some(Some(Status::Cancelled)) => "was cancelled. Retrying that job brings this one back.",
        _ => "did not complete.",
    };
    let label = known.cloned().unwrap_or_else(|| Obstacle::new(cause, None)).label;
    format!("It was cancelled {when}, because it waited for {label}, which {end}")
}
