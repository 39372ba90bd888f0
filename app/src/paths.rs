//! Every address that the pages use. Queue names and ids need no escaping.

use jobdeck::{JobId, QueueName, StatusFilter};
use leptos_router::location::Url;

pub const SOCKET: &str = "/_ui/live";
/// Server functions are below this.
pub const CALLS: &str = "/_ui/call";
pub(crate) const OVERVIEW: &str = "/";
pub(crate) const ADD: &str = "/add";
pub(crate) const ERRORS: &str = "/errors";
pub(crate) const OPERATIONS: &str = "/operations";
pub(crate) const WORKERS: &str = "/workers";

pub(crate) fn queue(name: &QueueName) -> String {
    format!("/queues/{name}")
}

pub(crate) fn list(name: &QueueName, filter: StatusFilter) -> String {
    page(name, filter, "", None)
}

pub fn page(name: &QueueName, filter: StatusFilter, search: &str, cursor: Option<&str>) -> String {
    let status = if filter == StatusFilter::All { "" } else { filter.as_str() };
    let parts = [("status", status), ("search", search.trim()), ("cursor", cursor.unwrap_or_default())];
    let mut path = queue(name);
    for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        path += &format!("{}{key}={}", if path.contains('?') { '&' } else { '?' }, Url::escape(value));
    }
    path
}

pub(crate) fn errors(name: &QueueName) -> String {
    format!("{ERRORS}?queue={name}")
}

pub(crate) fn operation(id: JobId) -> String {
    format!("{OPERATIONS}/{id}")
}

pub(crate) fn job(name: &QueueName, id: JobId) -> String {
    format!("{}/jobs/{id}", queue(name))
}

pub(crate) fn add_to(name: &QueueName) -> String {
    format!("{ADD}?queue={name}")
}

pub(crate) fn clone(name: &QueueName, id: JobId) -> String {
    format!("{}&from={id}", add_to(name))
}

/// A command that adds a job. `payload` is JSON with no single quote in it.
pub fn curl_to_add(origin: &str, queue: &str, payload: &str) -> String {
    format!(
        "curl {origin}/api/v1/queues/{queue}/jobs -H 'Content-Type: application/json' -d '{{\"payload\": {payload}}}'"
    )
}
