//! Times and durations in whole milliseconds, the finest that RethinkDB and JavaScript keep.

use std::time::Duration;

use chrono::{DateTime, Utc};

pub(crate) type Time = DateTime<Utc>;

/// The end of the year 9999. RFC 3339 and RethinkDB both stop there.
pub(crate) const LATEST_MS: i64 = 253_402_300_799_999;

pub(crate) fn from_ms(ms: i64) -> Time {
    DateTime::from_timestamp_millis(ms.clamp(0, LATEST_MS)).unwrap_or_default()
}

pub(crate) fn whole_ms(time: Time) -> Time {
    from_ms(time.timestamp_millis())
}

pub(crate) fn whole_ms_of(duration: Duration) -> Duration {
    Duration::from_millis(ms(duration).unsigned_abs())
}

pub(crate) fn ms(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

pub(crate) fn after(time: Time, duration: Duration) -> Time {
    from_ms(time.timestamp_millis().saturating_add(ms(duration)))
}

pub(crate) fn before(time: Time, duration: Duration) -> Time {
    from_ms(time.timestamp_millis().saturating_sub(ms(duration)))
}

/// Zero if `to` is not later.
pub(crate) fn between(from: Time, to: Time) -> Duration {
    (to - from).to_std().unwrap_or_default()
}

pub(crate) mod as_ms {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(super::ms(*duration))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}
