//! A queue's limit on how fast attempts may start.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::time::as_ms;
use crate::{Error, Result, input, time};

/// The most attempts that start in any period of a given length, in all processes together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RateLimit {
    /// How many.
    pub jobs: u32,
    /// The period.
    #[serde(with = "as_ms")]
    #[cfg_attr(feature = "schema", schemars(with = "u64"))]
    pub per: Duration,
}

impl RateLimit {
    /// Fails unless both are above zero.
    pub fn new(jobs: u32, per: Duration) -> Result<Self> {
        let per = time::checked_duration(per)?;
        if jobs == 0 || per.is_zero() {
            return Err(Error::invalid("the jobs and the period must both be above 0"));
        }
        Ok(Self { jobs, per })
    }
}

/// Reads `10/s`, `100 per minute` or `5/30s`.
impl FromStr for RateLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (jobs, period) = (text.split_once('/'))
            .or_else(|| text.to_ascii_lowercase().find("per").map(|at| (&text[..at], &text[at + 3..])))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "{} is not a rate; write it like \"10/s\" or \"100/5min\"",
                    quoted(text)
                ))
            })?;
        let one = if period.trim_start().starts_with(char::is_alphabetic) { "1" } else { "" };
        Self::new(input::count(jobs)?, input::typed_duration(&format!("{one}{}", period.trim()))?)
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} per {}", self.jobs, humantime::format_duration(self.per))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_read_as_people_type_them() {
        for text in ["100/m", " 100 / 1 Min ", "100 Per minute", "100/60s", "100 per 1m"] {
            assert_eq!(text.parse(), RateLimit::new(100, Duration::from_secs(60)), "{text}");
        }
        for (text, cause) in
            [("100", "not a rate"), ("0/s", "above 0"), ("5/10", "Add a unit"), ("x/s", "whole")]
        {
            assert!(text.parse::<RateLimit>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
