//! Whether and how often a job runs again.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::text::quoted;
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
        match self {
            Self::Times(times) => serializer.serialize_u32(*times),
            _ => serializer.serialize_bool(*self == Self::Forever),
        }
    }
}

impl<'de> Deserialize<'de> for Repeat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer)?.to_string().parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Repeat {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Repeat".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["boolean", "integer"], "description": "Never, for ever, or this many more times."})
    }
}

impl Repeat {
    pub(crate) fn repeats(self) -> bool {
        !matches!(self, Self::Never | Self::Times(0))
    }
}
