//! Dropping a whole queue.

use jobdeck::internals::stop_workers_now;
use jobdeck::{Jobdeck, Queue};
use jobdeck_model::{Error, ErrorKind, QueueName, QueueSummary, Result, summary, words};

/// Deletes the queue with all its jobs, and returns it as it was. One with unfinished jobs is refused unless `is_forced`.
pub async fn drop_queue(client: &Jobdeck, name: &QueueName, is_forced: bool) -> Result<QueueSummary> {
    let (client, queue) = (client.clone(), client.existing_queue(name).await?);
    let summary = allow(&queue, is_forced).await?;
    // A caller that leaves must not cut the rest short.
    let dropping = tokio::spawn(async move {
        // A server restarts a stopped worker, which would take a job again and make the delete wait for its end.
        let _held_off = stop_workers_now(&queue).await;
        // Stopping takes a moment, in which a job may have been added.
        allow(&queue, is_forced).await?;
        queue.delete().await?;
        let said = format!("Dropped the queue, with {}", words::counted(summary.counts.total, "job"));
        client.audit(said, Some(&summary.name), None).await;
        Ok(summary)
    });
    dropping.await.map_err(|error| Error::new(ErrorKind::Unavailable, error))?
}

/// Returns the queue's summary if it may be dropped. An unreadable row may be an unfinished job.
async fn allow(queue: &Queue, is_forced: bool) -> Result<QueueSummary> {
    let found = queue.summary().await?;
    let unfinished = summary::unfinished(&found.counts) + found.counts.unreadable;
    if unfinished > 0 && !is_forced {
        let cause = format!(
            "{} has {}; to drop it all the same, add --force, or over HTTP ?force=true",
            found.name,
            words::counted(unfinished, "unfinished job")
        );
        return Err(Error::new(ErrorKind::Conflict, cause));
    }
    Ok(found)
}
