//! Reads the queues' figures, once for all pages, and only where they may have changed. Those that an open page needs are
//! read at once. The others are read now and then, so that an overview of hundreds of queues can open without waiting.

use std::sync::{Arc, Weak};
use std::time::Duration;

use chrono::TimeDelta;
use futures::{StreamExt, stream};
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
/// For a quiet queue on the overview, and for any queue that no page needs. It is the step of the throughput.
const POLL_QUIET_EVERY: Duration = Duration::from_secs(10);
/// A page does not wait longer for fresh figures, as when a large table is being counted for the first time.
const PATIENCE: Duration = Duration::from_secs(2);
/// The store takes reads in turn, so a page that opens would otherwise wait behind those of hundreds of queues.
const IN_BACKGROUND_AT_ONCE: usize = 16;
const HALT_IS_NEWS_FOR: TimeDelta = TimeDelta::hours(1);

pub(super) async fn keep_current(hub: Arc<Hub>) {
    let (mut workers, mut next_poll, mut next_sweep) =
        (Vec::new(), Instant::now(), Instant::now() + POLL_QUIET_EVERY);
    let mut had_scopes = false;
    loop {
        let scopes: Vec<Arc<Scope>> = hub.scopes.lock().iter().filter_map(Weak::upgrade).collect();
        let began = Instant::now();
        // With no page open the workers are not polled, so the first page to open makes a poll due.
        let is_poll = next_poll <= began || (!had_scopes && !scopes.is_empty());
        had_scopes = !scopes.is_empty();
        let is_sweep = is_poll && next_sweep <= began;
        // A queue's first figures are read at once, so that the first overview after a start need not wait for them all.
        let has_unread = is_poll && hub.queues.lock().values().any(Followed::is_unread);
        if (is_sweep || has_unread || !scopes.is_empty()) && hub.outage().is_none() {
            if is_poll {
                workers = hub.read_beside_queues().await.unwrap_or(workers);
            }
            let is_due = |name: &QueueName, followed: &Followed| {
                let is_needed = |scope: &Arc<Scope>| match &**scope {
                    Scope::NoQueue => false,
                    Scope::Queue(shown) => shown == name,
                    Scope::Overview(_) => {
                        followed.may_differ(name, &workers) || followed.read_at.elapsed() >= POLL_QUIET_EVERY
                    }
                };
                (is_sweep && followed.may_differ(name, &workers))
                    || (has_unread && followed.is_unread())
                    || ((is_poll || followed.has_changed) && scopes.iter().any(is_needed))
            };
            hub.read_cards(&workers, IN_BACKGROUND_AT_ONCE, is_due).await;
        }
        drop(scopes);
        if is_sweep {
            next_sweep = Instant::now() + POLL_QUIET_EVERY;
        }
        if is_poll {
            next_poll = Instant::now() + POLL_EVERY;
        }
        sleep((began.elapsed() * GAPS_PER_READ).clamp(SHORTEST_GAP, POLL_EVERY)).await;
        let _ = timeout_at(next_poll, hub.board_is_stale.notified()).await;
    }
}

impl Followed {
    fn is_unread(&self) -> bool {
        self.queue.is_some() && self.card.is_none()
    }

    /// Whether its figures may no longer be as its card says. Its throughput moves on for 10 minutes after its last job.
    fn may_differ(&self, name: &QueueName, workers: &[WorkerInfo]) -> bool {
        self.card.as_ref().is_none_or(|card| {
            self.has_changed
                || card.summary.counts.scheduled > 0
                || card.summary.paused
                || (!card.busy_steps.is_empty() && self.read_at.elapsed() >= POLL_QUIET_EVERY)
                || (card.workers, card.slots) != overview::capacity(name, workers)
        })
    }
}

impl Hub {
    /// Reads every queue's figures afresh, unless the store is away or too slow.
    pub async fn fresh_board(&self) -> Overview {
        self.read_now(|_, _| true).await;
        self.board.borrow().clone()
    }

    /// The figures with which a page opens, for a visitor who may see `queues`. Those that it shows are read afresh.
    pub async fn opening_board(&self, scope: &Scope, queues: &QueueScope) -> Board {
        let board = || Board::of(&self.board.borrow().within(queues), scope, self.client.now());
        let last = board();
        self.read_now(|name, followed| match scope {
            Scope::NoQueue => false,
            Scope::Queue(shown) => shown == name,
            Scope::Overview(_) => last.shows(name) || followed.card.is_none(),
        })
        .await;
        board()
    }

    /// The same for a page that is already live. The overview asks anew at each key in its filter, so it gets what the
    /// hub has, unless some queue has never been read.
    pub(super) async fn first_board(&self, scope: &Scope, queues: &QueueScope) -> Board {
        let has_all =
            self.queues.lock().values().all(|followed| followed.card.is_some() || followed.indexed.is_some());
        if has_all && matches!(scope, Scope::Overview(_)) {
            return Board::of(&self.board.borrow().within(queues), scope, self.client.now());
        }
        self.opening_board(scope, queues).await
    }

    /// Keeps the figures in `scope` up to date, until the result is dropped.
    pub(super) async fn keep_reading(&self, scope: Scope) -> Arc<Scope> {
        // Reading hundreds of queues would hold up a page that is still being drawn, and is wasted on one that is being typed in.
        if matches!(scope, Scope::Overview(_)) {
            sleep(SHORTEST_GAP).await;
        }
        let scope = Arc::new(scope);
        self.scopes.lock().retain(|scope| scope.strong_count() > 0);
        self.scopes.lock().push(Arc::downgrade(&scope));
        self.board_is_stale.notify_one();
        scope
    }

    async fn read_now(&self, is_due: impl Fn(&QueueName, &Followed) -> bool) {
        if self.outage().is_none()
            && let Ok(Ok(workers)) = timeout(PATIENCE, self.read_beside_queues()).await
        {
            self.read_cards(&workers, usize::MAX, is_due).await;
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

    /// A card that cannot be read stays as it was, and is tried again in the next round.
    async fn read_cards(
        &self,
        workers: &[WorkerInfo],
        at_once: usize,
        is_due: impl Fn(&QueueName, &Followed) -> bool,
    ) {
        let began = Instant::now();
        let stale: Vec<(Queue, Option<Trends>)> = (self.queues.lock().iter_mut())
            .filter(|(name, followed)| is_due(name, followed))
            .filter_map(|(_, followed)| {
                let queue = followed.queue.clone()?;
                followed.has_changed = false;
                Some((queue, followed.trends.clone().filter(Trends::are_fresh)))
            })
            .collect();
        let reads = stale.iter().map(|(queue, trends)| async move {
            let is_handled = self.handled.lock().contains(queue.name());
            timeout(PATIENCE, overview::read(queue, is_handled, workers, trends.clone())).await
        });
        let read: Vec<_> = stream::iter(Vec::from_iter(reads)).buffered(at_once).collect().await;
        let mut queues = self.queues.lock();
        for ((queue, _), read) in stale.iter().zip(read) {
            // A read that began later may have ended first.
            let Some(followed) = queues.get_mut(queue.name()).filter(|followed| followed.read_at <= began)
            else {
                continue;
            };
            match read {
                Ok(Ok(Reading::Figures(figures))) => {
                    (followed.card, followed.trends) = Some(*figures).unzip();
                    followed.read_at = began;
                }
                Ok(Ok(Reading::Indexing(progress))) => followed.indexed = Some(progress),
                Ok(Err(_)) => followed.has_changed = true,
                Err(_) => (followed.indexed, followed.has_changed) = (None, true),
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
