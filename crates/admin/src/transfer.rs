//! Exports whole jobs as lines of JSON, and imports such lines into a queue.
//!
//! A job keeps its id, state and log, and an id that the queue already has is not added again, so an import that was
//! cut short can safely be repeated. A line in which a secret was masked is marked as redacted and is refused on
//! import. Otherwise the job would run with the mask in place of the secret.

use std::time::Duration;

use futures::Stream;
use jobdeck::internals::{Cursor, Producer, QueueContext, Reader, Scan, record_workflows, standings};
use jobdeck::{Added, Jobdeck, Queue};
use jobdeck_model::lifecycle::Standing;
use jobdeck_model::text::check_label;
use jobdeck_model::time::{checked_date, checked_duration};
use jobdeck_model::{
    Error, ErrorKind, Job, JobId, QueueName, Result, Search, Status, StatusFilter, details, export_line,
};
use jobdeck_store::Position;
use jobdeck_store::rethinkdb::exported_job;
use serde_json::Value;
use tokio::sync::mpsc;

/// A job that was read from an export, and that the queue's store can hold.
#[derive(Debug)]
pub struct Imported(Job);

/// Streams the matching jobs as lines that end in a line feed. Jobs are read no faster than lines are taken.
pub fn export(
    queue: &Queue,
    filter: StatusFilter,
    search: &str,
) -> Result<impl Stream<Item = Result<String>> + use<>> {
    let (queue, search) = (queue.context().clone(), Search::parse(search, queue.context().store().now())?);
    let (lines, mut receiver) = mpsc::channel::<Result<String>>(1);
    tokio::spawn(async move {
        if let Err(error) = send_lines(&queue, filter, search, &lines).await {
            // The send fails only if the stream was dropped, and then nobody is left to tell.
            let _ = lines.send(Err(error)).await;
        }
    });
    Ok(futures::stream::poll_fn(move |context| receiver.poll_recv(context)))
}

async fn send_lines(
    queue: &QueueContext,
    filter: StatusFilter,
    search: Search,
    lines: &mpsc::Sender<Result<String>>,
) -> Result<()> {
    let mut scan = Scan::new(queue, filter, search, Cursor::default(), false).await?;
    // Jobs that were added together run in the order in which they are imported, so they go out in the order of adding.
    let mut together: Vec<(Position, JobId)> = Vec::new();
    loop {
        let next: Option<(Position, JobId)> =
            scan.next().await?.and_then(|job| Some((scan.position()?.clone(), job.id)));
        if together.first().zip(next.as_ref()).is_none_or(|((first, _), (next, _))| first.key != next.key) {
            together.sort_by(|(one, _), (other, _)| one.tie.cmp(&other.tie));
            for (_, id) in together.drain(..) {
                let Some(line) = line_of(queue, id).await? else { continue };
                if lines.send(Ok(line)).await.is_err() {
                    return Ok(());
                }
            }
        }
        let Some(next) = next else { return Ok(()) };
        together.push(next);
    }
}

async fn line_of(queue: &QueueContext, id: JobId) -> Result<Option<String>> {
    let Some(whole) = (Reader { queue: &queue.acting_as(None) }).readable(id).await? else { return Ok(None) };
    let mut job = whole.clone();
    queue.redaction().mask_job(&mut job);
    // A job that has lost a link would run too early if it were imported.
    let is_redacted = job != whole || queue.scope().hides_links_of(&job);
    queue.scope().hide_in(&mut job.state);
    queue.scope().hide_in_log(&mut job.log);
    export_line::write(job, is_redacted).map(Some)
}

/// Inserts the jobs, and says of each whether it was new. A job whose unique key another job holds is a conflict.
pub async fn import(queue: &Queue, jobs: Vec<Imported>) -> Result<Vec<Result<bool>>> {
    let ids: Vec<JobId> = jobs.iter().map(|Imported(job)| job.id).collect();
    let stored = Producer { queue: queue.context() }
        .insert(jobs.into_iter().map(|Imported(job)| job).collect(), &vec![true; ids.len()])
        .await?;
    record_workflows(queue.context(), &stored).await?;
    let outcome = |(added, id): (Added, JobId)| {
        if added.id != id && !added.is_new {
            return Err(Error::new(ErrorKind::Conflict, format!("job {} holds its unique key", added.id)));
        }
        Ok(added.is_new)
    };
    Ok(stored.into_iter().zip(ids).map(outcome).collect())
}

/// Counts the queue's imported jobs that wait for a job which the store does not have.
pub async fn count_lacking_predecessor(queue: &Queue) -> Result<u64> {
    let (queue, blocked) = (queue.context(), StatusFilter::Only(Status::Blocked));
    let everything = Search::parse("", queue.store().now())?;
    let (mut scan, mut lacking) = (Scan::new(queue, blocked, everything, Cursor::default(), false).await?, 0);
    while let Some(job) = scan.next().await? {
        if details::marks(&job).is_imported {
            let others = standings(queue, &job).await?;
            lacking += u64::from(others.iter().any(|(_, standing)| *standing == Standing::Expected));
        }
    }
    Ok(lacking)
}

/// Reads a line of an export, or a row that `rethinkdb export` wrote. Returns `None` for a row that belongs in the
/// table but is not a job.
pub fn read_record(client: &Jobdeck, queue: &QueueName, text: &str) -> Result<Option<Imported>> {
    let row: Value = export_line::deserialize(text)?;
    let job = match row["dateCreated"] {
        Value::String(_) => Some(export_line::read(queue, text)?),
        _ if row.is_object() => exported_job(&row, queue)?,
        _ => return Err(Error::invalid("expected a JSON object")),
    };
    job.iter().try_for_each(|job| check_whole(client, job))?;
    Ok(job.map(Imported))
}

fn check_whole(client: &Jobdeck, job: &Job) -> Result<()> {
    check_label("uniqueKey", job.unique_key.as_deref())?;
    let dates =
        [job.date_created, job.date_enable].into_iter().chain(job.date_started).chain(job.date_finished);
    dates.chain(job.log.iter().map(|entry| entry.date)).try_for_each(|date| checked_date(date).map(drop))?;
    let durations: [Duration; 3] = [job.timeout, job.retry_delay, job.repeat_delay];
    durations.into_iter().try_for_each(|duration| checked_duration(duration).map(drop))?;
    let logged = job.log.iter().filter_map(|entry| Some(("log", entry.data.as_ref()?)));
    let mut values = [("payload", &job.payload)]
        .into_iter()
        .chain(job.result.iter().map(|json| ("result", json)))
        .chain(logged);
    values.try_for_each(|(field, json)| {
        client.connection().store.check(json).map_err(|error| error.within(field))
    })
}
