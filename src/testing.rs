//! Tries a handler without a store or a worker.
//!
//! ```
//! use jobdeck::testing::{self, Outcome};
//! use jobdeck::{Attempt, BoxError, Json, NewJob};
//!
//! async fn double(job: Attempt<u32>) -> Result<u32, BoxError> {
//!     job.log("doubling").await?;
//!     job.progress(50.0).await?;
//!     Ok(job.payload() * 2)
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! let trial = testing::run(double, NewJob::new(&21)?).await?;
//! assert_eq!(trial.outcome, Outcome::Completed(Json::new(&42)?));
//! assert_eq!((trial.progress, trial.log), (Some(50.0), vec!["doubling".to_owned()]));
//! # Ok(()) }
//! ```

use std::sync::Arc;

use jobdeck_model::{
    BoxError, Edit, JobId, Json, NewJob, QueueName, Result, Stamp, attempt, lifecycle, log_entry, time,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use crate::worker::{Attempt, HandlerService, Running, outcome_of};

/// How a handler ended.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// With this result.
    Completed(Json),
    /// With this error.
    Failed(String),
    /// It gave up with this error.
    GaveUp(String),
    /// It cancelled its job for this reason.
    Cancelled(String),
    /// It passed its job back with these changes.
    PassedBack(Edit),
}

/// What a handler did.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// How it ended.
    pub outcome: Outcome,
    /// The last progress that it reported.
    pub progress: Option<f64>,
    /// The messages that it logged.
    pub log: Vec<String>,
    /// The last checkpoint that it saved.
    pub checkpoint: Option<Json>,
    /// The jobs that it added, with their queues.
    pub added: Vec<(QueueName, NewJob)>,
}

/// Runs `handler` on the first attempt of `job`, with no timeout. Fails if the payload is no `T`.
pub async fn run<T, R, F>(
    handler: impl Fn(Attempt<T>) -> F + Send + Sync + 'static,
    job: NewJob,
) -> Result<Trial>
where
    T: DeserializeOwned,
    R: Serialize,
    F: Future<Output = Result<R, BoxError>> + Send + 'static,
{
    let mut stamp = Stamp::new("testing", time::whole_ms(chrono::Utc::now()));
    let job = lifecycle::add(job, JobId::random(), &"testing".parse()?, &Default::default(), &stamp);
    stamp.now = job.date_enable;
    let claimed = lifecycle::claim(&job, &stamp).and_then(|claim| claim.applied_to(&job));
    let running = Arc::new(Running::new(Arc::new(claimed.unwrap_or(job.state)), None));
    let attempt = Attempt::new(running.clone(), job.payload.to().map_err(|error| error.within("payload"))?);
    let outcome = match outcome_of(HandlerService::new(handler).oneshot(attempt).await) {
        attempt::Outcome::Completed(result) => Outcome::Completed(result),
        attempt::Outcome::Failed(fault) if fault.is_final => Outcome::GaveUp(fault.message),
        attempt::Outcome::Failed(fault) => Outcome::Failed(fault.message),
        attempt::Outcome::Cancelled(reason) => Outcome::Cancelled(reason),
        attempt::Outcome::PassedBack(edit) => Outcome::PassedBack(edit),
    };
    let report = running.take_report();
    Ok(Trial {
        outcome,
        progress: report.progress,
        checkpoint: report.checkpoint,
        added: running.take_added().into_iter().filter_map(|added| Some((added.queue?, added.job))).collect(),
        log: report.lines.into_iter().map(|(_, line)| log_entry::contents(&line).0.to_owned()).collect(),
    })
}
