//! A queue: the one place where every read and action is carried out, whoever asks for it.

mod actions;
mod add;
mod control;
mod explain;
mod list;
mod options;
mod rate_limit;
mod read;
mod unique;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

pub use self::add::Added;
pub(crate) use self::list::Cursor;
pub use self::options::{QueueOptions, Retention};
use crate::background::keep_alive;
use crate::console::{Actor, Ledger};
use crate::deck::Context;
use crate::event::Feed;
use crate::history;
use crate::lifecycle::{self, Change, Stamp, log_limit};
use crate::meter::Meters;
use crate::model::edit::Settings;
use crate::model::input;
use crate::model::redaction::Redaction;
use crate::store::{Applied, Batch, ClaimTerms, QueueRecord, Store, lock, writer_id};
use crate::worker::Control;
use crate::{Error, Event, Events, QueueName, Result, WorkerBuilder, review};

/// A named queue of jobs. Cheap to clone.
#[derive(Clone)]
pub struct Queue(Arc<Inner>, Option<Arc<Actor>>);

struct Inner {
    context: Arc<Context>,
    name: QueueName,
    writer: Arc<str>,
    feed: Feed,
    defaults: Mutex<Settings>,
    /// As last read. The review keeps it fresh.
    record: Mutex<QueueRecord>,
    workers: Mutex<Vec<Weak<Control>>>,
    dropped: AtomicBool,
    /// Remote workers take turns, or they would all reach for the same jobs.
    remote_claims: tokio::sync::Mutex<()>,
}

/// Does not keep the queue open.
#[derive(Clone)]
pub(crate) struct WeakQueue(Weak<Inner>);

impl WeakQueue {
    pub(crate) fn upgrade(&self) -> Option<Queue> {
        self.0.upgrade().map(|inner| Queue(inner, None)).filter(|queue| !queue.is_dropped())
    }
}

impl Queue {
    pub(crate) async fn open(context: Arc<Context>, name: QueueName) -> Result<Self> {
        let queue = Self(
            Arc::new(Inner {
                writer: writer_id(&context.location.database(), &name),
                feed: context.store.feed(&name),
                defaults: Mutex::default(),
                record: Mutex::new(context.store.queue_record(&name).await?),
                workers: Mutex::default(),
                dropped: AtomicBool::new(false),
                remote_claims: tokio::sync::Mutex::default(),
                context,
                name,
            }),
            None,
        );
        let (reviewed, saved) = (WeakQueue(Arc::downgrade(&queue.0)), WeakQueue(Arc::downgrade(&queue.0)));
        if let Some(period) = queue.context().options.review_every {
            tokio::spawn(keep_alive("the review", move || review::keep_reviewing(reviewed.clone(), period)));
        }
        tokio::spawn(keep_alive("the saving of charts", move || history::keep_saving(saved.clone())));
        Ok(queue)
    }

    /// The queue's name.
    pub fn name(&self) -> &QueueName {
        &self.0.name
    }

    /// Starts to describe a worker for this queue.
    pub fn worker(&self) -> WorkerBuilder {
        WorkerBuilder::new(self.clone())
    }

    /// Everything that happens in the queue from now on.
    pub async fn events(&self) -> Events {
        let events = self.0.feed.subscribe();
        self.store().follow(self.name()).await;
        events
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(crate) fn store(&self) -> &(dyn Store + 'static) {
        &*self.0.context.store
    }

    pub(crate) fn ledger(&self) -> Ledger {
        Ledger(self.0.context.store.clone())
    }

    pub(crate) fn meters(&self) -> &Meters {
        &self.0.feed.meters
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { actor: self.1.clone(), ..Stamp::new(self.0.writer.clone(), self.store().now()) }
    }

    pub(crate) fn acting_as(&self, actor: Option<Arc<Actor>>) -> Self {
        Self(self.0.clone(), actor)
    }

    /// The same queue, whose actions give this reason.
    #[doc(hidden)]
    #[must_use]
    pub fn because(&self, reason: Option<&str>) -> Self {
        let with_reason = |actor: &Actor| Arc::new(Actor { reason: input::reason(reason), ..actor.clone() });
        self.acting_as(self.actor().map(with_reason))
    }

    pub(crate) fn actor(&self) -> Option<&Actor> {
        self.1.as_deref()
    }

    /// What is hidden from whoever reads.
    pub(crate) fn redaction(&self) -> Redaction {
        Redaction::for_reader(self.actor(), &lock(&self.0.record).redact)
    }

    pub(crate) fn remote_claims(&self) -> &tokio::sync::Mutex<()> {
        &self.0.remote_claims
    }

    pub(crate) fn is_dropped(&self) -> bool {
        self.0.dropped.load(Ordering::Relaxed)
    }

    pub(crate) fn publish(&self, event: Event) {
        self.0.feed.publish(&[event]);
    }

    /// For background work, which has no caller to return an error to.
    pub(crate) fn report(&self, doing: &str, error: Error) {
        tracing::warn!(queue = %self.name(), %error, "could not {doing}");
        self.publish(Event::Error(error));
    }

    pub(crate) async fn read_record(&self) -> Result<QueueRecord> {
        let record = self.store().queue_record(self.name()).await?;
        lock(&self.0.record).clone_from(&record);
        self.own_workers().iter().for_each(|worker| worker.impose(record.concurrency));
        Ok(record)
    }

    /// How many entries each job's log keeps.
    pub(crate) fn log_limit(&self) -> usize {
        lock(&self.0.record).limit_job_logs.unwrap_or(log_limit::DEFAULT_ENTRIES)
    }

    pub(crate) fn batch(&self, changes: Vec<Change>, claim: Option<ClaimTerms>) -> Arc<Batch> {
        let log_limit = self.log_limit();
        Arc::new(Batch { queue: self.name().clone(), changes, log_limit, claim, token: uuid::Uuid::new_v4() })
    }

    /// Applies and counts a batch, then removes the jobs that it finished if the queue keeps none.
    pub(crate) async fn write(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        let applied = self.store().apply(batch.clone()).await?;
        let made = batch.changes.iter().zip(&applied).filter(|(_, applied)| applied.is_some());
        self.meters().own.note_changes(made.map(|(change, _)| change), self.store().now());
        if Retention::of(&lock(&self.0.record)) == Retention::AT_ONCE {
            let stamp = self.stamp();
            let finished = applied.iter().flatten().filter(|applied| applied.state.status.is_finished());
            let removals: Vec<Change> =
                finished.map(|applied| lifecycle::remove(&applied.state, &stamp)).collect();
            if !removals.is_empty()
                && let Err(error) = self.store().apply(self.batch(removals, None)).await
            {
                self.report("remove finished jobs, which the review will do", error);
            }
        }
        Ok(applied)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.name())
    }
}
