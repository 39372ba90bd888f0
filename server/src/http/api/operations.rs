use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobdeck::console::{Operation, Selection, Terms};
use jobdeck::input::Fields;

use super::extract::{Id, TheQueue};
use super::{Caller, Reply};
use crate::http::body::Text;

fn accepted(operation: Operation) -> Response {
    (StatusCode::ACCEPTED, Json(operation)).into_response()
}

pub async fn start(
    Caller { deck, .. }: Caller,
    TheQueue(queue): TheQueue,
    Text(body): Text,
) -> Reply<Response> {
    let (selection, terms) = Selection::from_request(&body, deck.now())?;
    Ok(accepted(deck.start_operation(queue.prepare_operation(selection).await?.id, terms).await?))
}

pub async fn list(Caller { deck, .. }: Caller) -> Reply<Json<Vec<Operation>>> {
    Ok(Json(deck.operations().await?))
}

pub async fn show(Caller { deck, .. }: Caller, Id(id): Id) -> Reply<Json<Operation>> {
    Ok(Json(deck.operation(id).await?))
}

pub async fn stop(Caller { deck, .. }: Caller, Id(id): Id, Text(body): Text) -> Reply<Json<Operation>> {
    Fields::parse(&body, &[])?;
    Ok(Json(deck.stop_operation(id).await?))
}

pub async fn resume(Caller { deck, .. }: Caller, Id(id): Id, Text(body): Text) -> Reply<Response> {
    Ok(accepted(deck.start_operation(id, Terms::from_request(&body, deck.now())?).await?))
}
