//! A queue's change feed within one process: the store publishes to it, and any number of readers subscribe.
//!
//! The store never waits for a reader. The feed is a ring of bounded size, and a reader that falls a whole ring behind
//! skips to the present and gets [`Event::Resync`], which tells it to read again what it needs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jobdeck_model::{Event, Meter, QueueName, Traffic};
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

/// A batch holds at most this many events, and a feed this many batches, which bounds its memory.
const BATCH_EVENTS: usize = 128;
const FEED_BATCHES: usize = 256;

/// The sending end of a queue's events.
#[derive(Debug, Clone)]
pub struct Feed {
    sender: broadcast::Sender<Arc<[Event]>>,
    published: Arc<AtomicU64>,
    /// Events are counted where they arrive, so that the counts miss none that a slow reader does.
    pub traffic: Arc<Mutex<Traffic>>,
    /// What every process that follows the queue sees alike: its backlog, and attempts by programs other than Jobdeck.
    pub observed: Arc<Mutex<Meter>>,
}

/// A store's feeds, by queue. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Feeds(Arc<Mutex<HashMap<QueueName, Feed>>>);

impl Feeds {
    pub(crate) fn of(&self, queue: &QueueName) -> Feed {
        let new = || Feed {
            sender: broadcast::Sender::new(FEED_BATCHES),
            published: Arc::default(),
            traffic: Arc::default(),
            observed: Arc::default(),
        };
        self.0.lock().entry(queue.clone()).or_insert_with(new).clone()
    }

    pub(crate) fn resync_all(&self) {
        self.0.lock().values().for_each(|feed| feed.publish(&[Event::Resync]));
    }
}

impl Feed {
    pub fn publish(&self, events: &[Event]) {
        self.traffic.lock().count_events(events);
        self.publish_counted(events);
    }

    /// Publishes events without counting them, for a caller that adds them to the traffic's counts itself.
    pub(crate) fn publish_counted(&self, events: &[Event]) {
        self.published.fetch_add(1, Ordering::Relaxed);
        self.traffic.lock().backlog.follow(events);
        if self.is_followed() {
            for batch in events.chunks(BATCH_EVENTS) {
                // The last reader may just have gone.
                let _ = self.sender.send(batch.into());
            }
        }
    }

    /// A number that stays the same for as long as nothing happens in the queue, in any process. `None` if the feed
    /// would not know.
    pub fn version(&self) -> Option<u64> {
        let is_complete = self.is_followed() || !self.traffic.lock().starts_late;
        is_complete.then(|| self.published.load(Ordering::Relaxed))
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.sender.receiver_count() > 0
    }

    pub fn subscribe(&self) -> Events {
        Events { receiver: self.sender.subscribe(), unread: VecDeque::new() }
    }
}

/// A queue's events from the moment of subscribing. A slow reader holds nobody up: it gets [`Event::Resync`].
#[derive(Debug)]
pub struct Events {
    receiver: broadcast::Receiver<Arc<[Event]>>,
    unread: VecDeque<Event>,
}

impl Events {
    /// Waits for the next event. `None` once the store is closed. Safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Event> {
        while self.unread.is_empty() {
            match self.receiver.recv().await {
                Ok(batch) => self.unread.extend(batch.iter().cloned()),
                Err(RecvError::Lagged(_)) => return Some(self.skip_to_present()),
                Err(RecvError::Closed) => return None,
            }
        }
        self.unread.pop_front()
    }

    /// The next event, if it is already here.
    pub fn try_next(&mut self) -> Option<Event> {
        if self.unread.is_empty() {
            match self.receiver.try_recv() {
                Ok(batch) => self.unread.extend(batch.iter().cloned()),
                Err(TryRecvError::Lagged(_)) => return Some(self.skip_to_present()),
                Err(TryRecvError::Empty | TryRecvError::Closed) => {}
            }
        }
        self.unread.pop_front()
    }

    fn skip_to_present(&mut self) -> Event {
        self.receiver = self.receiver.resubscribe();
        Event::Resync
    }
}
