//! `jobdeck.toml`.

mod alert;
mod release;
mod schedule;
mod secret;
mod sso;
mod trace_url;
mod values;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jobdeck::internals::Schedules;
use jobdeck::{
    Jobdeck, Options, Priority, QueueName, QueueOptions, RateLimit, Repeat, Retention, RetryBackoff,
};
use jobdeck_model::Schedule;
use serde::Deserialize;

pub use self::alert::AlertConfig;
use self::schedule::ScheduleConfig;
use self::secret::{Secret, WebAddress};
pub use self::sso::{Grant, OpenIdConfig, ProxyConfig, SsoConfig, SsoMethod};
pub use self::trace_url::TraceUrl;
use self::values::{
    codes, command, concurrency, count, duration, flag, job_limit, parsed, rate_limit, retention,
};

const DEFAULT_FILE: &str = "jobdeck.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub public_url: Option<WebAddress>,
    pub trace_url: Option<TraceUrl>,
    webhook_secret: Option<Secret>,
    #[serde(deserialize_with = "duration")]
    session_lifetime: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    heartbeat_limit: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    shutdown_grace: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    connection_timeout: Option<Duration>,
    pub sso: Option<SsoConfig>,
    pub queues: BTreeMap<QueueName, QueueConfig>,
    schedules: BTreeMap<String, ScheduleConfig>,
    pub alerts: BTreeMap<String, AlertConfig>,
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of the queue's settings")]
pub struct QueueConfig {
    #[serde(deserialize_with = "concurrency")]
    pub concurrency: Option<usize>,
    #[serde(deserialize_with = "command")]
    pub command: Option<(String, Vec<String>)>,
    #[serde(deserialize_with = "flag")]
    pub terminal: Option<bool>,
    pub webhook: Option<WebAddress>,
    webhook_secret: Option<Secret>,
    #[serde(deserialize_with = "codes")]
    pub give_up_on: Vec<u16>,
    #[serde(deserialize_with = "parsed")]
    priority: Option<Priority>,
    #[serde(deserialize_with = "duration")]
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
    #[serde(deserialize_with = "retention")]
    remove_finished_jobs: Option<Retention>,
    #[serde(deserialize_with = "flag")]
    pub fence_node_workers: Option<bool>,
    #[serde(deserialize_with = "flag")]
    node_indexes: Option<bool>,
}

impl Config {
    /// A file that was asked for must exist. The default one need not.
    pub fn load(asked_for: Option<&Path>) -> Result<Self> {
        let path = std::path::absolute(asked_for.unwrap_or(Path::new(DEFAULT_FILE)))?;
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && asked_for.is_none() => String::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let config = secret::reading_from(path.parent().unwrap_or(&path), || Self::parse(&text))
            .with_context(|| path.display().to_string())?;
        Ok(Self { file: path, ..config })
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text)?;
        for (name, queue) in &config.queues {
            queue.check().with_context(|| format!("in [queues.{name}]"))?;
        }
        for (name, alert) in &config.alerts {
            alert.rule().with_context(|| format!("in [alerts.{name}]"))?;
        }
        ensure!(!config.connection_timeout().is_zero(), "connection_timeout: must be more than 0");
        config.schedules()?;
        Ok(config)
    }

    /// Gives a queue the options that the file has for it, if any.
    pub async fn apply_to(&self, client: &Jobdeck, name: &QueueName) -> Result<()> {
        if let Some(queue) = self.queues.get(name) {
            client.queue_with(name, queue.options()).await.with_context(|| format!("cannot open {name}"))?;
        }
        Ok(())
    }

    /// The queues that have a command or a webhook.
    pub fn handled_queues(&self) -> impl Iterator<Item = QueueName> {
        self.queues.iter().filter(|(_, queue)| queue.has_handler()).map(|(name, _)| name.clone())
    }

    /// Where commands run.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        self.schedules
            .iter()
            .map(|(name, schedule)| schedule.named(name).with_context(|| format!("in [schedules.{name}]")))
            .collect()
    }

    /// Makes the file's schedules the store's, and deletes those that have been taken out of it.
    pub async fn apply_schedules_to(&self, client: &Jobdeck) -> Result<()> {
        // A container that has no file must not remove the schedules of one that has it at the same path.
        if self.file.is_file() {
            let is_own = |other: &str| release::is_same_file(&self.file, Path::new(other));
            Schedules { client }.configure(&self.file.to_string_lossy(), &self.schedules()?, is_own).await?;
        }
        Ok(())
    }

    pub fn webhook_secret(&self) -> Option<String> {
        self.webhook_secret
            .as_ref()
            .map(|secret| secret.expose().to_owned())
            .or_else(|| std::env::var("JOBDECK_WEBHOOK_SECRET").ok())
            .filter(|secret| !secret.is_empty())
    }

    pub fn session_lifetime(&self) -> Duration {
        self.session_lifetime.unwrap_or(Duration::from_secs(12 * 60 * 60))
    }

    pub fn options(&self) -> Options {
        set(Options::new(), self.heartbeat_limit, Options::heartbeat_limit)
    }

    /// The default outlasts the 60 s for which most proxies keep an idle connection, so that they close it first.
    pub fn connection_timeout(&self) -> Duration {
        self.connection_timeout.unwrap_or(Duration::from_secs(75))
    }

    pub fn shutdown_grace(&self) -> Duration {
        self.shutdown_grace.unwrap_or(Duration::from_secs(60))
    }
}

