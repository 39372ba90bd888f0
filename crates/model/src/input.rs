//! Reads durations, dates and small JSON objects as people write them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};
use serde_json::value::RawValue;

use crate::text::quoted;
use crate::time::{checked_date, checked_duration};
use crate::{Error, Json, Result, Start, json, text};

/// Reads milliseconds (`1500`) or text (`90s`, `2h 30m`, `1.5 Hours`).
pub fn duration(text: &str) -> Result<Duration> {
    let text = text.trim();
    if text.starts_with('-') {
        return Err(Error::invalid(format!("{} is negative", quoted(text))));
    }
    if !text.starts_with('P') && text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(Error::invalid(format!(
            "the M in {} could mean minutes or months; write \"min\" or \"months\"",
            quoted(text)
        )));
    }
    let duration = match text.parse::<f64>() {
        Ok(ms) if ms.is_finite() => Duration::from_millis(ms.round() as u64),
        _ => humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
            Error::invalid(format!(
                "{} is not a duration; use milliseconds, or text such as \"90s\" or \"2h 30m\"",
                quoted(text)
            ))
        })?,
    };
    checked_duration(duration)
}

/// Like [`duration`], for a form or a file, where a bare `30` is more likely seconds or days than milliseconds.
pub fn typed_duration(text: &str) -> Result<Duration> {
    match text.trim().parse::<f64>() {
        Ok(number) if number > 0.0 && number < 1000.0 => {
            Err(Error::invalid(format!("{number} what? Add a unit, as in {number}s or {number}ms")))
        }
        _ => duration(text),
    }
}

/// Reads the duration of the setting `key` with `read`. A `timeout` may also be `false`, `none` or `never`.
pub fn duration_for(key: &str, text: &str, read: fn(&str) -> Result<Duration>) -> Result<Duration> {
    let is_none = key == "timeout" && choice(text, &["false", "none", "never"]).is_ok();
    if is_none { Ok(crate::limits::NO_TIMEOUT) } else { read(text) }
}

/// Reads an RFC 3339 or RFC 2822 date, or a near spelling. One without a time zone is ambiguous, and refused.
pub fn date(text: &str) -> Result<DateTime<Utc>> {
    const EXAMPLE: &str = "2030-01-31T09:00:00Z";
    let text = text.trim();
    let spelled = text.to_uppercase().replace("UTC", "Z").replace("GMT", "Z").replace('/', "-");
    let parsed = ["%FT%T%.f %#z", "%F %T%.f %#z", "%FT%R %#z", "%F %R %#z"]
        .iter()
        .find_map(|format| DateTime::parse_from_str(&spelled, format).ok())
        .or_else(|| DateTime::parse_from_rfc2822(text).ok());
    match parsed {
        Some(date) => checked_date(date.to_utc()),
        None if lacks_zone(&spelled) => Err(Error::invalid(format!(
            "{} has no time zone; add Z for UTC or an offset such as +01:00, as in {EXAMPLE}",
            quoted(text)
        ))),
        None => Err(Error::invalid(format!("{} is not a date; write it like {EXAMPLE}", quoted(text)))),
    }
}

fn lacks_zone(text: &str) -> bool {
    ["%FT%T%.f", "%F %T%.f", "%FT%R", "%F %R", "%F"]
        .iter()
        .any(|format| NaiveDate::parse_from_str(text, format).is_ok_and(|date| date.to_epoch_days() >= 0))
}

/// Reads `true` or `false`, in any case.
pub fn flag(text: &str) -> Result<bool> {
    text.trim()
        .to_lowercase()
        .parse()
        .map_err(|_| Error::invalid(format!("{} is neither true nor false", quoted(text))))
}

/// Reads a whole number of 0 or more.
pub fn count(text: &str) -> Result<u32> {
    let whole = |number: &f64| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number);
    let number = text.trim().parse::<f64>().ok().filter(whole);
    number
        .map(|number| number as u32)
        .ok_or_else(|| Error::invalid(format!("{} is not a whole number of 0 or more", quoted(text))))
}

/// Reads one of `choices`, in any case.
pub fn choice<T: Copy + Display>(text: &str, choices: &[T]) -> Result<T> {
    choices.iter().copied().find(|choice| choice.to_string().eq_ignore_ascii_case(text.trim())).ok_or_else(
        || {
            let names: Vec<String> = choices.iter().map(T::to_string).collect();
            Error::invalid(format!("{} is not one of {}", quoted(text), names.join(", ")))
        },
    )
}

/// Reads the name of a user, token, schedule or the like.
pub fn name(text: &str) -> Result<String> {
    let name = text.trim();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.@+".contains(c);
    if name.len() > 100 || !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_allowed) {
        let rule = "up to 100 of a-z, 0-9 and _ - . @ +, starting with a letter or digit";
        return Err(Error::invalid(format!("{} is not a name; use {rule}", quoted(text))));
    }
    Ok(name.to_owned())
}

