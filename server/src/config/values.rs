//! Readers of single values.

use std::str::FromStr;
use std::time::Duration;

use jobdeck::{Error, RateLimit, input};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// Reads a string, number or boolean as the HTTP API would. An error from here gets its line from the parser.
fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    read: impl FnOnce(&str) -> jobdeck::Result<T>,
) -> Result<Option<T>, D::Error> {
    read(&text_of(&toml::Value::deserialize(deserializer)?)).map(Some).map_err(D::Error::custom)
}

pub fn text_of(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn parsed<'de, D: Deserializer<'de>, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: FromStr<Err = Error>,
{
    scalar(deserializer, str::parse)
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    scalar(deserializer, input::typed_duration)
}

pub fn timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    scalar(deserializer, |text| match input::duration_for("timeout", text, input::typed_duration)? {
        Duration::ZERO => Err(Error::invalid("must be at least 1 ms; write false for none")),
        timeout => Ok(timeout),
    })
}

pub fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    scalar(deserializer, input::name)
}

pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    scalar(deserializer, input::count)
}

pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    scalar(deserializer, input::flag)
}

pub fn concurrency<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    scalar(deserializer, positive)
}

fn positive<T: FromStr + From<u8> + PartialOrd>(text: &str) -> jobdeck::Result<T> {
    let number = text.trim().parse().ok().filter(|number| *number > T::from(0));
    number.ok_or_else(|| Error::invalid("expected a whole number of 1 or more"))
}

/// Reads a list of exit codes or HTTP statuses.
pub fn codes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u16>>, D::Error> {
    let items = match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(items) => items,
        one => vec![one],
    };
    items
        .iter()
        .map(|item| positive(&text_of(item)).map_err(D::Error::custom))
        .collect::<Result<_, _>>()
        .map(Some)
}

pub fn command<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<(String, Vec<String>)>, D::Error> {
    let words: Vec<String> = toml::Value::deserialize(deserializer)?.try_into().unwrap_or_default();
    match words.split_first() {
        Some((program, arguments)) if !program.is_empty() => Ok(Some((program.clone(), arguments.to_vec()))),
        _ => Err(D::Error::custom(
            r#"a command is a list of strings, such as ["python3", "send.py"]; no shell splits it"#,
        )),
    }
}

pub fn rate_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<RateLimit>>, D::Error> {
    scalar(deserializer, |text| unless_lifted(text, str::parse))
}

pub fn job_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<u32>>, D::Error> {
    scalar(deserializer, |text| unless_lifted(text, positive))
}

/// A limit is kept in the store, so leaving its key out changes nothing. `false` lifts it.
fn unless_lifted<T>(text: &str, read: fn(&str) -> jobdeck::Result<T>) -> jobdeck::Result<Option<T>> {
    match text.trim().to_lowercase().as_str() {
        "false" | "none" => Ok(None),
        _ => read(text).map(Some),
    }
}

/// Reads a share such as `"20%"` or `0.2`.
pub fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    scalar(deserializer, |text| {
        let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
        let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
        share
            .filter(|share| *share > 0.0 && *share <= 1.0)
            .ok_or_else(|| Error::invalid(r#"expected a share such as "20%" or 0.2"#))
    })
}

/// Calls a builder's setter if there is a value for it.
pub fn set<O, T>(options: O, value: Option<T>, setter: fn(O, T) -> O) -> O {
    value.into_iter().fold(options, setter)
}
