//! One job as a line of an export.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::lifecycle::log_limit;
use crate::model::input::{self, Fields, quoted};
use crate::{Error, ErrorKind, Job, JobState, Json, LogEntry, QueueName, Result, Status};

/// What serde calls a type, and what a person does.
const TYPE_NAMES: [(&str, &str); 4] = [
    ("expected u32", "expected a whole number of 0 or more"),
    ("expected u64", "expected a whole number of 0 or more"),
    ("expected a sequence", "expected an array"),
    ("expected struct LogEntry", "expected an object"),
];

/// What a line has besides the job.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extras {
    /// The payload with RethinkDB's own types, such as times.
    #[serde(skip_serializing_if = "Option::is_none")]
    native_payload: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    job: Job,
    #[serde(flatten)]
    extras: Extras,
}

#[derive(Deserialize)]
struct Contents {
    payload: Json,
    result: Option<Json>,
    log: Vec<LogEntry>,
}

/// With its line feed. A job that is `redacted` cannot be read back.
pub(super) fn write(job: Job, redacted: bool) -> Result<String> {
    let extras = Extras { native_payload: job.payload.native().map(str::to_owned), redacted };
    Ok(serde_json::to_string(&Line { job, extras }).map_err(Error::invalid)? + "\n")
}

pub(super) fn read(queue: &QueueName, text: &str) -> Result<Job> {
    let Extras { native_payload, redacted } = deserialize(text)?;
    if redacted {
        return Err(Error::invalid("its secrets are masked; export it with --unredacted"));
    }
    let state = read_state(queue, &Fields::any(text)?)?;
    let Contents { payload, result, log } = deserialize(text)?;
    let payload = Json::parse(payload.as_str()).map_err(|error| error.within("payload"))?;
    let mut job = Job { state, payload: payload.with_native(native_payload.map(Into::into)), result, log };
    job.state.revision = log_limit::revision(job.log.len() as u64, log_limit::dropped(&job));
    Ok(job)
}

/// With the readers of the HTTP API, so that a line which was edited by hand may spell a value in any way that takes.
fn read_state(queue: &QueueName, fields: &Fields<'_>) -> Result<JobState> {
    let text = |text: &str| Ok(text.to_owned());
    Ok(JobState {
        id: fields.require("id", str::parse)?,
        queue: queue.clone(),
        name: fields.require("name", text)?,
        unique_key: fields.text("uniqueKey")?,
        status: fields.require("status", |text| input::choice(text, &Status::ALL))?,
        priority: fields.require("priority", str::parse)?,
        date_created: fields.require("dateCreated", input::date)?,
        date_enable: fields.require("dateEnable", input::date)?,
        date_started: fields.read("dateStarted", input::date)?,
        date_finished: fields.read("dateFinished", input::date)?,
        timeout: fields.require("timeout", input::duration)?,
        retry_max: fields.require("retryMax", input::count)?,
        retry_delay: fields.require("retryDelay", input::duration)?,
        backoff: fields.parsed("backoff")?.unwrap_or_default(),
        retry_count: fields.require("retryCount", input::count)?,
        repeat: fields.require("repeat", str::parse)?,
        repeat_delay: fields.require("repeatDelay", input::duration)?,
        process_count: fields.require("processCount", input::count)?,
        pass_backs: fields.require("passBacks", input::count)?,
        progress: fields.require("progress", number)?,
        queue_id: fields.require("queueId", text)?.into(),
        worker: fields.text("worker")?.map(Into::into),
        error: fields.text("error")?,
        revision: 0,
    })
}

fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| Error::invalid(format!("{} is not a number", quoted(text))))
}

/// Its error names the field, and not serde's line, which counts from the record's start and not the file's.
pub(super) fn deserialize<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let message = error.inner().to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause =
            TYPE_NAMES.iter().fold(cause.to_owned(), |cause, (rust, plain)| cause.replace(rust, plain));
        match error.path().iter().next() {
            _ if !error.inner().is_data() => {
                Error::new(ErrorKind::Malformed, format!("not valid JSON: {cause}"))
            }
            Some(_) => Error::invalid(cause).within(error.path()),
            None => Error::invalid(cause),
        }
    })
}
