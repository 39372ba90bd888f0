//! The server functions that change something.

use jobdeck::console::{Operation, Selection};
use jobdeck::{JobId, JobState, QueueName};
use leptos::prelude::*;
use leptos::server_fn::codec::Json;

use super::Problem;
use crate::protocol::{Action, QueueAction};

/// `request` is the HTTP API's body. Says also whether the job is new.
#[server(prefix = "/_ui/call", endpoint = "add", input = Json)]
pub(crate) async fn add_job(
    queue: String,
    id: String,
    request: String,
) -> Result<jobdeck::Result<(JobState, bool)>, Problem> {
    let queue_used = super::backend()?.queue_used;
    super::answer(|deck| async move {
        let queue: QueueName = queue.parse().map_err(|error: jobdeck::Error| error.within("queue"))?;
        let id: JobId = id.parse()?;
        let added =
            deck.add(&queue, jobdeck::NewJob::from_request(&request)?.without_masks()?.id(id)).await?;
        // As an error, so that the form keeps what was typed.
        if !added.is_new && added.id != id {
            let cause = format!("{} holds this key, and is not finished", added.name);
            return Err(jobdeck::Error::new(jobdeck::ErrorKind::Conflict, cause).within("uniqueKey"));
        }
        queue_used(&queue);
        if added.is_new {
            deck.existing_queue(&queue).await?.audit("Added the job", Some(added.id)).await;
        }
        Ok((added.job.state, added.is_new))
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "act", input = Json)]
pub(crate) async fn act(
    queue: QueueName,
    id: JobId,
    action: Action,
) -> Result<jobdeck::Result<JobState>, Problem> {
    super::answer(|deck| async move {
        use jobdeck::{Edit, Status};

        use super::refusal::{Deed, EDIT, reworded};
        let queue = deck.existing_queue(queue).await?;
        let (deed, answer): (Deed, jobdeck::Result<JobState>) = match action {
            Action::Cancel { reason } => {
                (("cancelled", Status::can_cancel), queue.cancel(id, Some(&reason)).await)
            }
            Action::Retry => (("retried", Status::can_retry), queue.retry(id, None).await),
            Action::RunNow => {
                (("run now", Status::is_pending), queue.delay(id, std::time::Duration::ZERO).await)
            }
            Action::SetPriority(priority) => (EDIT, queue.edit(id, Edit::new().priority(priority)).await),
            Action::Delay { request } => {
                let due = jobdeck::input::start(&request, deck.now())?;
                (("delayed", Status::is_pending), queue.delay_until(id, due).await)
            }
            Action::Edit { request, version } => {
                (EDIT, queue.edit(id, Edit::from_request(&request)?.if_version(version)).await)
            }
            Action::Delete => (("deleted", |_| true), queue.remove(id).await),
        };
        reworded(&queue, id, deed, answer).await
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "control", input = Json)]
pub(crate) async fn control(queue: QueueName, action: QueueAction) -> Result<jobdeck::Result<()>, Problem> {
    super::answer(|deck| async move {
        let queue = deck.existing_queue(queue).await?;
        match action {
            QueueAction::Pause { reason, length } => queue.pause(Some(&reason), length).await.map(drop),
            QueueAction::Resume => queue.resume().await,
            QueueAction::SetConcurrency(jobs) => queue.set_concurrency(jobs).await,
        }
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "prepare-operation", input = Json)]
pub(crate) async fn prepare_operation(
    queue: QueueName,
    selection: Selection,
) -> Result<jobdeck::Result<Operation>, Problem> {
    super::answer(|deck| async move { deck.existing_queue(queue).await?.prepare_operation(selection).await })
        .await
}

/// `request` is the HTTP API's body.
#[server(prefix = "/_ui/call", endpoint = "start-operation", input = Json)]
pub(crate) async fn start_operation(
    id: JobId,
    request: String,
) -> Result<jobdeck::Result<Operation>, Problem> {
    super::answer(|deck| async move {
        deck.start_operation(id, jobdeck::console::Terms::from_request(&request, deck.now())?).await
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "stop-operation", input = Json)]
pub(crate) async fn stop_operation(id: JobId) -> Result<jobdeck::Result<Operation>, Problem> {
    super::answer(|deck| async move { deck.stop_operation(id).await }).await
}
