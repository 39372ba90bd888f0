//! Whole jobs as lines of JSON, out of one queue and into another.

mod line;

use std::time::Duration;

use futures::Stream;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::model::edit::check_label;
use crate::model::input::{checked_date, checked_duration};
use crate::model::time::Time;
use crate::queue::Cursor;
use crate::search::{Scan, Search};
use crate::store::exported_job;
use crate::{Added, Error, ErrorKind, Job, JobId, Jobdeck, Queue, QueueName, Result, StatusFilter};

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
        // Jobs that were added together run in the order in which they are imported, so they go out in that order.
        let is_reversed = scan.lists() == [StatusFilter::All] && self.store().lists_ties_newest_first();
        let mut together: Vec<(JobId, Time)> = Vec::new();
        loop {
            let next = scan.next().await?.map(|job| (job.id, job.date_created));
            let is_tied = together.last().zip(next).is_some_and(|((_, last), (_, next))| *last == next);
            if !(is_reversed && is_tied) {
                while let Some((id, _)) = together.pop() {
                    let Some(line) = self.line_of(id).await? else { continue };
                    if lines.send(Ok(line)).await.is_err() {
                        return Ok(());
                    }
                }
            }
            let Some(next) = next else { return Ok(()) };
            together.push(next);
        }
    }

    async fn line_of(&self, id: JobId) -> Result<Option<String>> {
        let Some(whole) = self.acting_as(None).readable(id).await? else { return Ok(None) };
        let mut job = whole.clone();
        self.redaction().mask_job(&mut job);
        let is_redacted = job != whole;
        line::write(job, is_redacted).map(Some)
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
        let row: Value = line::deserialize(text)?;
        let job = match row["dateCreated"] {
            Value::String(_) => Some(line::read(queue, text)?),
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
