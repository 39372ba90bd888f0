//! The waker, which wakes idle Node workers. They notice a new row, but not one that is edited or falls due.
//!
//! It keeps only the earliest time at which a wake-up is needed, and after each one asks the store for the next. That
//! time is cleared before the wake-up is written, so a request that arrives meanwhile is not lost.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{QueueName, Result, Time, time};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::pool::Pool;
use super::{read, state_row};

/// The least time between two wake-ups. Each makes every Node worker query, after a random wait of up to this long.
const GAP: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Waker {
    pool: Arc<Pool>,
    queue: QueueName,
    next: watch::Sender<Option<Time>>,
    last_word: Arc<Mutex<Option<Instant>>>,
}

impl Waker {
    pub(super) fn new(pool: Arc<Pool>, queue: QueueName) -> Self {
        Self { pool, queue, next: watch::Sender::new(None), last_word: Arc::default() }
    }

    pub(super) fn wake_at(&self, time: Time) {
        self.next
            .send_if_modified(|next| next.is_none_or(|next| time < next) && next.replace(time) != Some(time));
    }

    /// Wakes the workers at once if the rate allows, since a short-lived process may be gone before a later wake-up.
    pub(super) async fn wake_now(&self) {
        if !self.speak().await.unwrap_or(false) {
            self.wake_at(self.pool.clock.now());
        }
    }

    /// Writes a wake-up to the state row. Returns false, and writes nothing, if the last one was too recent.
    async fn speak(&self) -> Result<bool> {
        {
            let mut last_word = self.last_word.lock();
            if last_word.is_some_and(|last| last.elapsed() < GAP) {
                return Ok(false);
            }
            *last_word = Some(Instant::now());
        }
        state_row::wake(&self.pool, &self.queue).await.map(|()| true)
    }

    /// Plans a wake-up for the earliest pending job. It runs when the feed starts, since jobs may have fallen due
    /// unseen.
    pub(super) async fn catch_up(&self) -> Result<()> {
        read::next_due(&self.pool, &self.queue, time::from_ms(0))
            .await
            .map(|next| next.into_iter().for_each(|next| self.wake_at(next)))
    }

    /// Runs until it is dropped.
    pub(super) async fn keep_waking(self) {
        let mut next = self.next.subscribe();
        loop {
            let now = self.pool.clock.now();
            let wait = next.borrow_and_update().map_or(Duration::MAX, |next| time::between(now, next));
            if !wait.is_zero() {
                // The wait is at most a minute, since the store's clock may be set in the meantime.
                let _ = timeout(wait.min(Duration::from_secs(60)), next.changed()).await;
                continue;
            }
            self.next.send_replace(None);
            let later = match self.speak().await {
                Ok(true) => read::next_due(&self.pool, &self.queue, now).await.unwrap_or(Some(now)),
                _ => Some(now),
            };
            later.into_iter().for_each(|later| self.wake_at(later));
            sleep(GAP).await;
        }
    }
}
