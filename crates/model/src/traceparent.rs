//! The `traceparent` of [W3C Trace Context](https://www.w3.org/TR/trace-context/).

use std::fmt;
use std::num::{NonZeroU64, NonZeroU128};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::request::request_fields;
use crate::text::quoted;
use crate::{Error, Result};

const SAMPLED: u8 = 0b01;
/// Sampled and random. The standard says to clear any other flag before passing it on.
const KNOWN_FLAGS: u8 = 0b11;

/// A span of a distributed trace, as in `00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", inline))]
#[serde(try_from = "String", into = "String")]
pub struct Traceparent {
    trace_id: NonZeroU128,
    span_id: NonZeroU64,
    flags: u8,
}

impl Traceparent {
    /// `None` if either id is zero, which no trace or span has.
    pub fn new(trace_id: u128, span_id: u64, flags: u8) -> Option<Self> {
        Some(Self {
            trace_id: NonZeroU128::new(trace_id)?,
            span_id: NonZeroU64::new(span_id)?,
            flags: flags & KNOWN_FLAGS,
        })
    }

    /// The trace's id.
    pub fn trace_id(self) -> u128 {
        self.trace_id.get()
    }

    /// The span's id.
    pub fn span_id(self) -> u64 {
        self.span_id.get()
    }

    /// The trace flags.
    pub fn flags(self) -> u8 {
        self.flags
    }

    /// Whether the span is being recorded.
    pub fn is_sampled(self) -> bool {
        self.flags & SAMPLED != 0
    }
}

fn parse(text: &str) -> Option<Traceparent> {
    let mut parts = text.split('-');
    let mut next_number = |digits: usize| {
        let is_lower_hex = |part: &&str| part.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        u128::from_str_radix(parts.next().filter(|part| part.len() == digits).filter(is_lower_hex)?, 16).ok()
    };
    let (version, trace_id, span_id, flags) =
        (next_number(2)?, next_number(32)?, next_number(16)?, next_number(2)?);
    // A later version may have more parts.
    if version == 0xff || (version == 0 && parts.next().is_some()) {
        return None;
    }
    Traceparent::new(trace_id, span_id.try_into().ok()?, flags.try_into().ok()?)
}

impl FromStr for Traceparent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a W3C traceparent, 00-TRACE-SPAN-FLAGS in lower-case hex",
                quoted(text)
            ))
        })
    }
}

impl fmt::Display for Traceparent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}

impl TryFrom<String> for Traceparent {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Traceparent> for String {
    fn from(traceparent: Traceparent) -> Self {
        traceparent.to_string()
    }
}

request_fields! {
    Traceparent: String = str::parse;
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: &str = "0bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7";

    #[test]
    fn it_is_read_as_the_standard_says() {
        let read = |text: String| text.parse::<Traceparent>().ok().map(String::from);
        for (text, flags) in [
            (format!(" 00-{IDS}-01\t"), "01"),
            (format!("00-{IDS}-fe"), "02"),
            (format!("cc-{IDS}-00-more"), "00"),
        ] {
            assert_eq!(read(text), Some(format!("00-{IDS}-{flags}")));
        }
        for malformed in [
            format!("00-{IDS}"),
            format!("00-{IDS}-01-more"),
            format!("cc-{IDS}-01.more"),
            format!("ff-{IDS}-01"),
            format!("00-{IDS}-+1"),
            format!("00-{}-01", IDS.to_uppercase()),
            format!("00-{}-00f067aa0ba902b7-01", "0".repeat(32)),
            format!("00-{}-{}-01", "1".repeat(32), "0".repeat(16)),
        ] {
            assert_eq!(read(malformed), None);
        }
    }
}
