//! Saves the figures behind the charts. Each process counts in memory, and adds its counts to the store every few
//! seconds.
//!
//! Nothing may be counted twice, however many processes there are. An attempt is counted by the process that wrote it,
//! under keys of that process's own. The backlog, and attempts by other programs, are seen by every process that
//! follows the queue. Those share their keys, and each value says up to which second it is filled, so only the first
//! adds it.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use jobdeck_model::stats::FEED_SECONDS;
use jobdeck_model::{ErrorKind, Meter, Period, Result, StoredStep};
use jobdeck_store::{Keyspace, Values};
use parking_lot::Mutex;

use crate::connection::Phase;
use crate::context::{QueueContext, WeakContext};

const SAVE_EVERY: Duration = Duration::from_secs(3);
const PRUNE_EVERY_SECONDS: i64 = 600;
/// The last part of the keys that all processes share.
const OBSERVED: &str = "watched";

/// The charts' figures, keyed by queue, period, step and source.
const STEPS: Keyspace<StoredStep> = Keyspace::new("h/");

/// A queue's stored steps of one period. Each name starts with the [`step_name`].
pub fn steps(queue: &QueueContext, period: Period) -> Values<'_, StoredStep> {
    STEPS.of(queue.store().kv()).under(queue.name()).under(period as u8)
}

/// The name of the step that holds `second`. Names sort by time.
pub fn step_name(period: Period, second: i64) -> String {
    format!("{:09x}", second / period.step_seconds())
}

pub(crate) struct StatsSaver {
    /// The last part of this process's own keys.
    source: String,
    /// The second of the last pruning. It is held while saving, so that two saves cannot overlap.
    pruned_at: tokio::sync::Mutex<i64>,
}

impl StatsSaver {
    pub(crate) fn new() -> Self {
        Self { source: format!("{:08x}", uuid::Uuid::new_v4().as_fields().0), pruned_at: 0.into() }
    }

    /// Runs until the queue is closed.
    pub(crate) async fn keep_saving(self: Arc<Self>, queue: WeakContext, phase: Phase) {
        loop {
            let Some(tick) = queue.upgrade().map(|queue| queue.connection().tick_in(phase, SAVE_EVERY))
            else {
                return;
            };
            tick.await;
            let Some(queue) = queue.upgrade() else { return };
            self.save_until(&queue, queue.store().now().timestamp() - 1).await;
        }
    }

    /// Saves everything, including the current second, because a process that is stopping cannot wait for it to end.
    pub(crate) async fn save_all(&self, queue: &QueueContext) {
        let last = queue.shared.meter.lock().last_second(queue.store().now());
        self.save_until(queue, last).await;
    }

    /// Saves the figures up to `second`. What cannot be saved stays in the meters for the next time.
    async fn save_until(&self, queue: &QueueContext, second: i64) {
        let mut pruned_at = self.pruned_at.lock().await;
        let saved = async {
            let has_news = save_meter(queue, &queue.shared.meter, &self.source, second).await?
                | save_meter(queue, &queue.feed().observed, OBSERVED, second - FEED_SECONDS).await?;
            if has_news && second - *pruned_at > PRUNE_EVERY_SECONDS {
                *pruned_at = second;
                for period in Period::ALL {
                    steps(queue, period).remove_before(&step_name(period, second - period.seconds())).await?;
                }
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = saved.await
            && error.kind() != ErrorKind::Unavailable
        {
            queue.report("save the queue's history", error);
        }
    }
}

/// Adds a meter's figures to the stored steps, and returns whether there were any.
async fn save_meter(queue: &QueueContext, meter: &Mutex<Meter>, source: &str, until: i64) -> Result<bool> {
    let seconds = meter.lock().close_until(until);
    let mut adds = Vec::new();
    for period in Period::ALL {
        for step in seconds.chunk_by(|one, next| step_name(period, one.0) == step_name(period, next.0)) {
            let add = move |stored: &mut Option<StoredStep>| {
                let stored = stored.get_or_insert_default();
                for (second, sample) in step {
                    if *second > stored.until {
                        stored.sample.add(sample);
                        stored.until = *second;
                    }
                }
                Ok(())
            };
            let name = format!("{}/{source}", step_name(period, step[0].0));
            adds.push(async move { steps(queue, period).update(&name, add).await });
        }
    }
    try_join_all(adds).await?;
    meter.lock().forget_until(until);
    Ok(!seconds.is_empty())
}

pub(crate) async fn delete(queue: &QueueContext) -> Result<()> {
    STEPS.of(queue.store().kv()).under(queue.name()).remove_after("").await
}
