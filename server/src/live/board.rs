//! Reads the figures that every page shows, once for all of them.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use futures::future::join_all;
use jobdeck::{Queue, QueueName, WorkerInfo};
use jobdeck_admin::operations::Operations;
use jobdeck_admin::overview::{self, Reading, Trends};
use jobdeck_model::{Operation, OperationState, Overview, QueueOverview};
use tokio::time::{Instant, sleep, timeout};

use super::{Hub, update};

const GAP: Duration = Duration::from_millis(80);
/// Jobs fall due and heartbeats lapse with no event to say so.
const READ_ALL_EVERY: Duration = Duration::from_secs(1);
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
    /// Reads the board afresh, unless the store is away or too slow, and returns it.
    pub async fn fresh_board(&self) -> Overview {
        if self.outage().is_none()
            && let Ok(Ok(workers)) = timeout(PATIENCE, self.read_beside_queues()).await
        {
            self.read_cards(&workers, true).await;
        }
        self.board.borrow().clone()
    }

    /// Puts the operations on the board, and returns the workers.
    async fn read_beside_queues(&self) -> jobdeck::Result<Vec<WorkerInfo>> {
        let (workers, mut operations) = tokio::try_join!(self.client.workers(), async {
            Operations { client: &self.client }.all().await
        })?;
        let is_news = |operation: &Operation| match (operation.state, operation.date_finished) {
            (OperationState::Halted, Some(halted)) => self.client.now() - halted < HALT_IS_NEWS_FOR,
            (state, _) => state == OperationState::Running,
        };
        operations.retain(is_news);
        self.board.send_if_modified(|board| update(&mut board.operations, operations));
        Ok(workers)
    }

    /// A card that cannot be read stays as it was.
    async fn read_cards(&self, workers: &[WorkerInfo], all: bool) {
        let stale: Vec<(Queue, Option<Trends>)> = (self.queues.lock().values_mut())
            .filter_map(|followed| {
                let queue =
                    followed.queue.clone().filter(|_| std::mem::take(&mut followed.has_changed) || all)?;
                Some((queue, followed.trends.clone()))
            })
            .collect();
        let reads = stale.iter().map(|(queue, trends)| {
            let is_handled = self.handled.contains(queue.name());
            timeout(PATIENCE, overview::read(queue, is_handled, workers, trends.clone()))
        });
        let read = join_all(reads).await;
        let mut queues = self.queues.lock();
        for ((queue, _), read) in stale.iter().zip(read) {
            match (queues.get_mut(queue.name()), read) {
                (Some(followed), Ok(Ok(Reading::Figures(figures)))) => {
                    (followed.card, followed.trends) = Some(*figures).unzip();
                }
                (Some(followed), Ok(Ok(Reading::Indexing(progress)))) => followed.indexed = Some(progress),
                (Some(followed), Err(_)) => followed.indexed = None,
                _ => {}
            }
        }
        let unread = queues.iter().filter(|(_, followed)| followed.card.is_none());
        let preparing: Vec<(QueueName, Option<f64>)> =
            unread.map(|(name, followed)| (name.clone(), followed.indexed)).collect();
        let mut cards: Vec<QueueOverview> =
            queues.values().filter_map(|followed| followed.card.clone()).collect();
        cards.sort_by_cached_key(|card| card.summary.name.as_str().to_lowercase());
        self.board.send_if_modified(|board| {
            // Not `||`, since both must be stored.
            update(&mut board.queues, cards) | update(&mut board.preparing, preparing)
        });
    }
}
