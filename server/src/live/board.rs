//! Reads the queues' figures, once for all pages. It reads only the queues that an open page needs, and of those only
//! the ones whose figures may have changed.

use std::sync::{Arc, Weak};
use std::time::Duration;

use chrono::TimeDelta;
use futures::future::join_all;
use jobdeck::{Queue, QueueName, WorkerInfo};
use jobdeck_admin::operations::Operations;
use jobdeck_admin::overview::{self, Reading, Trends};
use jobdeck_app::protocol::{Board, Scope};
use jobdeck_model::{Operation, OperationState, Overview, QueueOverview, QueueScope};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Followed, Hub, update};

const SHORTEST_GAP: Duration = Duration::from_millis(250);
/// A store that is slow is read that much less often, which leaves it to the workers.
const GAPS_PER_READ: u32 = 10;
/// Jobs fall due and heartbeats lapse with no event to say so.
const POLL_EVERY: Duration = Duration::from_secs(1);
/// For a queue on the overview with nothing scheduled. It is the step of its throughput.
const POLL_QUIET_EVERY: Duration = Duration::from_secs(10);
/// A page does not wait longer for fresh figures, as when a large table is being counted for the first time.
const PATIENCE: Duration = Duration::from_secs(2);
const HALT_IS_NEWS_FOR: TimeDelta = TimeDelta::hours(1);

pub(super) async fn keep_current(hub: Arc<Hub>) {
    let (mut workers, mut next_poll) = (Vec::new(), Instant::now());
    loop {
        let scopes: Vec<Arc<Scope>> = hub.scopes.lock().iter().filter_map(Weak::upgrade).collect();
        let began = Instant::now();
        let is_poll = next_poll <= began;
        if !scopes.is_empty() && hub.outage().is_none() {
            if is_poll {
                workers = hub.read_beside_queues().await.unwrap_or(workers);
            }
            let is_due = |name: &QueueName, followed: &Followed| {
                (is_poll || followed.has_changed)
                    && scopes.iter().any(|scope| followed.is_stale_for(scope, name, &workers))
            };
            hub.read_cards(&workers, is_due).await;
        }
        drop(scopes);
        if is_poll {
            next_poll = Instant::now() + POLL_EVERY;
        }
        sleep((began.elapsed() * GAPS_PER_READ).clamp(SHORTEST_GAP, POLL_EVERY)).await;
        let _ = timeout_at(next_poll, hub.board_is_stale.notified()).await;
    }
}

impl Followed {
    /// Whether a page with this scope needs the queue's card, and the card may be out of date.
    fn is_stale_for(&self, scope: &Scope, name: &QueueName, workers: &[WorkerInfo]) -> bool {
        let may_differ = |card: &QueueOverview| {
            self.has_changed
                || card.summary.counts.scheduled > 0
                || card.summary.paused
                || (card.workers, card.slots) != overview::capacity(name, workers)
                || self.read_at.elapsed() >= POLL_QUIET_EVERY
        };
        match scope {
            Scope::NoQueue => false,
            Scope::Queue(shown) => shown == name,
            Scope::Overview(_) => self.card.as_ref().is_none_or(may_differ),
        }
    }
}

impl Hub {
    /// Reads every queue's figures afresh, unless the store is away or too slow.
    pub async fn fresh_board(&self) -> Overview {
        self.read_now(|_, _, _| true).await;
        self.board.borrow().clone()
    }

    /// The figures with which a page opens, for a visitor who may see `queues`. Those that it shows are read afresh.
    pub async fn opening_board(&self, scope: &Scope, queues: &QueueScope) -> Board {
        let board = || Board::of(&self.board.borrow().within(queues), scope, self.client.now());
        let last = board();
        self.read_now(|name, followed, workers| {
            last.shows(name) || followed.is_stale_for(scope, name, workers)
        })
        .await;
        board()
    }

    /// Brings the figures in `scope` up to date, and keeps them so until the result is dropped.
    pub(super) async fn keep_reading(&self, scope: Scope) -> Arc<Scope> {
        let scope = Arc::new(scope);
        self.scopes.lock().retain(|scope| scope.strong_count() > 0);
        self.scopes.lock().push(Arc::downgrade(&scope));
        self.read_now(|name, followed, workers| followed.is_stale_for(&scope, name, workers)).await;
        scope
    }

    async fn read_now(&self, is_due: impl Fn(&QueueName, &Followed, &[WorkerInfo]) -> bool) {
        if self.outage().is_none()
            && let Ok(Ok(workers)) = timeout(PATIENCE, self.read_beside_queues()).await
        {
            self.read_cards(&workers, |name, followed| is_due(name, followed, &workers)).await;
        }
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
    async fn read_cards(&self, workers: &[WorkerInfo], is_due: impl Fn(&QueueName, &Followed) -> bool) {
        let stale: Vec<(Queue, Option<Trends>)> = (self.queues.lock().iter_mut())
            .filter(|(name, followed)| is_due(name, followed))
            .filter_map(|(_, followed)| {
                let queue = followed.queue.clone()?;
                followed.has_changed = false;
                Some((queue, followed.trends.clone()))
            })
            .collect();
        let reads = stale.iter().map(|(queue, trends)| {
            let is_handled = self.handled.lock().contains(queue.name());
            timeout(PATIENCE, overview::read(queue, is_handled, workers, trends.clone()))
        });
        let read = join_all(reads).await;
        let mut queues = self.queues.lock();
        for ((queue, _), read) in stale.iter().zip(read) {
            match (queues.get_mut(queue.name()), read) {
                (Some(followed), Ok(Ok(Reading::Figures(figures)))) => {
                    (followed.card, followed.trends) = Some(*figures).unzip();
                    followed.read_at = Instant::now();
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
