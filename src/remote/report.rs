//! What a remote worker says about an attempt.

use std::sync::Arc;

use jobdeck_model::api::{CompleteReport, FailReport, HeartbeatReport, LogReport, ProgressReport};
use jobdeck_model::{
    AttemptId, Change, Error, ErrorKind, Fault, JobId, JobState, LogLine, Outcome, Report, Result, Stamp,
    Status, lifecycle, summary,
};

use super::presence::RemoteWorkers;

/// One report, made from the body of one of the report routes.
pub struct RemoteReport {
    attempt: String,
    news: News,
}

enum News {
    Alive,
    Progress(f64),
    Line(LogLine),
    Ended(Outcome),
}

impl From<HeartbeatReport> for RemoteReport {
    fn from(report: HeartbeatReport) -> Self {
        Self { attempt: report.attempt, news: News::Alive }
    }
}

impl From<ProgressReport> for RemoteReport {
    fn from(ProgressReport { progress, of }: ProgressReport) -> Self {
        Self { news: News::Progress(progress.0), ..of.into() }
    }
}

impl From<LogReport> for RemoteReport {
    fn from(LogReport { message, level, data, of }: LogReport) -> Self {
        let line = LogLine::new(level.unwrap_or_default(), message);
        Self { news: News::Line(data.into_iter().fold(line, LogLine::data)), ..of.into() }
    }
}

impl From<CompleteReport> for RemoteReport {
    fn from(CompleteReport { result, of }: CompleteReport) -> Self {
        Self { news: News::Ended(Outcome::Completed(result.unwrap_or_default())), ..of.into() }
    }
}

impl From<FailReport> for RemoteReport {
    fn from(FailReport { error, stack, retry_after, of }: FailReport) -> Self {
        let fault = Fault { message: error.unwrap_or_default(), stack, retry_after };
        Self { news: News::Ended(Outcome::Failed(fault)), ..of.into() }
    }
}

impl News {
    fn change(self, job: &JobState, stamp: &Stamp) -> Result<Option<Change>> {
        let report = match self {
            Self::Alive => return Ok(None),
            Self::Ended(outcome) => return lifecycle::end(job, None, outcome, stamp).map(Some),
            Self::Line(line) => Report { lines: [(stamp.now, line)].into(), ..Report::default() },
            Self::Progress(progress) => Report {
                progress: Some(progress),
                log_progress_from: (progress.floor() != job.progress.floor()).then_some(job.progress),
                ..Report::default()
            },
        };
        Ok(Some(lifecycle::report(job, report, stamp)))
    }
}

impl RemoteWorkers<'_> {
    /// Applies a report to its job. It fails with a conflict if the attempt no longer holds the job.
    pub async fn report(&self, id: JobId, RemoteReport { attempt, news }: RemoteReport) -> Result<JobState> {
        let queue = self.queue;
        match &news {
            News::Line(line) => queue.check_line(line)?,
            News::Ended(outcome) => queue.check_outcome(outcome)?,
            News::Alive | News::Progress(_) => {}
        }
        let job = queue.store().state(queue.name(), id).await?;
        let is_held = |job: &&JobState| {
            job.status == Status::Active && AttemptId::latest_of(job).to_string() == attempt.trim()
        };
        let held = job.as_ref().filter(is_held);
        let worker = held.and_then(|job| job.worker.clone()).filter(|worker| summary::is_remote(worker));
        let (Some(job), Some(worker)) = (held, worker) else { return Err(lost(id, job.as_ref())) };
        self.note_alive(&worker, 1).await?;

        // A report that comes after the timeout fails the attempt, even if the rescuer has not yet done so.
        let stamp = Stamp::new(worker, queue.store().now());
        let timed_out = lifecycle::time_out(job, &stamp);
        let is_in_time = timed_out.is_none();
        let Some(change) = timed_out.or(news.change(job, &stamp)?) else { return Ok(job.clone()) };
        match queue.apply(vec![change]).await?.pop().flatten() {
            Some(applied) if is_in_time => Ok(Arc::unwrap_or_clone(applied.state)),
            _ => Err(lost(id, queue.store().state(queue.name(), id).await?.as_ref())),
        }
    }
}

fn lost(id: JobId, job: Option<&JobState>) -> Error {
    let now = match job.map(|job| job.status) {
        None => "has been deleted".to_owned(),
        Some(Status::Active) => "is in another attempt".to_owned(),
        Some(status) => format!("is {status}"),
    };
    Error::new(ErrorKind::Conflict, format!("this attempt is over: job {id} {now}"))
}
