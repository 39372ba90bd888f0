//! The review, which every process runs for each queue that it has open. It ends a pause that has run out, and runs the
//! [`rescuer`] and the [`pruner`].
//!
//! Every write is guarded, so any number of processes may review one queue. The danger is another: after an outage
//! every heartbeat looks lapsed, because no worker could send one. So the rescuer runs only once this process has been
//! in touch with the store for a whole heartbeat limit.

mod pruner;
mod rescuer;

use std::time::Duration;

use jobdeck_model::{Error, ErrorKind, Event, QueueSettings, Result, Reviewed, Time, limits, time};
use tokio::time::{Instant, sleep};

use self::pruner::CLEARING_TIME;
use crate::context::{QueueContext, WeakContext};
use crate::heartbeats;
use crate::reader::Reader;
use crate::unique_keys::UniqueKeys;

pub(crate) async fn keep_reviewing(queue: WeakContext, period: Duration) {
    let mut in_touch_since = Instant::now();
    let (mut swept_to, mut rest) = (String::new(), period);
    loop {
        let asleep_since = queue.upgrade().map(|queue| queue.store().now());
        sleep(std::mem::replace(&mut rest, period)).await;
        let (Some(queue), Some(asleep_since)) = (queue.upgrade(), asleep_since) else { return };
        let limit = queue.connection().options.heartbeat_limit;
        let reviewed = async {
            let settings = queue.read_settings().await?;
            let has_attempts = settings.may_rescue() && Reader { queue: &queue }.has_active_jobs().await?;
            if has_attempts {
                // Reads can work while writes, and so heartbeats, do not.
                heartbeats::check_writes(queue.store()).await?;
            }
            if time::between(asleep_since, queue.store().now()) > period + limit / 2 {
                in_touch_since = Instant::now();
            }
            let reviewed =
                once(&queue, &settings, settings.may_rescue() && in_touch_since.elapsed() >= limit).await?;
            // While much is left to remove, the next review starts at once, or it would fall behind the producers.
            if reviewed.removed
                + (UniqueKeys { queue: &queue }).sweep_keys(&mut swept_to, CLEARING_TIME).await?
                >= limits::PAGE_ROWS
            {
                rest = Duration::ZERO;
            }
            Ok::<(), Error>(())
        };
        match reviewed.await {
            Err(error) if error.kind() == ErrorKind::Unavailable => in_touch_since = Instant::now(),
            Err(error) if error.kind() != ErrorKind::NotFound => queue.report("review the queue", error),
            _ => {}
        }
    }
}

pub(crate) async fn once(queue: &QueueContext, settings: &QueueSettings, rescues: bool) -> Result<Reviewed> {
    let now = queue.store().now();
    if settings.pause.is_some() && settings.pause_at(now).is_none() {
        end_pause(queue, now).await?;
    }
    let mut reviewed = Reviewed::default();
    reviewed.failed = if rescues { rescuer::rescue(queue).await? } else { 0 };
    reviewed.removed = pruner::prune(queue, settings.retention()).await?;
    if reviewed != Reviewed::default() {
        tracing::info!(queue = %queue.name(), failed = reviewed.failed, removed = reviewed.removed, "reviewed");
        queue.publish(Event::Reviewed(reviewed));
    }
    Ok(reviewed)
}

/// Someone may have paused the queue anew since its settings were read, so the pause is judged again inside the update.
async fn end_pause(queue: &QueueContext, now: Time) -> Result<()> {
    let end = |settings: &mut QueueSettings| {
        if settings.pause.is_some() && settings.pause_at(now).is_none() {
            settings.set_pause(None, now);
        }
    };
    queue.update_settings(end).await
}

#[cfg(test)]
mod tests {
    use jobdeck_testkit::{TestStore, on_both_stores};

    use super::*;
    use crate::{Jobdeck, Options};

    on_both_stores!(ending_a_pause_spares_a_newer_one);

    async fn ending_a_pause_spares_a_newer_one(store: TestStore) {
        let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
        let queue = client.queue("jobs").await.unwrap();
        queue.pause(None, Some(Duration::ZERO)).await.unwrap();
        let ran_out = queue.context.settings();
        let newer = queue.pause(Some("outage"), Some(Duration::from_secs(3600))).await.unwrap();
        once(&queue.context, &ran_out, false).await.unwrap();
        assert_eq!(queue.current_pause().await.unwrap().as_ref(), Some(&newer));

        let mut events = queue.events().await;
        end_pause(&queue.context, newer.until.unwrap()).await.unwrap();
        assert_eq!(queue.context.settings().pause, None);
        while !matches!(events.next().await.unwrap(), Event::Resumed) {}
    }
}
