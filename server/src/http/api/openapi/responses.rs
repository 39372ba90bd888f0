//! Every status that a route can answer with, and what comes with it.

use axum::http::{Method, StatusCode};
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use crate::http::api::route::Route;
use crate::http::problem::{self, ProblemBody};

/// A status, what it means, and which routes can answer with it.
type Refusal = (StatusCode, &'static str, fn(&Route) -> bool);

/// Any route can be refused by the guard, the access check, the reading of its body, or the store.
const ANY: fn(&Route) -> bool = |_| true;

const REFUSALS: [Refusal; 11] = [
    (StatusCode::BAD_REQUEST, "Broken JSON, a bad path, or an unknown status or parameter.", ANY),
    (StatusCode::UNAUTHORIZED, "No valid token or session.", ANY),
    (StatusCode::FORBIDDEN, "The caller may not do this, or the request is from another site.", ANY),
    (StatusCode::NOT_FOUND, "Something that the request names does not exist.", |route| {
        route.path.contains('{') || route.body.is_some() || route.parameters.is_some()
    }),
    (StatusCode::REQUEST_TIMEOUT, "A large body arrived too slowly.", ANY),
    (StatusCode::CONFLICT, "The present state forbids it.", |route| route.method != Method::GET),
    (
        StatusCode::PRECONDITION_FAILED,
        "It has changed since the `ETag` in `If-Match`.",
        Route::honours_if_match,
    ),
    (StatusCode::PAYLOAD_TOO_LARGE, "Past a size limit.", ANY),
    (StatusCode::UNPROCESSABLE_ENTITY, "A bad or unknown field or value, or an unreadable row.", ANY),
    (StatusCode::INTERNAL_SERVER_ERROR, "The store refused the operation, and would again.", ANY),
    (StatusCode::SERVICE_UNAVAILABLE, "The store is away or cannot be written. Try again.", ANY),
];

fn name(status: StatusCode) -> String {
    status.canonical_reason().unwrap_or_default().replace(' ', "")
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/responses/{name}")})
}

/// The refusals, which all routes share.
pub fn components(schemas: &mut SchemaGenerator) -> Value {
    let content = json!({problem::CONTENT_TYPE: {"schema": schemas.subschema_for::<ProblemBody>()}});
    let other = ("Problem".to_owned(), "A refusal, whose `detail` names the field and the cause.");
    (REFUSALS.iter().map(|(status, meaning, _)| (name(*status), *meaning)).chain([other]))
        .map(|(name, meaning)| (name, json!({"description": meaning, "content": content})))
        .collect()
}

pub fn of(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let reply = (route.reply)(schemas).to_value();
    let mut content = json!({route.content_type: {"schema": route.one_or_many(reply)}});
    // A stream's schema is that of one item, which a generator would take for the whole body. It picks the first media
    // type that it knows, so this gives it one for the body as it is.
    if let Some(raw) = route.raw_type {
        let is_text = raw.starts_with("text/");
        content[raw]["schema"] =
            if is_text { json!({"type": "string"}) } else { json!({"type": "string", "format": "binary"}) };
    }
    let mut done = json!({"description": "Done.", "content": content});
    if route.gives_etag() {
        done["headers"]["ETag"] = json!({"description": "The version of one job or schedule, for `If-Match`.", "schema": {"type": "string"}});
    }
    let mut responses = json!({route.status.to_string(): done, "default": reference("Problem")});
    if route.is_add {
        done["description"] = "It exists already, so nothing was added.".into();
        responses[StatusCode::OK.as_str()] = done;
    }
    for (status, ..) in REFUSALS.iter().filter(|(.., applies_to)| applies_to(route)) {
        responses[status.as_str()] = reference(&name(*status));
    }
    responses
}
