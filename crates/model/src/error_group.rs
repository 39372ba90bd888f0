//! Groups of jobs that failed with the same cause, as the API and the pages show them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::JobId;

/// The jobs whose errors are alike but for ids, numbers and addresses.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ErrorGroup {
    /// The error, with `#` for an id or number and `<address>` for an address.
    pub message: String,
    /// Jobs whose latest failure this is.
    pub count: u64,
    /// Those that gave up.
    pub terminated: u64,
    /// Those that repeat.
    pub repeating: u64,
    /// The earliest of those failures.
    pub first_seen: DateTime<Utc>,
    /// The latest.
    pub last_seen: DateTime<Utc>,
    /// The search that lists these jobs.
    pub search: String,
    /// The failures in equal stretches from `trendSince` until now.
    pub trend: Vec<u32>,
    /// The same for all of a queue's groups.
    pub trend_since: DateTime<Utc>,
    /// The job that failed last.
    pub sample: ErrorSample,
}

/// One job of an error group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErrorSample {
    /// The job.
    pub id: JobId,
    /// Its name.
    pub name: String,
    /// Its error, word for word.
    pub error: String,
    /// That error's stack.
    pub stack: Option<String>,
    /// Its failures in a row, as far as its log goes back.
    pub streak: u64,
}
