//! `[alerts.NAME]`.

use std::time::Duration;

use jobdeck::{Error, QueueName, Result};
use jobdeck_admin::alerts::Rule;
use serde::Deserialize;

use super::secret::WebAddress;
use super::values::{count, duration, flag, name, share};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of the alert's settings")]
pub struct AlertConfig {
    pub webhook: WebAddress,
    /// Without it, the rule applies to each queue.
    pub queue: Option<QueueName>,
    /// Without it, the rule applies to each schedule.
    #[serde(default, deserialize_with = "name")]
    pub schedule: Option<String>,
    #[serde(default, rename = "for", deserialize_with = "duration")]
    patience: Option<Duration>,
    #[serde(default, deserialize_with = "share")]
    failure_rate: Option<f64>,
    #[serde(default, deserialize_with = "duration")]
    window: Option<Duration>,
    #[serde(default, deserialize_with = "count")]
    min_attempts: Option<u32>,
    #[serde(default, deserialize_with = "duration")]
    backlog_age: Option<Duration>,
    #[serde(default, deserialize_with = "flag")]
    no_worker: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    gave_up: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    workflow_failed: Option<bool>,
    #[serde(default, deserialize_with = "duration")]
    no_success_for: Option<Duration>,
}

/// What makes an alert fire.
#[derive(Debug, Clone, Copy)]
pub enum Trigger {
    Queue(Rule),
    GaveUp,
    WorkflowFailed,
    NoSuccessFor(Duration),
}

impl Trigger {
    pub fn name(self) -> &'static str {
        match self {
            Self::Queue(rule) => rule.name(),
            Self::GaveUp => "gave_up",
            Self::WorkflowFailed => "workflow_failed",
            Self::NoSuccessFor(_) => "no_success_for",
        }
    }
}

impl AlertConfig {
    /// How long the rule must hold before the alert fires.
    pub fn patience(&self) -> Duration {
        self.patience.unwrap_or_default()
    }

    pub fn trigger(&self) -> Result<Trigger> {
        for (key, is_given, rule, has_rule) in [
            ("window", self.window.is_some(), "failure_rate", self.failure_rate.is_some()),
            ("min_attempts", self.min_attempts.is_some(), "failure_rate", self.failure_rate.is_some()),
            ("schedule", self.schedule.is_some(), "no_success_for", self.no_success_for.is_some()),
        ] {
            if is_given && !has_rule {
                return Err(Error::invalid(format!("is only for {rule}")).within(key));
            }
        }
        let (window, min_attempts) =
            (self.window.unwrap_or(Duration::from_secs(300)), self.min_attempts.unwrap_or(5).into());
        if !(10..=600).contains(&window.as_secs()) {
            return Err(Error::invalid("must be from 10 seconds to 10 minutes").within("window"));
        }
        let if_on = |flag: Option<bool>, trigger: Trigger| (flag == Some(true)).then_some(trigger);
        let given = [
            self.failure_rate.map(|share| Trigger::Queue(Rule::FailureRate { share, window, min_attempts })),
            self.backlog_age.map(|age| Trigger::Queue(Rule::BacklogAge(age))),
            if_on(self.no_worker, Trigger::Queue(Rule::NoWorker)),
            if_on(self.gave_up, Trigger::GaveUp),
            if_on(self.workflow_failed, Trigger::WorkflowFailed),
            self.no_success_for.map(Trigger::NoSuccessFor),
        ];
        match Vec::from_iter(given.into_iter().flatten())[..] {
            [trigger] => Ok(trigger),
            [first, second, ..] => {
                Err(Error::invalid(format!("cannot go with {}; make an alert for each", first.name()))
                    .within(second.name()))
            }
            [] => Err(Error::invalid(
                "give one of failure_rate, backlog_age, no_worker = true, gave_up = true, workflow_failed = true and no_success_for",
            )),
        }
    }
}
