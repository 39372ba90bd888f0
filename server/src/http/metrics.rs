//! `/metrics`, in the OpenMetrics text format.

use std::sync::atomic::AtomicU64;

use axum::http::header;
use axum::response::IntoResponse;
use jobdeck_model::{QueueOverview, QueueScope};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Caller, Problem};
use crate::live::Labels;

pub const PATH: &str = "/metrics";

fn gauge(registry: &mut Registry, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, f64)>) {
    let family: Family<Labels, Gauge<f64, AtomicU64>> = Family::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value);
    }
    registry.register(name, help, family);
}

fn by_status(card: &QueueOverview) -> [(Labels, f64); 9] {
    let counts = card.summary.counts;
    [
        ("ready", counts.ready),
        ("scheduled", counts.scheduled),
        ("blocked", counts.blocked),
        ("active", counts.active),
        ("completed", counts.completed),
        ("failed", counts.failed),
        ("terminated", counts.terminated),
        ("cancelled", counts.cancelled),
        ("unreadable", counts.unreadable),
    ]
    .map(|(status, jobs)| {
        (vec![("queue", card.summary.name.to_string()), ("status", status.to_owned())], jobs as f64)
    })
}

/// Drops the samples of queues outside `scope`. It works on the encoded lines, so that it holds for every metric.
fn within(scope: &QueueScope, text: String) -> String {
    if scope.is_everything() {
        return text;
    }
    let is_shown = |line: &&str| {
        let label = line.split_once("queue=\"").and_then(|(_, rest)| rest.split_once('"'));
        label.is_none_or(|(queue, _)| scope.has(queue))
    };
    text.split_inclusive('\n').filter(is_shown).collect()
}

pub async fn scrape(Caller { client, hub, .. }: Caller) -> Result<impl IntoResponse, Problem> {
    let (board, now, mut registry) =
        (hub.fresh_board().await, client.now(), Registry::with_prefix("jobdeck"));
    let is_up: Gauge = Gauge::default();
    is_up.set(board.outage.is_none().into());
    registry.register("store_up", "Whether the store answers", is_up);

    // Figures from before an outage would pass for current ones.
    let cards: &[QueueOverview] = if board.outage.is_none() { &board.queues } else { &[] };
    gauge(&mut registry, "jobs", "Jobs by status", cards.iter().flat_map(by_status));
    let mut per_queue = |name: &str, help: &str, value: &dyn Fn(&QueueOverview) -> f64| {
        let values = cards.iter().map(|card| (vec![("queue", card.summary.name.to_string())], value(card)));
        gauge(&mut registry, name, help, values);
    };
    per_queue("queue_paused", "Whether the queue is paused", &|card| u8::from(card.summary.paused).into());
    per_queue("workers", "Workers with a heartbeat", &|card| card.workers as f64);
    per_queue("worker_slots", "Jobs that those can run at once", &|card| card.slots as f64);
    per_queue("backlog_age_seconds", "How long the oldest ready job has been due", &|card| {
        card.oldest_ready.map_or(0.0, |due| (now - due).as_seconds_f64().max(0.0))
    });
    registry.register("job_events", "What happened to jobs, in any process", hub.job_events());
    registry.register("wait_seconds", "How long jobs had been due when they started", hub.wait_seconds());
    registry.register("run_seconds", "How long attempts ran", hub.run_seconds.clone());

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(|error| Problem::new(500, error))?;
    let text = within(client.queue_scope(), text);
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