/// Reads `{"delay": "90s"}` or `{"dateEnable": "2030-01-31T09:00:00Z"}` as the time that it names. A `reason` beside
/// it is passed over.
pub fn start(request: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>> {
    let fields = Fields::parse(request, &["delay", "dateEnable", "reason"])?;
    Ok(Start::required(fields.read("delay", duration)?, fields.read("dateEnable", date)?)?.resolve(now))
}

/// The fields of a JSON object. Each error names the field that it is about.
#[derive(Debug)]
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Reads an object that may hold only the `known` fields. Blank text counts as an empty object.
    pub fn parse(text: &'a str, known: &[&str]) -> Result<Self> {
        let fields = Self::any(text)?;
        match fields.0.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(Error::invalid(format!("unknown field; expected {}", known.join(", ")))
                .within(text::cut(key, 80))),
            None => Ok(fields),
        }
    }

    /// Reads an object, whatever fields it holds.
    pub(crate) fn any(text: &'a str) -> Result<Self> {
        let text = json::without_bom(text);
        if text.trim().is_empty() {
            return Ok(Self(BTreeMap::new()));
        }
        serde_json::from_str(text).map(Self).map_err(|error| {
            if error.is_data() { Error::invalid("expected a JSON object") } else { json::malformed(&error) }
        })
    }

    /// A string, number or boolean, read by `read` from its text. Null counts as absent.
    pub fn read<T>(&self, key: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let Some(raw) = self.raw(key).filter(|raw| *raw != "null") else {
            return Ok(None);
        };
        let value = match raw.as_bytes().first() {
            Some(b'"') => serde_json::from_str::<String>(raw)
                .map_err(|error| json::malformed(&error))
                .and_then(|text| read(&text)),
            Some(b'{' | b'[') => Err(Error::invalid("expected one value, not an object or array")),
            _ => read(raw),
        };
        value.map(Some).map_err(|error| error.within(key))
    }

    /// Like [`read`](Self::read), for a field that must be there.
    pub fn require<T>(&self, key: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.read(key, read)?.ok_or_else(|| Error::invalid("is required").within(key))
    }

    /// A field as text.
    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.read(key, |text| Ok(text.to_owned()))
    }

    /// A field's JSON text.
    pub(crate) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|raw| raw.get())
    }

    /// A list whose items are each read like a field.
    pub fn list<T>(&self, key: &str, read: impl Fn(&str) -> Result<T>) -> Result<Option<Vec<T>>> {
        let items = |json: Json| {
            let texts: Vec<String> = json.to().map_err(|_| Error::invalid("expected an array of strings"))?;
            let item =
                |(at, text): (usize, &String)| read(text).map_err(|error| error.within(format!("[{at}]")));
            texts.iter().enumerate().map(item).collect::<Result<Vec<T>>>()
        };
        let list = self.json(key)?.filter(|json| !json.is_null());
        list.map(|json| items(json).map_err(|error| error.within(key))).transpose()
    }

    /// An array whose items are each read from their JSON. Anything else counts as an array of that one item.
    pub(crate) fn items<T>(&self, key: &str, read: impl Fn(&RawValue) -> Result<T>) -> Result<Vec<T>> {
        let raw: &RawValue = self
            .0
            .get(key)
            .filter(|raw| raw.get() != "null")
            .ok_or_else(|| Error::invalid("is required").within(key))?;
        let items: Vec<&RawValue> = serde_json::from_str(raw.get()).unwrap_or_else(|_| vec![raw]);
        check_job_count(items.len()).map_err(|error| error.within(key))?;
        let item =
            |(at, item): (usize, &RawValue)| read(item).map_err(|error| error.within(format!("{key}[{at}]")));
        items.into_iter().enumerate().map(item).collect()
    }

    /// A field as JSON, checked against the [`limits`](crate::limits).
    pub fn json(&self, key: &str) -> Result<Option<Json>> {
        self.raw(key).map(|raw| Json::parse(raw).map_err(|error| error.within(key))).transpose()
    }
}

/// Refuses more jobs than one call may add or name.
pub(crate) fn check_job_count(count: usize) -> Result<()> {
    if count > crate::limits::JOBS_PER_ADD {
        let cause =
            format!("{count} jobs are more than the limit of {} at once", crate::limits::JOBS_PER_ADD);
        return Err(Error::new(crate::ErrorKind::TooLarge, cause));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        for text in ["5400000", "90m", " 90 Min ", "1h 30m", "1H30m", "1.5 Hours", "5400S", "5.4e6"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(5400)), "{text}");
        }
    }

    #[test]
    fn bad_durations_name_their_cause() {
        for (text, cause) in [
            ("-5", "negative"),
            ("-5s", "negative"),
            ("5M", "minutes or months"),
            ("soon", "not a duration"),
            ("", "not a duration"),
            ("NaN", "not a duration"),
            ("101 years", "100 years"),
            ("1e30", "100 years"),
        ] {
            assert!(duration(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    #[test]
    fn dates_read_in_several_spellings() {
        for text in [
            "2030-01-31T09:00:00Z",
            " 2030-01-31t09:00:00.000z ",
            "2030-01-31 10:00:00+01:00",
            "2030-01-31 10:00 +0100",
            "2030-01-31T10:00+01",
            "2030/01/31 09:00:00 UTC",
            "Thu, 31 Jan 2030 09:00:00 GMT",
        ] {
            assert_eq!(date(text).unwrap().to_rfc3339(), "2030-01-31T09:00:00+00:00", "{text}");
        }
    }

    #[test]
    fn ambiguous_and_impossible_dates_are_refused() {
        for (text, cause) in [
            ("2030-01-31T09:00:00", "no time zone"),
            ("2030-01-31", "no time zone"),
            ("01/02/2030", "not a date"),
            ("01/02/03 09:00Z", "outside the years"),
            ("2030-02-30T09:00:00Z", "not a date"),
            ("1969-12-31T09:00:00Z", "outside the years"),
        ] {
            assert!(date(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
