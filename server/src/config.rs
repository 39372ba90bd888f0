//! `jobdeck.toml`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use jobdeck::{Options, Priority, QueueName, QueueOptions, Repeat, Retention, input};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

const DEFAULT_FILE: &str = "jobdeck.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "web_address")]
    pub public_url: Option<Url>,
    #[serde(deserialize_with = "duration")]
    heartbeat_limit: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    shutdown_grace: Option<Duration>,
    pub queues: BTreeMap<QueueName, QueueConfig>,
    /// Where commands run.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueConfig {
    #[serde(deserialize_with = "concurrency")]
    pub concurrency: Option<usize>,
    #[serde(deserialize_with = "command")]
    pub command: Option<(String, Vec<String>)>,
    #[serde(deserialize_with = "parsed")]
    priority: Option<Priority>,
    #[serde(deserialize_with = "duration")]
    timeout: Option<Duration>,
    retry_max: Option<u32>,
    #[serde(deserialize_with = "duration")]
    retry_delay: Option<Duration>,
    #[serde(deserialize_with = "parsed")]
    repeat: Option<Repeat>,
    #[serde(deserialize_with = "duration")]
    repeat_delay: Option<Duration>,
    limit_job_logs: Option<usize>,
    #[serde(deserialize_with = "retention")]
    remove_finished_jobs: Option<Retention>,
    pub fence_node_workers: Option<bool>,
}

impl Config {
    /// A file that was asked for must exist. The default one need not.
    pub fn load(asked_for: Option<&Path>) -> Result<Self> {
        let path = std::path::absolute(asked_for.unwrap_or(Path::new(DEFAULT_FILE)))?;
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && asked_for.is_none() => String::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let config = Self::parse(&text).with_context(|| path.display().to_string())?;
        Ok(Self { folder: path.parent().unwrap_or(&path).to_owned(), ..config })
    }

    fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text)?;
        for (name, queue) in &config.queues {
            queue.options().check().with_context(|| format!("in [queues.{name}]"))?;
        }
        Ok(config)
    }

    pub fn options(&self) -> Options {
        set(Options::new(), self.heartbeat_limit, Options::heartbeat_limit)
    }

    pub fn shutdown_grace(&self) -> Duration {
        self.shutdown_grace.unwrap_or(Duration::from_secs(60))
    }
}

impl QueueConfig {
    pub fn options(&self) -> QueueOptions {
        let options = set(QueueOptions::new(), self.fence_node_workers, QueueOptions::fence_node_workers);
        let options = set(options, self.priority, QueueOptions::priority);
        let options = set(options, self.timeout, QueueOptions::timeout);
        let options = set(options, self.retry_max, QueueOptions::retry_max);
        let options = set(options, self.retry_delay, QueueOptions::retry_delay);
        let options = set(options, self.repeat, QueueOptions::repeat);
        let options = set(options, self.repeat_delay, QueueOptions::repeat_delay);
        let options = set(options, self.limit_job_logs, QueueOptions::limit_job_logs);
        set(options, self.remove_finished_jobs, QueueOptions::remove_finished_jobs)
    }
}

fn set<O, T>(options: O, value: Option<T>, setter: fn(O, T) -> O) -> O {
    value.into_iter().fold(options, setter)
}

/// Reads a string, number or boolean as the HTTP API would. An error from here gets its line from the parser.
fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    read: impl FnOnce(&str) -> jobdeck::Result<T>,
) -> Result<Option<T>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    read(&value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(Some).map_err(D::Error::custom)
}

fn parsed<'de, D: Deserializer<'de>, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: std::str::FromStr<Err = jobdeck::Error>,
{
    scalar(deserializer, str::parse)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    scalar(deserializer, input::typed_duration)
}

fn concurrency<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    scalar(deserializer, |text| {
        text.trim()
            .parse()
            .ok()
            .filter(|jobs| *jobs > 0)
            .ok_or_else(|| invalid("expected a whole number of 1 or more"))
    })
}

fn invalid(cause: &str) -> jobdeck::Error {
    jobdeck::Error::new(jobdeck::ErrorKind::Invalid, cause)
}

fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Retention>, D::Error> {
    scalar(deserializer, |text| match text.trim().to_lowercase().as_str() {
        "true" => Ok(Retention::AT_ONCE),
        "false" => Ok(Retention::Forever),
        // It may be meant as days or seconds, or 0 as never, and a wrong guess would delete jobs.
        number if number.parse::<f64>().is_ok_and(|ms| ms < 3_600_000.0) => Err(invalid(
            r#"a small bare number is ambiguous; write "30d", true for at once, or false for never"#,
        )),
        _ => input::duration(text).map(Retention::For),
    })
}

fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<(String, Vec<String>)>, D::Error> {
    let words: Vec<String> = toml::Value::deserialize(deserializer)?.try_into().unwrap_or_default();
    match words.split_first() {
        Some((program, arguments)) if !program.is_empty() => Ok(Some((program.clone(), arguments.to_vec()))),
        _ => Err(D::Error::custom(
            r#"a command is a list of strings, such as ["python3", "send.py"]; no shell splits it"#,
        )),
    }
}

fn web_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let url = Url::parse(&String::deserialize(deserializer)?)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Some).ok_or_else(|| D::Error::custom("expected an address such as https://ops.example.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_like_any_other() {
        let text = "\u{feff}[queues.Email]\r\n\r\npriority = \"HIGH\"\r\ntimeout = 90000\r\nrepeat = 2\r\n\
            remove_finished_jobs = \"2 Days\"\r\ncommand = [\"python3\", \"send.py\"]\r\n";
        let config = Config::parse(text).unwrap();
        let queue = &config.queues[&"Email".parse().unwrap()];
        let expected = QueueOptions::new()
            .priority(Priority::High)
            .timeout(Duration::from_secs(90))
            .repeat(Repeat::Times(2))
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
            ("[queues.\"two words\"]", "letters, digits"),
        ] {
            let error = format!("{:#}", Config::parse(&format!("[queues.Email]\n\n{line}\n")).unwrap_err());
            assert!(error.contains(cause) && error.contains("line 3"), "{error}");
        }
        let error = format!("{:#}", Config::parse("[queues.Email]\nlimit_job_logs = 1").unwrap_err());
        assert!(error.starts_with("in [queues.Email]: limit_job_logs: must be from 3"), "{error}");
    }
}
