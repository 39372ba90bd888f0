//! `[queues.NAME]` and `[defaults]`, which have the same keys.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jobdeck::internals::{Preset, check_concurrency};
use jobdeck::{Error, Priority, QueueOptions, RateLimit, Repeat, Result, RetryBackoff};
use serde::Deserialize;

use super::environment::Environment;
use super::retention::RetentionConfig;
use super::secret::{Secret, WebAddress};
use super::values::{
    codes, command, concurrency, count, duration, flag, job_limit, parsed, rate_limit, set, timeout,
};
use crate::command::Spec;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of the queue's settings")]
pub struct QueueConfig {
    #[serde(deserialize_with = "concurrency")]
    pub concurrency: Option<usize>,
    #[serde(deserialize_with = "command")]
    command: Option<(String, Vec<String>)>,
    #[serde(deserialize_with = "flag")]
    terminal: Option<bool>,
    env: Environment,
    workdir: Option<PathBuf>,
    pub webhook: Option<WebAddress>,
    webhook_secret: Option<Secret>,
    #[serde(deserialize_with = "codes")]
    give_up_on: Option<Vec<u16>>,
    #[serde(deserialize_with = "parsed")]
    priority: Option<Priority>,
    #[serde(deserialize_with = "timeout")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "count")]
    retry_max: Option<u32>,
    #[serde(deserialize_with = "duration")]
    retry_delay: Option<Duration>,
    #[serde(deserialize_with = "parsed")]
    repeat: Option<Repeat>,
    #[serde(deserialize_with = "duration")]
    repeat_delay: Option<Duration>,
    #[serde(deserialize_with = "parsed")]
    backoff: Option<RetryBackoff>,
    #[serde(deserialize_with = "rate_limit")]
    rate_limit: Option<Option<RateLimit>>,
    #[serde(deserialize_with = "job_limit")]
    group_concurrency: Option<Option<u32>>,
    #[serde(deserialize_with = "rate_limit")]
    group_rate_limit: Option<Option<RateLimit>>,
    #[serde(deserialize_with = "flag")]
    group_order: Option<bool>,
    #[serde(deserialize_with = "job_limit")]
    max_active: Option<Option<u32>>,
    redact: Option<Vec<String>>,
    #[serde(deserialize_with = "count")]
    limit_job_logs: Option<u32>,
    remove_finished_jobs: Option<RetentionConfig>,
    #[serde(deserialize_with = "flag")]
    pub(super) share_defaults: Option<bool>,
    #[serde(deserialize_with = "flag")]
    pub fence_node_workers: Option<bool>,
    #[serde(deserialize_with = "flag")]
    node_indexes: Option<bool>,
    /// The retention of `[defaults]`, which still holds for the statuses that the queue's own leaves out.
    #[serde(skip)]
    inherited_retention: Option<RetentionConfig>,
    /// Its options before it took any from `[defaults]`.
    #[serde(skip)]
    own: Option<QueueOptions>,
}

impl QueueConfig {
    /// Takes from `defaults` each key that the queue lacks. Variables and paths to redact add up.
    pub(super) fn or(self, defaults: Self) -> Self {
        let own = Some(self.options());
        let has_one_retention = matches!(self.remove_finished_jobs, Some(RetentionConfig::All(_)));
        let redact = match (defaults.redact, self.redact) {
            (Some(all), Some(own)) => {
                Some(all.iter().chain(own.iter().filter(|path| !all.contains(path))).cloned().collect())
            }
            (all, own) => own.or(all),
        };
        Self {
            command: self.command,
            webhook: self.webhook,
            env: defaults.env.into_iter().chain(self.env).collect(),
            redact,
            remove_finished_jobs: self.remove_finished_jobs,
            inherited_retention: defaults.remove_finished_jobs.filter(|_| !has_one_retention),
            own,
            concurrency: self.concurrency.or(defaults.concurrency),
            terminal: self.terminal.or(defaults.terminal),
            workdir: self.workdir.or(defaults.workdir),
            webhook_secret: self.webhook_secret.or(defaults.webhook_secret),
            give_up_on: self.give_up_on.or(defaults.give_up_on),
            priority: self.priority.or(defaults.priority),
            timeout: self.timeout.or(defaults.timeout),
            retry_max: self.retry_max.or(defaults.retry_max),
            retry_delay: self.retry_delay.or(defaults.retry_delay),
            repeat: self.repeat.or(defaults.repeat),
            repeat_delay: self.repeat_delay.or(defaults.repeat_delay),
            backoff: self.backoff.or(defaults.backoff),
            rate_limit: self.rate_limit.or(defaults.rate_limit),
            group_concurrency: self.group_concurrency.or(defaults.group_concurrency),
            group_rate_limit: self.group_rate_limit.or(defaults.group_rate_limit),
            group_order: self.group_order.or(defaults.group_order),
            max_active: self.max_active.or(defaults.max_active),
            limit_job_logs: self.limit_job_logs.or(defaults.limit_job_logs),
            share_defaults: self.share_defaults.or(defaults.share_defaults),
            fence_node_workers: self.fence_node_workers.or(defaults.fence_node_workers),
            node_indexes: self.node_indexes.or(defaults.node_indexes),
        }
    }

