//! Reads the figures that every page shows, once for all of them.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures::future::join_all;
use jobdeck::console::{Operation, OperationState, Period};
use jobdeck::{ListQuery, Queue, QueueName, StatusFilter, WorkerInfo};
use jobdeck_app::protocol::{Board, Card};
use tokio::time::{Instant, sleep, timeout};

use super::Hub;

const GAP: Duration = Duration::from_millis(80);
/// Jobs fall due and heartbeats lapse with no event to say so.
const READ_ALL_EVERY: Duration = Duration::from_secs(1);
const TRENDS_EVERY: Duration = Duration::from_secs(3);
/// A page does not wait longer for fresh figures, as when a large table is being counted for the first time.
const PATIENCE: Duration = Duration::from_secs(2);
const HALT_IS_NEWS_FOR: TimeDelta = TimeDelta::hours(1);

pub(super) async fn keep_current(hub: Arc<Hub>) {
    let (mut workers, mut read_all_at) = (Vec::new(), Instant::now());
    loop {
        let _ = timeout(READ_ALL_EVERY, hub.board_is_stale.notified()).await;
        if hub.board.receiver_count() > 0 && hub.outage().is_none() {
            let all = read_all_at <= Instant::now();
            if all {
                workers = hub.read_beside_queues().await.unwrap_or(workers);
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
            && let Ok(Ok(workers)) = timeout(PATIENCE, self.read_beside_queues()).await
        {
            self.read_cards(&workers, true).await;
        }
        self.board.borrow().clone()
    }

    /// Puts the operations on the board, and returns the workers.
    async fn read_beside_queues(&self) -> jobdeck::Result<Vec<WorkerInfo>> {
        let (workers, mut operations) = tokio::try_join!(self.deck.workers(), self.deck.operations())?;
        let is_news = |operation: &Operation| match (operation.state, operation.date_finished) {
            (OperationState::Halted, Some(halted)) => self.deck.now() - halted < HALT_IS_NEWS_FOR,
            (state, _) => state == OperationState::Running,
        };
        operations.retain(is_news);
        self.board.send_if_modified(|board| {
            std::mem::replace(&mut board.operations, operations) != board.operations
        });
        Ok(workers)
    }

    /// A card that cannot be read stays as it was.
    async fn read_cards(&self, workers: &[WorkerInfo], all: bool) {
        let stale: Vec<(Queue, Option<Trends>)> = (self.queues().values_mut())
            .filter_map(|followed| {
                let queue =
                    followed.queue.clone().filter(|_| std::mem::take(&mut followed.has_changed) || all)?;
                Some((
                    queue,
                    followed.trends.clone().filter(|trends| trends.read_at.elapsed() < TRENDS_EVERY),
                ))
            })
            .collect();
        let reads = stale.iter().map(|(queue, trends)| {
            timeout(PATIENCE, card(queue, self.handled.contains(queue.name()), workers, trends.clone()))
        });
        let read = join_all(reads).await;
        let mut queues = self.queues();
        for ((queue, _), read) in stale.iter().zip(read) {
            match (queues.get_mut(queue.name()), read) {
                (Some(followed), Ok(Ok(Reading::Card(card, trends)))) => {
                    (followed.card, followed.trends) = (Some(*card), Some(trends));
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

/// The figures of a card that cost more, and change slowly.
#[derive(Clone)]
pub(super) struct Trends {
    read_at: Instant,
    throughput: Vec<u64>,
    failing_repeats: u64,
    node_last_seen: Option<DateTime<Utc>>,
}

impl Trends {
    async fn read(queue: &Queue) -> jobdeck::Result<Self> {
        let (history, failing_repeats, node_workers) = tokio::try_join!(
            queue.history(Period::TenMinutes),
            queue.failing_repeats(),
            queue.node_workers()
        )?;
        let mut throughput: Vec<u64> =
            history.points.iter().map(|point| point.completed + point.failed).collect();
        // The step that is under way would always look like a drop.
        throughput.pop();
        let node_last_seen = node_workers.first().map(|worker| worker.last_seen);
        Ok(Self { read_at: Instant::now(), throughput, failing_repeats, node_last_seen })
    }
}

enum Reading {
    Card(Box<Card>, Trends),
    Indexing(f64),
}

async fn card(
    queue: &Queue,
    has_handler: bool,
    workers: &[WorkerInfo],
    trends: Option<Trends>,
) -> jobdeck::Result<Reading> {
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
    let blocker = if is_stuck { queue.node_blocker().await? } else { None };
    let trends = match trends {
        Some(trends) => trends,
        None => Trends::read(queue).await?,
    };
    let card = Card {
        summary,
        oldest_ready,
        node_blocker: blocker.map(|job| (job.id, job.date_enable)),
        node_last_seen: trends.node_last_seen,
        failing_repeats: trends.failing_repeats,
        has_handler,
        workers,
        slots,
        throughput: trends.throughput.clone(),
    };
    Ok(Reading::Card(Box::new(card), trends))
}
