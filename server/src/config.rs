//! `jobdeck.toml`.

mod alert;
mod environment;
mod queue;
mod release;
mod retention;
mod schedule;
mod secret;
mod source;
mod sso;
mod trace_url;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jobdeck::internals::{Presets, Schedules, check_connection_options, check_options};
use jobdeck::{Error, Jobdeck, Options, QueueName};
use jobdeck_model::Schedule;
use serde::Deserialize;

pub use self::alert::{AlertConfig, Trigger};
pub use self::queue::QueueConfig;
use self::schedule::ScheduleConfig;
use self::secret::{Secret, WebAddress};
pub use self::source::Source;
pub use self::sso::{Grant, OpenIdConfig, ProxyConfig, SsoConfig, SsoMethod};
pub use self::trace_url::TraceUrl;
pub use self::values::set;
use self::values::{duration, flag};

pub const DEFAULT_FILE: &str = "jobdeck.toml";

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
    /// The same as in `defaults`.
    #[serde(deserialize_with = "flag")]
    share_defaults: Option<bool>,
    defaults: QueueConfig,
    /// Each has what it takes from `defaults`.
    pub queues: BTreeMap<QueueName, QueueConfig>,
    schedules: BTreeMap<String, ScheduleConfig>,
    pub alerts: BTreeMap<String, AlertConfig>,
    #[serde(skip)]
    pub file: PathBuf,
    /// The file's text, which is empty if there is no file.
    #[serde(skip)]
    pub source: Source,
}

impl Config {
    /// A file that was asked for must exist. The default one need not.
    pub fn load(asked_for: Option<&Path>) -> Result<Self> {
        Self::read(asked_for, true)
    }

    /// For a command that posts nothing and runs no handler. Whoever runs it need not have the server's secrets.
    pub fn load_without_secrets(asked_for: Option<&Path>) -> Result<Self> {
        Self::read(asked_for, false)
    }

    /// A file that has gone or been emptied is an error, since a deploy that is half done must not stop every handler.
    pub fn load_again(&self) -> Result<Self> {
        let is_blank = |config: &Self| config.source.0.trim().is_empty();
        let new = Self::load(Some(self.file.as_path()).filter(|file| !is_blank(self) || file.exists()))?;
        ensure!(
            is_blank(self) || !is_blank(&new),
            "{} is empty; if that is meant, put a comment in it",
            self.file.display()
        );
        Ok(new)
    }

    fn read(asked_for: Option<&Path>, needs_secrets: bool) -> Result<Self> {
        let path = std::path::absolute(asked_for.unwrap_or(Path::new(DEFAULT_FILE)))?;
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && asked_for.is_none() => String::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let folder = path.parent().filter(|_| needs_secrets);
        let config = secret::reading_from(folder, || Self::parse(&text))
            .with_context(|| path.display().to_string())?;
        Ok(Self { file: path, ..config })
    }

    fn parse(text: &str) -> Result<Self> {
        let source = Source(text.to_owned());
        let mut config = Self { source: source.clone(), ..source.parse()? };
        config.defaults.share_defaults = config.defaults.share_defaults.or(config.share_defaults);
        config.defaults.check_as_defaults().map_err(|error| source.place(&["defaults"], error))?;
        for (name, queue) in &mut config.queues {
            let own_keys = queue.check_own_keys();
            *queue = std::mem::take(queue).or(config.defaults.clone());
            own_keys
                .and_then(|()| queue.check())
                .map_err(|error| source.place(&["queues", name.as_str()], error))?;
        }
        for (name, alert) in &config.alerts {
            alert.trigger().map_err(|error| source.place(&["alerts", name], error))?;
        }
        check_connection_options(&config.options()).map_err(|error| source.place(&[], error))?;
        if config.connection_timeout().is_zero() {
            return Err(source.place(&[], Error::invalid("must be more than 0").within("connection_timeout")));
        }
        config.schedules()?;
        Ok(config)
    }

    /// Refuses what only the store can judge. It changes nothing.
    pub async fn check_against(&self, client: &Jobdeck) -> Result<()> {
        let place = |path: &[&str], error: Error| match error.kind() {
            jobdeck::ErrorKind::Unavailable => anyhow::Error::from(error),
            _ => self.source.place(path, error).context(self.file.display().to_string()),
        };
        for (name, queue) in &self.queues {
            let checked = check_options(&*client.connection().store, name, &queue.options()).await;
            checked.map_err(|error| place(&["queues", name.as_str()], error))?;
        }
        self.schedules()?.iter().try_for_each(|schedule| {
            Schedules { client }.check(schedule).map_err(|error| place(&["schedules", &schedule.name], error))
        })
    }

    /// What is allowed, but keeps jobs from running or an alert from firing as things stand.
    pub fn warnings(&self) -> Vec<String> {
        let commands = self.queues.iter().filter_map(|(name, queue)| {
            let error = Error::invalid(queue.command(self.folder())?.find().err()?).within("command");
            Some(self.source.place(&["queues", name.as_str()], error))
        });
        let alerts = self.alerts.iter().filter_map(|(name, alert)| {
            let is_defined =
                |wanted: &&String| self.schedules.keys().any(|name| name.eq_ignore_ascii_case(wanted));
            let missing = alert.schedule.as_ref().filter(|wanted| !is_defined(wanted))?;
            let error = Error::invalid(format!("this file has no schedule {missing}")).within("schedule");
            Some(self.source.place(&["alerts", name], error))
        });
        commands.chain(alerts).map(|warning| warning.to_string()).collect()
    }

