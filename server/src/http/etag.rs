//! The versions of jobs and schedules, as `ETag` and `If-Match`.

use axum::http::{HeaderMap, HeaderName, header};

pub fn of(version: &str) -> [(HeaderName, String); 1] {
    [(header::ETAG, format!("\"{version}\""))]
}

/// `None` if any version will do.
pub fn expected(headers: &HeaderMap) -> Option<String> {
    let tag = headers.get(header::IF_MATCH)?.to_str().unwrap_or_default().trim();
    // A proxy that compresses marks the tag as weak.
    (tag != "*").then(|| tag.trim_start_matches("W/").trim_matches('"').to_owned())
}
