//! Between JSON and RethinkDB's values, which have times, and only doubles for numbers.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat};
use jobdeck_model::{Error, Json, Result, Time, json, text, time};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::answer;

const TYPE_KEY: &str = "$reql_type$";
const LONGEST_ARRAY: usize = 100_000;
/// Past this, a double no longer holds every whole number.
const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;

pub(super) fn from_time(time: Time) -> Value {
    json!({TYPE_KEY: "TIME", "epoch_time": time.timestamp_millis() as f64 / 1000.0, "timezone": "+00:00"})
}

fn epoch_ms(value: &Value) -> Option<i64> {
    (value[TYPE_KEY] == "TIME")
        .then(|| value["epoch_time"].as_f64())
        .flatten()
        .map(|s| (s * 1000.0).round() as i64)
}

/// What makes `merge` put this value in the place of the old one, or for null remove the key.
pub(super) fn literal(value: Value) -> Value {
    let mut literal = json!({TYPE_KEY: "LITERAL"});
    if !value.is_null() {
        literal["value"] = value;
    }
    literal
}

/// `None` for any other value, and for a time outside the years that Jobdeck works with.
pub(super) fn to_time(value: &Value) -> Option<Time> {
    epoch_ms(value).filter(|ms| (0..=time::LATEST_MS).contains(ms)).map(time::from_ms)
}

/// The value as JSON, which remembers the original if that had types of RethinkDB's own.
pub(super) fn to_json(native: &Value) -> Json {
    let json = json::from_value(&plain(native));
    if has_own_types(native) { json::with_native(json, Some(native.to_string().into())) } else { json }
}

pub(super) fn from_json(json: &Json) -> Value {
    answer::parse(json::native(json).unwrap_or(json.as_str())).unwrap_or_default()
}

/// `new`, with the types that `old` had in the places where it reads the same.
pub(super) fn from_edited_json(new: &Json, old: &Json) -> Value {
    fn keep(new: Value, old: &Value) -> Value {
        if old.get(TYPE_KEY).is_some() {
            return if plain(old) == new { old.clone() } else { new };
        }
        match new {
            Value::Object(fields) => {
                fields.into_iter().map(|(key, new)| (key.clone(), keep(new, &old[key]))).collect()
            }
            Value::Array(items) => {
                items.into_iter().enumerate().map(|(at, new)| keep(new, &old[at])).collect()
            }
            scalar => scalar,
        }
    }
    keep(from_json(new), &from_json(old))
}

fn has_own_types(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.contains_key(TYPE_KEY) || fields.values().any(has_own_types),
        Value::Array(items) => items.iter().any(has_own_types),
        _ => false,
    }
}

fn plain(value: &Value) -> Value {
    if let Some(date) = epoch_ms(value).and_then(DateTime::from_timestamp_millis) {
        return date.to_rfc3339_opts(SecondsFormat::Millis, true).into();
    }
    match value {
        Value::Object(_) if value[TYPE_KEY] == "BINARY" => value["data"].clone(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != TYPE_KEY)
            .map(|(key, value)| (key.clone(), plain(value)))
            .collect(),
        Value::Array(items) => items.iter().map(plain).collect(),
        // The server may spell a large whole number differently. This is the spelling that `check` lets in.
        Value::Number(number) => {
            let large = number.as_f64().filter(|number| number.abs() > LARGEST_EXACT);
            large.and_then(|number| number.to_string().parse().ok()).unwrap_or_else(|| value.clone())
        }
        _ => value.clone(),
    }
}

/// Refuses what RethinkDB would round or reject.
pub(super) fn check(text: &str) -> Result<()> {
    match text.as_bytes().first() {
        Some(b'{') => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(Error::invalid)?;
            if fields.contains_key(TYPE_KEY) {
                return Err(Error::invalid("RethinkDB reserves this key").within(TYPE_KEY));
            }
            if fields.contains_key(answer::SERDE_KEY) {
                let cause = "RethinkDB sorts keys, and this one cannot be read when it comes first";
                return Err(Error::invalid(cause).within(answer::SERDE_KEY));
            }
            fields.iter().try_for_each(|(key, value)| check(value.get()).map_err(|error| error.within(key)))
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(Error::invalid)?;
            if items.len() > LONGEST_ARRAY {
                return Err(Error::invalid(format!(
                    "RethinkDB stores at most {LONGEST_ARRAY} items in an array"
                )));
            }
            let item = |(at, item): (usize, &&RawValue)| {
                check(item.get()).map_err(|error| error.within(format!("[{at}]")))
            };
            items.iter().enumerate().try_for_each(item)
        }
        Some(b'-' | b'0'..=b'9') if !survives_as_double(text) => Err(Error::invalid(format!(
            "RethinkDB stores numbers as doubles, and would change {}; send it as a string",
            text::cut(text, 80)
        ))),
        _ => Ok(()),
    }
}

fn survives_as_double(number: &str) -> bool {
    let digits = |text: &str| -> String {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    number
        .parse::<f64>()
        .is_ok_and(|double| double.is_finite() && digits(&format!("{double:e}")) == digits(number))
}