    /// The options of the queues that the file names, and of all others.
    pub fn presets(&self) -> Presets {
        let named = self.queues.iter().map(|(name, queue)| (name.clone(), queue.preset())).collect();
        Presets { named, others: self.defaults.preset() }
    }

    /// The queues that have a command or a webhook.
    pub fn handled_queues(&self) -> impl Iterator<Item = QueueName> {
        self.queues.iter().filter(|(_, queue)| queue.has_handler()).map(|(name, _)| name.clone())
    }

    /// Where relative paths start.
    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    pub fn schedules(&self) -> Result<Vec<Schedule>> {
        let mut names: HashSet<String> = HashSet::new();
        let named = |(name, schedule): (&String, &ScheduleConfig)| {
            let named = match names.insert(name.trim().to_lowercase()) {
                true => schedule.named(name),
                false => Err(Error::invalid("another schedule has this name, in other letter case")),
            };
            named.map_err(|error| self.source.place(&["schedules", name], error))
        };
        self.schedules.iter().map(named).collect()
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

#[cfg(test)]
mod tests {
    use jobdeck::{Priority, QueueOptions, Repeat, Retention, Status, limits};

    use super::*;

    #[test]
    fn every_example_in_the_docs_is_valid() {
        let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap();
        let mut examples = 0;
        for page in
            pages.map(|page| page.unwrap().path()).filter(|page| page.extension() == Some("md".as_ref()))
        {
            for block in std::fs::read_to_string(&page).unwrap().split("```toml").skip(1) {
                let text = block.split_once('\n').unwrap().1.split_once("```").unwrap().0;
                if !text.starts_with("[dependencies]") {
                    examples += 1;
                    Config::parse(text).unwrap_or_else(|error| panic!("{}: {error:#}", page.display()));
                }
            }
        }
        assert!(examples > 15);
    }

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
        let command = queue.command(Path::new("/")).unwrap();
        assert_eq!((&*command.program, &command.arguments[..]), ("python3", &["send.py".to_owned()][..]));
    }

    #[test]
    fn a_queue_takes_from_the_defaults_what_it_lacks() {
        let text = r#"
            [defaults]
            retry_max = 5
            timeout = "1m"
            redact = ["pin"]
            remove_finished_jobs = "2d"
            env = { A = "all", B = "${B}" }
            [queues.backup]
            command = ["backup"]
            timeout = false
            redact = ["key"]
            remove_finished_jobs = { Completed = true }
            env = { A = 1 }
            workdir = "data"
        "#;
        let config = Config::parse(text).unwrap();
        let queue = &config.queues[&"backup".parse().unwrap()];
        let expected = QueueOptions::new()
            .retry_max(5)
            .timeout(limits::NO_TIMEOUT)
            .redact(["pin", "key"])
            .remove_finished_jobs(Retention::For(Duration::from_secs(2 * 86_400)))
            .remove_jobs_by_status(Status::Completed, Retention::AT_ONCE);
        assert_eq!(queue.options(), expected);
        let command = queue.command(Path::new("/etc")).unwrap();
        assert_eq!(command.folder, Path::new("/etc/data"));
        assert_eq!(Vec::from_iter(command.variables.values()), ["1", "${B}"]);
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
            ("timeout = 0", "false for none"),
            ("command = [\"hush=\" x]", "missing comma"),
            ("[queues.\"two words\"]", "letters, digits"),
            ("limit_job_logs = 1", "in [queues.Email]: limit_job_logs: must be from 3"),
            ("concurrency = 1000000", "must be from 1 to"),
            ("remove_finished_jobs = { failed = \"1d\" }", "completed, cancelled, terminated"),
            ("timeout = false\nnode_indexes = true", "shared with Node"),
            ("webhook_secret = { env = \"NO_SUCH_VARIABLE\" }", "NO_SUCH_VARIABLE: it is not set"),
            ("webhook = { file = \"absent\" }", "absent: No such file"),
            ("webhook_secret = { vault = \"hush\" }", "{ env = "),
            ("webhook_secret = \"hush", "webhook_secret: invalid basic string"),
            ("env = { \"A=B\" = 1 }", "a variable's name"),
            ("[alerts.a]\nwebhook = \"http://localhost/hush\"", "give one of"),
        ] {
            let error = secret::reading_from(Some(Path::new("/")), || {
                Config::parse(&format!("[queues.Email]\n\n{line}\n"))
            })
            .unwrap_err()
            .to_string();
            assert!(
                error.contains(cause) && error.starts_with("line 3") && !error.contains("hush"),
                "{error}"
            );
        }
        for (keys, cause) in [
            (
                "cron = \"61 * * * *\"",
                "line 3, in [schedules.a]: cron: \"61 * * * *\" is not a cron expression",
            ),
            ("cron = \"@daily\"\ntime_zone = \"Mars\"", "line 4, in [schedules.a]: time_zone: \"Mars\""),
        ] {
            let error = Config::parse(&format!("[schedules.a]\nqueue = \"q\"\n{keys}")).unwrap_err();
            assert!(error.to_string().starts_with(cause), "{error}");
        }
        for (url, cause) in
            [("https://example.com/", "must have {trace_id}"), ("javascript:{trace_id}", "an address")]
        {
            let error = format!("{:#}", Config::parse(&format!("\ntrace_url = {url:?}")).unwrap_err());
            assert!(error.contains(cause) && error.contains("line 2"), "{error}");
        }
    }
}
