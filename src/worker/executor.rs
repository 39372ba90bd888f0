//! Sees one attempt through: runs the handler, writes what it reports, stops it if need be, and records the outcome.
//!
//! The invariant is that the outcome comes last. It is written only once the handler has gone and all its reports are
//! stored, so a retry never runs beside the attempt before it, and no log line lands after the end of its attempt.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use jobdeck_model::{
    BoxError, Change, Detail, Edit, Fault, JobState, Json, Outcome, Result, RoutedJob, lifecycle, time,
};
use jobdeck_store::retry::until_answered;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::Instrument;

use super::attempt::{Running, StopCause};
use super::completer::{Completer, Recorded};
use super::handler::Handler;
use super::outcome::outcome_of;
use super::slots::Slot;
use super::state::WorkerState;
use crate::workflows::AddedJobs;

/// The least time between two writes of one attempt's progress and log lines.
const REPORT_GAP: Duration = Duration::from_millis(40);
const LEASE_MARGIN: Duration = Duration::from_secs(1);
const PROGRESS_LOG_GAP: Duration = Duration::from_secs(1);

pub(super) struct Executor {
    pub(super) worker: Arc<WorkerState>,
    pub(super) handler: Handler,
    pub(super) completer: Completer,
}

impl Executor {
    pub(super) async fn run(&self, running: &Arc<Running>, payload: Json, slot: Slot) {
        let keep_lease = running.over.run_until_cancelled(self.keep_lease(running));
        let (outcome, ..) =
            tokio::join!(self.watch_handler(running, &payload), self.write_reports(running), keep_lease);
        let Some(outcome) = outcome else { return };
        let added = running.take_added();
        if added.is_empty() || !matches!(outcome, Outcome::Completed(_)) {
            let recorded =
                self.completer.record_outcome(&running.job, self.end(running, &payload, outcome), slot);
            return self.fail_if_unwritten(running, recorded.await).await;
        }
        // The box keeps this rare and large future out of every other attempt's.
        Box::pin(self.complete_adding(running, &payload, outcome, &added, slot)).await;
    }

    async fn complete_adding(
        &self,
        running: &Running,
        payload: &Json,
        outcome: Outcome,
        added: &[RoutedJob],
        slot: Slot,
    ) {
        let (queue, job, stamp) = (&self.worker.queue, &running.job, self.worker.stamp());
        let staged = match queue.check_outcome(&outcome) {
            Ok(()) => until_answered(|| AddedJobs::stage(queue, job, added, &stamp)).await,
            Err(error) => Err(error),
        };
        let end = match &staged {
            Ok(staged) => {
                self.end(running, payload, outcome).setting(lifecycle::having_added(job, staged.refs()))
            }
            Err(error) => self.failure(running, format!("It could not complete and add its jobs: {error}")),
        };
        let recorded = self.completer.record_outcome(job, end, slot).await;
        self.fail_if_unwritten(running, recorded).await;
        if let Ok(staged) = staged {
            staged.finish(queue, recorded == Recorded::Yes).await;
        }
    }

    /// Fails the attempt if the store would not take its outcome.
    async fn fail_if_unwritten(&self, running: &Running, recorded: Recorded) {
        match recorded {
            Recorded::Yes => {}
            Recorded::Refused => {
                tracing::debug!(job = %running.job.id, "the attempt had lost its job before its outcome")
            }
            Recorded::Failed => {
                _ = self
                    .completer
                    .record(self.failure(running, "The store refused the attempt's outcome"))
                    .await
            }
        }
    }

    /// The change that ends the attempt with this outcome, or fails it if the outcome cannot be stored.
    fn end(&self, running: &Running, payload: &Json, outcome: Outcome) -> Change {
        // The rules must know of a checkpoint that this attempt saved, to drop it when the job completes.
        let with_checkpoint = running.has_saved_checkpoint.load(Ordering::Relaxed).then(|| {
            let mut job = JobState::clone(&running.job);
            Detail::Checkpoint(Some(Json::default().to_string())).apply_to(&mut job);
            job
        });
        let job: &JobState = with_checkpoint.as_ref().unwrap_or(&running.job);
        if let Outcome::Failed(fault) = &outcome {
            tracing::debug!(queue = %job.queue, job = %job.id, error = fault.message, "an attempt failed");
        }
        (self.worker.queue.check_outcome(&outcome))
            .and_then(|()| lifecycle::end(job, Some(payload), outcome, &self.worker.stamp()))
            .unwrap_or_else(|error| self.failure(running, error))
    }

    fn failure(&self, running: &Running, cause: impl ToString) -> Change {
        lifecycle::fail(&running.job, &Fault::new(cause), &self.worker.stamp())
    }

    /// Returns once the handler has gone. `None` if the attempt lost its job.
    async fn watch_handler(&self, running: &Arc<Running>, payload: &Json) -> Option<Outcome> {
        let job = &running.job;
        let span = tracing::info_span!("job", queue = %job.queue, id = %job.id, attempt = job.process_count);
        // The handler has a task of its own, so that a panic or a busy loop cannot take the executor with it.
        let mut task = tokio::spawn((self.handler)(running.clone(), payload.clone()).instrument(span));
        let returned = loop {
            tokio::select! {
                biased;
                returned = &mut task => break Some(returned),
                () = running.stop.cancelled() => {
                    Box::pin(self.stop_handler(running, task)).await;
                    break None;
                }
                () = sleep_until(running.deadline()) => {
                    if running.deadline() <= Instant::now() {
                        running.tell_to_stop(StopCause::TimedOut);
                    }
                }
            }
        };
        running.end();
        match (running.stop_cause(), returned) {
            (Some(StopCause::TimedOut), _) => Some(Outcome::Failed(Fault::timed_out(job))),
            (Some(StopCause::Shutdown), _) => Some(Outcome::PassedBack(Edit::new())),
            (Some(StopCause::Lost), _) | (None, None) => None,
            (None, Some(returned)) => Some(outcome_of(returned.unwrap_or_else(|error| Err(panicked(error))))),
        }
    }

