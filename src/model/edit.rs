use std::time::Duration;

use chrono::{DateTime, Utc};

use super::input::{checked_date, checked_duration};
use super::time::{self, Time};
use super::{Json, Priority, Repeat, RetryBackoff, limits};
use crate::{Error, Result};

/// When a job may start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// Counted from the store's clock, at the moment of the write.
    After(Duration),
    At(Time),
}

impl Start {
    pub(crate) fn resolve(self, now: Time) -> Time {
        match self {
            Self::After(delay) => time::after(now, delay),
            Self::At(date) => time::whole_ms(date),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::After(delay) => checked_duration(delay).map(drop).map_err(|error| error.within("delay")),
            Self::At(date) => checked_date(date).map(drop).map_err(|error| error.within("dateEnable")),
        }
    }
}

/// What someone chose for a job. The rest comes from defaults, or stays as it is.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) name: Option<String>,
    pub(crate) priority: Option<Priority>,
    pub(crate) start: Option<Start>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry_max: Option<u32>,
    pub(crate) retry_delay: Option<Duration>,
    pub(crate) backoff: Option<RetryBackoff>,
    pub(crate) repeat: Option<Repeat>,
    pub(crate) repeat_delay: Option<Duration>,
}

pub(crate) fn check_label(field: &str, label: Option<&str>) -> Result<()> {
    if label.is_some_and(|label| label.len() > limits::NAME_BYTES) {
        let cause = format!("longer than the limit of {} bytes", limits::NAME_BYTES);
        return Err(Error::invalid(cause).within(field));
    }
    Ok(())
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        check_label("name", self.name.as_deref())?;
        if self.timeout.is_some_and(|timeout| timeout < Duration::from_millis(1)) {
            return Err(Error::invalid("must be at least 1 ms").within("timeout"));
        }
        for (field, duration) in
            [("timeout", self.timeout), ("retryDelay", self.retry_delay), ("repeatDelay", self.repeat_delay)]
        {
            duration.map(checked_duration).transpose().map_err(|error| error.within(field))?;
        }
        self.start.map_or(Ok(()), Start::check)
    }
}

/// The setters for the settings that a queue can have defaults for, on a type with a `settings` field.
macro_rules! policy_setters {
    () => {
        /// Which due job runs first. The default is normal.
        #[must_use]
        pub fn priority(mut self, priority: $crate::Priority) -> Self {
            self.settings.priority = Some(priority);
            self
        }

        /// How long an attempt may go without reporting progress. The default is 5 minutes.
        #[must_use]
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.settings.timeout = Some(timeout);
            self
        }

        /// Retries after the first attempt. The default is 3.
        #[must_use]
        pub fn retry_max(mut self, retries: u32) -> Self {
            self.settings.retry_max = Some(retries);
            self
        }

        /// What the [`backoff`](Self::backoff) works from. The default is 10 minutes.
        #[must_use]
        pub fn retry_delay(mut self, delay: std::time::Duration) -> Self {
            self.settings.retry_delay = Some(delay);
            self
        }

        /// How the wait before a retry grows. The default is linear.
        #[must_use]
        pub fn backoff(mut self, backoff: $crate::RetryBackoff) -> Self {
            self.settings.backoff = Some(backoff);
            self
        }

        /// Whether the job runs again after it completes or gives up. By default it does not.
        #[must_use]
        pub fn repeat(mut self, repeat: $crate::Repeat) -> Self {
            self.settings.repeat = Some(repeat);
            self
        }

        /// The wait between repeats. The default is 5 minutes.
        #[must_use]
        pub fn repeat_delay(mut self, delay: std::time::Duration) -> Self {
            self.settings.repeat_delay = Some(delay);
            self
        }
    };
}

/// The setters for all of one job's settings.
macro_rules! job_setters {
    () => {
        $crate::model::edit::policy_setters!();

        /// A label to find the job by.
        #[must_use]
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.settings.name = Some(name.into());
            self
        }

        /// Starts no sooner than this long from now, by the store's clock.
        #[must_use]
        pub fn delay(mut self, delay: Duration) -> Self {
            self.settings.start = Some(Start::After(delay));
            self
        }

        /// Starts no sooner than `date`.
        #[must_use]
        pub fn at(mut self, date: DateTime<Utc>) -> Self {
            self.settings.start = Some(Start::At(date));
            self
        }
    };
}

pub(crate) use {job_setters, policy_setters};

/// Changes to a job. Whatever is not set stays as it is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Edit {
    pub(crate) payload: Option<Json>,
    pub(crate) settings: Settings,
    pub(crate) version: Option<String>,
}

impl Edit {
    /// Changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the whole payload.
    #[must_use]
    pub fn payload(self, payload: Json) -> Self {
        Self { payload: Some(payload), ..self }
    }

    /// Applies only if the job still has this [`JobState::version`](super::JobState::version).
    #[must_use]
    pub fn if_version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    job_setters!();
}
