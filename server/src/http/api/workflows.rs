use axum::Json;
use axum::http::StatusCode;
use jobdeck::{NewWorkflow, Workflow, WorkflowPage};
use jobdeck_model::api::{WithReason, WorkflowQuery, WorkflowsQuery};
use jobdeck_model::input::Fields;
use tokio::task::block_in_place;

use super::extract::{Id, JsonBody, Parameters, TraceContext};
use super::{Caller, Reply, status_of_add};
use crate::config::set;
use crate::http::body::Text;

pub async fn add(
    caller: Caller,
    TraceContext(context): TraceContext,
    Text(body): Text,
) -> Reply<(StatusCode, Json<Workflow>)> {
    let workflow = block_in_place(|| NewWorkflow::from_request(&body))?;
    let added = caller.client.workflows().add(set(workflow, context, NewWorkflow::traceparent)).await?;
    added.queues.iter().for_each(|queue| caller.hub.follow(queue, true));
    Ok((status_of_add(added.is_new), Json(added.workflow)))
}

pub async fn list(
    caller: Caller,
    Parameters(WorkflowsQuery { state, names }): Parameters<WorkflowsQuery>,
) -> Reply<Json<WorkflowPage>> {
    let search = names.search.unwrap_or_default();
    Ok(Json(caller.client.workflows().list(state, &search, names.cursor.as_deref()).await?))
}

pub async fn show(
    caller: Caller,
    Id(id): Id,
    Parameters(WorkflowQuery { cursor, end }): Parameters<WorkflowQuery>,
) -> Reply<Json<Workflow>> {
    let workflows = caller.client.workflows();
    if let Some(wait) = end.wait
        && let Some(first_page) = caller.wait_for(workflows.wait(id, wait)).await?
        && cursor.is_none()
    {
        return Ok(Json(first_page));
    }
    Ok(Json(workflows.page(id, cursor.as_deref()).await?))
}

pub async fn cancel(
    caller: Caller,
    Id(id): Id,
    JsonBody(why): JsonBody<WithReason>,
) -> Reply<Json<Workflow>> {
    Ok(Json(caller.client.workflows().cancel(id, why.reason.as_deref()).await?))
}

pub async fn retry(caller: Caller, Id(id): Id, Text(body): Text) -> Reply<Json<Workflow>> {
    Fields::parse(&body, &[])?;
    Ok(Json(caller.client.workflows().retry(id).await?))
}

pub async fn remove(caller: Caller, Id(id): Id) -> Reply<Json<Workflow>> {
    Ok(Json(caller.client.workflows().remove(id).await?))
}
