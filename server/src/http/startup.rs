//! Answers requests while the server starts, which takes a while if it has a store to migrate or tables to make.
//!
//! Probes and pages are told how far it has got. Every other request waits, since it must not be served before the
//! configuration's defaults and redaction are in force.

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use jobdeck_app::paths;
use tokio::sync::watch;
use tokio::time::timeout;
use tower::ServiceExt;

use super::guard::{self, FORM_POLICY};
use super::{Problem, assets, metrics};

/// Most starts are over within this, and then nobody is shown their progress.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone)]
enum Stage {
    /// With what it is doing.
    Starting(String),
    Serving(Router),
}

pub struct Startup(watch::Sender<Stage>);

impl Startup {
    pub fn new() -> Self {
        Self(watch::Sender::new(Stage::Starting("Opening the store".to_owned())))
    }

    /// The router to serve from the first moment.
    pub fn router(&self) -> Router {
        Router::new().fallback(answer).with_state(self.0.subscribe())
    }

    pub fn is_doing(&self, step: String) {
        self.0.send_replace(Stage::Starting(step));
    }

    /// Hands every waiting and later request to `router`.
    pub fn finish(&self, router: Router) {
        self.0.send_replace(Stage::Serving(router));
    }
}

async fn answer(State(mut stages): State<watch::Receiver<Stage>>, request: Request) -> Response {
    let path = request.uri().path();
    let path = path.strip_prefix(paths::base()).unwrap_or(path);
    let is_for_programs = ["/api/", metrics::PATH, paths::SOCKET].iter().any(|start| path.starts_with(start));
    let patience = match path {
        _ if is_for_programs || ![Method::GET, Method::HEAD].contains(request.method()) => Duration::MAX,
        "/healthz" => Duration::ZERO,
        _ => PATIENCE,
    };
    let _ = timeout(patience, stages.wait_for(|stage| matches!(stage, Stage::Serving(_)))).await;
    let stage = stages.borrow().clone();
    let router = match stage {
        Stage::Serving(router) => router,
        Stage::Starting(_) if patience == Duration::MAX => {
            return Problem::new(503, "the server could not start").into_response();
        }
        Stage::Starting(step) => progress(step),
    };
    router.oneshot(request).await.into_response()
}

fn progress(step: String) -> Router {
    let unready = format!("the server is starting. {step}");
    let page = Html(jobdeck_app::starting(assets::addresses(), step));
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async || Problem::new(503, unready)))
        .route(assets::ROUTE, get(assets::serve))
        .fallback(get(async || {
            ([(header::CONTENT_SECURITY_POLICY, FORM_POLICY), (header::REFRESH, "1")], page)
        }));
    let routes = match paths::base() {
        "" => routes,
        base => routes.clone().nest_service(base, routes),
    };
    routes.layer(axum::middleware::map_response(guard::add_headers))
}
