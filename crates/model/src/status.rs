//! A job's statuses, and the filters by which lists select them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Error, Result};

/// Where a job is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Runs once its `date_enable` has come and a worker is free.
    Waiting,
    /// A worker holds it.
    Active,
    /// It succeeded.
    Completed,
    /// The last attempt failed, and there will be another.
    Failed,
    /// The last attempt failed, and no retries are left.
    Terminated,
    /// Someone cancelled it.
    Cancelled,
    /// It waits for other jobs.
    Blocked,
}

pub const ALL: [Status; 7] = [
    Status::Waiting,
    Status::Blocked,
    Status::Active,
    Status::Completed,
    Status::Failed,
    Status::Terminated,
    Status::Cancelled,
];
/// The statuses in which a worker takes a job once it is due. Stores build their queries from these lists.
pub const PENDING: [Status; 2] = [Status::Waiting, Status::Failed];
pub const FINISHED: [Status; 3] = [Status::Completed, Status::Cancelled, Status::Terminated];

/// Reads a name exactly as a store holds it.
pub fn from_stored(text: &str) -> Result<Status> {
    ALL.into_iter()
        .find(|status| status.as_str() == text)
        .ok_or_else(|| Error::invalid(format!("{} is not a status", quoted(text))))
}

impl Status {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Active => "active",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Terminated => "terminated",
            Self::Cancelled => "cancelled",
            Self::Blocked => "blocked",
        }
    }

    /// Whether the job will run no more unless it is retried.
    pub fn is_finished(self) -> bool {
        FINISHED.contains(&self)
    }

    /// Whether a worker takes the job once it is due.
    pub fn is_pending(self) -> bool {
        PENDING.contains(&self)
    }

    /// Whether the job can be delayed.
    pub fn can_delay(self) -> bool {
        self.is_pending() || self == Self::Blocked
    }

    /// Whether the job can be cancelled.
    pub fn can_cancel(self) -> bool {
        !self.is_finished()
    }

    /// Whether the job can be retried.
    pub fn can_retry(self) -> bool {
        self.is_finished() || self == Self::Failed
    }

    /// Whether the job can be edited.
    pub fn can_edit(self) -> bool {
        self != Self::Active
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The part of a queue that a list shows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StatusFilter {
    /// Every job, the newest first.
    #[default]
    All,
    /// Waiting and due, the longest due first.
    Ready,
    /// Waiting and not yet due, the soonest first.
    Scheduled,
    /// One status. Waiting and failed jobs come soonest first, the others latest first.
    Only(Status),
    /// Rows that are no valid job.
    Unreadable,
}

impl StatusFilter {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Ready => "ready",
            Self::Scheduled => "scheduled",
            Self::Only(status) => status.as_str(),
            Self::Unreadable => "unreadable",
        }
    }
}

/// Reads a name in any case. Blank text means all.
impl FromStr for StatusFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(Self::All);
        }
        let known = [Self::All, Self::Ready, Self::Scheduled]
            .into_iter()
            .chain(ALL.map(Self::Only))
            .chain([Self::Unreadable]);
        known.clone().find(|filter| filter.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let names: Vec<&str> = known.map(Self::as_str).collect();
            Error::invalid(format!("{} is not a status; use {}", quoted(text), names.join(", ")))
        })
    }
}
