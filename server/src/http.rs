//! The web server's routes.

mod api;
mod assets;
mod body;
mod guard;
mod pages;
mod problem;
mod socket;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Router, middleware};
use jobdeck::Jobdeck;
use jobdeck_app::paths;
use tokio_util::sync::CancellationToken;

pub use self::guard::Guard;
use self::problem::Problem;
use crate::live::Hub;

#[derive(Clone)]
pub struct Shared {
    pub deck: Jobdeck,
    pub hub: Arc<Hub>,
    /// Ends the streams, which would otherwise hold up a shutdown.
    pub closing: CancellationToken,
}

pub fn router(shared: Shared, guard: Guard) -> Router {
    Router::new()
        .nest("/api/v1", api::router())
        .route(assets::ROUTE, get(assets::serve))
        .route(paths::SOCKET, get(socket::open))
        .route(&format!("{}/{{name}}", paths::CALLS), post(pages::call))
        .fallback(get(pages::render))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
        // Past the guard, since a load balancer's probe names any host it likes.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .layer(middleware::map_response(guard::add_headers))
        .layer(DefaultBodyLimit::max(body::LIMIT))
        .with_state(shared)
}

async fn ready(State(shared): State<Shared>) -> Result<&'static str, Problem> {
    shared.deck.ping().await.map(|()| "ready\n").map_err(|_| Problem::new(503, "the store is unavailable"))
}
