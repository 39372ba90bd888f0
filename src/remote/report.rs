//! What a remote worker says about an attempt.

use std::sync::Arc;

use super::token;
use crate::lifecycle::{self, Change, Fault, Report, Stamp};
use crate::model::input::{self, Fields, quoted};
use crate::model::summary::is_remote;
use crate::{Error, ErrorKind, JobId, JobState, Json, Level, LogLine, Queue, Result, Status};

/// The kinds of report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RemoteReport {
    /// The worker lives.
    Heartbeat,
    /// How far it is. This restarts the timeout.
    Progress,
    /// An entry for the job's log.
    Log,
    /// The attempt succeeded.
    Complete,
    /// The attempt failed.
    Fail,
}

enum News {
    None,
    Progress(f64),
    Line(LogLine),
    Result(Json),
    Fault(Fault),
}

impl RemoteReport {
    /// What its request may hold.
    pub fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Heartbeat => &["attempt"],
            Self::Progress => &["attempt", "progress"],
            Self::Log => &["attempt", "message", "type", "data"],
            Self::Complete => &["attempt", "result"],
            Self::Fail => &["attempt", "error", "stack", "retryAfter"],
        }
    }

    fn read(self, fields: &Fields<'_>, queue: &Queue) -> Result<News> {
        Ok(match self {
            Self::Heartbeat => News::None,
            Self::Progress => News::Progress(fields.require("progress", percentage)?),
            Self::Log => {
                let level = fields.read("type", level)?.unwrap_or_default();
                let mut line = fields.require("message", |message| Ok(LogLine::new(level, message)))?;
                if let Some(data) = fields.json("data")? {
                    line = line.data(data);
                }
                queue.check_line(&line)?;
                News::Line(line)
            }
            Self::Complete => {
                let result = fields.json("result")?.unwrap_or_default();
                queue.store().check(&result).map_err(|error| error.within("result"))?;
                News::Result(result)
            }
            Self::Fail => News::Fault(Fault {
                message: fields.text("error")?.unwrap_or_default(),
                stack: fields.text("stack")?,
                retry_after: fields.read("retryAfter", input::duration)?,
            }),
        })
    }
}

fn percentage(text: &str) -> Result<f64> {
    let number =
        text.trim().trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or_else(|| Error::invalid(format!("{} is not a number from 0 to 100", quoted(text))))
}

fn level(text: &str) -> Result<Level> {
    let name = input::choice(text, &["information", "info", "warning", "warn", "error"])?;
    Ok(match name {
        "error" => Level::Error,
        "warning" | "warn" => Level::Warning,
        _ => Level::Information,
    })
}

impl News {
    fn change(self, job: &JobState, stamp: &Stamp) -> Option<Change> {
        let report = match self {
            Self::None => return None,
            Self::Result(result) => return Some(lifecycle::complete(job, result, stamp)),
            Self::Fault(fault) => return Some(lifecycle::fail(job, &fault, stamp)),
            Self::Line(line) => Report { lines: [(stamp.now, line)].into(), ..Report::default() },
            Self::Progress(progress) => Report {
                progress: Some(progress),
                log_progress_from: (progress.floor() != job.progress.floor()).then_some(job.progress),
                ..Report::default()
            },
        };
        Some(lifecycle::report(job, report, stamp))
    }
}

#[doc(hidden)]
impl Queue {
    /// Takes the HTTP API's body. It is a conflict if the attempt no longer holds the job.
    pub async fn report_remotely(&self, id: JobId, kind: RemoteReport, request: &str) -> Result<JobState> {
        let fields = Fields::parse(request, kind.fields())?;
        let attempt = fields.require("attempt", |attempt| Ok(attempt.trim().to_owned()))?;
        let news = kind.read(&fields, self)?;

        let job = self.store().state(self.name(), id).await?;
        let held = job.as_ref().filter(|job| job.status == Status::Active && token(job) == attempt);
        let worker = held.and_then(|job| job.worker.clone()).filter(|worker| is_remote(worker));
        let (Some(job), Some(worker)) = (held, worker) else { return Err(lost(id, job.as_ref())) };
        self.note_remote_worker(&worker, 1).await?;

        let stamp = Stamp::new(worker, self.store().now());
        let timed_out = lifecycle::time_out(job, &stamp);
        let is_in_time = timed_out.is_none();
        let Some(change) = timed_out.or_else(|| news.change(job, &stamp)) else { return Ok(job.clone()) };
        match self.write(self.batch(vec![change], None)).await?.pop().flatten() {
            Some(applied) if is_in_time => Ok(Arc::unwrap_or_clone(applied.state)),
            _ => Err(lost(id, self.store().state(self.name(), id).await?.as_ref())),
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
