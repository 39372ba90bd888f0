//! Numbers and times in words, for pages, explanations and the command line alike.

use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::{JobState, Pause, Status};

/// Writes a number with commas between the thousands.
pub fn number(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

const UNITS: [(u128, &str); 5] = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];

fn in_units(mut ms: u128, units: &[(u128, &str)]) -> String {
    let mut parts: Vec<String> = Vec::new();
    for (size, unit) in units {
        if ms >= *size {
            parts.push(format!("{}{unit}", ms / size));
        }
        ms %= size;
    }
    if parts.is_empty() { "0s".to_owned() } else { parts.join(" ") }
}

/// Writes a duration exactly, so that it reads back as the same duration.
pub fn exact_duration(duration: Duration) -> String {
    in_units(duration.as_millis(), &UNITS)
}

/// Writes a length of time in its two largest units, and no finer than seconds.
pub fn span(ms: i64) -> String {
    let ms = u128::from(ms.unsigned_abs());
    match UNITS.iter().position(|(size, _)| ms >= *size) {
        Some(largest @ ..3) => in_units(ms, &UNITS[largest..largest + 2]),
        _ => in_units(ms, &UNITS[3..4]),
    }
}

/// Like [`span`], but finer for short times.
pub fn run_time(ms: i64) -> String {
    match ms {
        ..1000 => format!("{}ms", ms.max(0)),
        1000..10_000 => format!("{:.1}s", ms as f64 / 1000.0),
        _ => span(ms),
    }
}

pub fn relative(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    match (time - now).num_milliseconds() {
        ahead @ 1000.. => format!("in {}", span(ahead)),
        behind @ ..=-1000 => format!("{} ago", span(behind)),
        _ => "just now".to_owned(),
    }
}

/// Returns a warning if the delay from `from` to `due` looks like a Unix time in milliseconds, given by mistake.
pub fn delay_slip(from: DateTime<Utc>, due: DateTime<Utc>) -> Option<String> {
    let meant = DateTime::from_timestamp_millis((due - from).num_milliseconds())?;
    ((meant - from).num_days().abs() < 2 * 365).then(|| {
        format!(
            "Its delay looks like a Unix time in milliseconds, {}, and not a length of time.",
            meant.format("%F %R UTC")
        )
    })
}

pub fn pause(pause: &Pause, now: DateTime<Utc>) -> String {
    let until = pause.until.map(|until| format!(", resumes {}", relative(until, now))).unwrap_or_default();
    let why = pause.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let by = pause.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
    format!("Paused {}{by}{until}{why}", relative(pause.since, now))
}

/// The current or last try, of how many there may be.
pub fn tries(job: &JobState) -> String {
    let used = u64::from(job.retry_count);
    let tried = if job.status == Status::Failed { used } else { (used + 1).min(job.process_count.into()) };
    // An edit can lower the retries below those already used.
    format!("{tried}/{}", used.max(job.retry_max.into()) + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_duration_reads_back() {
        for ms in [0, 1, 1500, 300_000, 90_061_001] {
            let duration = Duration::from_millis(ms);
            assert_eq!(crate::input::duration(&exact_duration(duration)), Ok(duration));
        }
    }

    #[test]
    fn figures_are_short() {
        assert_eq!([59_999, 61_500, 3_600_000, -90_061_001].map(span), ["59s", "1m 1s", "1h", "1d 1h"]);
        assert_eq!([39, 1250, 12_500].map(run_time), ["39ms", "1.2s", "12s"]);
        assert_eq!([7, 1005, 1_000_000].map(number), ["7", "1,005", "1,000,000"]);
    }
}
