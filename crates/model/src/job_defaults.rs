//! The settings that a queue can give its new jobs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Priority, Repeat, RetryBackoff, Settings, time};

/// A queue's defaults as they are stored, with durations in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobDefaults {
    priority: Option<Priority>,
    timeout: Option<u64>,
    retry_max: Option<u32>,
    retry_delay: Option<u64>,
    backoff: Option<RetryBackoff>,
    repeat: Option<Repeat>,
    repeat_delay: Option<u64>,
}

impl JobDefaults {
    pub fn of(settings: &Settings) -> Self {
        let ms = |duration: Duration| time::ms(duration).unsigned_abs();
        Self {
            priority: settings.priority,
            timeout: settings.timeout.map(ms),
            retry_max: settings.retry_max,
            retry_delay: settings.retry_delay.map(ms),
            backoff: settings.backoff,
            repeat: settings.repeat,
            repeat_delay: settings.repeat_delay.map(ms),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Gives `settings` each of these that it lacks.
    pub fn fill(self, settings: Settings) -> Settings {
        Settings {
            priority: settings.priority.or(self.priority),
            timeout: settings.timeout.or(self.timeout.map(Duration::from_millis)),
            retry_max: settings.retry_max.or(self.retry_max),
            retry_delay: settings.retry_delay.or(self.retry_delay.map(Duration::from_millis)),
            backoff: settings.backoff.or(self.backoff),
            repeat: settings.repeat.or(self.repeat),
            repeat_delay: settings.repeat_delay.or(self.repeat_delay.map(Duration::from_millis)),
            ..settings
        }
    }
}
