use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobdeck_model::input::Fields;
use jobdeck_model::{Operation, Selection, Terms};

use super::extract::{Id, TheQueue};
use super::{Caller, Reply};
use crate::http::body::Text;

fn accepted(operation: Operation) -> Response {
    (StatusCode::ACCEPTED, Json(operation)).into_response()
}

pub async fn start(caller: Caller, TheQueue(queue): TheQueue, Text(body): Text) -> Reply<Response> {
    let (selection, terms) = Selection::from_request(&body, caller.client.now())?;
    let prepared = caller.operations().prepare(&queue, selection).await?;
    Ok(accepted(caller.operations().start(prepared.id, terms).await?))
}

pub async fn list(caller: Caller) -> Reply<Json<Vec<Operation>>> {
    Ok(Json(caller.operations().all().await?))
}

pub async fn show(caller: Caller, Id(id): Id) -> Reply<Json<Operation>> {
    Ok(Json(caller.operations().get(id).await?))
}

pub async fn stop(caller: Caller, Id(id): Id, Text(body): Text) -> Reply<Json<Operation>> {
    Fields::parse(&body, &[])?;
    Ok(Json(caller.operations().stop(id).await?))
}

pub async fn resume(caller: Caller, Id(id): Id, Text(body): Text) -> Reply<Response> {
    let terms = Terms::from_request(&body, caller.client.now())?;
    Ok(accepted(caller.operations().start(id, terms).await?))
}