    async fn stop_handler(&self, running: &Running, mut task: JoinHandle<Result<Json, BoxError>>) {
        if running.watches_for_stop.load(Ordering::Relaxed)
            && timeout(self.worker.options.stop_grace, &mut task).await.is_ok()
        {
            return;
        }
        task.abort();
        // The result is ignored, because the cause of the stop decides the outcome.
        let _ = task.await;
    }

    /// Extends the lease just before the timeout. A handler may take a while to stop, and another program's review may
    /// allow nothing past the lease, so the retry could otherwise start while the handler still runs.
    async fn keep_lease(&self, running: &Running) {
        let margin = LEASE_MARGIN.min(running.job.timeout / 2);
        loop {
            let deadline = running.deadline();
            sleep_until(deadline - margin).await;
            if running.deadline() == deadline && running.watches_for_stop.load(Ordering::Relaxed) {
                let stamp = self.worker.stamp();
                let until = time::after(
                    stamp.now,
                    self.worker.options.stop_grace.saturating_add(margin + LEASE_MARGIN),
                );
                self.completer.record(lifecycle::extend_lease(&running.job, until, &stamp)).await;
            }
            sleep_until(deadline).await;
            if running.deadline() == deadline {
                return;
            }
        }
    }

    /// Returns once the handler has gone and all that it reported is written.
    async fn write_reports(&self, running: &Running) {
        let mut progress = running.job.progress;
        let mut progress_logged: Option<Instant> = None;
        loop {
            tokio::select! {
                () = running.has_news.notified() => {}
                () = running.over.cancelled() => {}
            }
            let is_last = running.over.is_cancelled();
            let mut report = running.take_report();
            if let Some(new) = report.progress {
                if new != progress
                    && progress_logged.is_none_or(|logged| logged.elapsed() >= PROGRESS_LOG_GAP)
                {
                    report.log_progress_from = Some(progress);
                    progress_logged = Some(Instant::now());
                }
                progress = new;
            }
            if !report.is_empty() {
                let change = lifecycle::report(&running.job, report, &self.worker.stamp());
                if self.completer.record(change).await == Recorded::Refused {
                    return running.tell_to_stop(StopCause::Lost);
                }
            }
            if is_last {
                return;
            }
            running.over.run_until_cancelled(sleep(REPORT_GAP)).await;
        }
    }
}

fn panicked(error: JoinError) -> BoxError {
    let panic = error.try_into_panic().ok();
    let message = panic.as_ref().and_then(|panic| {
        panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str))
    });
    format!("The handler panicked: {}", message.unwrap_or("no message")).into()
}

#[cfg(test)]
mod tests {
    use jobdeck_testkit::TestStore;

    use super::*;
    use crate::worker::handler::erase;
    use crate::worker::state::WorkerOptions;
    use crate::{Attempt, HandlerService, Jobdeck, NewJob, Options};

    const TIMEOUT: Duration = Duration::from_secs(300);
    const GRACE: Duration = Duration::from_secs(8);

    /// Runs `handler` while the clock is paused, and returns its outcome with the whole seconds that it took.
    async fn watch<F>(handler: fn(Attempt<()>) -> F) -> (Outcome, u64)
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let store = TestStore::sqlite();
        let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
        let queue = client.queue("jobs").await.unwrap();
        let job = queue.add(NewJob::new(&()).unwrap().timeout(TIMEOUT)).await.unwrap().job;
        let options = WorkerOptions { concurrency: 1, drain_for: Duration::ZERO, stop_grace: GRACE };
        let executor = Executor {
            worker: Arc::new(WorkerState::new(queue.context.clone(), options)),
            handler: erase(HandlerService::new(handler)),
            completer: Completer::start(queue.context.clone()),
        };
        tokio::time::pause();
        let (began, running) = (Instant::now(), Arc::new(Running::new(Arc::new(job.state), None)));
        (executor.watch_handler(&running, &job.payload).await.unwrap(), began.elapsed().as_secs())
    }

    fn timed_out((outcome, seconds): (Outcome, u64)) -> Option<u64> {
        matches!(outcome, Outcome::Failed(fault) if fault.message.contains("timed out")).then_some(seconds)
    }

    #[tokio::test]
    async fn a_silent_handler_is_dropped_at_its_timeout() {
        assert_eq!(timed_out(watch(|_| std::future::pending()).await), Some(300));
    }

    #[tokio::test]
    async fn progress_restarts_the_timeout() {
        let reports_twice = |job: Attempt<()>| async move {
            for percent in [10.0, 20.0] {
                sleep(Duration::from_secs(200)).await;
                job.progress(percent).await?;
            }
            std::future::pending().await
        };
        assert_eq!(timed_out(watch(reports_twice).await), Some(700));
    }

    #[tokio::test]
    async fn a_handler_that_watches_for_a_stop_gets_the_grace_and_no_more() {
        let never_ends = |job: Attempt<()>| async move {
            job.stopped().await;
            std::future::pending().await
        };
        assert_eq!(timed_out(watch(never_ends).await), Some(308));
    }

    #[tokio::test]
    async fn what_a_handler_returns_after_its_timeout_is_ignored() {
        let cleans_up = |job: Attempt<()>| async move {
            job.stopped().await;
            sleep(Duration::from_secs(3)).await;
            Ok(())
        };
        assert_eq!(timed_out(watch(cleans_up).await), Some(303));
    }
}
