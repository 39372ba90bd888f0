//! The public face of a queue. Each method hands on to the feature that does the work.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::future::join_all;
use jobdeck_model::queue_options;
use jobdeck_model::{
    Edit, Event, Group, GroupPage, Job, JobId, JobState, ListQuery, LogLine, LogTail, NewJob, Page, Pause,
    QueueName, QueueSummary, Result, Reviewed, Start, new_job, summary, text, time, words,
};
use jobdeck_store::background::keep_alive;
use jobdeck_store::{Events, Store};

use crate::actions::Actions;
use crate::context::QueueContext;
use crate::lister::Lister;
use crate::producer::{Added, Producer};
use crate::reader::Reader;
use crate::remote::{RemoteState, RemoteWorkers};
use crate::stats::StatsSaver;
use crate::worker::{WorkerBuilder, Workers};
use crate::{groups, review, stats, waiting, worker};

/// A named queue of jobs. Cheap to clone.
#[derive(Clone)]
pub struct Queue {
    pub(crate) context: QueueContext,
    pub(crate) workers: Workers,
    remote: Arc<RemoteState>,
    stats: Arc<StatsSaver>,
}

impl Queue {
    /// Starts the queue's background work.
    pub(crate) fn new(context: QueueContext) -> Self {
        let stats = Arc::new(StatsSaver::new());
        let (reviewed, saved, saver) = (context.downgrade(), context.downgrade(), stats.clone());
        let phase = context.connection().next_phase();
        if let Some(period) = context.connection().options.review_every {
            tokio::spawn(keep_alive("the review", move || {
                review::keep_reviewing(reviewed.clone(), phase, period)
            }));
        }
        tokio::spawn(keep_alive("the saving of charts", move || {
            saver.clone().keep_saving(saved.clone(), phase)
        }));
        Self { context, workers: Workers::default(), remote: Arc::default(), stats }
    }

    pub(crate) fn with_context(&self, context: QueueContext) -> Self {
        Self { context, ..self.clone() }
    }

