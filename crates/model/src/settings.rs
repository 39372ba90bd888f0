//! The settings of one job. Each setting's line here gives its name in requests, its reader and its description in
//! OpenAPI.

use std::time::Duration;

use crate::request::request;
use crate::text::check_label;
use crate::time::checked_duration;
use crate::{
    Error, JobState, Priority, Repeat, Result, RetryBackoff, Start, Time, details, group, job, limits, time,
};

request! {
    /// What someone chose for a job. The rest comes from defaults, or stays as it is.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Settings {
        /// A label to find the job by.
        "name" like "Welcome email" => pub name: Option<String>,
        /// highest, high, medium, normal, low or lowest; or 10 to 60.
        "priority" like "high" => pub priority: Option<Priority>,
        /// How long from now it is due: milliseconds, or text such as `90s`.
        "delay" like "90s" => pub delay: Option<Duration>,
        /// When it is due, with a time zone.
        "dateEnable" like "2030-01-31T09:00:00Z" => pub date_enable: Option<Time>,
        /// How long an attempt may go without reporting progress, or `none`.
        "timeout" like "5m" => pub timeout: Option<Duration>,
        /// Retries after the first attempt.
        "retryMax" like 3 => pub retry_max: Option<u32>,
        /// What the back-off works from.
        "retryDelay" like "10m" => pub retry_delay: Option<Duration>,
        /// How the wait before a retry grows.
        "backoff" like "linear" => pub backoff: Option<RetryBackoff>,
        /// For ever, or this many more times.
        "repeat" => pub repeat: Option<Repeat>,
        /// The wait between repeats.
        "repeatDelay" like "1h" => pub repeat_delay: Option<Duration>,
        /// Any text of up to 256 bytes, such as a customer. Groups take turns. Blank text means none.
        "group" like "acme" => pub group: Option<String>,
        /// Up to 20 short texts to find the job by.
        "tags" like ["beta"] => pub tags: Option<Vec<String>>,
    }
}

impl Settings {
    /// Whether it makes a job repeat.
    pub fn repeats(&self) -> bool {
        self.repeat.is_some_and(Repeat::repeats)
    }

    /// The tags without spaces around them, blanks or doubles.
    pub fn tidy_tags(&self) -> Option<Vec<String>> {
        let given: Vec<&str> = self.tags.as_ref()?.iter().map(|tag| tag.trim()).collect();
        let is_new = |(at, tag): &(usize, &&str)| !tag.is_empty() && !given[..*at].contains(tag);
        Some(given.iter().enumerate().filter(is_new).map(|(_, tag)| (*tag).to_owned()).collect())
    }

    /// The group to give a job, which is `Some(None)` to take it out of its group.
    pub fn tidy_group(&self) -> Option<Option<&str>> {
        self.group.as_deref().map(|text| group::name(text).unwrap_or_default())
    }

    /// All of a job's settings, other than its due time.
    pub fn of(job: &JobState) -> Self {
        Self {
            name: Some(job.name.clone()),
            priority: Some(job.priority),
            delay: None,
            date_enable: None,
            timeout: Some(job.timeout),
            retry_max: Some(job.retry_max),
            retry_delay: Some(job.retry_delay),
            backoff: Some(job.backoff),
            repeat: Some(job.repeat),
            repeat_delay: Some(job.repeat_delay),
            group: Some(job.details.group.clone().unwrap_or_default()),
            tags: Some(job.details.tags.clone()),
        }
    }

    pub fn check(&self) -> Result<()> {
        check_label("name", self.name.as_deref())?;
        self.group.as_deref().map(group::name).transpose()?;
        let tags: &[String] = self.tags.as_deref().unwrap_or_default();
        if tags.len() > limits::TAGS || tags.iter().any(|tag| tag.trim().len() > limits::TAG_BYTES) {
            let cause = format!("the limit is {} tags of {} bytes each", limits::TAGS, limits::TAG_BYTES);
            return Err(Error::invalid(cause).within("tags"));
        }
        if self.timeout.is_some_and(|timeout| timeout < Duration::from_millis(1)) {
            return Err(Error::invalid("must be at least 1 ms").within("timeout"));
        }
        for (field, duration) in
            [("timeout", self.timeout), ("retryDelay", self.retry_delay), ("repeatDelay", self.repeat_delay)]
        {
            duration.map(checked_duration).transpose().map_err(|error| error.within(field))?;
        }
        Start::either(self.delay, self.date_enable)?.map_or(Ok(()), Start::check)
    }

