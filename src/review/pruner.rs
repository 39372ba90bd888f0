//! Removes finished jobs that are past the queue's retention.

use std::time::Duration;

use jobdeck_model::{Result, Retention, lifecycle, status, time};
use jobdeck_store::Span;
use tokio::time::Instant;

use crate::context::QueueContext;
use crate::reader::Reader;

/// How long one review may spend on each status, and on unique keys, so that a large clear-out does not delay the rest.
pub(super) const CLEARING_TIME: Duration = Duration::from_secs(1);

/// Removes the jobs that are past `retention`, and returns how many.
pub(super) async fn prune(queue: &QueueContext, retention: Retention) -> Result<usize> {
    let Retention::For(age) = retention else { return Ok(0) };
    let (stamp, reader, mut removed) = (queue.stamp(), Reader { queue }, 0);
    let latest = time::before(stamp.now, age).timestamp_millis();
    for status in status::FINISHED {
        let (mut span, began) =
            (Span { keys: -latest..=Span::FAR, ..Span::whole(Some(status)) }, Instant::now());
        while began.elapsed() < CLEARING_TIME
            && let Some(page) = reader.next_page(&mut span).await?
        {
            let removals = page.iter().map(|job| lifecycle::remove(job, &stamp)).collect();
            removed += queue.apply(removals).await?.iter().flatten().count();
        }
    }
    Ok(removed)
}
