//! Every address that the pages use. Queue names and ids need no escaping.

use jobdeck::{JobId, QueueName, StatusFilter};

pub const SOCKET: &str = "/_ui/live";
/// Server functions are below this.
pub const CALLS: &str = "/_ui/call";
pub(crate) const OVERVIEW: &str = "/";
pub(crate) const ADD: &str = "/add";

pub(crate) fn queue(name: &QueueName) -> String {
    format!("/queues/{name}")
}

pub(crate) fn list(name: &QueueName, filter: StatusFilter) -> String {
    match filter {
        StatusFilter::All => queue(name),
        filter => format!("{}?status={}", queue(name), filter.as_str()),
    }
}

pub(crate) fn page(name: &QueueName, filter: StatusFilter, cursor: &str) -> String {
    format!(
        "{}?status={}&cursor={}",
        queue(name),
        filter.as_str(),
        leptos_router::location::Url::escape(cursor)
    )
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
