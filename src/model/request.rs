//! New jobs and edits as JSON, in the form that the HTTP API takes.

use chrono::{DateTime, Utc};
use serde_json::value::RawValue;

use super::edit::{Settings, Start};
use super::input::{self, Fields};
use super::redaction::Redaction;
use super::{Edit, NewJob, json, limits};
use crate::{Error, ErrorKind, Result};

const FIELDS: [&str; 13] = [
    "payload",
    "name",
    "priority",
    "delay",
    "dateEnable",
    "timeout",
    "retryMax",
    "retryDelay",
    "backoff",
    "repeat",
    "repeatDelay",
    "id",
    "uniqueKey",
];

impl NewJob {
    #[doc(hidden)]
    pub const FIELDS: &[&str] = &FIELDS;

    /// Reads `{"payload": ..., "priority": "high", "delay": "90s", ...}`.
    pub fn from_request(text: &str) -> Result<Self> {
        let fields = Fields::parse(text, &FIELDS)?;
        let payload = fields
            .json("payload")?
            .ok_or_else(|| Error::invalid("is required; use {} for none").within("payload"))?;
        let job = Self { id: fields.parsed("id")?, unique_key: None, payload, settings: settings(&fields)? };
        Ok(job.unique_key(fields.text("uniqueKey")?.unwrap_or_default()))
    }

    /// Reads an array of what [`from_request`](Self::from_request) reads. One bad item refuses them all.
    pub fn all_from_request(text: &str) -> Result<Vec<Self>> {
        let items: Vec<&RawValue> =
            serde_json::from_str(json::without_bom(text)).map_err(|error| json::malformed(&error))?;
        Self::check_count(items.len())?;
        let read = |(index, item): (usize, &&RawValue)| {
            Self::from_request(item.get()).map_err(|error| error.within(format!("[{index}]")))
        };
        items.iter().enumerate().map(read).collect()
    }

    /// For a form, where a mask can only have come from cloning a job, perhaps of another queue.
    #[doc(hidden)]
    pub fn without_masks(self) -> Result<Self> {
        Redaction::refuse_masks(&self.payload).map(|()| self)
    }

    pub(crate) fn check_count(count: usize) -> Result<()> {
        if count > limits::JOBS_PER_ADD {
            let cause = format!("{count} jobs are more than the limit of {} at once", limits::JOBS_PER_ADD);
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        Ok(())
    }
}

impl Edit {
    #[doc(hidden)]
    pub const FIELDS: &[&str] = FIELDS.split_at(FIELDS.len() - 2).0;

    /// Reads the fields of [`NewJob::from_request`], all optional, and without `id` and `uniqueKey`.
    pub fn from_request(text: &str) -> Result<Self> {
        let fields = Fields::parse(text, Self::FIELDS)?;
        Ok(Self { payload: fields.json("payload")?, settings: settings(&fields)?, version: None })
    }
}

fn settings(fields: &Fields<'_>) -> Result<Settings> {
    let settings = Settings {
        name: fields.text("name")?.map(|name| name.trim().to_owned()),
        priority: fields.parsed("priority")?,
        start: start(fields)?,
        timeout: fields.read("timeout", input::duration)?,
        retry_max: fields.read("retryMax", input::count)?,
        retry_delay: fields.read("retryDelay", input::duration)?,
        backoff: fields.parsed("backoff")?,
        repeat: fields.parsed("repeat")?,
        repeat_delay: fields.read("repeatDelay", input::duration)?,
    };
    settings.check()?;
    Ok(settings)
}

pub(super) fn start(fields: &Fields<'_>) -> Result<Option<Start>> {
    match (fields.read("delay", input::duration)?, fields.read("dateEnable", input::date)?) {
        (Some(_), Some(_)) => Err(Error::invalid("give delay or dateEnable, not both").within("delay")),
        (delay, date) => Ok(delay.map(Start::After).or(date.map(Start::At))),
    }
}

/// Reads `{"delay": "90s"}` or `{"dateEnable": "2030-01-31T09:00:00Z"}` as the time that it names. A `reason` beside
/// it is passed over.
pub fn read_start(request: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>> {
    let start = start(&Fields::parse(request, &["delay", "dateEnable", "reason"])?)?;
    Ok(start.ok_or_else(|| Error::invalid("give delay or dateEnable").within("delay"))?.resolve(now))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Priority, Repeat};

    #[test]
    fn untidy_input_reads_like_clean_input() {
        let untidy = "\u{feff}\r\n{\"payload\": {\"n\": 1}, \"priority\": \" HIGH \", \"delay\": \"90 S\",\r\n\
            \"retryMax\": \"2\", \"repeat\": \"True\", \"name\": \" a \", \"timeout\": null,\
            \"id\": \"6F869711-FFE3-47EF-A289-98F0385964E2\"}\r\n";
        let clean = NewJob::new(&serde_json::json!({"n": 1}))
            .unwrap()
            .priority(Priority::High)
            .delay(Duration::from_secs(90))
            .retry_max(2)
            .repeat(Repeat::Forever)
            .name("a")
            .id("6f869711-ffe3-47ef-a289-98f0385964e2".parse().unwrap());
        assert_eq!(NewJob::from_request(untidy), Ok(clean));
    }

    #[test]
    fn errors_name_the_field_and_the_cause() {
        for (extra, expected) in [
            (r#""priority": "urgent""#, "[1].priority: \"urgent\" is not a priority"),
            (r#""priority": 1"#, "[1].priority: \"1\" is not a priority"),
            (r#""delay": -5"#, "[1].delay: \"-5\" is negative"),
            (r#""delay": 5, "dateEnable": "2030-01-01T00:00Z""#, "[1].delay: give delay or dateEnable"),
            (r#""id": "7""#, "[1].id: \"7\" is not a UUID"),
            (r#""id": "0190a0a0-0000-7000-8000-000000000000""#, "version 1 to 5"),
            (r#""id": "86f6ff5b-0c4e-46ad-9a5f-e90eb19c9b00""#, "reserved"),
            (r#""retryMax": 1.5"#, "[1].retryMax: \"1.5\" is not a whole number"),
            (r#""timeout": 0"#, "[1].timeout: must be at least 1 ms"),
            (r#""repeat": "daily""#, "[1].repeat: \"daily\" is not true, false"),
            (r#""name": {}"#, "[1].name: expected one value"),
            (r#""retries": 1"#, "[1].retries: unknown field"),
        ] {
            let text = format!(r#"[{{"payload": 1}}, {{"payload": 2, {extra}}}]"#);
            let error = NewJob::all_from_request(&text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
