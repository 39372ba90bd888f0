//! A job's priority, and the number that is stored for it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Error, Result};

/// Which due job runs first. The order is claim order, so `Highest` is the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Priority {
    /// Stored as 10.
    Highest = 10,
    /// Stored as 20.
    High = 20,
    /// Stored as 30.
    Medium = 30,
    /// Stored as 40.
    #[default]
    Normal = 40,
    /// Stored as 50.
    Low = 50,
    /// Stored as 60.
    Lowest = 60,
}

impl Priority {
    /// Every priority, in claim order.
    pub const ALL: &[Self] =
        &[Self::Highest, Self::High, Self::Medium, Self::Normal, Self::Low, Self::Lowest];

    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Highest => "highest",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Normal => "normal",
            Self::Low => "low",
            Self::Lowest => "lowest",
        }
    }
}

/// The priority whose stored number this is.
pub fn from_number(number: i64) -> Option<Priority> {
    Priority::ALL.iter().copied().find(|priority| *priority as i64 == number)
}

/// Reads a name in any case, or a stored number.
impl FromStr for Priority {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        Self::ALL
            .iter()
            .copied()
            .find(|known| {
                known.as_str().eq_ignore_ascii_case(text) || text.parse() == Ok(f64::from(*known as u8))
            })
            .ok_or_else(|| {
                let known: Vec<String> = Self::ALL.iter().map(|p| format!("{p} ({})", *p as u8)).collect();
                Error::invalid(format!("{} is not a priority; use {}", quoted(text), known.join(", ")))
            })
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
