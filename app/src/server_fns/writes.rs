//! The server functions that change something.

#[cfg(feature = "ssr")]
use jobdeck_admin::operations::Operations;
use jobdeck_model::{JobId, JobState, Operation, QueueName, Selection};
use leptos::prelude::*;
use leptos::server_fn::codec::Json;

use super::Answer;
use crate::protocol::{Action, QueueAction};

/// `request` is the HTTP API's body. Says also whether the job is new.
#[server(prefix = "/_ui/call", endpoint = "add", input = Json)]
pub(crate) async fn add_job(queue: String, id: String, request: String) -> Answer<(JobState, bool)> {
    let queue_used = super::backend()?.queue_used;
    super::answer(|client| async move {
        let queue: QueueName = queue.parse().map_err(|error: jobdeck_model::Error| error.within("queue"))?;
        let id: JobId = id.parse()?;
        let job = jobdeck_model::NewJob::from_request(&request)?.id(id);
        // In a form, a mask can only have come from cloning a job, perhaps of another queue.
        jobdeck_model::redaction::Redaction::refuse_masks(jobdeck_model::new_job::payload(&job))?;
        let added = client.add(&queue, job).await?;
        // As an error, so that the form keeps what was typed.
        if !added.is_new && added.id != id {
            let cause = format!("{} holds this key, and is not finished", added.name);
            return Err(
                jobdeck_model::Error::new(jobdeck_model::ErrorKind::Conflict, cause).within("uniqueKey")
            );
        }
        queue_used(&queue);
        if added.is_new {
            client.existing_queue(&queue).await?.context().audit("Added the job", Some(added.id)).await;
        }
        Ok((added.job.state, added.is_new))
    })
    .await
}
needs!(AddJob: Operate);

#[server(prefix = "/_ui/call", endpoint = "act", input = Json)]
pub(crate) async fn act(queue: QueueName, id: JobId, action: Action) -> Answer<JobState> {
    super::answer(|client| async move {
        use jobdeck_model::{Edit, Status};

        use super::refusal::{Deed, EDIT, reworded};
        let queue = client.existing_queue(queue).await?;
        let (deed, answer): (Deed, jobdeck_model::Result<JobState>) = match action {
            Action::Cancel { reason } => {
                (("cancelled", Status::can_cancel), queue.cancel(id, Some(&reason)).await)
            }
            Action::Retry => (("retried", Status::can_retry), queue.retry(id, None).await),
            Action::RunNow => {
                (("run now", Status::is_pending), queue.delay(id, std::time::Duration::ZERO).await)
            }
            Action::SetPriority(priority) => (EDIT, queue.edit(id, Edit::new().priority(priority)).await),
            Action::Delay { request } => {
                let due = jobdeck_model::input::start(&request, client.now())?;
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
needs!(Act: Operate);

#[server(prefix = "/_ui/call", endpoint = "control", input = Json)]
pub(crate) async fn control(queue: QueueName, action: QueueAction) -> Answer<()> {
    super::answer(|client| async move {
        let queue = client.existing_queue(queue).await?;
        match action {
            QueueAction::Pause { reason, length } => queue.pause(Some(&reason), length).await.map(drop),
            QueueAction::Resume => queue.resume().await,
            QueueAction::SetConcurrency(jobs) => queue.set_concurrency(jobs).await,
        }
    })
    .await
}
needs!(Control: Operate);

#[server(prefix = "/_ui/call", endpoint = "prepare-operation", input = Json)]
pub(crate) async fn prepare_operation(queue: QueueName, selection: Selection) -> Answer<Operation> {
    super::answer(|client| async move {
        Operations { client: &client }.prepare(&client.existing_queue(queue).await?, selection).await
    })
    .await
}
needs!(PrepareOperation: Operate);

/// `request` is the HTTP API's body.
#[server(prefix = "/_ui/call", endpoint = "start-operation", input = Json)]
pub(crate) async fn start_operation(id: JobId, request: String) -> Answer<Operation> {
    super::answer(|client| async move {
        Operations { client: &client }
            .start(id, jobdeck_model::operation::Terms::from_request(&request, client.now())?)
            .await
    })
    .await
}
needs!(StartOperation: Operate);

#[server(prefix = "/_ui/call", endpoint = "stop-operation", input = Json)]
pub(crate) async fn stop_operation(id: JobId) -> Answer<Operation> {
    super::answer(|client| async move { Operations { client: &client }.stop(id).await }).await
}
needs!(StopOperation: Operate);
