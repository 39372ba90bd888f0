//! What a remote worker says about an attempt.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use jobdeck_model::api::{
    CheckpointReport, CompleteReport, FailReport, GiveUpReport, HeartbeatReport, LogReport, ProgressReport,
    SnoozeReport,
};
use jobdeck_model::{
    AttemptId, Change, Edit, Error, ErrorKind, Fault, JobId, JobRef, JobState, Json, LogLine, Outcome,
    Report, Result, RoutedJob, Stamp, Status, attempt, lifecycle, log_entry, summary,
};

use super::presence::Presence;
use crate::context::QueueContext;
use crate::workflows::AddedJobs;

const LINES_PER_WRITE: usize = 100;

/// One report, made from the body of one of the report routes.
pub struct RemoteReport {
    attempt: String,
    news: News,
    /// The jobs that a completion adds.
    pub(super) add: Vec<RoutedJob>,
    /// The same, once they are staged.
    pub(super) staged: Vec<JobRef>,
}

enum News {
    Alive,
    Progress(f64),
    Lines(Vec<LogLine>),
    Checkpoint(Json),
    Ended(Outcome),
}

impl From<HeartbeatReport> for RemoteReport {
    fn from(report: HeartbeatReport) -> Self {
        Self { attempt: report.attempt, news: News::Alive, add: Vec::new(), staged: Vec::new() }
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
        Self { news: News::Lines(vec![data.into_iter().fold(line, LogLine::data)]), ..of.into() }
    }
}

impl From<CompleteReport> for RemoteReport {
    fn from(CompleteReport { result, add, of }: CompleteReport) -> Self {
        Self {
            news: News::Ended(Outcome::Completed(result.unwrap_or_default())),
            add: add.unwrap_or_default(),
            ..of.into()
        }
    }
}

impl From<FailReport> for RemoteReport {
    fn from(FailReport { error, stack, retry_after, of }: FailReport) -> Self {
        let fault = Fault { message: error.unwrap_or_default(), stack, retry_after, is_final: false };
        Self { news: News::Ended(Outcome::Failed(fault)), ..of.into() }
    }
}

impl From<GiveUpReport> for RemoteReport {
    fn from(GiveUpReport { error, stack, of }: GiveUpReport) -> Self {
        let fault = Fault { stack, ..Fault::giving_up(error.unwrap_or_default()) };
        Self { news: News::Ended(Outcome::Failed(fault)), ..of.into() }
    }
}

impl From<SnoozeReport> for RemoteReport {
    fn from(SnoozeReport { delay, of }: SnoozeReport) -> Self {
        Self { news: News::Ended(Outcome::PassedBack(Edit::new().delay(delay))), ..of.into() }
    }
}

impl From<CheckpointReport> for RemoteReport {
    fn from(CheckpointReport { checkpoint, of }: CheckpointReport) -> Self {
        Self { news: News::Checkpoint(checkpoint), ..of.into() }
    }
}

impl News {
    fn change(self, job: &JobState, stamp: &Stamp) -> Result<Option<Change>> {
        let report = match self {
            Self::Alive => return Ok(None),
            Self::Ended(outcome) => return lifecycle::end(job, None, outcome, stamp).map(Some),
            Self::Lines(lines) => Report {
                lines: lines.into_iter().map(|line| (stamp.now, line)).collect(),
                ..Report::default()
            },
            Self::Checkpoint(json) => Report { checkpoint: Some(json), ..Report::default() },
            Self::Progress(progress) => Report {
                progress: Some(progress),
                log_progress_from: (progress.floor() != job.progress.floor()).then_some(job.progress),
                ..Report::default()
            },
        };
        Ok(Some(lifecycle::report(job, report, stamp)))
    }
}

impl RemoteReport {
    /// Takes in the job's next report if both are log lines of one attempt, so that they share a write. Otherwise it
    /// gives that one back. A line with data stays apart, since the store may refuse it.
    pub fn absorb(&mut self, mut next: Self) -> Option<Self> {
        let is_plain =
            |lines: &[LogLine]| lines.first().is_some_and(|line| log_entry::contents(line).1.is_none());
        if let (News::Lines(lines), News::Lines(more)) = (&mut self.news, &mut next.news)
            && self.attempt == next.attempt
            && lines.len() < LINES_PER_WRITE
            && is_plain(lines)
            && is_plain(more)
        {
            lines.append(more);
            return None;
        }
        Some(next)
    }

