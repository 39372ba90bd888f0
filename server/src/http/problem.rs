//! Errors as `application/problem+json` (RFC 9457).

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jobdeck::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

pub const CONTENT_TYPE: &str = "application/problem+json";

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
}

/// A refusal.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemBody {
    /// The HTTP status.
    status: u16,
    /// The status in words.
    title: &'static str,
    /// The field and the cause.
    detail: String,
}

impl Problem {
    pub fn new(status: u16, detail: impl ToString) -> Self {
        Self {
            status: status.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
            detail: detail.to_string(),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::Store {
            tracing::error!(%error, "a request failed");
        }
        Self::new(jobdeck_app::protocol::http_status(error.kind()), error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = self.status.canonical_reason().unwrap_or_default();
        let body = json!(ProblemBody { status: self.status.as_u16(), title, detail: self.detail });
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, [(header::CONTENT_TYPE, CONTENT_TYPE)], format!("{body}\n")).into_response()
    }
}
