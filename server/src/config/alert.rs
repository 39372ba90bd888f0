//! `[alerts.NAME]`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jobdeck::QueueName;
use jobdeck_admin::alerts::Rule;
use serde::Deserialize;

use super::secret::WebAddress;
use super::values::{count, duration, flag, share};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of the alert's settings")]
pub struct AlertConfig {
    pub webhook: WebAddress,
    /// Without it, the rule applies to each queue.
    pub queue: Option<QueueName>,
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
}

impl AlertConfig {
    /// How long the rule must hold before the alert fires.
    pub fn patience(&self) -> Duration {
        self.patience.unwrap_or_default()
    }

    pub fn rule(&self) -> Result<Rule> {
        let has_rate_options = self.window.is_some() || self.min_attempts.is_some();
        ensure!(
            self.failure_rate.is_some() || !has_rate_options,
            "window and min_attempts are for failure_rate"
        );
        let window = self.window.unwrap_or(Duration::from_secs(300));
        ensure!((10..=600).contains(&window.as_secs()), "window must be from 10 seconds to 10 minutes");
        Ok(match (self.failure_rate, self.backlog_age, self.no_worker == Some(true)) {
            (Some(share), None, false) => {
                Rule::FailureRate { share, window, min_attempts: self.min_attempts.unwrap_or(5).into() }
            }
            (None, Some(age), false) => Rule::BacklogAge(age),
            (None, None, true) => Rule::NoWorker,
            _ => bail!("give one of failure_rate, backlog_age and no_worker = true"),
        })
    }
}
