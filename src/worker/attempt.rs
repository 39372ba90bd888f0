//! A running attempt: the [`Attempt`] that a handler gets, and the state that it shares with the executor.
//!
//! A handler never writes to the store. Its progress and log lines go into a buffer, which the executor writes. The
//! invariant is that reports are refused once the attempt is over or known to have lost its job, so a clone that
//! outlives its handler cannot log after the outcome. A timeout, a shutdown and a cancel may race to stop the handler.
//! Only the first cause is kept, and it decides the outcome.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use jobdeck_model::{
    BoxError, Error, ErrorKind, Inputs, JobId, JobState, Json, LogLine, NewJob, Report, Result, RoutedJob,
    Traceparent, attempt, details,
};
use jobdeck_store::retry::until_answered;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::outcome::GiveUp;
use super::report_buffer::ReportBuffer;
use crate::context::QueueContext;
use crate::dependencies;
use crate::workflows::AddedJobs;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StopCause {
    /// The job was cancelled, removed, or failed by the rescuer.
    Lost,
    TimedOut,
    Shutdown,
}

/// One attempt, as its handler and its worker share it.
pub(crate) struct Running {
    pub(super) job: Arc<JobState>,
    /// `None` in a [test](crate::testing) of a handler.
    queue: Option<QueueContext>,
    buffer: Mutex<ReportBuffer>,
    /// The jobs to add if the attempt completes.
    added: Mutex<Vec<RoutedJob>>,
    pub(super) has_saved_checkpoint: AtomicBool,
    pub(super) has_news: Notify,
    progressed: Mutex<Instant>,
    pub(super) stop: CancellationToken,
    cause: OnceLock<StopCause>,
    pub(super) watches_for_stop: AtomicBool,
    /// Cancelled once the handler has gone.
    pub(super) over: CancellationToken,
}

impl Running {
    pub(crate) fn new(job: Arc<JobState>, queue: Option<QueueContext>) -> Self {
        Self {
            job,
            queue,
            buffer: Mutex::default(),
            added: Mutex::default(),
            has_saved_checkpoint: AtomicBool::new(false),
            has_news: Notify::new(),
            progressed: Mutex::new(Instant::now()),
            stop: CancellationToken::new(),
            cause: OnceLock::new(),
            watches_for_stop: AtomicBool::new(false),
            over: CancellationToken::new(),
        }
    }

    pub(super) fn deadline(&self) -> Instant {
        *self.progressed.lock() + self.job.timeout
    }

    pub(super) fn restart_timeout(&self) {
        *self.progressed.lock() = Instant::now();
    }

    /// Tells the handler to stop. If it has been told before, the first cause is kept.
    pub(super) fn tell_to_stop(&self, cause: StopCause) {
        self.cause.get_or_init(|| cause);
        self.stop.cancel();
    }

    pub(super) fn stop_cause(&self) -> Option<StopCause> {
        self.cause.get().copied()
    }

    pub(super) fn end(&self) {
        self.over.cancel();
    }

    pub(crate) fn take_report(&self) -> Report {
        std::mem::take(&mut *self.buffer.lock()).report
    }

    pub(crate) fn take_added(&self) -> Vec<RoutedJob> {
        std::mem::take(&mut *self.added.lock())
    }

    /// Fails once the attempt is over or has lost its job.
    async fn may_report(&self) -> Result<()> {
        // Yielding here lets a handler that awaits nothing else be stopped, and lets its reports be written.
        tokio::task::coop::consume_budget().await;
        if self.over.is_cancelled() || self.stop_cause() == Some(StopCause::Lost) {
            let cause = format!("attempt {} no longer holds job {}", self.job.process_count, self.job.id);
            return Err(Error::new(ErrorKind::Conflict, cause));
        }
        Ok(())
    }
}

/// One run of a job whose payload is a `T`. Cheap to clone.
pub struct Attempt<T> {
    running: Arc<Running>,
    payload: Arc<T>,
}

impl<T> Attempt<T> {
    pub(crate) fn new(running: Arc<Running>, payload: T) -> Self {
        Self { running, payload: Arc::new(payload) }
    }

    /// The job's payload.
    pub fn payload(&self) -> &T {
        &self.payload
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.running.job.id
    }

    /// The job as this attempt's claim left it. Its `process_count` is this attempt's number.
    pub fn state(&self) -> &JobState {
        &self.running.job
    }

    /// The trace context to do the attempt's work in, if the job was [added in one](NewJob::traceparent). The jobs that
    /// it [adds](Self::add) get it too.
    pub fn traceparent(&self) -> Option<Traceparent> {
        let Running { job, queue, .. } = &*self.running;
        queue.as_ref().map_or(job.details.traceparent, |queue| queue.attempt_traceparent(job))
    }

