//! A job that is yet to be added.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::request::{Request, request};
use crate::text::check_label;
use crate::{Error, ErrorKind, JobId, Json, Result, Settings, json, limits};

request! {
    /// A job to add. Whatever is not set comes from the queue's defaults.
    #[derive(Debug, Clone, PartialEq)]
    pub struct NewJob {
        /// Any JSON value, of up to 8 MiB.
        "payload" like {"to": "ana@example.com"} => pub(crate) payload: Json,
        /// Adding a known id returns the job that has it.
        "id" => pub(crate) id: Option<JobId>,
        /// While a job with this key is unfinished, adding returns that job.
        "uniqueKey" like "invoice-42" => pub(crate) unique_key: Option<String>,
        ..pub(crate) settings: Settings,
    }
}

impl NewJob {
    /// A job with this payload. Fails if it cannot be JSON, or is past the [`limits`].
    pub fn new<T: Serialize + ?Sized>(payload: &T) -> Result<Self> {
        let payload = Json::new(payload).map_err(|error| error.within("payload"))?;
        Ok(Self { id: None, unique_key: None, payload, settings: Settings::default() })
    }

    /// Chooses the id. Adding an id that the queue already has adds nothing, so a caller can safely try again.
    #[must_use]
    pub fn id(self, id: JobId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// While a job with this key is unfinished, adding another adds nothing and returns the first.
    /// Spaces around the key are dropped, and a blank one is none.
    #[must_use]
    pub fn unique_key(self, key: impl AsRef<str>) -> Self {
        Self { unique_key: Some(key.as_ref().trim().to_owned()).filter(|key| !key.is_empty()), ..self }
    }

    /// Reads `{"payload": ..., "priority": "high", "delay": "90s", ...}`.
    pub fn from_request(text: &str) -> Result<Self> {
        let mut job = Self::read(text)?;
        let key = job.unique_key.take().unwrap_or_default();
        Ok(Self { settings: job.settings.tidied()?, ..job }.unique_key(key))
    }

    /// Reads an array of what [`from_request`](Self::from_request) reads. One bad item refuses them all.
    pub fn all_from_request(text: &str) -> Result<Vec<Self>> {
        let items: Vec<&RawValue> =
            serde_json::from_str(json::without_bom(text)).map_err(|error| json::malformed(&error))?;
        check_count(items.len())?;
        let read = |(index, item): (usize, &&RawValue)| {
            Self::from_request(item.get()).map_err(|error| error.within(format!("[{index}]")))
        };
        items.iter().enumerate().map(read).collect()
    }

    crate::settings::job_setters!();
}

pub fn payload(job: &NewJob) -> &Json {
    &job.payload
}

/// Whether the caller chose the job's id.
pub fn has_id(job: &NewJob) -> bool {
    job.id.is_some()
}

/// Refuses a job that could not be stored. `storable` is the store's own check of a value.
pub fn check(job: &NewJob, storable: impl Fn(&Json) -> Result<()>) -> Result<()> {
    job.settings.check()?;
    check_label("uniqueKey", job.unique_key.as_deref())?;
    storable(&job.payload).map_err(|error| error.within("payload"))
}

/// Like [`check`], for the jobs of one call. An error names the job by its index.
pub fn check_all(jobs: &[NewJob], storable: impl Fn(&Json) -> Result<()>) -> Result<()> {
    check_count(jobs.len())?;
    (jobs.iter().enumerate()).try_for_each(|(index, job)| {
        check(job, &storable).map_err(|error| error.within(format!("[{index}]")))
    })
}

fn check_count(count: usize) -> Result<()> {
    if count > limits::JOBS_PER_ADD {
        let cause = format!("{count} jobs are more than the limit of {} at once", limits::JOBS_PER_ADD);
        return Err(Error::new(ErrorKind::TooLarge, cause));
    }
    Ok(())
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
