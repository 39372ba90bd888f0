//! A changefeed of a queue's rows that starts again whenever it breaks.

use std::time::Duration;

use jobdeck_model::{Error, QueueName, Result};
use serde_json::Value;

use super::pool::Pool;
use super::projection;
use super::session::Items;
use super::term::func;
use crate::background::unless_it_panics;
use crate::retry;

const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(super) trait Follower: Send {
    /// Whether the feed begins with every row that is already there.
    const FROM_THE_START: bool;
    /// How long a ready feed lets changes gather after each answer. Fewer and larger answers cost both ends less.
    const GATHER_FOR: Option<Duration> = None;

    /// The feed is about to start. Anything learnt from an earlier one is out of date.
    fn starting(&mut self) {}

    /// The feed is ready, and misses no change from here on.
    fn ready(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Rows have changed. Each item has a row's [`head`](projection::head) as `old_val` and as `new_val`.
    fn changed(&mut self, items: &[Value]) -> impl Future<Output = Result<()>> + Send;

    fn broke(&mut self, error: Error);
}

/// Runs until it is dropped.
pub(super) async fn follow<F: Follower>(pool: &Pool, queue: &QueueName, mut follower: F) {
    let mut waits = retry::waits(LONGEST_WAIT);
    loop {
        let mut was_ready = false;
        let mut outages = pool.outages.subscribe();
        follower.starting();
        // A feed on a dead connection is silent, and only the ping can tell.
        let ended = tokio::select! {
            ended = unless_it_panics("a changefeed", read(pool, queue, &mut follower, &mut was_ready)) => ended.unwrap_or(Ok(())),
            _ = outages.changed() => Ok(()),
        };
        follower.broke(ended.err().unwrap_or_else(|| pool.away("its changefeed ended")));
        if was_ready {
            waits = retry::waits(LONGEST_WAIT);
        }
        tokio::time::sleep(waits.next().unwrap_or_default()).await;
    }
}

async fn read<F: Follower>(
    pool: &Pool,
    queue: &QueueName,
    follower: &mut F,
    was_ready: &mut bool,
) -> Result<()> {
    let mut cursor = pool.cursor().await?;
    let query = pool.jobs(queue).map(func(|row| projection::head(&row))).changes(F::FROM_THE_START);
    let mut next = cursor.start(&query).await;
    loop {
        let Items { items, has_more } = next.map_err(|failure| pool.explain(&failure))?;
        // The server says so when it has dropped changes that were not read in time.
        if let Some(error) = items.iter().find_map(|item| item["error"].as_str()) {
            return Err(pool.away(error));
        }
        let ready = items.iter().any(|item| item["state"] == "ready");
        let mut changes: Vec<Value> = items.into_iter().filter(|item| item.get("state").is_none()).collect();
        changes
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .flat_map(|change| change.values_mut())
            .for_each(projection::open);
        follower.changed(&changes).await?;
        if ready {
            follower.ready().await?;
            *was_ready = true;
        }
        if !has_more {
            return Ok(());
        }
        if let Some(pause) = F::GATHER_FOR.filter(|_| *was_ready) {
            tokio::time::sleep(pause).await;
        }
        next = cursor.more().await;
    }
}