    /// Reports progress from 0 to 100, which restarts the timeout. It does not wait for the store, so it can be
    /// called often. It fails once the attempt is known to have lost its job.
    pub async fn progress(&self, percent: f64) -> Result<()> {
        if percent.is_nan() {
            return Err(Error::invalid("is not a number").within("progress"));
        }
        self.running.may_report().await?;
        self.running.restart_timeout();
        self.running.buffer.lock().report.progress = Some(percent.clamp(0.0, 100.0));
        self.running.has_news.notify_one();
        Ok(())
    }

    /// Adds an entry to the job's log. Entries are stored in batches, within 100 ms and before the outcome.
    /// It does not wait for the store. It fails once the attempt is known to have lost its job.
    pub async fn log(&self, line: impl Into<LogLine>) -> Result<()> {
        let (running, line) = (&self.running, line.into());
        running.queue.iter().try_for_each(|queue| queue.check_line(&line))?;
        running.may_report().await?;
        let now = running.queue.as_ref().map_or(running.job.date_created, |queue| queue.store().now());
        let log_limit = running.queue.as_ref().map(|queue| queue.settings().log_limit());
        running.buffer.lock().push(now, line, log_limit);
        running.has_news.notify_one();
        Ok(())
    }

    /// The statuses and results of the jobs that this one waited for. Past 32 MiB the error is a
    /// [`GiveUp`](crate::GiveUp), so a handler that returns it is not retried. While the store is away, this waits.
    pub fn inputs(&self) -> impl Future<Output = Result<Inputs, BoxError>> + Send + 'static + use<T> {
        let running = self.running.clone();
        async move {
            let Some(queue) = running.queue.as_ref().filter(|_| !running.job.details.after.is_empty()) else {
                return Ok(Inputs::new());
            };
            until_answered(|| dependencies::inputs(queue, &running.job, queue.scope())).await.map_err(
                |error| match error.kind() {
                    ErrorKind::TooLarge => GiveUp::because(error.to_string()).into(),
                    _ => error.into(),
                },
            )
        }
    }

    /// What an earlier attempt [saved](Self::save_checkpoint) last.
    pub fn checkpoint(&self) -> Option<Json> {
        details::checkpoint(&self.running.job)
    }

    /// Saves how far the attempt has got, in up to 64 KiB, and restarts the timeout. It is stored like a
    /// [log entry](Self::log), and lasts until the job completes or its payload is changed.
    pub fn save_checkpoint<C: Serialize + ?Sized>(
        &self,
        checkpoint: &C,
    ) -> impl Future<Output = Result<()>> + Send + use<T, C> {
        let (running, checkpoint) =
            (self.running.clone(), Json::new(checkpoint).map_err(|error| error.within("checkpoint")));
        async move {
            let checkpoint = checkpoint?;
            attempt::check_checkpoint(&checkpoint)?;
            running.may_report().await?;
            running.restart_timeout();
            running.has_saved_checkpoint.store(true, Ordering::Relaxed);
            running.buffer.lock().report.checkpoint = Some(checkpoint);
            running.has_news.notify_one();
            Ok(())
        }
    }

    /// Adds a job to any queue, if this attempt completes. The job joins this one's workflow, and whatever waits for
    /// this one waits for it too. It cannot repeat, and takes no id, unique key or idempotency key.
    pub fn add(&self, queue: impl AsRef<str>, job: NewJob) -> Result<()> {
        let (job, mut added) =
            (RoutedJob { queue: Some(queue.as_ref().parse()?), job }, self.running.added.lock());
        AddedJobs::check(self.running.queue.as_ref(), &job, added.len())?;
        added.push(job);
        Ok(())
    }

    /// Whether the store could keep this as the result.
    #[cfg(feature = "internals")]
    pub fn check_result(&self, result: &Json) -> Result<()> {
        self.running.queue.iter().try_for_each(|queue| queue.store().check(result))
    }

    /// Waits until the handler must stop: on a cancel, a timeout, a shutdown or the loss of its job.
    ///
    /// A handler is then dropped at its next `await`. One that has called this or
    /// [`is_stopped`](Self::is_stopped) first gets the worker's
    /// [`stop_grace`](crate::WorkerBuilder::stop_grace) to clean up. Either way, what it returns is ignored.
    pub fn stopped(&self) -> impl Future<Output = ()> + Send + 'static + use<T> {
        self.running.watches_for_stop.store(true, Ordering::Relaxed);
        self.running.stop.clone().cancelled_owned()
    }

    /// Whether the handler must stop. For blocking code, which cannot be dropped midway.
    pub fn is_stopped(&self) -> bool {
        self.running.watches_for_stop.store(true, Ordering::Relaxed);
        self.running.stop.is_cancelled()
    }
}

impl<T> Clone for Attempt<T> {
    fn clone(&self) -> Self {
        Self { running: self.running.clone(), payload: self.payload.clone() }
    }
}

impl<T> fmt::Debug for Attempt<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Attempt({}, {})", self.id(), self.state().process_count)
    }
}