    /// Refuses what the store could not keep.
    pub(super) fn check(&self, queue: &QueueContext) -> Result<()> {
        for (at, job) in self.add.iter().enumerate() {
            AddedJobs::check(Some(queue), job, at).map_err(|error| error.within(format!("add[{at}]")))?;
        }
        match &self.news {
            News::Checkpoint(checkpoint) => attempt::check_checkpoint(checkpoint),
            News::Lines(lines) => lines.iter().try_for_each(|line| queue.check_line(line)),
            News::Ended(outcome) => queue.check_outcome(outcome),
            News::Alive | News::Progress(_) => Ok(()),
        }
    }

    /// The worker that the report is from, if its attempt holds the job.
    pub(super) fn holder<'a>(&self, job: &'a JobState) -> Option<&'a Arc<str>> {
        let is_held =
            job.status == Status::Active && AttemptId::latest_of(job).to_string() == self.attempt.trim();
        job.worker.as_ref().filter(|worker| is_held && summary::is_remote(worker))
    }
}

/// What is to be done about a report.
#[allow(clippy::large_enum_variant, reason = "nearly every plan is a write")]
enum Plan {
    Write(Change),
    /// A report that comes after the timeout fails the attempt, even if the rescuer has not yet done so.
    TimeOut(Change),
    Answer(Result<JobState>),
    /// The attempt does not hold the job.
    Refuse,
}

fn plan(report: RemoteReport, job: Option<&JobState>, queue: &QueueContext) -> Plan {
    let Some((job, worker)) = job.and_then(|job| Some((job, report.holder(job)?))) else {
        return Plan::Refuse;
    };
    let stamp = Stamp::new(worker.clone(), queue.store().now());
    let added = (!report.staged.is_empty()).then(|| lifecycle::having_added(job, report.staged)).flatten();
    match (lifecycle::time_out(job, &stamp), report.news.change(job, &stamp)) {
        (Some(failure), _) => Plan::TimeOut(failure),
        (None, Ok(Some(change))) => Plan::Write(change.setting(added)),
        (None, nothing) => Plan::Answer(nothing.map(|_| job.clone())),
    }
}

/// Applies reports with one read and one write, and answers each with its job's state.
pub(super) async fn apply_all(
    queue: QueueContext,
    presence: Arc<Presence>,
    reports: Vec<(JobId, RemoteReport)>,
) -> Result<Vec<Result<JobState>>> {
    let (store, ids): (_, Vec<JobId>) = (queue.store(), reports.iter().map(|(id, _)| *id).collect());
    let jobs: HashMap<JobId, JobState> =
        store.states(queue.name(), &ids).await?.into_iter().map(|job| (job.id, job)).collect();
    let workers: HashSet<&Arc<str>> =
        reports.iter().filter_map(|(id, report)| report.holder(jobs.get(id)?)).collect();
    try_join_all(workers.into_iter().map(|worker| presence.note_alive(&queue, worker, 1))).await?;

    let plans: Vec<Plan> =
        reports.into_iter().map(|(id, report)| plan(report, jobs.get(&id), &queue)).collect();
    let change_of = |plan: &Plan| match plan {
        Plan::Write(change) | Plan::TimeOut(change) => Some(change.clone()),
        Plan::Answer(_) | Plan::Refuse => None,
    };
    let changes: Vec<Change> = plans.iter().filter_map(change_of).collect();
    let batch = Arc::new(queue.batch(changes));
    let mut applied = queue.write_each(batch, |batch| queue.write(batch)).await.into_iter();
    let mut answers: Vec<Result<JobState>> = Vec::with_capacity(plans.len());
    for (id, plan) in ids.into_iter().zip(plans) {
        let written = if matches!(plan, Plan::Answer(_) | Plan::Refuse) { None } else { applied.next() };
        answers.push(match (plan, written) {
            (Plan::Answer(answer), _) => answer,
            (_, Some(Err(error))) => Err(error),
            (Plan::Write(_), Some(Ok(Some(applied)))) => Ok(Arc::unwrap_or_clone(applied.state)),
            _ => store.state(queue.name(), id).await.and_then(|job| Err(lost(id, job.as_ref()))),
        });
    }
    Ok(answers)
}

fn lost(id: JobId, job: Option<&JobState>) -> Error {
    let now = match job.map(|job| job.status) {
        None => "has been deleted".to_owned(),
        Some(Status::Active) => "is in another attempt".to_owned(),
        Some(status) => format!("is {status}"),
    };
    Error::new(ErrorKind::Conflict, format!("this attempt is over: job {id} {now}"))
}
