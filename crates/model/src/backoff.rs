//! How the wait before a retry grows from one retry to the next.

use serde::{Deserialize, Serialize};

/// How the wait before a retry grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RetryBackoff {
    /// The retry delay, times the retries already used. So the first retry is at once.
    #[default]
    Linear,
    /// The retry delay, doubled for each retry already used, up to a day. Each wait is shortened by up to half,
    /// differently for each job, so that jobs which failed together do not return together.
    Exponential,
}

named_choices!(RetryBackoff: Linear = "linear", Exponential = "exponential");
