//! The routes of workers in other programs.

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use jobdeck::JobState;
use jobdeck::console::{Claim, RemoteReport};

use super::extract::{Named, TheJob};
use super::{Caller, Problem, Reply};
use crate::http::body::Text;

/// It creates the queue, so that a worker may start before the first job is added.
pub async fn claim(caller: Caller, Named(name): Named, Text(body): Text) -> Reply<Response> {
    let (claim, queue) = (Claim::from_request(&body)?, caller.deck.queue(&name).await?);
    caller.hub.follow(&name, true);
    let claimed = tokio::select! {
        claimed = queue.claim_remotely(claim) => claimed?,
        () = caller.dismissed() => return Ok(Json([(); 0]).into_response()),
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

pub async fn report(
    kind: RemoteReport,
    TheJob(queue, id): TheJob,
    Text(body): Text,
) -> Reply<Json<JobState>> {
    Ok(Json(queue.report_remotely(id, kind, &body).await?))
}