    fn reader(&self) -> Reader<'_> {
        Reader { queue: &self.context }
    }

    pub(crate) fn remote(&self) -> RemoteWorkers<'_> {
        RemoteWorkers { queue: &self.context, state: &self.remote }
    }

    fn actions(&self) -> Actions<'_> {
        Actions { queue: &self.context }
    }

    fn store(&self) -> &(dyn Store + 'static) {
        self.context.store()
    }

    /// The queue's name.
    pub fn name(&self) -> &QueueName {
        self.context.name()
    }

    /// Starts to describe a worker for this queue.
    pub fn worker(&self) -> WorkerBuilder {
        WorkerBuilder::new(self.context.clone(), self.workers.clone())
    }

    /// Everything that happens in the queue from now on.
    pub async fn events(&self) -> Events {
        self.context.events().await
    }

    /// Adds a job. When this returns, the job is on disk.
    pub async fn add(&self, job: NewJob) -> Result<Added> {
        new_job::check(&job, |payload| self.store().check(payload))?;
        Producer { queue: &self.context }.add_checked(job).await
    }

    /// Adds up to 10,000 jobs at once. One invalid job refuses them all.
    /// Past 64 MiB of jobs that were already known, the rest of those come back without payload, result and log.
    pub async fn add_all(&self, jobs: impl IntoIterator<Item = NewJob>) -> Result<Vec<Added>> {
        let jobs: Vec<NewJob> = jobs.into_iter().collect();
        new_job::check_all(&jobs, |payload| self.store().check(payload))?;
        Producer { queue: &self.context }.add_all_checked(jobs).await
    }

    /// The whole job, if there is one.
    pub async fn get(&self, id: JobId) -> Result<Option<Job>> {
        self.reader().get(id).await
    }

    /// Like [`get`](Self::get), but no job is a [`NotFound`](crate::ErrorKind::NotFound) error.
    pub async fn job(&self, id: JobId) -> Result<Job> {
        self.get(id).await?.ok_or_else(|| self.context.no_job(id))
    }

    /// The job, once it has finished or the wait is over. A wait is at most 5 minutes. It gets the finished job even
    /// if the queue keeps none.
    pub async fn wait(&self, id: JobId, wait: Duration) -> Result<Job> {
        waiting::check(wait)?;
        waiting::for_job(&self.context, id, wait).await?;
        self.job(id).await
    }

    /// Adds a job and [waits](Self::wait) for it. If the queue keeps no finished jobs, this alone is sure to see the end.
    pub async fn add_and_wait(&self, job: NewJob, wait: Duration) -> Result<Added> {
        let added = self.add_to_await(job, wait).await?;
        Ok(Added { job: self.wait(added.id, wait).await?, ..added })
    }

    /// Adds a job that retention leaves alone for as long as a wait for it may take.
    pub(crate) async fn add_to_await(&self, job: NewJob, wait: Duration) -> Result<Added> {
        waiting::check(wait)?;
        self.add(waiting::hold_for(&self.context, wait).into_iter().fold(job, new_job::kept_for)).await
    }

    /// A job's state, and what it has logged since it had this [`revision`](crate::JobState::revision).
    pub async fn log_since(&self, id: JobId, revision: u64) -> Result<LogTail> {
        self.reader().log_since(id, revision).await
    }

    /// One page of jobs. Without a search, it costs the same at any depth.
    pub async fn list(&self, query: &ListQuery) -> Result<Page> {
        Lister { queue: &self.context }.page(query).await
    }

    /// The jobs for which `predicate` holds, the oldest first. It reads every job in the queue.
    pub async fn find(&self, predicate: impl FnMut(&Job) -> bool) -> Result<Vec<Job>> {
        self.reader().find(predicate).await
    }

    /// The jobs with this name, the oldest first.
    pub async fn find_by_name(&self, name: &str) -> Result<Vec<Job>> {
        self.reader().get_all(self.store().named(self.name(), name, usize::MAX).await?).await
    }

    /// Whether any job has this name.
    pub async fn contains_name(&self, name: &str) -> Result<bool> {
        Ok(!self.store().named(self.name(), name, 1).await?.is_empty())
    }

    /// The queue's pause and counts.
    pub async fn summary(&self) -> Result<QueueSummary> {
        let now = self.store().now();
        let (counts, settings) =
            tokio::try_join!(self.store().counts(self.name(), now), self.context.read_settings())?;
        Ok(settings.summary(self.name().clone(), counts, now))
    }

    /// From 0 to 1 while the store builds indexes for a large table that it has not seen before.
    /// Until then jobs can be added and read by id, but lists are unavailable and workers wait.
    pub async fn index_progress(&self) -> Result<Option<f64>> {
        self.store().index_progress(self.name()).await
    }

    /// Cancels a job that is not finished, and stops its handler. Nothing but a retry undoes it.
    pub async fn cancel(&self, id: JobId, reason: Option<&str>) -> Result<JobState> {
        self.actions().cancel(id, reason).await
    }

    /// Makes a failed or finished job wait again with all its retries, due now or `at`.
    pub async fn retry(&self, id: JobId, at: Option<DateTime<Utc>>) -> Result<JobState> {
        self.actions().retry(id, at, true).await
    }

    /// Like [`retry`](Self::retry), without the job's checkpoint.
    pub async fn retry_afresh(&self, id: JobId, at: Option<DateTime<Utc>>) -> Result<JobState> {
        self.actions().retry(id, at, false).await
    }

    /// Makes a waiting or failed job due this long from now. Zero runs it now. For a blocked job it counts from its
    /// unblocking.
    pub async fn delay(&self, id: JobId, delay: Duration) -> Result<JobState> {
        self.actions().delay(id, Start::After(delay)).await
    }

    /// Makes a waiting, blocked or failed job due at `date`.
    pub async fn delay_until(&self, id: JobId, date: DateTime<Utc>) -> Result<JobState> {
        self.actions().delay(id, Start::At(date)).await
    }

    /// Changes a job that is not active. Its status stays as it is, and the old values go in its log.
    pub async fn edit(&self, id: JobId, edit: Edit) -> Result<JobState> {
        self.actions().edit(id, edit).await
    }

    /// Adds an entry to a job's log.
    pub async fn log(&self, id: JobId, line: impl Into<LogLine>) -> Result<JobState> {
        self.actions().log(id, line.into()).await
    }

    /// Deletes a job in any status, and stops its handler. Returns its last state.
    pub async fn remove(&self, id: JobId) -> Result<JobState> {
        self.actions().remove(id).await
    }

    /// Stops every worker in every process from starting jobs, also ones that start later. Running jobs go on.
    /// The pause ends at [`resume`](Self::resume), or by itself after `length`.
    pub async fn pause(&self, reason: Option<&str>, length: Option<Duration>) -> Result<Pause> {
        let length = length.map(time::checked_duration).transpose().map_err(|error| error.within("for"))?;
        let (since, by) = (self.store().now(), self.context.actor().and_then(|actor| actor.name.clone()));
        let pause =
            summary::pause(since, length.map(|length| time::after(since, length)), text::reason(reason), by);
        self.context.update_settings(|settings| settings.set_pause(Some(pause.clone()), since)).await?;
        let for_how_long = length.map(|length| format!(" for {}", words::exact_duration(length)));
        self.context
            .because(reason)
            .audit(format!("Paused the queue{}", for_how_long.unwrap_or_default()), None)
            .await;
        Ok(pause)
    }

    /// Ends a [`pause`](Self::pause).
    pub async fn resume(&self) -> Result<()> {
        self.context.update_settings(|settings| settings.set_pause(None, self.store().now())).await?;
        self.context.audit("Resumed the queue", None).await;
        Ok(())
    }

    /// The pause that is in force.
    pub async fn current_pause(&self) -> Result<Option<Pause>> {
        Ok(self.context.read_settings().await?.pause_at(self.store().now()).cloned())
    }

    /// One page of the groups that have unfinished jobs or are paused, the largest backlog first. `search` is a part
    /// of a name.
    pub async fn groups(&self, search: &str, cursor: Option<&str>) -> Result<GroupPage> {
        groups::list(&self.context, search, cursor).await
    }

    /// Stops every worker from starting the group's jobs. Running jobs go on.
    pub async fn pause_group(&self, name: &str) -> Result<Group> {
        groups::set_paused(&self.context, name, true).await
    }

    /// Ends a group's pause. Other processes follow at their next review.
    pub async fn resume_group(&self, name: &str) -> Result<Group> {
        groups::set_paused(&self.context, name, false).await
    }

    /// Sets how many jobs each worker runs at once, in every process and whatever it was started with, until this
    /// is called with `None`. Other processes follow at their next review. Lowering it interrupts no job.
    pub async fn set_concurrency(&self, jobs: Option<usize>) -> Result<()> {
        jobs.map(worker::check_concurrency).transpose()?;
        self.context.update_settings(|settings| settings.concurrency = jobs).await?;
        let to = jobs.map_or_else(|| "each worker's own".to_owned(), |jobs| jobs.to_string());
        self.context.audit(format!("Set the concurrency to {to}"), None).await;
        Ok(())
    }

    /// Reviews the queue now: fails attempts whose worker died or whose lease ran out, and applies retention.
    /// An open queue does this by itself every few seconds.
    pub async fn review(&self) -> Result<Reviewed> {
        review::in_full(&self.context).await
    }

    /// Removes every job, and says how many.
    pub async fn reset(&self) -> Result<u64> {
        let removed = self.store().clear(self.name()).await?;
        self.context.publish(Event::Reset);
        Ok(removed)
    }

    /// [Stops](crate::Worker::stop) the queue's workers in this process, and waits for them.
    pub async fn stop(&self) {
        self.stop_within(None).await;
    }

    /// With no `drain`, each worker has its own.
    pub(crate) async fn stop_within(&self, drain: Option<Duration>) {
        join_all(self.workers.running().iter().map(|worker| worker.stop(drain))).await;
        self.stats.save_all(&self.context).await;
    }

    /// Stops the queue's workers in this process, then deletes it with all its jobs.
    pub async fn delete(self) -> Result<()> {
        self.stop().await;
        let before = self.store().settings(self.name()).await?;
        self.store().drop_queue(self.name()).await?;
        // The paths to redact outlive the queue, or a running server would show the secrets of the next job that is
        // added.
        if !before.redact.is_empty() {
            self.context.update_settings(|settings| queue_options::copy_redact(&before, settings)).await?;
        }
        self.context.mark_dropped();
        stats::delete(&self.context).await?;
        self.context.publish(Event::Dropped);
        Ok(())
    }
}

/// For Jobdeck's own crates. See [`internals`](crate::internals).
#[cfg(feature = "internals")]
impl Queue {
    /// What the engine's features work with.
    pub fn context(&self) -> &QueueContext {
        &self.context
    }

    /// The workers that claim from it over HTTP.
    pub fn remote_workers(&self) -> RemoteWorkers<'_> {
        self.remote()
    }

    /// The same queue, whose actions give this reason.
    #[must_use]
    pub fn because(&self, reason: Option<&str>) -> Self {
        self.with_context(self.context.because(reason))
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.context.fmt(f)
    }
}
