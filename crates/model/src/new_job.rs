//! A job that is yet to be added.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::request::{Request, request, request_fields};
use crate::text::check_label;
use crate::{
    After, Error, JobId, JobRef, Json, QueueName, Result, RunIf, Settings, Traceparent, input, json, names,
    time,
};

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
        /// With a `uniqueKey` that is held: `keep` that job as it is, or `replace` its payload and due time.
        "onDuplicate" => pub(crate) on_duplicate: Option<OnDuplicate>,
        /// No replacement puts the job off for longer than this from its first add.
        "maxDelay" => pub(crate) max_delay: Option<Duration>,
        /// Any text. Adding it again returns the same job, for as long as that is kept.
        "idempotencyKey" => pub(crate) idempotency_key: Option<String>,
        /// The jobs to wait for. Until they have ended it is `blocked`, and a `delay` counts from then.
        "after" => pub(crate) after: Option<Vec<After>>,
        /// How they must end.
        "runIf" => pub(crate) run_if: Option<RunIf>,
        /// The W3C trace context to run it in. The default is the request's header, or the attempt that adds it.
        "traceparent" => pub(crate) traceparent: Option<Traceparent>,
        ..pub(crate) settings: Settings,
        + pub(crate) kept_for: Option<Duration>,
    }
}

/// What an add does when an unfinished job has its unique key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum OnDuplicate {
    /// It returns that job as it is.
    #[default]
    Keep,
    /// That job takes the new payload and due time. If it is running, one follow-up runs after it instead.
    Replace,
}

named_choices!(OnDuplicate: Keep = "keep", Replace = "replace");

request_fields! {
    OnDuplicate: OnDuplicate = str::parse;
    RunIf: RunIf = str::parse;
}

impl NewJob {
    /// A job with this payload. Fails if it cannot be JSON, or is past the [`limits`](crate::limits).
    pub fn new<T: Serialize + ?Sized>(payload: &T) -> Result<Self> {
        let payload = Json::new(payload).map_err(|error| error.within("payload"))?;
        Ok(with_payload(payload))
    }

    /// Waits for these jobs. Until they have ended it is blocked, and a [`delay`](Self::delay) counts from then.
    #[must_use]
    pub fn after(mut self, jobs: impl IntoIterator<Item = impl Into<After>>) -> Self {
        self.after.get_or_insert_default().extend(jobs.into_iter().map(Into::into));
        self
    }

    /// How the jobs that it waits for must end. By default they must all complete.
    #[must_use]
    pub fn run_if(self, run_if: RunIf) -> Self {
        Self { run_if: Some(run_if), ..self }
    }

    /// Like [`id`](Self::id), with any text, such as an order number.
    #[must_use]
    pub fn idempotency_key(self, key: impl AsRef<str>) -> Self {
        Self { idempotency_key: Some(key.as_ref().trim().to_owned()).filter(|key| !key.is_empty()), ..self }
    }

    /// What to do if an unfinished job has its [`unique_key`](Self::unique_key).
    #[must_use]
    pub fn on_duplicate(self, on_duplicate: OnDuplicate) -> Self {
        Self { on_duplicate: Some(on_duplicate), ..self }
    }

    /// With [`OnDuplicate::Replace`], the job is never put off for longer than this from its first add.
    #[must_use]
    pub fn max_delay(self, max_delay: Duration) -> Self {
        Self { max_delay: Some(max_delay), ..self }
    }

    /// The span that adds the job. Its first attempt is that span's child, and later ones link to it.
    #[must_use]
    pub fn traceparent(self, traceparent: Traceparent) -> Self {
        Self { traceparent: Some(traceparent), ..self }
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
        Self::read(text)?.tidied()
    }

    /// Tidies and checks a job that was read from a request.
    pub(crate) fn tidied(mut self) -> Result<Self> {
        let [unique, idempotent] =
            [self.unique_key.take(), self.idempotency_key.take()].map(Option::unwrap_or_default);
        Ok(Self { settings: self.settings.tidied()?, ..self }.unique_key(unique).idempotency_key(idempotent))
    }

