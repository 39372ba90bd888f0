//! One page's or script's share of the events.
//!
//! The first change goes out at once, and later ones wait for the next frame. A viewer that does not keep up
//! holds nobody back and no more memory: it misses events, and is told to resync.

use std::time::Duration;

use jobdeck::{Event, QueueName};
use jobdeck_app::protocol::Watch;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::time::{Instant, sleep_until};

use super::{Batch, KEPT_BATCHES};

/// 25 frames a second.
const FRAME: Duration = Duration::from_millis(40);

pub struct Viewer {
    batches: Receiver<Batch>,
    /// With no queue, it gets every queue's events.
    pub watch: Watch,
    next_frame: Instant,
}

#[derive(Default)]
pub struct News {
    pub events: Vec<(QueueName, Event)>,
    pub missed_some: bool,
}

impl Viewer {
    pub(super) fn new(batches: Receiver<Batch>) -> Self {
        Self { batches, watch: Watch::default(), next_frame: Instant::now() }
    }

    /// Safe to use in `select!`.
    pub async fn next(&mut self) -> News {
        sleep_until(self.next_frame).await;
        let mut news = News::default();
        while news.events.is_empty() && !news.missed_some {
            match self.batches.recv().await {
                Ok(batch) => self.pick(&batch, &mut news),
                Err(RecvError::Lagged(_)) => news.missed_some = true,
                Err(RecvError::Closed) => std::future::pending().await,
            }
        }
        for _ in 0..KEPT_BATCHES {
            match self.batches.try_recv() {
                Ok(batch) => self.pick(&batch, &mut news),
                Err(TryRecvError::Lagged(_)) => news.missed_some = true,
                Err(TryRecvError::Empty | TryRecvError::Closed) => break,
            }
        }
        self.next_frame = Instant::now() + FRAME;
        news
    }

    fn pick(&self, batch: &Batch, news: &mut News) {
        let (queue, events) = &**batch;
        if self.watch.queue.as_ref().is_some_and(|watched| watched != queue) {
            return;
        }
        let is_watched = |id| self.watch.job.is_none_or(|watched| watched == id);
        for event in events {
            let is_wanted = match event {
                Event::Job(_, job) => is_watched(job.id),
                Event::Removed(id) => is_watched(*id),
                Event::Paused | Event::Resumed => true,
                Event::Resync => {
                    news.missed_some = true;
                    false
                }
                _ => false,
            };
            news.events.extend(is_wanted.then(|| (queue.clone(), event.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jobdeck::JobId;
    use tokio::sync::broadcast::Sender;

    use super::*;

    #[tokio::test]
    async fn a_viewer_that_falls_behind_is_told_and_holds_no_more() {
        let sender: Sender<Batch> = Sender::new(KEPT_BATCHES);
        let mut viewer = Viewer::new(sender.subscribe());
        let send = |count| {
            for _ in 0..count {
                sender.send(Arc::new(("q".parse().unwrap(), vec![Event::Removed(JobId::random())]))).unwrap();
            }
        };
        send(3);
        let news = viewer.next().await;
        assert_eq!((news.events.len(), news.missed_some), (3, false));
        send(10 * KEPT_BATCHES);
        assert_eq!(sender.len(), KEPT_BATCHES);
        assert!(viewer.next().await.missed_some);
    }
}
