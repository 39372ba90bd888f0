//! Reads the figures that every page shows, once for all of them.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jobdeck::{ListQuery, Queue, QueueName, StatusFilter, WorkerInfo};
use jobdeck_app::protocol::{Board, Card};
use tokio::time::{Instant, sleep, timeout};

use super::Hub;

const GAP: Duration = Duration::from_millis(80);
/// Jobs fall due and heartbeats lapse with no event to say so.
const READ_ALL_EVERY: Duration = Duration::from_secs(1);
/// A page does not wait longer for fresh figures, as when a large table is being counted for the first time.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn keep_current(hub: Arc<Hub>) {
    let (mut workers, mut read_all_at) = (Vec::new(), Instant::now());
    loop {
        let _ = timeout(READ_ALL_EVERY, hub.board_is_stale.notified()).await;
        if hub.board.receiver_count() > 0 && hub.outage().is_none() {
            let all = read_all_at <= Instant::now();
            if all {
                workers = hub.deck.workers().await.unwrap_or(workers);
                read_all_at = Instant::now() + READ_ALL_EVERY;
            }
            hub.read_cards(&workers, all).await;
        }
        sleep(GAP).await;
    }
}

impl Hub {
    /// For a page that is being rendered.
    pub async fn fresh_board(&self) -> Board {
        if self.outage().is_none()
            && let Ok(Ok(workers)) = timeout(PATIENCE, self.deck.workers()).await
        {
            self.read_cards(&workers, true).await;
        }
        self.board.borrow().clone()
    }

    /// A card that cannot be read stays as it was.
    async fn read_cards(&self, workers: &[WorkerInfo], all: bool) {
        let stale: Vec<Queue> = (self.queues().values_mut())
            .filter_map(|followed| {
                followed.queue.clone().filter(|_| std::mem::take(&mut followed.has_changed) || all)
            })
            .collect();
        let read = join_all(stale.iter().map(|queue| timeout(PATIENCE, card(queue, workers)))).await;
        let mut queues = self.queues();
        for (queue, read) in stale.iter().zip(read) {
            match (queues.get_mut(queue.name()), read) {
                (Some(followed), Ok(Ok(Reading::Card(card)))) => {
                    followed.card = Some(Card { throughput: followed.throughput.stretches(), ..*card });
                }
                (Some(followed), Ok(Ok(Reading::Indexing(progress)))) => followed.indexed = Some(progress),
                (Some(followed), Err(_)) => followed.indexed = None,
                _ => {}
            }
        }
        let unread = queues.iter().filter(|(_, followed)| followed.card.is_none());
        let preparing: Vec<(QueueName, Option<f64>)> =
            unread.map(|(name, followed)| (name.clone(), followed.indexed)).collect();
        let mut cards: Vec<Card> = queues.values().filter_map(|followed| followed.card.clone()).collect();
        cards.sort_by_cached_key(|card| card.summary.name.as_str().to_lowercase());
        self.board.send_if_modified(|board| {
            let before = (
                std::mem::replace(&mut board.queues, cards),
                std::mem::replace(&mut board.preparing, preparing),
            );
            (&before.0, &before.1) != (&board.queues, &board.preparing)
        });
    }
}

enum Reading {
    Card(Box<Card>),
    Indexing(f64),
}

async fn card(queue: &Queue, workers: &[WorkerInfo]) -> jobdeck::Result<Reading> {
    if let Some(progress) = queue.index_progress().await? {
        return Ok(Reading::Indexing(progress));
    }
    let summary = queue.summary().await?;
    let oldest_ready = match summary.counts.ready {
        0 => None,
        _ => queue
            .list(&ListQuery::new(StatusFilter::Ready).limit(1))
            .await?
            .jobs
            .first()
            .map(|job| job.date_enable),
    };
    let own = workers.iter().filter(|worker| worker.queue == summary.name);
    let (workers, slots) = (own.clone().count(), own.map(|worker| worker.concurrency).sum());
    let is_stuck = oldest_ready.is_some() && workers == 0 && summary.counts.active == 0;
    let node_blocked_until = if is_stuck { queue.blocks_node_until().await? } else { None };
    Ok(Reading::Card(Box::new(Card {
        summary,
        oldest_ready,
        node_blocked_until,
        workers,
        slots,
        throughput: Vec::new(),
    })))
}
