//! One open queue, as every feature of the engine sees it: its store, its settings, and its batches of changes.

mod siblings;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use jobdeck_model::queue_settings::Origin;
use jobdeck_model::{
    Actor, AuditEntry, Change, Error, ErrorKind, Event, Job, JobId, JobState, LogLine, Meter, Outcome,
    QueueName, QueueOptions, QueueScope, QueueSettings, Redaction, Result, Settings, Stamp, Traceparent,
    edit, log_entry, queue_options, text,
};
use jobdeck_store::{Applied, Batch, Events, Feed, Store, writer_id};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::connection::Connection;
use crate::handover::Handover;
use crate::{audit, node_tables, tracer};

const MOST_PER_COMMIT: usize = 2000;

/// An open queue, and on whose behalf it is used. Cheap to clone.
#[derive(Clone)]
pub struct QueueContext {
    pub(crate) shared: Arc<Shared>,
    actor: Option<Arc<Actor>>,
}

pub(crate) struct Shared {
    connection: Arc<Connection>,
    name: QueueName,
    /// Signs what this process writes outside an attempt.
    writer: Arc<str>,
    feed: Feed,
    /// The defaults that the program has given this queue.
    defaults: Mutex<Settings>,
    /// The queue settings as last read. The review looks for a change every few seconds.
    settings: watch::Sender<Arc<QueueSettings>>,
    /// The attempts that this process has written, for the charts.
    pub(crate) meter: Mutex<Meter>,
    pub(crate) handover: Handover,
    is_dropped: AtomicBool,
    open_queues: OpenQueues,
    /// Queues that only this one's work has needed, each with when its settings were read.
    siblings: Mutex<HashMap<QueueName, (QueueContext, Instant)>>,
}

/// The queues that a program has opened through one connection.
#[derive(Clone, Default)]
pub(crate) struct OpenQueues(Arc<Mutex<HashMap<QueueName, WeakContext>>>);

impl OpenQueues {
    pub(crate) fn note(&self, queue: &QueueContext) {
        self.0.lock().insert(queue.name().clone(), queue.downgrade());
    }
}

/// A handle for background tasks, which must not keep their queue open.
#[derive(Clone)]
pub(crate) struct WeakContext(Weak<Shared>);

impl WeakContext {
    pub(crate) fn upgrade(&self) -> Option<QueueContext> {
        self.0
            .upgrade()
            .map(|shared| QueueContext { shared, actor: None })
            .filter(|queue| !queue.is_dropped())
    }
}

impl QueueContext {
    pub(crate) async fn open(
        connection: Arc<Connection>,
        open_queues: OpenQueues,
        name: QueueName,
    ) -> Result<Self> {
        let shared = Shared {
            writer: writer_id(&connection.location.database(), &name),
            feed: connection.store.feed(&name),
            defaults: Mutex::default(),
            settings: watch::Sender::new(Arc::new(connection.store.settings(&name).await?)),
            meter: Mutex::default(),
            handover: Handover::default(),
            is_dropped: AtomicBool::new(false),
            siblings: Mutex::default(),
            open_queues,
            connection,
            name,
        };
        let queue = Self { shared: Arc::new(shared), actor: None };
        // The box keeps this large future out of every caller's.
        Box::pin(queue.apply_preset()).await?;
        Ok(queue)
    }

    pub(crate) fn downgrade(&self) -> WeakContext {
        WeakContext(Arc::downgrade(&self.shared))
    }

    /// The queue's name.
    pub fn name(&self) -> &QueueName {
        &self.shared.name
    }

    /// What it shares with the other queues.
    pub fn connection(&self) -> &Connection {
        &self.shared.connection
    }

    /// Its store.
    pub fn store(&self) -> &(dyn Store + 'static) {
        &*self.shared.connection.store
    }

    /// Its feed in this process.
    pub fn feed(&self) -> &Feed {
        &self.shared.feed
    }

