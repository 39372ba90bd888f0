use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};

use super::Problem;

pub const LIMIT: usize = 32 * 1024 * 1024;

/// A request's body, whatever its content type says: `curl -d` claims to send a form.
pub struct Text(pub String);

impl<S: Send + Sync> FromRequest<S> for Text {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let too_large = || Problem::new(413, "the request is larger than the limit of 32 MiB");
        let declared = request
            .headers()
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
        if declared.is_some_and(|length| length > LIMIT) {
            return Err(too_large());
        }
        String::from_request(request, state).await.map(Self).map_err(|refusal| match refusal.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            status => Problem::new(status.as_u16(), refusal.body_text()),
        })
    }
}