    pub(super) fn check_as_defaults(&self) -> Result<()> {
        let cause = "belongs in a queue's own table";
        require(self.command.is_none(), "command", cause)?;
        require(self.webhook.is_none(), "webhook", cause)?;
        self.check()
    }

    /// Checks what is a mistake only in a queue's own table, since `[defaults]` is for queues of every kind.
    pub(super) fn check_own_keys(&self) -> Result<()> {
        let cause = "is for a command, and this queue has a webhook";
        require(self.webhook.is_none() || self.env.is_empty(), "env", cause)?;
        require(self.webhook.is_none() || self.workdir.is_none(), "workdir", cause)
    }

    pub(super) fn check(&self) -> Result<()> {
        self.options().check()?;
        self.concurrency.map(check_concurrency).transpose()?;
        require(
            self.command.is_none() || self.webhook.is_none(),
            "webhook",
            "give a command or a webhook, not both",
        )?;
        let are_within =
            |codes: RangeInclusive<u16>| self.give_up_on().iter().all(|code| codes.contains(code));
        require(
            self.command.is_none() || are_within(1..=255),
            "give_up_on",
            "an exit code is from 1 to 255",
        )?;
        require(
            self.webhook.is_none() || are_within(300..=599),
            "give_up_on",
            "a failure's status is from 300 to 599",
        )
    }

    pub fn has_handler(&self) -> bool {
        self.command.is_some() || self.webhook.is_some()
    }

    /// `folder` is the configuration's.
    pub fn command(&self, folder: &Path) -> Option<Spec> {
        let (program, arguments) = self.command.clone()?;
        Some(Spec {
            program,
            arguments,
            folder: self.workdir.as_ref().map_or_else(|| folder.to_owned(), |workdir| folder.join(workdir)),
            variables: self
                .env
                .iter()
                .map(|(name, value)| (name.0.clone(), value.0.expose().to_owned()))
                .collect(),
            wants_terminal: self.terminal.unwrap_or(true),
            give_up_on: self.give_up_on(),
        })
    }

    pub fn give_up_on(&self) -> Vec<u16> {
        self.give_up_on.clone().unwrap_or_default()
    }

    /// The secret that signs its webhook's requests, if it does not take the top-level one.
    pub fn webhook_secret(&self) -> Option<String> {
        self.webhook_secret
            .as_ref()
            .map(|secret| secret.expose().to_owned())
            .filter(|secret| !secret.is_empty())
    }

    pub(super) fn preset(&self) -> Preset {
        Preset { options: self.options(), own: self.own.clone() }
    }

    pub fn options(&self) -> QueueOptions {
        let options = set(QueueOptions::new(), self.fence_node_workers, QueueOptions::fence_node_workers);
        let options = set(options, self.node_indexes, QueueOptions::node_indexes);
        let options = set(options, self.priority, QueueOptions::priority);
        let options = set(options, self.timeout, QueueOptions::timeout);
        let options = set(options, self.retry_max, QueueOptions::retry_max);
        let options = set(options, self.retry_delay, QueueOptions::retry_delay);
        let options = set(options, self.repeat, QueueOptions::repeat);
        let options = set(options, self.repeat_delay, QueueOptions::repeat_delay);
        let options = set(options, self.backoff, QueueOptions::backoff);
        let options = set(options, self.rate_limit, QueueOptions::rate_limit);
        let options = set(options, self.group_concurrency, QueueOptions::group_concurrency);
        let options = set(options, self.group_rate_limit, QueueOptions::group_rate_limit);
        let options = set(options, self.group_order, QueueOptions::group_order);
        let options = set(options, self.max_active, QueueOptions::max_active);
        let options = set(options, self.redact.clone(), QueueOptions::redact);
        let options = set(options, self.share_defaults, QueueOptions::share_defaults);
        let options =
            set(options, self.limit_job_logs.map(|entries| entries as usize), QueueOptions::limit_job_logs);
        let retentions = self.inherited_retention.iter().chain(&self.remove_finished_jobs);
        retentions.fold(options, |options, retention| retention.over(options))
    }
}

fn require(holds: bool, key: &str, cause: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(cause).within(key)) }
}
