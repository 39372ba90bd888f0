//! What remote workers say about their attempts, one report at a time or in a batch.

use std::collections::HashMap;

use axum::Json;
use futures::future::join_all;
use jobdeck::internals::RemoteReport;
use jobdeck::{JobId, JobState, Queue, Result, input};
use jobdeck_admin::accounts::Need;
use jobdeck_model::api::*;
use jobdeck_model::request::Request;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::extract::{JsonBody, TheJob, TheQueue};
use super::route::{BatchedKind, Route, post};
use super::{Caller, Problem, Reply};
use crate::http::body::Text;

/// Declares the kinds of report. Each has a route that ends in its word, and a batch names it by that word.
macro_rules! reports {
    ($($word:literal: $request:ty = $summary:literal,)*) => {
        pub fn routes() -> Vec<Route> {
            vec![$(
                post(concat!("/queues/{queue}/jobs/{id}/", $word), one::<$request>, $summary)
                    .needs(Need::Work)
                    .takes::<$request>()
                    .gives::<JobState>(),
            )*]
        }

        pub fn kinds() -> Vec<BatchedKind> {
            vec![$(
                BatchedKind { word: $word, name: stringify!($request), body: <$request as Request>::Schema::json_schema },
            )*]
        }

        fn read(item: &RawValue) -> Result<(JobId, RemoteReport)> {
            let BatchedReport { id, report, .. } = BatchedReport::of_item(item)?;
            let word = input::choice(&report, &[$($word),*]).map_err(|error| error.within("report"))?;
            $(if word == $word {
                return Ok((id, BatchedReport::read_as::<$request>(item)?.into()));
            })*
            unreachable!("the word is one of the choices")
        }
    };
}

reports! {
    "heartbeat": HeartbeatReport = "Say that the worker lives",
    "progress": ProgressReport = "Report progress, which restarts the timeout",
    "log": LogReport = "Add to the job's log",
    "checkpoint": CheckpointReport = "Save how far the attempt has got",
    "complete": CompleteReport = "Complete an attempt",
    "fail": FailReport = "Fail an attempt",
    "give-up": GiveUpReport = "Fail an attempt, with no retry",
    "snooze": SnoozeReport = "Try later, using up no retry",
}

/// How one report of a batch went.
#[derive(Serialize, JsonSchema)]
pub struct ReportAnswer {
    /// What the report's own route would have answered.
    status: u16,
    /// Why it was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

impl ReportAnswer {
    const DONE: Self = Self { status: 200, detail: None };

    fn refused(problem: &Problem) -> Self {
        Self { status: problem.status.as_u16(), detail: Some(problem.detail.clone()) }
    }
}

async fn apply(caller: &Caller, queue: &Queue, id: JobId, report: RemoteReport) -> Reply<JobState> {
    let job = queue.remote_workers().report(id, report).await?;
    job.details.added.iter().for_each(|added| caller.hub.follow(&added.queue, true));
    Ok(job)
}

async fn one<R: Into<RemoteReport>>(
    caller: Caller,
    TheJob(queue, id): TheJob,
    JsonBody(report): JsonBody<R>,
) -> Reply<Json<JobState>> {
    Ok(Json(apply(&caller, &queue, id, report.into()).await?))
}

/// Joins one job's runs of log lines. Each report comes with its places in the batch.
fn joined(reports: Vec<(usize, RemoteReport)>) -> Vec<(Vec<usize>, RemoteReport)> {
    let mut runs: Vec<(Vec<usize>, RemoteReport)> = Vec::new();
    for (at, report) in reports {
        match runs.last_mut() {
            Some((places, last)) => match last.absorb(report) {
                None => places.push(at),
                Some(report) => runs.push((vec![at], report)),
            },
            None => runs.push((vec![at], report)),
        }
    }
    runs
}

/// One job's reports apply in order. Different jobs' apply side by side, so that they share a write.
pub async fn batch(
    caller: Caller,
    TheQueue(queue): TheQueue,
    Text(body): Text,
) -> Reply<Json<Vec<ReportAnswer>>> {
    let mut answers: Vec<ReportAnswer> = Vec::new();
    let mut by_job: HashMap<JobId, Vec<(usize, RemoteReport)>> = HashMap::new();
    for (at, item) in BatchedReport::items(&body)?.into_iter().enumerate() {
        let noted = read(item).map(|(id, report)| by_job.entry(id).or_default().push((at, report)));
        answers
            .push(noted.map_or_else(|error| ReportAnswer::refused(&error.into()), |()| ReportAnswer::DONE));
    }
    let (caller, queue) = (&caller, &queue);
    let refusals = by_job.into_iter().map(|(id, reports)| async move {
        let mut refusals: Vec<(usize, ReportAnswer)> = Vec::new();
        for (places, report) in joined(reports) {
            if let Err(problem) = apply(caller, queue, id, report).await {
                refusals.extend(places.into_iter().map(|at| (at, ReportAnswer::refused(&problem))));
            }
        }
        refusals
    });
    for (at, refusal) in join_all(refusals).await.into_iter().flatten() {
        answers[at] = refusal;
    }
    Ok(Json(answers))
}
