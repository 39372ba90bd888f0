//! The server functions that change nothing.

#[cfg(feature = "ssr")]
use jobdeck_admin::{audit_trail, error_groups, explain, history, inspect, operations::Operations};
use jobdeck_model::error_group::ErrorGroup;
use jobdeck_model::explanation::Circumstances;
use jobdeck_model::{AuditPage, History, JobId, ListQuery, Operation, Page, Period, QueueName};
use leptos::prelude::*;
use leptos::server_fn::codec::Json;

use super::Answer;
use crate::protocol::{DiffLine, JobUpdate, OpenedJob, OperationReport, WholeJob, WorkerReport};

#[server(prefix = "/_ui/call", endpoint = "read-list", input = Json)]
pub(crate) async fn list_jobs(queue: QueueName, query: ListQuery) -> Answer<Page> {
    super::answer(|client| async move { client.existing_queue(queue).await?.list(&query).await }).await
}
needs!(ListJobs: Read);

#[server(prefix = "/_ui/call", endpoint = "read-job", input = Json)]
pub(crate) async fn open_job(queue: String, id: String) -> Answer<OpenedJob> {
    super::answer(|client| async move {
        let queue = client.existing_queue(queue).await?;
        let update = super::job_update::read(&queue, id.parse()?, 0, false).await?;
        // While a table is being indexed, its jobs can be read but not counted.
        let around = match queue.index_progress().await? {
            Some(_) => Circumstances::default(),
            None => explain::circumstances(&queue, &update.state).await?,
        };
        Ok(OpenedJob { update, around })
    })
    .await
}
needs!(OpenJob: Read);

/// `since` is the revision that the page has, or 0.
#[server(prefix = "/_ui/call", endpoint = "read-job-update", input = Json)]
pub(crate) async fn load_job(queue: QueueName, id: JobId, since: u64, whole_log: bool) -> Answer<JobUpdate> {
    super::answer(|client| async move {
        super::job_update::read(&client.existing_queue(queue).await?, id, since, whole_log).await
    })
    .await
}
needs!(LoadJob: Read);

#[server(prefix = "/_ui/call", endpoint = "read-circumstances", input = Json)]
pub(crate) async fn load_circumstances(queue: QueueName, id: JobId) -> Answer<Circumstances> {
    super::answer(|client| async move {
        let queue = client.existing_queue(queue).await?;
        explain::circumstances(&queue, &queue.log_since(id, u64::MAX).await?.state).await
    })
    .await
}
needs!(LoadCircumstances: Read);

#[server(prefix = "/_ui/call", endpoint = "read-whole-job", input = Json)]
pub(crate) async fn load_whole_job(queue: String, id: String) -> Answer<WholeJob> {
    super::answer(|client| async move {
        let job = client.existing_queue(queue).await?.job(id.parse()?).await?;
        Ok(WholeJob {
            payload: job.payload.pretty(),
            result: job.result.map(|result| result.pretty()),
            state: job.state,
        })
    })
    .await
}
needs!(LoadWholeJob: Read);

/// The job's version now, and what saving `request` would change in it.
#[server(prefix = "/_ui/call", endpoint = "read-diff", input = Json)]
pub(crate) async fn preview_edit(
    queue: QueueName,
    id: JobId,
    request: String,
) -> Answer<(String, Vec<DiffLine>)> {
    super::answer(|client| async move {
        let queue = client.existing_queue(queue).await?;
        let preview = inspect::preview_edit(&queue, id, &jobdeck_model::Edit::from_request(&request)?).await;
        let (before, after) = super::refusal::reworded(&queue, id, super::refusal::EDIT, preview).await?;
        Ok((before.version(), super::diff::between(&before, &after)))
    })
    .await
}
needs!(PreviewEdit: Read);

#[server(prefix = "/_ui/call", endpoint = "read-queue-of", input = Json)]
pub(crate) async fn queue_of(id: JobId) -> Answer<QueueName> {
    super::answer(|client| async move { Ok(client.queue_of(id).await?.name().clone()) }).await
}
needs!(QueueOf: Read);

#[server(prefix = "/_ui/call", endpoint = "read-history", input = Json)]
pub(crate) async fn load_history(queue: QueueName, period: Period) -> Answer<History> {
    super::answer(|client| async move { history::read(&client.existing_queue(queue).await?, period).await })
        .await
}
needs!(LoadHistory: Read);

/// Of one queue, or of all. The largest group first.
#[server(prefix = "/_ui/call", endpoint = "read-errors", input = Json)]
pub(crate) async fn load_errors(queue: Option<String>) -> Answer<Vec<(QueueName, ErrorGroup)>> {
    super::answer(|client| async move {
        let names = match queue {
            Some(name) => vec![name.parse()?],
            None => client.queue_names().await?,
        };
        let mut groups = Vec::new();
        for name in names {
            let largest = error_groups::largest(&client.existing_queue(&name).await?).await?;
            groups.extend(largest.into_iter().map(|group| (name.clone(), group)));
        }
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.count));
        Ok(groups)
    })
    .await
}
needs!(LoadErrors: Read);

#[server(prefix = "/_ui/call", endpoint = "read-operations", input = Json)]
pub(crate) async fn load_operations() -> Answer<Vec<Operation>> {
    super::answer(|client| async move { Operations { client: &client }.all().await }).await
}
needs!(LoadOperations: Read);

#[server(prefix = "/_ui/call", endpoint = "read-operation", input = Json)]
pub(crate) async fn load_operation(id: String) -> Answer<OperationReport> {
    super::answer(|client| async move {
        let operation = Operations { client: &client }.get(id.parse()?).await?;
        let mut first_jobs = Vec::new();
        // The queue may have been deleted since.
        if let Ok(queue) = client.existing_queue(&operation.queue).await {
            let summaries = operation.first_jobs.iter().map(|id| inspect::summary_of(&queue, *id));
            first_jobs.extend(futures::future::try_join_all(summaries).await?.into_iter().flatten());
        }
        Ok(OperationReport { operation, first_jobs })
    })
    .await
}
needs!(LoadOperation: Read);

#[server(prefix = "/_ui/call", endpoint = "read-failures", input = Json)]
pub(crate) async fn load_failures(operation: JobId) -> Answer<Vec<JobId>> {
    super::answer(|client| async move { Operations { client: &client }.failures(operation).await }).await
}
needs!(LoadFailures: Read);

#[server(prefix = "/_ui/call", endpoint = "read-workers", input = Json)]
pub(crate) async fn load_workers() -> Answer<Vec<WorkerReport>> {
    super::answer(|client| async move { super::workers::read(&client).await }).await
}
needs!(LoadWorkers: Read);

#[server(prefix = "/_ui/call", endpoint = "read-audit", input = Json)]
pub(crate) async fn load_audit(search: String, cursor: Option<String>) -> Answer<AuditPage> {
    super::answer(|client| async move { audit_trail::page(&client, &search, cursor, 50).await }).await
}
needs!(LoadAudit: Read);

/// Like any call, it is refused once the session has ended.
#[server(prefix = "/_ui/call", endpoint = "read-session", input = Json)]
pub(crate) async fn check_session() -> Answer<crate::protocol::Rights> {
    Ok(Ok(super::backend()?.rights))
}
needs!(CheckSession: Read);
