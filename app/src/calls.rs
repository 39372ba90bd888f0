//! Server functions: thin callers of the engine.

#[cfg(feature = "ssr")]
mod job_update;

use jobdeck::{ErrorKind, JobId, JobState, Page, QueueName, StatusFilter};
use leptos::prelude::*;
use leptos::server_fn::codec::{Json, JsonEncoding};
use serde::{Deserialize, Serialize};

use crate::protocol::{Action, JobUpdate, WholeJob};

/// What the server functions work with. The server provides it as context.
#[cfg(feature = "ssr")]
#[derive(Clone)]
pub struct Backend {
    pub deck: jobdeck::Jobdeck,
    /// To call when a queue may have been created.
    pub queue_used: std::sync::Arc<dyn Fn(&QueueName) + Send + Sync>,
}

#[cfg(feature = "ssr")]
fn backend() -> Result<Backend, Problem> {
    use_context()
        .ok_or_else(|| Problem::from_server_fn_error(ServerFnErrorErr::ServerError("no store".to_owned())))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem(pub(crate) jobdeck::Error);

impl From<jobdeck::Error> for Problem {
    fn from(error: jobdeck::Error) -> Self {
        Self(error)
    }
}

impl FromServerFnError for Problem {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        Self(match error {
            ServerFnErrorErr::Request(_) => {
                jobdeck::Error::new(ErrorKind::Unavailable, "the server did not answer")
            }
            error => jobdeck::Error::new(ErrorKind::Unavailable, error),
        })
    }
}

/// A refusal is an answer, so it travels inside a successful response, which browsers do not log as a fault.
pub(crate) type Answer<T> = Result<jobdeck::Result<T>, Problem>;

pub(crate) fn flat<T>(answer: Answer<T>) -> jobdeck::Result<T> {
    answer.unwrap_or_else(|Problem(error)| Err(error))
}

#[server(prefix = "/_ui/call", endpoint = "list", input = Json)]
pub(crate) async fn list_jobs(
    queue: QueueName,
    filter: StatusFilter,
    cursor: Option<String>,
) -> Result<jobdeck::Result<Page>, Problem> {
    let deck = backend()?.deck;
    Ok(async { deck.existing_queue(queue).await?.list(&jobdeck::ListQuery::new(filter).after(cursor)).await }
        .await)
}

/// `since` is the revision that the page has, or 0.
#[server(prefix = "/_ui/call", endpoint = "job", input = Json)]
pub(crate) async fn load_job(
    queue: String,
    id: String,
    since: u64,
    whole_log: bool,
) -> Result<jobdeck::Result<JobUpdate>, Problem> {
    let deck = backend()?.deck;
    Ok(async { job_update::read(&deck.existing_queue(queue).await?, id.parse()?, since, whole_log).await }
        .await)
}

#[server(prefix = "/_ui/call", endpoint = "whole-job", input = Json)]
pub(crate) async fn load_whole_job(queue: String, id: String) -> Result<jobdeck::Result<WholeJob>, Problem> {
    let deck = backend()?.deck;
    let job = async { deck.existing_queue(queue).await?.job(id.parse()?).await }.await;
    Ok(job.map(|job| WholeJob {
        payload: job.payload.pretty(),
        result: job.result.map(|result| result.pretty()),
        state: job.state,
    }))
}

/// `request` is the HTTP API's body.
#[server(prefix = "/_ui/call", endpoint = "add", input = Json)]
pub(crate) async fn add_job(queue: String, request: String) -> Result<jobdeck::Result<JobState>, Problem> {
    let Backend { deck, queue_used } = backend()?;
    let added = async {
        let queue: QueueName = queue.parse().map_err(|error: jobdeck::Error| error.within("queue"))?;
        let added = deck.add(&queue, jobdeck::NewJob::from_request(&request)?).await?;
        queue_used(&queue);
        Ok(added.job.state)
    };
    Ok(added.await)
}

#[server(prefix = "/_ui/call", endpoint = "act", input = Json)]
pub(crate) async fn act(
    queue: QueueName,
    id: JobId,
    action: Action,
) -> Result<jobdeck::Result<JobState>, Problem> {
    let deck = backend()?.deck;
    let done = async {
        let queue = deck.existing_queue(queue).await?;
        match action {
            Action::Cancel { reason } => queue.cancel(id, Some(&reason)).await,
            Action::Retry => queue.retry(id, None).await,
            Action::RunNow => queue.delay(id, std::time::Duration::ZERO).await,
            Action::Delay { request } => {
                queue.delay_until(id, jobdeck::input::start(&request, deck.now())?).await
            }
            Action::Edit { request, version } => {
                queue
                    .edit(
                        id,
                        version
                            .into_iter()
                            .fold(jobdeck::Edit::from_request(&request)?, jobdeck::Edit::if_version),
                    )
                    .await
            }
            Action::Delete => queue.remove(id).await,
        }
    };
    Ok(done.await)
}

/// Pauses for this reason, or resumes if there is none.
#[server(prefix = "/_ui/call", endpoint = "pause", input = Json)]
pub(crate) async fn set_pause(
    queue: QueueName,
    reason: Option<String>,
) -> Result<jobdeck::Result<()>, Problem> {
    let deck = backend()?.deck;
    let done = async {
        let queue = deck.existing_queue(queue).await?;
        match reason {
            Some(reason) => queue.pause(Some(&reason), None).await.map(drop),
            None => queue.resume().await,
        }
    };
    Ok(done.await)
}
