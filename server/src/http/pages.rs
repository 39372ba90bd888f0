//! The dashboard's pages and server functions.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use jobdeck_app::calls::Backend;
use jobdeck_app::protocol::Opening;
use leptos::nonce::use_nonce;
use leptos::prelude::{provide_context, use_context};
use leptos_axum::ResponseOptions;

use super::body::Text;
use super::guard::{OwnOrigin, page_policy};
use super::{Shared, assets};

fn backend(shared: &Shared) -> Backend {
    let hub = shared.hub.clone();
    Backend { deck: shared.deck.clone(), queue_used: Arc::new(move |queue| hub.follow(queue, true)) }
}

/// Sends the page whole, with its data, so that it can be read before any script has run.
pub async fn render(
    State(shared): State<Shared>,
    Extension(OwnOrigin(origin)): Extension<OwnOrigin>,
    request: Request,
) -> Response {
    let opening = Opening { board: shared.hub.fresh_board().await, now: shared.deck.now(), origin };
    let context = move || {
        provide_context(backend(&shared));
        provide_context(opening.clone());
    };
    let document = || {
        let policy = use_nonce().and_then(|nonce| page_policy(&nonce).parse().ok());
        if let (Some(response), Some(policy)) = (use_context::<ResponseOptions>(), policy) {
            response.insert_header(header::CONTENT_SECURITY_POLICY, policy);
        }
        jobdeck_app::document(assets::addresses())
    };
    leptos_axum::render_app_async_with_context(context, document)(request).await
}

/// Reads the body here, since server functions have no limit of their own.
pub async fn call(State(shared): State<Shared>, parts: Parts, Text(body): Text) -> impl IntoResponse {
    let context = move || provide_context(backend(&shared));
    leptos_axum::handle_server_fns_with_context(context, Request::from_parts(parts, body.into())).await
}
