//! `remove_finished_jobs`.

use jobdeck::{Error, QueueOptions, Result, Retention, Status, input};
use jobdeck_model::status;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::values::text_of;

#[derive(Debug, Clone)]
pub enum RetentionConfig {
    All(Retention),
    ByStatus(Vec<(Status, Retention)>),
}

impl RetentionConfig {
    pub fn over(&self, options: QueueOptions) -> QueueOptions {
        match self {
            Self::All(retention) => options.remove_finished_jobs(*retention),
            Self::ByStatus(each) => each
                .iter()
                .fold(options, |options, (status, kept)| options.remove_jobs_by_status(*status, *kept)),
        }
    }
}

impl<'de> Deserialize<'de> for RetentionConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let of_status = |(status, value): (&String, &toml::Value)| {
            Ok((
                input::choice(status, &status::FINISHED)?,
                read(value).map_err(|error| error.within(status))?,
            ))
        };
        match toml::Value::deserialize(deserializer)? {
            toml::Value::Table(table) if table.is_empty() => {
                Err(Error::invalid("name one of completed, cancelled and terminated"))
            }
            toml::Value::Table(table) => {
                table.iter().map(of_status).collect::<Result<_>>().map(Self::ByStatus)
            }
            value => read(&value).map(Self::All),
        }
        .map_err(D::Error::custom)
    }
}

fn read(value: &toml::Value) -> Result<Retention> {
    let text = text_of(value);
    match text.trim().to_lowercase().as_str() {
        "true" => Ok(Retention::AT_ONCE),
        "false" | "never" => Ok(Retention::Forever),
        // It may be meant as days or seconds, or 0 as never, and a wrong guess would delete jobs.
        number if number.parse::<f64>().is_ok_and(|ms| ms < 3_600_000.0) => Err(Error::invalid(
            r#"a small bare number is ambiguous; write "30d", true for at once, or false for never"#,
        )),
        _ => input::duration(&text).map(Retention::For),
    }
}
