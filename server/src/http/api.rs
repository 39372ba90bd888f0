//! The JSON API: thin callers of the engine.

mod audit;
mod events;
mod extract;
mod groups;
mod jobs;
mod openapi;
mod operations;
mod queues;
mod remote;
mod reports;
mod route;
mod routes;
mod schedules;
mod workflows;

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::{Method, StatusCode};
use axum::response::Redirect;
use axum::routing::{any, get};
use jobdeck_admin::accounts::Need;
use jobdeck_app::paths;

use super::{Caller, Problem, Shared};

pub const PREFIX: &str = "/api/v1";

type Reply<T> = Result<T, Problem>;

/// An add that found its job or workflow already there has created nothing.
fn status_of_add(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}

pub fn router(shared: &Shared) -> Router {
    let routes = routes::all();
    let description = openapi::describe(&routes).to_string();
    let to_viewer = || get(async || Redirect::temporary(&paths::to(paths::API_DOCS)));
    let unknown =
        async |OriginalUri(uri): OriginalUri| Problem::new(404, format!("there is no route {}", uri.path()));
    let others = [
        ("/openapi.json", get(([("content-type", "application/json")], description))),
        ("/docs", to_viewer()),
        ("/docs/", to_viewer()),
        ("/docs/{file}", get(openapi::viewer_file)),
    ];
    (routes.into_iter().map(|route| (route.path, route.need, route.handler)))
        .chain(others.map(|(path, handler)| (path, Need::Read, handler)))
        .fold(Router::new(), |router, (path, need, handler)| {
            router.route(&format!("{PREFIX}{path}"), shared.guarded(need, handler))
        })
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(405, format!("this route takes no {method}"))
        })
        .route(&format!("{PREFIX}/{{*unknown}}"), any(unknown))
}
