use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::input::quoted;
use crate::{Error, Result};

/// Whether a job runs again after it completes or gives up. In JSON: `false`, `true` or a count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeat {
    /// Runs once.
    #[default]
    Never,
    /// Runs until it is cancelled.
    Forever,
    /// Runs this many more times after the first. Retries count as runs.
    Times(u32),
}

impl Repeat {
    pub(crate) fn to_value(self) -> Value {
        match self {
            Self::Never => false.into(),
            Self::Forever => true.into(),
            Self::Times(times) => times.into(),
        }
    }
}

impl FromStr for Repeat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "false" => Ok(Self::Never),
            "true" => Ok(Self::Forever),
            count => count.parse().map(Self::Times).map_err(|_| {
                Error::invalid(format!("{} is not true, false or a whole number of repeats", quoted(text)))
            }),
        }
    }
}

impl Serialize for Repeat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Repeat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer)?.to_string().parse().map_err(serde::de::Error::custom)
    }
}