    /// Tidies and checks settings that were read from a request.
    pub(crate) fn tidied(self) -> Result<Self> {
        let settings = Self { name: self.name.map(|name| name.trim().to_owned()), ..self };
        settings.check().map(|()| settings)
    }

    /// Gives the job each setting that is there. A delay counts from `now`.
    pub fn apply_to(&self, job: &mut JobState, now: Time) {
        if self.name.is_some() {
            job.name = job::name_or_id(self.name.clone(), job.id);
        }
        let start = self.delay.map(Start::After).or(self.date_enable.map(Start::At));
        job.date_enable = start.map_or(job.date_enable, |start| start.resolve(now));
        job.priority = self.priority.unwrap_or(job.priority);
        job.timeout = self.timeout.map_or(job.timeout, time::whole_ms_of);
        job.retry_max = self.retry_max.unwrap_or(job.retry_max);
        job.retry_delay = self.retry_delay.map_or(job.retry_delay, time::whole_ms_of);
        job.backoff = self.backoff.unwrap_or(job.backoff);
        job.repeat = self.repeat.unwrap_or(job.repeat);
        job.repeat_delay = self.repeat_delay.map_or(job.repeat_delay, time::whole_ms_of);
        if let Some(group) = self.tidy_group().filter(|group| *group != job.details.group.as_deref()) {
            details::fields_mut(job).group = group.map(str::to_owned);
        }
        if let Some(tags) = self.tidy_tags().filter(|tags| *tags != job.details.tags) {
            details::fields_mut(job).tags = tags;
        }
    }
}

/// The setters for the settings that a queue can have defaults for, on a type with a `settings` field.
macro_rules! default_setters {
    () => {
        $crate::settings::default_setters! {
            /// Which due job runs first. The default is normal.
            priority(priority: $crate::Priority)
            /// How long an attempt may go without reporting progress. The default is 5 minutes, and
            /// [`NO_TIMEOUT`](crate::limits::NO_TIMEOUT) is none.
            timeout(timeout: std::time::Duration)
            /// Retries after the first attempt. The default is 3.
            retry_max(retries: u32)
            /// What the [`backoff`](Self::backoff) works from. The default is 10 minutes.
            retry_delay(delay: std::time::Duration)
            /// How the wait before a retry grows. The default is linear.
            backoff(backoff: $crate::RetryBackoff)
            /// Whether the job runs again after it completes or gives up. By default it does not.
            repeat(repeat: $crate::Repeat)
            /// The wait between repeats. The default is 5 minutes.
            repeat_delay(delay: std::time::Duration)
        }
    };
    ($($(#[$doc:meta])* $setting:ident($value:ident: $type:ty))+) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $setting(mut self, $value: $type) -> Self {
            self.settings.$setting = Some($value);
            self
        }
    )+};
}

/// The setters for all of one job's settings.
macro_rules! job_setters {
    () => {
        $crate::settings::default_setters!();

        /// A label to find the job by.
        #[must_use]
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.settings.name = Some(name.into());
            self
        }

        /// Any text of up to 256 bytes, such as a customer or a host. Groups take turns, and each has limits of its own.
        /// Blank text means none.
        #[must_use]
        pub fn group(mut self, group: impl Into<String>) -> Self {
            self.settings.group = Some(group.into());
            self
        }

        /// Up to 20 short texts to find the job by.
        #[must_use]
        pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.settings.tags = Some(tags.into_iter().map(Into::into).collect());
            self
        }

        /// Starts no sooner than this long from now, by the store's clock.
        #[must_use]
        pub fn delay(mut self, delay: std::time::Duration) -> Self {
            (self.settings.delay, self.settings.date_enable) = (Some(delay), None);
            self
        }

        /// Starts no sooner than `date`.
        #[must_use]
        pub fn at(mut self, date: chrono::DateTime<chrono::Utc>) -> Self {
            (self.settings.delay, self.settings.date_enable) = (None, Some(date));
            self
        }
    };
}

pub(crate) use default_setters;
pub(crate) use job_setters;
