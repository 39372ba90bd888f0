//! A changefeed of a queue's rows that starts again whenever it breaks.

use std::time::Duration;

use serde_json::Value;

use super::link::Link;
use super::projection;
use super::session::Items;
use super::term::func;
use crate::background::unless_it_panics;
use crate::backoff::Backoff;
use crate::{Error, QueueName, Result};

pub(super) trait Follower: Send {
    /// Whether the feed begins with every row that is already there.
    const FROM_THE_START: bool;

    /// The feed is about to start. Anything learnt from an earlier one is out of date.
    fn starting(&mut self) {}

    /// From here on nothing is missed.
    fn ready(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Each item has the `old_val` and `new_val` heads of a row.
    fn changed(&mut self, items: &[Value]) -> impl Future<Output = Result<()>> + Send;

    fn broke(&mut self, error: Error);
}

/// Runs until it is dropped.
pub(super) async fn follow<F: Follower>(link: &Link, queue: &QueueName, mut follower: F) {
    let mut backoff = Backoff::up_to(Duration::from_secs(2));
    loop {
        let mut outages = link.outages.subscribe();
        follower.starting();
        // A feed on a dead connection is silent, and only the ping can tell.
        let ended = tokio::select! {
            ended = unless_it_panics("a changefeed", read(link, queue, &mut follower, &mut backoff)) => ended.unwrap_or(Ok(())),
            _ = outages.changed() => Ok(()),
        };
        follower.broke(ended.err().unwrap_or_else(|| link.away("its changefeed ended")));
        backoff.wait().await;
    }
}

async fn read<F: Follower>(
    link: &Link,
    queue: &QueueName,
    follower: &mut F,
    backoff: &mut Backoff,
) -> Result<()> {
    // A feed never ends, so it has a session of its own.
    let mut session = link.connect().await?;
    let query = link.jobs(queue).map(func(|row| projection::head(&row))).changes(F::FROM_THE_START);
    let mut next = session.start(&query).await;
    loop {
        let Items { items, has_more } = next.map_err(|failure| link.explain(&failure))?;
        // The server says so when it has dropped changes that were not read in time.
        if let Some(error) = items.iter().find_map(|item| item["error"].as_str()) {
            return Err(link.away(error));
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
            backoff.reset();
        }
        if !has_more {
            return Ok(());
        }
        next = session.more().await;
    }
}