    /// Reads an array of what [`from_request`](Self::from_request) reads. One bad item refuses them all.
    pub fn all_from_request(text: &str) -> Result<Vec<Self>> {
        let items: Vec<&RawValue> =
            serde_json::from_str(json::without_bom(text)).map_err(|error| json::malformed(&error))?;
        input::check_job_count(items.len())?;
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

/// The job's id, if the caller chose it or an idempotency key.
pub fn chosen_id(job: &NewJob, queue: &QueueName) -> Option<JobId> {
    names::chosen_id(job.id, job.idempotency_key.as_deref(), queue.as_str()).ok().flatten()
}

pub(crate) fn with_payload(payload: Json) -> NewJob {
    NewJob {
        payload,
        id: None,
        unique_key: None,
        on_duplicate: None,
        max_delay: None,
        idempotency_key: None,
        after: None,
        run_if: None,
        traceparent: None,
        settings: Settings::default(),
        kept_for: None,
    }
}

/// Keeps the job from retention for this long after its add, for a caller who is about to wait for it.
pub fn kept_for(job: NewJob, time: Duration) -> NewJob {
    NewJob { kept_for: Some(time), ..job }
}

/// Gives the job the trace context of whatever adds it, unless it has its own.
pub fn added_in(job: NewJob, context: Option<Traceparent>) -> NewJob {
    NewJob { traceparent: job.traceparent.or(context), ..job }
}

pub fn replaces(job: &NewJob) -> bool {
    job.on_duplicate == Some(OnDuplicate::Replace)
}

/// The jobs that it waits for, each once, if it is added to `queue`.
pub fn after(job: &NewJob, queue: &QueueName) -> Result<Vec<JobRef>> {
    let named =
        job.after.iter().flatten().map(|after| after.job(queue).map_err(|error| error.within("after")));
    let mut jobs: Vec<JobRef> = named.collect::<Result<_>>()?;
    let mut queues: HashMap<JobId, QueueName> = HashMap::new();
    let mut twin: Option<JobId> = None;
    jobs.retain(|job| {
        let earlier = queues.insert(job.id, job.queue.clone());
        twin = twin.or(earlier.as_ref().filter(|queue| **queue != job.queue).map(|_| job.id));
        earlier.is_none()
    });
    if let Some(id) = twin {
        return Err(Error::invalid(format!(
            "names the id {id} in two queues, which its inputs could not tell apart"
        ))
        .within("after"));
    }
    Ok(jobs)
}

/// Refuses fields that contradict each other.
fn check_together(job: &NewJob) -> Result<()> {
    let waits = job.after.as_ref().is_some_and(|after| !after.is_empty());
    let faults = [
        (replaces(job) && job.unique_key.is_none(), "onDuplicate", "replace needs a uniqueKey"),
        (replaces(job) && waits, "onDuplicate", "replace cannot go with after"),
        (replaces(job) && job.settings.repeats(), "onDuplicate", "replace cannot go with repeat"),
        (job.max_delay.is_some() && !replaces(job), "maxDelay", "needs onDuplicate: replace"),
    ];
    let fault = faults.into_iter().find(|(is_there, ..)| *is_there);
    fault.map_or(Ok(()), |(_, field, cause)| Err(Error::invalid(cause).within(field)))
}

/// Refuses a job that could not be stored. `storable` is the store's own check of a value.
pub fn check(job: &NewJob, storable: impl Fn(&Json) -> Result<()>) -> Result<()> {
    job.settings.check()?;
    check_label("uniqueKey", job.unique_key.as_deref())?;
    names::chosen_id(job.id, job.idempotency_key.as_deref(), "")?;
    job.max_delay.map(time::checked_duration).transpose().map_err(|error| error.within("maxDelay"))?;
    input::check_job_count(job.after.as_ref().map_or(0, Vec::len)).map_err(|error| error.within("after"))?;
    check_together(job)?;
    storable(&job.payload).map_err(|error| error.within("payload"))
}

/// Like [`check`], for the jobs of one call. An error names the job by its index.
pub fn check_all(jobs: &[NewJob], storable: impl Fn(&Json) -> Result<()>) -> Result<()> {
    input::check_job_count(jobs.len())?;
    (jobs.iter().enumerate()).try_for_each(|(index, job)| {
        check(job, &storable).map_err(|error| error.within(format!("[{index}]")))
    })
}

#[cfg(test)]
mod tests {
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
            (r#""id": "00000000-0000-0000-0000-000000000000""#, "reserved"),
            (r#""after": [7]"#, "[1].after[0]: expected an id"),
            (r#""runIf": "always""#, "[1].runIf: \"always\" is not one of"),
            (r#""traceparent": "00-1""#, "[1].traceparent: \"00-1\" is not a W3C traceparent"),
            (r#""tags": ["a", {}]"#, "[1].tags[1]: expected text"),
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