impl QueueConfig {
    fn check(&self) -> Result<()> {
        self.options().check()?;
        ensure!(self.command.is_none() || self.webhook.is_none(), "give a command or a webhook, not both");
        let are_within = |codes: RangeInclusive<u16>| self.give_up_on.iter().all(|code| codes.contains(code));
        ensure!(self.command.is_none() || are_within(1..=255), "give_up_on: an exit code is from 1 to 255");
        ensure!(
            self.webhook.is_none() || are_within(300..=599),
            "give_up_on: a failure's status is from 300 to 599"
        );
        Ok(())
    }

    pub fn has_handler(&self) -> bool {
        self.command.is_some() || self.webhook.is_some()
    }

    pub fn webhook_secret(&self, config: &Config) -> Option<String> {
        let own = self.webhook_secret.as_ref().map(|secret| secret.expose().to_owned());
        own.filter(|secret| !secret.is_empty()).or_else(|| config.webhook_secret())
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
        let options =
            set(options, self.limit_job_logs.map(|entries| entries as usize), QueueOptions::limit_job_logs);
        set(options, self.remove_finished_jobs, QueueOptions::remove_finished_jobs)
    }
}

/// Calls a builder's setter if there is a value for it.
pub fn set<O, T>(options: O, value: Option<T>, setter: fn(O, T) -> O) -> O {
    value.into_iter().fold(options, setter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_like_any_other() {
        let text = "\u{feff}[queues.Email]\r\n\r\npriority = \"HIGH\"\r\ntimeout = 90000\r\nrepeat = 2\r\n\
            remove_finished_jobs = \"2 Days\"\r\nnode_indexes = false\r\ncommand = [\"python3\", \"send.py\"]\r\n";
        let config = Config::parse(text).unwrap();
        let queue = &config.queues[&"Email".parse().unwrap()];
        let expected = QueueOptions::new()
            .priority(Priority::High)
            .timeout(Duration::from_secs(90))
            .repeat(Repeat::Times(2))
            .node_indexes(false)
            .remove_finished_jobs(Retention::For(Duration::from_secs(2 * 86_400)));
        assert_eq!(queue.options(), expected);
        assert_eq!(queue.command, Some(("python3".into(), vec!["send.py".into()])));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (line, cause) in [
            ("concurency = 4", "unknown field `concurency`"),
            ("concurrency = 0", "1 or more"),
            ("timeout = \"soon\"", "not a duration"),
            ("priority = \"urgent\"", "not a priority"),
            ("command = \"python3 send.py\"", "list of strings"),
            ("command = []", "list of strings"),
            ("remove_finished_jobs = 0", "ambiguous"),
            ("remove_finished_jobs = 86400", "ambiguous"),
            ("timeout = 30", "30 what?"),
            ("retry_max = -1", "not a whole number"),
            ("limit_job_logs = \"many\"", "not a whole number"),
            ("terminal = \"no\"", "neither true nor false"),
            ("rate_limit = 10", "not a rate"),
            ("group_concurrency = 0", "1 or more"),
            ("give_up_on = [64, \"usage\"]", "1 or more"),
            ("backoff = \"fast\"", "linear, exponential"),
            ("webhook = \"example.com\"", "an address"),
            ("[schedules.a]\nqueue = \"q\"\ncron = \"61 * * * *\"", "not a cron expression"),
            ("[queues.\"two words\"]", "letters, digits"),
        ] {
            let error = format!("{:#}", Config::parse(&format!("[queues.Email]\n\n{line}\n")).unwrap_err());
            assert!(error.contains(cause) && error.contains("line 3"), "{error}");
        }
        for (url, cause) in
            [("https://example.com/", "must have {trace_id}"), ("javascript:{trace_id}", "an address")]
        {
            let error = format!("{:#}", Config::parse(&format!("\ntrace_url = {url:?}")).unwrap_err());
            assert!(error.contains(cause) && error.contains("line 2"), "{error}");
        }
        let error = format!("{:#}", Config::parse("[queues.Email]\nlimit_job_logs = 1").unwrap_err());
        assert!(error.starts_with("in [queues.Email]: limit_job_logs: must be from 3"), "{error}");
    }
}
