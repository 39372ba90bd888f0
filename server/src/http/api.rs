//! The JSON API: thin callers of the engine.

mod events;
mod extract;
mod jobs;
mod operations;
mod queues;

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::Method;
use axum::routing::{get, post};

use super::{Problem, Shared};

type Reply<T> = Result<T, Problem>;

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/queues", get(queues::list))
        .route("/queues/{queue}", get(queues::show))
        .route("/queues/{queue}/pause", post(queues::pause))
        .route("/queues/{queue}/resume", post(queues::resume))
        .route("/queues/{queue}/concurrency", post(queues::set_concurrency))
        .route("/queues/{queue}/errors", get(queues::errors))
        .route("/queues/{queue}/history", get(queues::history))
        .route("/queues/{queue}/operations", post(operations::start))
        .route("/queues/{queue}/jobs", get(jobs::list).post(jobs::add))
        .route("/queues/{queue}/jobs/{id}", get(jobs::show).patch(jobs::edit).delete(jobs::remove))
        .route("/queues/{queue}/jobs/{id}/cancel", post(jobs::cancel))
        .route("/queues/{queue}/jobs/{id}/retry", post(jobs::retry))
        .route("/queues/{queue}/jobs/{id}/delay", post(jobs::delay))
        .route("/queues/{queue}/jobs/{id}/explain", get(jobs::explain))
        .route("/jobs/{id}", get(jobs::find))
        .route("/operations", get(operations::list))
        .route("/operations/{id}", get(operations::show))
        .route("/operations/{id}/stop", post(operations::stop))
        .route("/operations/{id}/resume", post(operations::resume))
        .route("/workers", get(queues::workers))
        .route("/events", get(events::stream))
        .fallback(async |OriginalUri(uri): OriginalUri| {
            Problem::new(404, format!("there is no route {}", uri.path()))
        })
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(405, format!("this route takes no {method}"))
        })
}
