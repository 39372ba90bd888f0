//! The web server's routes.

mod access;
mod api;
mod assets;
mod body;
pub mod connections;
mod etag;
mod guard;
mod login;
mod metrics;
mod pages;
mod problem;
mod readiness;
mod socket;
mod sso;
mod startup;
mod tls;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::Redirect;
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use jobdeck::Jobdeck;
use jobdeck_admin::accounts::Need;
use jobdeck_app::server_fns::Permission;
use jobdeck_app::{paths, server_fns};
use tokio_util::sync::CancellationToken;
use tower_http::compression::{CompressionLayer, CompressionLevel};

use self::access::Caller;
pub use self::access::Gate;
pub use self::guard::Guard;
pub use self::login::Login;
use self::problem::Problem;
use self::readiness::Readiness;
pub use self::sso::Sso;
pub use self::startup::Startup;
pub use self::tls::Tls;
use crate::live::Hub;

#[derive(Clone)]
pub struct Shared {
    pub client: Jobdeck,
    pub hub: Arc<Hub>,
    pub gate: Arc<Gate>,
    /// Cancelled when the workers begin to stop.
    pub draining: CancellationToken,
    /// Ends the streams, which would otherwise hold up a shutdown.
    pub closing: CancellationToken,
}

impl Shared {
    /// Handlers reach the store only through the [`Caller`] that this provides.
    fn guarded(&self, need: Need, route: MethodRouter) -> MethodRouter {
        // The last layer runs first, so no memory is spent on a stranger's body.
        route
            .route_layer(middleware::from_fn(body::receive))
            .route_layer(middleware::from_fn_with_state((self.clone(), need), access::require))
    }
}

pub fn router(shared: Shared, guard: Guard, login: Login) -> Router {
    let probes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness::answer))
        .with_state(Readiness::new(shared.client.clone(), shared.draining.clone()));
    let calls = server_fns::permissions().fold(Router::new(), |calls, Permission(path, need)| {
        calls.route(path, shared.guarded(*need, post(pages::call)))
    });
    let site = api::router(&shared)
        .merge(calls)
        .merge(login::router(login, shared.gate.sso.clone()))
        .route(assets::ROUTE, get(assets::serve))
        .route(paths::SOCKET, shared.guarded(Need::Read, get(socket::open)))
        .route(metrics::PATH, shared.guarded(Need::Read, get(metrics::scrape)))
        .fallback_service(shared.guarded(Need::Read, get(pages::render)))
        .layer(middleware::from_fn_with_state((Arc::new(guard), shared.clone()), guard::check))
        // Past the guard, since a load balancer's probe names any host it likes.
        .merge(probes.clone());
    let router = match paths::base() {
        "" => site,
        base => probes
            .route("/", get(async || Redirect::temporary(&paths::to(paths::OVERVIEW))))
            .nest_service(base, site)
            .fallback(outside),
    };
    router
        .layer(middleware::map_response(guard::add_headers))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(DefaultBodyLimit::max(body::LIMIT))
        .layer(middleware::map_request(body::discard_unread))
}

async fn outside() -> Problem {
    let base = paths::base();
    Problem::new(404, format!("Jobdeck is below {base}/; a proxy must pass that part of the path on"))
}
