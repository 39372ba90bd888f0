//! Lets a write take its changed rows from the queue's changefeed. A process that follows the queue gets those rows
//! anyway, and returning them from the write as well would add about a fifth to the server's work.
//!
//! An echo is the change in which a row gains one of a batch's tokens. A write listens before it is sent, so it misses
//! none unless the feed breaks or falls behind. It then reads the rows instead.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::decode::is_of_side_row;
use super::document::OWN;

/// How long a write waits for its echoes. The server sends them before it syncs, so they are mostly there first.
const WAIT: Duration = Duration::from_millis(300);
/// How long writes do without a feed that has kept one of them waiting.
const REST: Duration = Duration::from_secs(5);

#[derive(Default)]
struct State {
    /// From when writes may rely on the feed. `None` while it is down.
    usable_from: Option<Instant>,
    /// By the token of their batch.
    listeners: HashMap<String, mpsc::UnboundedSender<Value>>,
}

/// One queue's echoes. Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Echoes(Arc<Mutex<State>>);

/// The token that a batch's change leaves in its row.
pub(super) fn token(batch: uuid::Uuid, index: usize) -> String {
    format!("{}.{index}", batch.simple())
}

impl Echoes {
    pub(super) fn feed_is_ready(&self) {
        self.0.lock().usable_from = Some(Instant::now());
    }

    pub(super) fn feed_broke(&self) {
        *self.0.lock() = State::default();
    }

    /// Passes on the echoes among a feed's items.
    pub(super) fn hear(&self, items: &[Value]) {
        let state = self.0.lock();
        for item in items.iter().filter(|item| !is_of_side_row(item)) {
            let (token, earlier) = (&item["new_val"][OWN]["write"], &item["old_val"][OWN]["write"]);
            if let Some((batch, _)) = token.as_str().and_then(|token| token.split_once('.'))
                && let Some(listener) = state.listeners.get(batch).filter(|_| token != earlier)
            {
                // The write may have stopped waiting.
                let _ = listener.send(item["new_val"].clone());
            }
        }
    }

    /// `None` if the feed cannot be relied on just now.
    pub(super) fn listen(&self, batch: uuid::Uuid) -> Option<Listener> {
        let mut state = self.0.lock();
        state.usable_from.filter(|from| *from <= Instant::now())?;
        let (sender, heads) = mpsc::unbounded_channel();
        state.listeners.retain(|_, listener| !listener.is_closed());
        state.listeners.insert(batch.simple().to_string(), sender);
        Some(Listener { echoes: self.clone(), heads })
    }
}

pub(super) struct Listener {
    echoes: Echoes,
    heads: mpsc::UnboundedReceiver<Value>,
}

impl Listener {
    /// The [heads](super::projection::head) of `count` changed rows, or of fewer if the feed does not bring them in time.
    pub(super) async fn take(mut self, count: usize) -> Vec<Value> {
        let (deadline, mut heads) = (Instant::now() + WAIT, Vec::with_capacity(count));
        while heads.len() < count {
            match timeout_at(deadline, self.heads.recv()).await {
                Ok(Some(head)) => heads.push(head),
                Ok(None) => break,
                Err(_) => {
                    self.echoes.0.lock().usable_from.iter_mut().for_each(|from| *from = deadline + REST);
                    break;
                }
            }
        }
        heads
    }
}
