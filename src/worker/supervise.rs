//! Sees one attempt through: runs the handler, writes what it reports, stops it if need be, records the outcome.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::Instrument;

use super::attempt::StopCause;
use super::handler::Handler;
use super::recorder::{Recorded, Recorder};
use super::slots::Slot;
use super::{Control, Ending, Running};
use crate::lifecycle::{self, Change, Fault};
use crate::model::time;
use crate::{BoxError, Edit, Json, Result};

/// Between two writes of one attempt's progress and log lines.
const REPORT_GAP: Duration = Duration::from_millis(40);
const LEASE_MARGIN: Duration = Duration::from_secs(1);
const PROGRESS_LOG_GAP: Duration = Duration::from_secs(1);

pub(super) struct Supervisor {
    pub(super) control: Arc<Control>,
    pub(super) handler: Handler,
    pub(super) recorder: Recorder,
}

impl Supervisor {
    /// `payload` is `None` if the store could not read it.
    pub(super) async fn run(&self, running: &Arc<Running>, payload: Option<Json>, slot: Slot) {
        let ending = match &payload {
            Some(payload) => {
                let keep_lease = running.over.run_until_cancelled(self.keep_lease(running));
                tokio::join!(self.watch_handler(running, payload), self.write_reports(running), keep_lease).0
            }
            None => Some(Ending::Failed(Fault::damaged_payload())),
        };
        running.end();
        let Some(ending) = ending else { return };
        let job = &running.job;
        let fail = |message: String| lifecycle::fail(job, &Fault::new(message), &self.control.stamp());
        let outcome = self.outcome(running, ending, &payload.unwrap_or_default());
        let outcome = outcome.unwrap_or_else(|error| fail(error.to_string()));
        match self.recorder.record_outcome(outcome, slot).await {
            Recorded::Yes => {}
            Recorded::Refused => {
                tracing::debug!(job = %job.id, "the attempt had lost its job before its outcome")
            }
            Recorded::Failed => {
                _ = self.recorder.record(fail("The store refused the attempt's outcome".into())).await
            }
        }
    }

    fn outcome(&self, running: &Running, ending: Ending, payload: &Json) -> Result<Change> {
        let (queue, job, stamp) = (&self.control.queue, &running.job, self.control.stamp());
        match ending {
            Ending::Completed(result) => {
                queue.store().check(&result).map_err(|error| error.within("result"))?;
                Ok(lifecycle::complete(job, result, &stamp))
            }
            Ending::Failed(fault) => {
                tracing::debug!(queue = %job.queue, job = %job.id, error = fault.message, "an attempt failed");
                Ok(lifecycle::fail(job, &fault, &stamp))
            }
            Ending::Cancelled(reason) => lifecycle::cancel(job, Some(&reason), &stamp),
            Ending::PassedBack(edit) => {
                queue.check_edit(&edit)?;
                Ok(lifecycle::pass_back(job, payload, &edit, &stamp))
            }
        }
    }

    /// Returns once the handler has gone. `None` if the attempt lost its job.
    async fn watch_handler(&self, running: &Arc<Running>, payload: &Json) -> Option<Ending> {
        let job = &running.job;
        let span = tracing::info_span!("job", queue = %job.queue, id = %job.id, attempt = job.process_count);
        // In a task of its own, so that a panic or a busy loop cannot take the supervisor with it.
        let mut task = tokio::spawn((self.handler)(running.clone(), payload.clone()).instrument(span));
        let returned = loop {
            tokio::select! {
                biased;
                returned = &mut task => break Some(returned),
                () = running.stop.cancelled() => {
                    self.stop_handler(running, task).await;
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
            (Some(StopCause::TimedOut), _) => Some(Ending::Failed(Fault::timed_out(job))),
            (Some(StopCause::Shutdown), _) => Some(Ending::PassedBack(Edit::new())),
            (Some(StopCause::Lost), _) | (None, None) => None,
            (None, Some(returned)) => Some(Ending::of(returned.unwrap_or_else(|error| Err(panicked(error))))),
        }
    }

    async fn stop_handler(&self, running: &Running, mut task: JoinHandle<Result<Json, BoxError>>) {
        if running.watches_for_stop.load(Ordering::Relaxed)
            && timeout(self.control.plan.stop_grace, &mut task).await.is_ok()
        {
            return;
        }
        task.abort();
        // However it ended, it was told to stop first.
        let _ = task.await;
    }

    /// A handler that is timed out may take a while to stop, and Node's review allows nothing past the lease.
    /// So the lease is extended just before, or the retry would start beside it.
    async fn keep_lease(&self, running: &Running) {
        let margin = LEASE_MARGIN.min(running.job.timeout / 2);
        loop {
            let deadline = running.deadline();
            sleep_until(deadline - margin).await;
            if running.deadline() == deadline && running.watches_for_stop.load(Ordering::Relaxed) {
                let stamp = self.control.stamp();
                let until = time::after(
                    stamp.now,
                    self.control.plan.stop_grace.saturating_add(margin + LEASE_MARGIN),
                );
                self.recorder.record(lifecycle::extend_lease(&running.job, until, &stamp)).await;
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
            if report.progress.is_some() || !report.lines.is_empty() {
                let change = lifecycle::report(&running.job, report, &self.control.stamp());
                if self.recorder.record(change).await == Recorded::Refused {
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
