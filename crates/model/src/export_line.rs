//! One job as a line of an export.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::input::Fields;
use crate::request::{Request, RequestField};
use crate::text::{check_label, quoted};
use crate::{
    DetailFields, Details, Error, ErrorKind, Job, JobId, JobState, Json, LogEntry, Marks, QueueName, Result,
    Settings, Status, Time, attempt, details, input, job, json, log_limit, status,
};

/// Every export has these settings, so a line that lacks one is damaged. Any other setting may be missing.
const REQUIRED_SETTINGS: [&str; 8] =
    ["name", "priority", "dateEnable", "timeout", "retryMax", "retryDelay", "repeat", "repeatDelay"];

/// Serde's names for types, each with the plain words that replace it in an error.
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
    /// The engine's own notes on the job, other than its checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    marks: Option<Marks>,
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
    checkpoint: Option<Json>,
    log: Vec<LogEntry>,
}

/// Writes the job as a line that ends in a line feed. [`read`] refuses a line that is marked as `redacted`.
pub fn write(job: Job, redacted: bool) -> Result<String> {
    let marks = Some(Marks { checkpoint: None, ..details::marks(&job).clone() })
        .filter(|marks| *marks != Marks::default());
    let extras = Extras { native_payload: json::native(&job.payload).map(str::to_owned), redacted, marks };
    Ok(serde_json::to_string(&Line { job, extras }).map_err(Error::invalid)? + "\n")
}

/// Reads a line that is imported into `queue`, perhaps from another store.
pub fn read(queue: &QueueName, text: &str) -> Result<Job> {
    let mut job = read_unchanged(queue, text)?;
    if !details::is_plain(&job) {
        check_details(&job)?;
        settle_in(&mut job.state, Fields::any(text)?.read("queue", str::parse)?.as_ref());
    }
    Ok(job)
}

/// Reads a line as the very job that it was written from.
pub fn read_unchanged(queue: &QueueName, text: &str) -> Result<Job> {
    let Extras { native_payload, redacted, marks } = deserialize(text)?;
    if redacted {
        return Err(Error::invalid("its secrets are masked; export it with --unredacted"));
    }
    let Contents { payload, result, checkpoint, log } = deserialize(text)?;
    let marks = Marks { checkpoint: checkpoint.as_ref().map(Json::to_string), ..marks.unwrap_or_default() };
    checkpoint.iter().try_for_each(attempt::check_checkpoint)?;
    let state = read_state(queue, &Fields::any(text)?, details::with_marks(deserialize(text)?, marks))?;
    let payload = Json::parse(payload.as_str()).map_err(|error| error.within("payload"))?;
    let mut job = Job {
        state,
        payload: json::with_native(payload, native_payload.map(Into::into)),
        result,
        checkpoint,
        log,
    };
    job.state.revision = log_limit::revision(job.log.len() as u64, log_limit::dropped(&job));
    Ok(job)
}

fn check_details(job: &JobState) -> Result<()> {
    check_label("idempotencyKey", job.details.idempotency_key.as_deref())?;
    for workflow in job.details.workflow.iter() {
        check_label("workflow.name", Some(&workflow.name))?;
        check_label("workflow.key", Some(&workflow.key))?;
    }
    input::check_job_count(job.details.after.len()).map_err(|error| error.within("after"))
}

/// Fits a job's links to its new store. Those into the queue that it `came_from` now lead into the one that it is in.
fn settle_in(job: &mut JobState, came_from: Option<&QueueName>) {
    let (own, is_blocked, added_at) = (job.queue.clone(), job.status == Status::Blocked, job.date_created);
    let DetailFields { after, added, added_by, cancelled_by, workflow, marks, .. } = details::fields_mut(job);
    let links = after.iter_mut().chain(added).chain(added_by).chain(cancelled_by);
    let queues = links.map(|other| &mut other.queue).chain(&mut marks.needed_in);
    queues.filter(|queue| Some(&**queue) == came_from).for_each(|queue| *queue = own.clone());
    marks.batch = None;
    marks.position = workflow.as_ref().map(|_| marks.position.unwrap_or(added_at.timestamp_micros()));
    // A blocked job needs its predecessors' results, so it waits even for one that it had seen end.
    if is_blocked {
        (marks.is_imported, marks.ended) = (true, Vec::new());
    }
}

/// Reads the state with the HTTP API's readers, so that an edited line may spell a value in any way that the API takes.
fn read_state(queue: &QueueName, fields: &Fields<'_>, details: Details) -> Result<JobState> {
    for key in REQUIRED_SETTINGS {
        fields.require(key, |_| Ok(()))?;
    }
    let (id, writer): (JobId, String) =
        (fields.require("id", str::parse)?, RequestField::read(fields, "queueId")?);
    let mut job = JobState {
        unique_key: fields.text("uniqueKey")?,
        status: fields.require("status", |text| input::choice(text, &status::ALL))?,
        date_started: fields.read("dateStarted", input::date)?,
        date_finished: fields.read("dateFinished", input::date)?,
        retry_count: fields.require("retryCount", input::count)?,
        process_count: fields.require("processCount", input::count)?,
        pass_backs: fields.require("passBacks", input::count)?,
        progress: fields.require("progress", number)?,
        worker: fields.text("worker")?.map(Into::into),
        error: fields.text("error")?,
        details,
        ..job::new_state(id, queue.clone(), fields.require("dateCreated", input::date)?, writer.into())
    };
    let settings = Settings { delay: None, ..Settings::from_fields(fields)? };
    // Another program's job may be past the limits of the other settings.
    Settings { group: settings.group.clone(), tags: settings.tags.clone(), ..Settings::default() }.check()?;
    settings.apply_to(&mut job, Time::UNIX_EPOCH);
    Ok(job)
}

fn number(text: &str) -> Result<f64> {
    let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| Error::invalid(format!("{} is not a number", quoted(text))))
}

/// Deserializes one line. An error names the field, and omits serde's line number, which is not the file's.
pub fn deserialize<T: DeserializeOwned>(text: &str) -> Result<T> {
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
