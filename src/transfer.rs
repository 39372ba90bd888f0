//! Whole jobs as lines of JSON, out of one queue and into another.

use std::time::Duration;

use futures::Stream;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::lifecycle::log_limit;
use crate::model::edit::check_label;
use crate::model::input::{checked_date, checked_duration};
use crate::queue::Cursor;
use crate::search::{Scan, Search};
use crate::store::exported_job;
use crate::{
    Added, Error, ErrorKind, Job, JobId, JobState, Jobdeck, Json, LogEntry, Queue, QueueName, Result,
    StatusFilter,
};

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

/// A job that was read from an export, and that the queue's store can hold.
#[derive(Debug)]
pub struct Imported(Job);

#[doc(hidden)]
impl Queue {
    /// The matching jobs, each as a line with its end. Jobs are read no faster than lines are taken.
    pub fn export(
        &self,
        filter: StatusFilter,
        search: &str,
    ) -> Result<impl Stream<Item = Result<String>> + use<>> {
        let (queue, search) = (self.clone(), Search::parse(search, self.store().now())?);
        let (lines, mut receiver) = mpsc::channel::<Result<String>>(1);
        tokio::spawn(async move {
            if let Err(error) = queue.send_lines(filter, search, &lines).await {
                // The reader may have gone.
                let _ = lines.send(Err(error)).await;
            }
        });
        Ok(futures::stream::poll_fn(move |context| receiver.poll_recv(context)))
    }

    async fn send_lines(
        &self,
        filter: StatusFilter,
        search: Search,
        lines: &mpsc::Sender<Result<String>>,
    ) -> Result<()> {
        let mut scan = Scan::new(self, filter, search, Cursor::default(), false).await?;
        let unredacted = self.acting_as(None);
        while let Some(found) = scan.next().await? {
            let Some(whole) = unredacted.readable(found.id).await? else { continue };
            let mut job = whole.clone();
            self.redaction().mask_job(&mut job);
            let extras =
                Extras { native_payload: job.payload.native().map(str::to_owned), redacted: job != whole };
            let line = serde_json::to_string(&Line { job, extras }).map_err(Error::invalid)?;
            if lines.send(Ok(line + "\n")).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Says of each job whether it was new. One whose unique key another job holds is a conflict.
    pub async fn import(&self, jobs: Vec<Imported>) -> Result<Vec<Result<bool>>> {
        let ids: Vec<JobId> = jobs.iter().map(|Imported(job)| job.id).collect();
        let stored =
            self.insert(jobs.into_iter().map(|Imported(job)| job).collect(), &vec![true; ids.len()]).await?;
        let outcome = |(added, id): (Added, JobId)| {
            if added.id != id && !added.is_new {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("job {} holds its unique key", added.id),
                ));
            }
            Ok(added.is_new)
        };
        Ok(stored.into_iter().zip(ids).map(outcome).collect())
    }
}

#[doc(hidden)]
impl Jobdeck {
    /// Reads a line of an export, or a row that `rethinkdb export` wrote. `None` for Node's state row.
    pub fn read_exported(&self, queue: &QueueName, text: &str) -> Result<Option<Imported>> {
        let row: Value = read(text)?;
        let job = match row["dateCreated"] {
            Value::String(_) => Some(read_line(queue, text)?),
            _ if row.is_object() => exported_job(&row, queue)?,
            _ => return Err(Error::invalid("expected a JSON object")),
        };
        job.iter().try_for_each(|job| self.check_whole(job))?;
        Ok(job.map(Imported))
    }

    fn check_whole(&self, job: &Job) -> Result<()> {
        check_label("uniqueKey", job.unique_key.as_deref())?;
        let dates =
            [job.date_created, job.date_enable].into_iter().chain(job.date_started).chain(job.date_finished);
        dates
            .chain(job.log.iter().map(|entry| entry.date))
            .try_for_each(|date| checked_date(date).map(drop))?;
        let durations: [Duration; 3] = [job.timeout, job.retry_delay, job.repeat_delay];
        durations.into_iter().try_for_each(|duration| checked_duration(duration).map(drop))?;
        let logged = job.log.iter().filter_map(|entry| Some(("log", entry.data.as_ref()?)));
        let mut values = [("payload", &job.payload)]
            .into_iter()
            .chain(job.result.iter().map(|json| ("result", json)))
            .chain(logged);
        values
            .try_for_each(|(field, json)| self.context.store.check(json).map_err(|error| error.within(field)))
    }
}

fn read_line(queue: &QueueName, text: &str) -> Result<Job> {
    let Extras { native_payload, redacted } = read(text)?;
    if redacted {
        return Err(Error::invalid("its secrets are masked; export it with --unredacted"));
    }
    let state = JobState { queue: queue.clone(), ..read(text)? };
    let Contents { payload, result, log } = read(text)?;
    let payload = Json::parse(payload.as_str()).map_err(|error| error.within("payload"))?;
    let mut job = Job { state, payload: payload.with_native(native_payload.map(Into::into)), result, log };
    job.state.revision = log_limit::revision(job.log.len() as u64, log_limit::dropped(&job));
    Ok(job)
}

/// Its error names the field, and not serde's line, which counts from the record's start and not the file's.
fn read<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let message = error.inner().to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        match error.path().iter().next() {
            _ if !error.inner().is_data() => {
                Error::new(ErrorKind::Malformed, format!("not valid JSON: {cause}"))
            }
            Some(_) => Error::invalid(cause).within(error.path()),
            None => Error::invalid(cause),
        }
    })
}
