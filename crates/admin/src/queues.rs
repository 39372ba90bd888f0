//! Dropping a whole queue.

use jobdeck::Jobdeck;
use jobdeck::internals::stop_workers_now;
use jobdeck_model::{Error, ErrorKind, QueueName, QueueSummary, Result, words};

/// Deletes the queue with all its jobs, and returns it as it was. One with unfinished jobs is refused unless `is_forced`.
pub async fn drop_queue(client: &Jobdeck, name: &QueueName, is_forced: bool) -> Result<QueueSummary> {
    let queue = client.existing_queue(name).await?;
    let summary = queue.summary().await?;
    let jobs = summary.counts;
    let unfinished = jobs.waiting + jobs.blocked + jobs.active + jobs.failed;
    if unfinished > 0 && !is_forced {
        let cause = format!(
            "{name} has {}; to drop it all the same, add --force, or over HTTP ?force=true",
            words::counted(unfinished, "unfinished job")
        );
        return Err(Error::new(ErrorKind::Conflict, cause));
    }
    stop_workers_now(&queue).await;
    queue.delete().await?;
    client
        .audit(format!("Dropped the queue, with {}", words::counted(jobs.total, "job")), Some(name), None)
        .await;
    Ok(summary)
}
