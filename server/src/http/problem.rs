//! Errors as `application/problem+json` (RFC 9457).

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jobdeck::{Error, ErrorKind};
use serde_json::json;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub detail: String,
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
        let body = json!({"title": self.status.canonical_reason(), "status": self.status.as_u16(), "detail": self.detail});
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, [(header::CONTENT_TYPE, "application/problem+json")], format!("{body}\n"))
            .into_response()
    }
}
