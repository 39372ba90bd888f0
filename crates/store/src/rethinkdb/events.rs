//! Turns a queue's changefeed into events, and passes what it shows to the waker, the state row and the writes
//! that wait for their echoes.
//!
//! The invariant is that a reader learns of every change, either by its event or by a resync. Changes made while the
//! changefeed is down are lost, so the resync is published only once the new one is ready. Any earlier, a reader could
//! read the store again and still miss a change made before the feed began.

use std::sync::Arc;

use jobdeck_model::{Error, Event, JobEvent, QueueName, Result, feed};
use serde_json::Value;
use tokio::sync::watch;

use super::changefeed::Follower;
use super::document::OWN;
use super::echoes::Echoes;
use super::pool::Pool;
use super::side_feed::SideFeed;
use super::sightings::Sightings;
use super::waker::Waker;
use super::{decode, state_row};
use crate::Feed;

pub(super) struct Publisher {
    pub(super) pool: Arc<Pool>,
    pub(super) queue: QueueName,
    pub(super) feed: Feed,
    /// Set once the first try at a feed has worked or failed.
    pub(super) tried: watch::Sender<bool>,
    pub(super) waker: Waker,
    pub(super) echoes: Echoes,
    pub(super) paused: Option<bool>,
    pub(super) side_feed: SideFeed,
    pub(super) sightings: Sightings,
}

impl Publisher {
    fn event(&mut self, item: &Value) -> Option<Event> {
        let lowest_revision = self.side_feed.note(&self.pool, &self.queue, item).unwrap_or(0);
        let state = |head: &Value| (!head.is_null()).then(|| decode::state(head, &self.queue));
        match (state(&item["old_val"]), state(&item["new_val"])) {
            (Some(Ok(before)), None) => Some(Event::Removed(before.id)),
            (before, Some(Ok(mut after))) => {
                after.revision = after.revision.max(lowest_revision);
                let before = before.and_then(Result::ok);
                let node_notices = before.is_none() && after.is_due(self.pool.clock.now());
                if after.status.is_pending() && !node_notices {
                    // Lowering a delayed job's priority can unblock Node at once. The waker then finds the next date
                    // itself.
                    let is_reordered =
                        before.as_ref().is_some_and(|before| before.priority != after.priority);
                    self.waker.wake_at(if is_reordered { self.pool.clock.now() } else { after.date_enable });
                }
                let event = feed::job_event(before.as_ref(), &after);
                before.iter().for_each(|before| self.feed.traffic.lock().waits.count_change(before, &after));
                // Every write by Jobdeck leaves a new token, and is counted by the process that made it.
                let is_by_node = item["old_val"][OWN]["write"] == item["new_val"][OWN]["write"];
                if let Some(before) = before.filter(|_| is_by_node) {
                    self.feed.observed.lock().count_observed(event, &before, &after, self.pool.clock.now());
                    if event == JobEvent::Active {
                        self.sightings.note(&self.pool, &self.queue, &after.queue_id);
                    }
                }
                Some(Event::Job(event, Arc::new(after)))
            }
            (None, None) => None,
            // The change concerns an unreadable row. Only lists and counts show those, so readers must read again.
            _ => Some(Event::Resync),
        }
    }

    fn note_pause(&mut self, paused: bool) {
        if self.paused.replace(paused).is_some_and(|was| was != paused) {
            self.feed.publish(&[if paused { Event::Paused } else { Event::Resumed }]);
        }
    }

    async fn check_pause(&mut self) -> Result<()> {
        state_row::reconcile(&self.pool, &self.queue).await.map(|paused| self.note_pause(paused))
    }
}

impl Follower for Publisher {
    const FROM_THE_START: bool = false;

    async fn ready(&mut self) -> Result<()> {
        self.check_pause().await?;
        // Catching up fails while the indexes are being built. The waker then keeps trying by itself.
        if self.waker.catch_up().await.is_err() {
            self.waker.wake_at(self.pool.clock.now());
        }
        self.side_feed.start(&self.pool, &self.queue);
        self.echoes.feed_is_ready();
        if self.tried.send_replace(true) {
            self.feed.publish(&[Event::Resync]);
        }
        Ok(())
    }

    async fn changed(&mut self, items: &[Value]) -> Result<()> {
        self.echoes.hear(items);
        let (broadcasts, rows): (Vec<&Value>, Vec<&Value>) = items.iter().partition(|item| {
            decode::is_state_row(&item["new_val"]) || decode::is_state_row(&item["old_val"])
        });
        let mut events: Vec<Event> = Vec::new();
        for item in rows {
            events.extend(if decode::is_of_side_row(item) {
                self.side_feed.event(&self.pool, &self.queue, item).await?
            } else {
                self.event(item)
            });
        }
        self.feed.publish(&events);
        // The state row is taken from the feed, because in the table Node's review may already have replaced a pause.
        for broadcast in &broadcasts {
            state_row::obey(&self.pool, &self.queue, &broadcast["new_val"]).await?;
            // A pause is published even if it is already over, because a worker's claim may have run into it.
            if state_row::says_paused(&broadcast["new_val"]) {
                self.note_pause(true);
            }
        }
        if broadcasts.iter().any(|broadcast| !state_row::is_own_wake(&broadcast["new_val"])) {
            self.check_pause().await?;
        }
        Ok(())
    }

    fn broke(&mut self, error: Error) {
        tracing::debug!(queue = %self.queue, %error, "the changefeed broke");
        self.echoes.feed_broke();
        self.side_feed.broke();
        self.tried.send_replace(true);
        self.feed.publish(&[Event::Error(error)]);
    }
}