    /// Whether this process has deleted the queue since it opened it.
    pub fn is_dropped(&self) -> bool {
        self.shared.is_dropped.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_dropped(&self) {
        self.shared.is_dropped.store(true, Ordering::Relaxed);
    }

    pub(crate) fn actor(&self) -> Option<&Actor> {
        self.actor.as_deref()
    }

    /// The same queue for another actor. With none, nothing is audited or redacted.
    #[must_use]
    pub fn acting_as(&self, actor: Option<Arc<Actor>>) -> Self {
        Self { shared: self.shared.clone(), actor }
    }

    /// The same queue, whose actor gives this reason.
    pub(crate) fn because(&self, reason: Option<&str>) -> Self {
        self.acting_as(
            self.actor().map(|actor| Arc::new(Actor { reason: text::reason(reason), ..actor.clone() })),
        )
    }

    /// Records in the audit trail what the actor has done.
    pub async fn audit(&self, action: impl Into<String>, job: Option<JobId>) {
        let entry = AuditEntry {
            action: action.into(),
            queue: Some(self.name().clone()),
            job,
            ..AuditEntry::default()
        };
        audit::record(self.store(), self.actor(), entry).await;
    }

    /// The queues that the actor may use.
    pub fn scope(&self) -> &QueueScope {
        Actor::scope(self.actor())
    }

    /// Masks a job's secrets, and takes out whatever names a queue that the actor may not use.
    pub fn mask(&self, job: &mut Job) {
        self.redaction().mask_job(job);
        self.scope().hide_in(&mut job.state);
        self.scope().hide_in_log(&mut job.log);
    }

    /// The secrets that are hidden from the actor.
    pub fn redaction(&self) -> Redaction {
        Redaction::for_reader(self.actor(), &self.settings().redact)
    }

    /// The queue settings as last read, which may be a few seconds old.
    pub fn settings(&self) -> Arc<QueueSettings> {
        self.shared.settings.borrow().clone()
    }

    pub(crate) fn settings_changes(&self) -> watch::Receiver<Arc<QueueSettings>> {
        self.shared.settings.subscribe()
    }

    pub(crate) async fn read_settings(&self) -> Result<Arc<QueueSettings>> {
        Ok(self.remember(self.store().settings(self.name()).await?))
    }

    fn remember(&self, settings: QueueSettings) -> Arc<QueueSettings> {
        let settings = Arc::new(settings);
        self.shared.settings.send_if_modified(|known| std::mem::replace(known, settings.clone()) != settings);
        settings
    }

    /// Changes the stored settings atomically. `change` runs again if someone else wrote in between.
    pub async fn update_settings(&self, change: impl Fn(&mut QueueSettings)) -> Result<()> {
        self.remember(self.store().update_settings(self.name(), change).await?);
        Ok(())
    }

    pub(crate) async fn configure(&self, options: &QueueOptions) -> Result<()> {
        node_tables::prepare(self.store(), self.name(), options).await?;
        self.update_settings(|settings| queue_options::apply(options, Origin::Own, settings)).await?;
        self.shared.defaults.lock().clone_from(queue_options::unshared(options).defaults);
        Ok(())
    }

    /// Saves what the connection's [presets](crate::presets) have for this queue.
    pub(crate) async fn apply_preset(&self) -> Result<()> {
        let preset = self.connection().presets.read().of(self.name()).clone();
        if preset.own.is_some() {
            node_tables::prepare(self.store(), self.name(), &preset.options).await?;
        } else if preset.options == QueueOptions::new() {
            return Ok(());
        }
        self.update_settings(|settings| preset.apply(settings)).await
    }

    /// Applies the preset unless another process has dropped the queue, whose settings must not come back without it.
    pub(crate) async fn apply_preset_if_there(&self) -> Result<()> {
        if self.store().open_queue(self.name()).await? { self.apply_preset().await } else { Ok(()) }
    }

    /// The settings that a new job gets unless it has its own: the program's, the preset's, and last the shared ones.
    pub(crate) fn job_defaults(&self) -> Settings {
        let preset = self.connection().presets.read().of(self.name()).job_defaults();
        let own = preset.fill(self.shared.defaults.lock().clone());
        self.shared.settings.borrow().shared_defaults.fill(own)
    }

    pub(crate) async fn events(&self) -> Events {
        let events = self.feed().subscribe();
        self.store().follow(self.name()).await;
        events
    }

    pub(crate) fn publish(&self, event: Event) {
        self.feed().publish(&[event]);
    }

    /// Logs and publishes an error of background work, which has no caller to return it to.
    pub(crate) fn report(&self, doing: &str, error: Error) {
        tracing::warn!(queue = %self.name(), %error, "could not {doing}");
        self.publish(Event::Error(error));
    }

    /// An id that no other writer has, by which its log entries can be recognised.
    pub fn new_writer(&self) -> Arc<str> {
        writer_id(&self.connection().location.database(), self.name())
    }

    /// The writer, time and actor for a change that this process is about to make.
    pub fn stamp(&self) -> Stamp {
        Stamp { actor: self.actor.clone(), ..Stamp::new(self.shared.writer.clone(), self.store().now()) }
    }

    /// The trace context for what the job's latest attempt does. With no tracer the attempt has no span, so the job's own
    /// context is passed on.
    pub fn attempt_traceparent(&self, job: &JobState) -> Option<Traceparent> {
        let tracer = self.connection().options.tracer.as_ref();
        tracer.map_or(job.details.traceparent, |tracer| tracer.span_of(job))
    }

    /// Makes a batch with a token of its own, so that it applies only once even if it is sent again after an error.
    pub(crate) fn batch(&self, changes: Vec<Change>) -> Batch {
        let (queue, log_limit) = (self.name().clone(), self.settings().log_limit());
        Batch {
            queue,
            changes,
            log_limit,
            claim: None,
            only_if: None,
            claim_follows: false,
            is_bulk: false,
            enough_bytes: None,
            token: uuid::Uuid::new_v4(),
        }
    }

    /// Applies a batch and counts it, with none of the consequences that [`write`](Self::write) sees to.
    pub(crate) async fn commit(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        if batch.changes.is_empty() {
            return Ok(Vec::new());
        }
        let applied = self.store().apply(batch.clone()).await?;
        let now = self.store().now();
        if let Some(tracer) = &self.connection().options.tracer {
            tracer::record_ends(&**tracer, &batch.changes, &applied, now);
        }
        let mut meter = self.shared.meter.lock();
        let made = batch.changes.iter().zip(&applied).filter(|(_, applied)| applied.is_some());
        made.for_each(|(change, _)| meter.count_change(change, now));
        Ok(applied)
    }

    /// Like [`commit`](Self::commit), in batches that are small enough not to hold other writers up.
    pub(crate) async fn commit_changes(&self, mut changes: Vec<Change>) -> Result<Vec<Option<Applied>>> {
        let mut applied: Vec<Option<Applied>> = Vec::with_capacity(changes.len());
        while !changes.is_empty() {
            let rest = changes.split_off(changes.len().min(MOST_PER_COMMIT));
            applied.extend(self.commit(Arc::new(self.batch(std::mem::replace(&mut changes, rest)))).await?);
        }
        Ok(applied)
    }

    /// Tells every worker that the queue has groups, if it does not know. It must come before a job gets a group.
    pub(crate) async fn note_groups(&self) -> Result<()> {
        if self.settings().groups.is_used {
            return Ok(());
        }
        self.update_settings(|settings| settings.groups.change(|rules| rules.is_used = true)).await
    }

    /// Runs an insert, and once more in a new queue if another process has dropped this one since it was opened.
    pub(crate) async fn creating_if_gone<T, F: Future<Output = Result<T>>>(
        &self,
        insert: impl Fn() -> F,
    ) -> Result<T> {
        match insert().await {
            Err(error) if error.kind() == ErrorKind::NotFound && !self.is_dropped() => {
                self.store().create_queue(self.name()).await?;
                Box::pin(self.apply_preset()).await?;
                insert().await
            }
            stored => stored,
        }
    }

    pub(crate) fn no_job(&self, id: JobId) -> Error {
        Error::new(ErrorKind::NotFound, format!("there is no job {id} in {}", self.name()))
    }

    pub(crate) fn check_line(&self, line: &LogLine) -> Result<()> {
        log_entry::contents(line)
            .1
            .map_or(Ok(()), |data| self.store().check(data).map_err(|error| error.within("data")))
    }

    /// Refuses a result or an edit that the store could not keep.
    pub(crate) fn check_outcome(&self, outcome: &Outcome) -> Result<()> {
        match outcome {
            Outcome::Completed(result) => self.store().check(result).map_err(|error| error.within("result")),
            Outcome::PassedBack(edit) => edit::check(edit, |payload| self.store().check(payload)),
            Outcome::Failed(_) | Outcome::Cancelled(_) => Ok(()),
        }
    }
}

impl std::fmt::Debug for QueueContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Queue({})", self.name())
    }
}
