//! `env`: the variables that a queue's command gets besides the server's.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::secret::Secret;

pub type Environment = BTreeMap<Name, Value>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match name.is_empty() || name.contains(|c: char| c == '=' || c.is_whitespace() || c.is_control()) {
            true => Err("a variable's name cannot be empty, or have a space or = in it"),
            false => Ok(Self(name)),
        }
    }
}

/// Any form of a [`Secret`], or a whole number or boolean, which stands for its text.
#[derive(Debug, Clone)]
pub struct Value(pub Secret);

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match toml::Value::deserialize(deserializer)? {
            // As a number, 3.10 has already become 3.1.
            toml::Value::Float(_) => return Err(D::Error::custom("put a number with a point in quotes")),
            plain @ (toml::Value::Integer(_) | toml::Value::Boolean(_)) => plain.to_string().into(),
            other => other,
        };
        let value = Secret::deserialize(written).map_err(|error| D::Error::custom(error.message()))?;
        match value.expose().contains('\0') {
            true => Err(D::Error::custom("a variable's value cannot have a NUL in it")),
            false => Ok(Self(value)),
        }
    }
}
