//! Times and durations in whole milliseconds, which is the finest that every store and JavaScript keep.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::{Error, Result, limits};

pub type Time = DateTime<Utc>;

/// The end of the year 9999. RFC 3339 and RethinkDB both stop there.
pub const LATEST_MS: i64 = 253_402_300_799_999;

pub fn from_ms(ms: i64) -> Time {
    DateTime::from_timestamp_millis(ms.clamp(0, LATEST_MS)).unwrap_or_default()
}

pub fn whole_ms(time: Time) -> Time {
    from_ms(time.timestamp_millis())
}

pub fn whole_ms_of(duration: Duration) -> Duration {
    Duration::from_millis(ms(duration).unsigned_abs())
}

pub fn ms(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

pub fn after(time: Time, duration: Duration) -> Time {
    from_ms(time.timestamp_millis().saturating_add(ms(duration)))
}

pub fn before(time: Time, duration: Duration) -> Time {
    from_ms(time.timestamp_millis().saturating_sub(ms(duration)))
}

/// Returns the time from `from` to `to`, or zero if `to` is not later.
pub fn between(from: Time, to: Time) -> Duration {
    (to - from).to_std().unwrap_or_default()
}

pub mod as_ms {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(crate::time::ms(*duration))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}

/// Refuses a duration past the limit, and rounds any other.
pub fn checked_duration(duration: Duration) -> Result<Duration> {
    if duration > limits::LONGEST_DURATION {
        return Err(Error::invalid("is longer than the limit of 100 years"));
    }
    Ok(whole_ms_of(duration))
}

/// Refuses a date that not every store can hold, and rounds any other.
pub fn checked_date(date: DateTime<Utc>) -> Result<DateTime<Utc>> {
    if !(0..=LATEST_MS).contains(&date.timestamp_millis()) {
        return Err(Error::invalid(format!("{date} is outside the years 1970 to 9999")));
    }
    Ok(whole_ms(date))
}

/// When a job may start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Counted from the store's clock, at the moment of the write.
    After(Duration),
    At(Time),
}

impl Start {
    /// Takes a request's `delay` and `dateEnable`, which exclude each other.
    pub fn either(delay: Option<Duration>, date: Option<Time>) -> Result<Option<Self>> {
        match (delay, date) {
            (Some(_), Some(_)) => Err(Error::invalid("give delay or dateEnable, not both").within("delay")),
            _ => Ok(delay.map(Self::After).or(date.map(Self::At))),
        }
    }

    /// Like [`either`](Self::either), for a request that must have one of the two.
    pub fn required(delay: Option<Duration>, date: Option<Time>) -> Result<Self> {
        Self::either(delay, date)?.ok_or_else(|| Error::invalid("give delay or dateEnable").within("delay"))
    }

    pub fn resolve(self, now: Time) -> Time {
        match self {
            Self::After(delay) => after(now, delay),
            Self::At(date) => whole_ms(date),
        }
    }

    pub fn check(self) -> Result<()> {
        match self {
            Self::After(delay) => checked_duration(delay).map(drop).map_err(|error| error.within("delay")),
            Self::At(date) => checked_date(date).map(drop).map_err(|error| error.within("dateEnable")),
        }
    }
}
