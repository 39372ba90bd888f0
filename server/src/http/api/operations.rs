use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobdeck_admin::operations::Operations;
use jobdeck_model::input::Fields;
use jobdeck_model::{Operation, Selection, Terms};

use super::extract::{Id, TheQueue};
use super::{Caller, Reply};
use crate::http::body::Text;

fn accepted(operation: Operation) -> Response {
    (StatusCode::ACCEPTED, Json(operation)).into_response()
}

pub async fn start(
    Caller { client, .. }: Caller,
    TheQueue(queue): TheQueue,
    Text(body): Text,
) -> Reply<Response> {
    let (selection, terms) = Selection::from_request(&body, client.now())?;
    Ok(accepted(
        Operations { client: &client }
            .start(Operations { client: &client }.prepare(&queue, selection).await?.id, terms)
            .await?,
    ))
}

pub async fn list(Caller { client, .. }: Caller) -> Reply<Json<Vec<Operation>>> {
    Ok(Json(Operations { client: &client }.all().await?))
}

pub async fn show(Caller { client, .. }: Caller, Id(id): Id) -> Reply<Json<Operation>> {
    Ok(Json(Operations { client: &client }.get(id).await?))
}

pub async fn stop(Caller { client, .. }: Caller, Id(id): Id, Text(body): Text) -> Reply<Json<Operation>> {
    Fields::parse(&body, &[])?;
    Ok(Json(Operations { client: &client }.stop(id).await?))
}

pub async fn resume(Caller { client, .. }: Caller, Id(id): Id, Text(body): Text) -> Reply<Response> {
    Ok(accepted(Operations { client: &client }.start(id, Terms::from_request(&body, client.now())?).await?))
}
