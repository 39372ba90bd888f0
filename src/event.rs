//! What happens in a queue, as it happens.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

use crate::meter::{Meters, traffic};
use crate::store::lock;
use crate::{Error, JobId, JobState, Reviewed, Status};

/// Something that happened in a queue. Job and pause events come from every process that uses the store.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// A job changed, and this is its state afterwards.
    Job(JobEvent, Arc<JobState>),
    /// A job was removed.
    Removed(JobId),
    /// The queue was paused for every worker.
    Paused,
    /// The pause ended.
    Resumed,
    /// A review in this process failed or removed jobs.
    Reviewed(Reviewed),
    /// This process removed every job.
    Reset,
    /// This process deleted the queue.
    Dropped,
    /// The worker with this id, in this process, changed state.
    Worker(WorkerEvent, Arc<str>),
    /// Background work in this process met an error, and will try again.
    Error(Error),
    /// Events were missed, because the reader fell behind or the store was away. Read again what you need.
    Resync,
}

/// What happened to a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobEvent {
    /// It was added.
    Added,
    /// An attempt started.
    Active,
    /// Its attempt reported progress, and perhaps logged too.
    Progress,
    /// Its attempt logged.
    Log,
    /// An attempt succeeded. A job that repeats is waiting again.
    Completed,
    /// An attempt failed, and the job will run again.
    Failed,
    /// An attempt failed, and the job gave up.
    Terminated,
    /// It was cancelled.
    Cancelled,
    /// It was retried.
    Retried,
    /// It was edited, delayed, passed back, or given a log entry between attempts.
    Updated,
}

/// What a worker did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerEvent {
    /// It is ready for jobs.
    Started,
    /// It has finished all that it had, and found nothing more.
    Idle,
    /// It was paused by itself, not with the whole queue.
    Paused,
    /// That pause ended.
    Resumed,
    /// It takes no more jobs, and is draining.
    Stopping,
    /// It has stopped.
    Stopped,
}

impl JobEvent {
    pub(crate) fn between(before: Option<&JobState>, after: &JobState) -> Self {
        let Some(before) = before else { return Self::Added };
        let same_step = before.status == after.status && before.process_count == after.process_count;
        match after.status {
            Status::Active if same_step && before.progress != after.progress => Self::Progress,
            Status::Active if same_step && before.revision == after.revision => Self::Progress,
            Status::Active if same_step => Self::Log,
            _ if same_step => Self::Updated,
            Status::Active => Self::Active,
            Status::Completed => Self::Completed,
            Status::Failed => Self::Failed,
            Status::Terminated => Self::Terminated,
            Status::Cancelled => Self::Cancelled,
            Status::Waiting if before.status != Status::Active => Self::Retried,
            Status::Waiting if after.pass_backs > before.pass_backs => Self::Updated,
            Status::Waiting if after.date_finished < after.date_started => Self::Updated,
            Status::Waiting if after.error.is_some() => Self::Failed,
            Status::Waiting => Self::Completed,
        }
    }
}

/// A batch holds at most this many events, and a feed this many batches, which bounds its memory.
const BATCH_EVENTS: usize = 128;
const FEED_BATCHES: usize = 256;

/// The sending end of a queue's events. It never waits for a reader.
#[derive(Debug, Clone)]
pub(crate) struct Feed {
    sender: broadcast::Sender<Arc<[Event]>>,
    /// For what is counted rather than told.
    pub(crate) meters: Arc<Meters>,
}

impl Default for Feed {
    fn default() -> Self {
        Self { sender: broadcast::Sender::new(FEED_BATCHES), meters: Arc::default() }
    }
}

impl Feed {
    pub(crate) fn publish(&self, events: &[Event]) {
        lock(&self.meters.traffic).count(traffic::kinds(events));
        self.publish_counted(events);
    }

    /// For events that are already in the [traffic's](Meters::traffic) counts.
    pub(crate) fn publish_counted(&self, events: &[Event]) {
        lock(&self.meters.traffic).backlog.follow(events);
        if self.is_followed() {
            for batch in events.chunks(BATCH_EVENTS) {
                // The last reader may just have gone.
                let _ = self.sender.send(batch.into());
            }
        }
    }

    pub(crate) fn is_followed(&self) -> bool {
        self.sender.receiver_count() > 0
    }

    pub(crate) fn subscribe(&self) -> Events {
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
