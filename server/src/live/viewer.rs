//! One page's or script's share of the events.
//!
//! The first change goes out at once, and later ones wait for the next frame. A viewer that does not keep up
//! holds nobody back and no more memory: it misses events, and is told to resync.

use std::sync::Arc;
use std::time::Duration;

use jobdeck::{Event, QueueName};
use jobdeck_model::{QueueScope, Watch};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::time::{Instant, sleep_until};

use super::{Batch, KEPT_BATCHES};

/// 40 frames a second.
const FRAME: Duration = Duration::from_millis(25);

pub struct Viewer {
    batches: Receiver<Arc<Batch>>,
    scope: QueueScope,
    /// With no queue, it gets the events of every queue in its scope.
    pub watch: Watch,
    next_frame: Instant,
}

#[derive(Default)]
pub struct News {
    pub events: Vec<(QueueName, Event)>,
    pub missed_some: bool,
}

impl Viewer {
    pub(super) fn new(batches: Receiver<Arc<Batch>>, scope: QueueScope) -> Self {
        Self { batches, scope, watch: Watch::default(), next_frame: Instant::now() }
    }

    /// Safe to use in `select!`.
    pub async fn next(&mut self) -> News {
        let mut news = News::default();
        while news.events.is_empty() && !news.missed_some {
            let batches;
            (batches, news.missed_some) = self.next_batches().await;
            batches.iter().for_each(|batch| self.pick(batch, &mut news));
        }
        self.end_frame();
        news
    }

    /// All that has happened in the watched queues, and whether some of it was missed.
    pub async fn next_batches(&mut self) -> (Vec<Arc<Batch>>, bool) {
        sleep_until(self.next_frame).await;
        let (mut batches, mut missed_some): (Vec<Arc<Batch>>, bool) = (Vec::new(), false);
        while batches.is_empty() && !missed_some {
            match self.batches.recv().await {
                Ok(batch) => batches.extend(self.share_of(batch)),
                Err(RecvError::Lagged(_)) => missed_some = true,
                Err(RecvError::Closed) => std::future::pending().await,
            }
        }
        for _ in 0..KEPT_BATCHES {
            match self.batches.try_recv() {
                Ok(batch) => batches.extend(self.share_of(batch)),
                Err(TryRecvError::Lagged(_)) => missed_some = true,
                Err(TryRecvError::Empty | TryRecvError::Closed) => break,
            }
        }
        (batches, missed_some)
    }

    /// The batch as this viewer may see it. That is the shared one, unless a job in it names a queue outside the scope.
    fn share_of(&self, batch: Arc<Batch>) -> Option<Arc<Batch>> {
        if !self.scope.has(&batch.queue)
            || self.watch.queue.as_ref().is_some_and(|watched| *watched != batch.queue)
        {
            return None;
        }
        let names_others =
            |event: &Event| matches!(event, Event::Job(_, job) if self.scope.hides_part_of(job));
        if self.scope.is_everything() || !batch.events.iter().any(names_others) {
            return Some(batch);
        }
        let mut events = batch.events.clone();
        for event in &mut events {
            if let Event::Job(_, job) = event {
                self.scope.hide_in(Arc::make_mut(job));
            }
        }
        Some(Batch::new(batch.queue.clone(), events))
    }

    /// Passes on each event with its queue, until it is dropped. A resync with no queue says that any may have been missed.
    pub async fn for_each_event(mut self, mut hear: impl FnMut(Option<&QueueName>, &Event)) {
        loop {
            let (batches, missed_some) = self.next_batches().await;
            for batch in batches {
                batch.events.iter().for_each(|event| hear(Some(&batch.queue), event));
            }
            if missed_some {
                hear(None, &Event::Resync);
            }
            self.end_frame();
        }
    }

    /// What happens from now on waits for the next frame.
    pub fn end_frame(&mut self) {
        self.next_frame = Instant::now() + FRAME;
    }

    /// Passes over what has happened so far.
    pub fn skip_to_present(&mut self) {
        self.batches = self.batches.resubscribe();
    }

    fn pick(&self, Batch { queue, events, .. }: &Batch, news: &mut News) {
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
    use jobdeck::JobId;
    use tokio::sync::broadcast::Sender;

    use super::*;

    #[tokio::test]
    async fn a_viewer_that_falls_behind_is_told_and_holds_no_more() {
        let sender: Sender<Arc<Batch>> = Sender::new(KEPT_BATCHES);
        let mut viewer = Viewer::new(sender.subscribe(), QueueScope::default());
        let send = |count| {
            for _ in 0..count {
                sender.send(Batch::new("q".parse().unwrap(), vec![Event::Removed(JobId::random())])).unwrap();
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
