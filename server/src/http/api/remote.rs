//! The claim of a worker in another program.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use jobdeck::internals::RemoteWorkers;
use jobdeck_model::api::ClaimRequest;

use super::extract::{JsonBody, Named};
use super::{Caller, Problem, Reply};

/// It creates the queue, so that a worker may start before the first job is added.
pub async fn claim(
    caller: Caller,
    Named(name): Named,
    JsonBody(claim): JsonBody<ClaimRequest>,
) -> Reply<Response> {
    RemoteWorkers::check(&claim)?;
    let queue = caller.client.queue(&name).await?;
    let workers = queue.remote_workers();
    caller.hub.follow(&name, true);
    let Some(claimed) = caller.wait_for(workers.claim(&claim)).await? else {
        return Ok(Json([(); 0]).into_response());
    };
    let text = serde_json::to_string(claimed.jobs()).map_err(|error| Problem::new(500, error))?;
    let headers = [
        (header::CONTENT_TYPE, "application/json".to_owned()),
        (header::CONTENT_LENGTH, text.len().to_string()),
    ];
    // If the connection has closed, the body is dropped unread, and the jobs go back.
    let body = futures::stream::once(async move {
        claimed.delivered();
        Ok::<String, Infallible>(text)
    });
    Ok((headers, Body::from_stream(body)).into_response())
}
