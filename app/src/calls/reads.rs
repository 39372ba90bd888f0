//! The server functions that change nothing.

use jobdeck::console::{AuditPage, Circumstances, ErrorGroup, History, Operation, Period};
use jobdeck::{JobId, ListQuery, Page, QueueName};
use leptos::prelude::*;
use leptos::server_fn::codec::Json;

use super::Problem;
use crate::protocol::{DiffLine, JobUpdate, OpenedJob, OperationReport, WholeJob, WorkerReport};

#[server(prefix = "/_ui/call", endpoint = "read-list", input = Json)]
pub(crate) async fn list_jobs(queue: QueueName, query: ListQuery) -> Result<jobdeck::Result<Page>, Problem> {
    super::answer(|deck| async move { deck.existing_queue(queue).await?.list(&query).await }).await
}

#[server(prefix = "/_ui/call", endpoint = "read-job", input = Json)]
pub(crate) async fn open_job(queue: String, id: String) -> Result<jobdeck::Result<OpenedJob>, Problem> {
    super::answer(|deck| async move {
        let queue = deck.existing_queue(queue).await?;
        let update = super::job_update::read(&queue, id.parse()?, 0, false).await?;
        // While a table is being indexed, its jobs can be read but not counted.
        let around = match queue.index_progress().await? {
            Some(_) => Circumstances::default(),
            None => queue.circumstances(&update.state).await?,
        };
        Ok(OpenedJob { update, around })
    })
    .await
}

/// `since` is the revision that the page has, or 0.
#[server(prefix = "/_ui/call", endpoint = "read-job-update", input = Json)]
pub(crate) async fn load_job(
    queue: QueueName,
    id: JobId,
    since: u64,
    whole_log: bool,
) -> Result<jobdeck::Result<JobUpdate>, Problem> {
    super::answer(|deck| async move {
        super::job_update::read(&deck.existing_queue(queue).await?, id, since, whole_log).await
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "read-circumstances", input = Json)]
pub(crate) async fn load_circumstances(
    queue: QueueName,
    id: JobId,
) -> Result<jobdeck::Result<Circumstances>, Problem> {
    super::answer(|deck| async move {
        let queue = deck.existing_queue(queue).await?;
        queue.circumstances(&queue.log_since(id, u64::MAX).await?.state).await
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "read-whole-job", input = Json)]
pub(crate) async fn load_whole_job(queue: String, id: String) -> Result<jobdeck::Result<WholeJob>, Problem> {
    super::answer(|deck| async move {
        let job = deck.existing_queue(queue).await?.job(id.parse()?).await?;
        Ok(WholeJob {
            payload: job.payload.pretty(),
            result: job.result.map(|result| result.pretty()),
            state: job.state,
        })
    })
    .await
}

/// The job's version now, and what saving `request` would change in it.
#[server(prefix = "/_ui/call", endpoint = "read-diff", input = Json)]
pub(crate) async fn preview_edit(
    queue: QueueName,
    id: JobId,
    request: String,
) -> Result<jobdeck::Result<(String, Vec<DiffLine>)>, Problem> {
    super::answer(|deck| async move {
        let queue = deck.existing_queue(queue).await?;
        let preview = queue.preview_edit(id, &jobdeck::Edit::from_request(&request)?).await;
        let (before, after) = super::refusal::reworded(&queue, id, super::refusal::EDIT, preview).await?;
        Ok((before.version(), super::diff::between(&before, &after)))
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "read-queue-of", input = Json)]
pub(crate) async fn queue_of(id: JobId) -> Result<jobdeck::Result<QueueName>, Problem> {
    super::answer(|deck| async move { Ok(deck.queue_of(id).await?.name().clone()) }).await
}

#[server(prefix = "/_ui/call", endpoint = "read-history", input = Json)]
pub(crate) async fn load_history(
    queue: QueueName,
    period: Period,
) -> Result<jobdeck::Result<History>, Problem> {
    super::answer(|deck| async move { deck.existing_queue(queue).await?.history(period).await }).await
}

/// Of one queue, or of all. The largest group first.
#[server(prefix = "/_ui/call", endpoint = "read-errors", input = Json)]
pub(crate) async fn load_errors(
    queue: Option<String>,
) -> Result<jobdeck::Result<Vec<(QueueName, ErrorGroup)>>, Problem> {
    super::answer(|deck| async move {
        let names = match queue {
            Some(name) => vec![name.parse()?],
            None => deck.queue_names().await?,
        };
        let mut groups = Vec::new();
        for name in names {
            groups.extend(
                deck.existing_queue(&name)
                    .await?
                    .errors()
                    .await?
                    .into_iter()
                    .map(|group| (name.clone(), group)),
            );
        }
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.count));
        Ok(groups)
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "read-operations", input = Json)]
pub(crate) async fn load_operations() -> Result<jobdeck::Result<Vec<Operation>>, Problem> {
    super::answer(|deck| async move { deck.operations().await }).await
}

#[server(prefix = "/_ui/call", endpoint = "read-operation", input = Json)]
pub(crate) async fn load_operation(id: String) -> Result<jobdeck::Result<OperationReport>, Problem> {
    super::answer(|deck| async move {
        let operation = deck.operation(id.parse()?).await?;
        let mut first_jobs = Vec::new();
        // The queue may have been deleted since.
        if let Ok(queue) = deck.existing_queue(&operation.queue).await {
            let summaries = operation.first_jobs.iter().map(|id| queue.summary_of(*id));
            first_jobs.extend(futures::future::try_join_all(summaries).await?.into_iter().flatten());
        }
        Ok(OperationReport { operation, first_jobs })
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "read-failures", input = Json)]
pub(crate) async fn load_failures(operation: JobId) -> Result<jobdeck::Result<Vec<JobId>>, Problem> {
    super::answer(|deck| async move { deck.failures_of_operation(operation).await }).await
}

#[server(prefix = "/_ui/call", endpoint = "read-workers", input = Json)]
pub(crate) async fn load_workers() -> Result<jobdeck::Result<Vec<WorkerReport>>, Problem> {
    super::answer(|deck| async move { super::workers::read(&deck).await }).await
}

#[server(prefix = "/_ui/call", endpoint = "read-audit", input = Json)]
pub(crate) async fn load_audit(
    search: String,
    cursor: Option<String>,
) -> Result<jobdeck::Result<AuditPage>, Problem> {
    super::answer(|deck| async move { deck.audit_trail(&search, cursor, 50).await }).await
}

/// Like any call, it is refused once the session has ended.
#[server(prefix = "/_ui/call", endpoint = "read-session", input = Json)]
pub(crate) async fn check_session() -> Result<jobdeck::Result<crate::protocol::Rights>, Problem> {
    Ok(Ok(super::backend()?.rights))
}
