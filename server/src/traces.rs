//! Sends a span for each attempt by OTLP, as the standard `OTEL_*` variables say.

mod span;

use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use jobdeck::internals::{Tracer, with_tracer};
use jobdeck::{JobState, Options, Traceparent};
use jobdeck_model::{Change, Time};
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Config, ShouldSample, SpanProcessor};
use url::Url;

use crate::crypto;

/// The variable that carries trace context into a program.
pub const VARIABLE: &str = "TRACEPARENT";

/// The process's one exporter, if it has any.
static EXPORTER: OnceLock<Arc<Exporter>> = OnceLock::new();

struct Exporter {
    sampler: Box<dyn ShouldSample>,
    batches: BatchSpanProcessor,
}

impl Tracer for Exporter {
    fn span_of(&self, job: &JobState) -> Option<Traceparent> {
        span::context(job, &*self.sampler)
    }

    fn record(&self, job: &JobState, end: &Change, now: Time) {
        if let Some(context) = self.span_of(job).filter(|context| context.is_sampled()) {
            self.batches.on_end(span::of_attempt(context, job, end, now));
        }
    }
}

/// Starts the exporter if an endpoint is set. The variables may be meant for other programs, such as the commands, so
/// a setting that Jobdeck cannot follow does not stop it.
pub fn start() {
    match exporter() {
        Ok(Some(exporter)) => _ = EXPORTER.set(Arc::new(exporter)),
        Ok(None) => {}
        Err(error) => tracing::warn!("no spans will be sent: {error:#}"),
    }
}

/// Sends the spans that are still waiting, for up to 5 s.
pub fn finish() {
    if let Some(Err(error)) = EXPORTER.get().map(|exporter| exporter.batches.shutdown()) {
        tracing::warn!("the last spans were not sent: {error}");
    }
}

/// Has a connection record the attempts that it ends, if there is an exporter.
pub fn recording(options: Options) -> Options {
    EXPORTER.get().into_iter().fold(options, |options, exporter| with_tracer(options, exporter.clone()))
}

/// The context that this process was started in. A malformed one counts as none, as the standard says.
pub fn inherited() -> Option<Traceparent> {
    variable(VARIABLE)?.parse().ok()
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The name and value of an exporter's setting. One for traces overrides one for all signals.
fn setting(name: &str) -> Option<(String, String)> {
    [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")]
        .into_iter()
        .find_map(|name| variable(&name).map(|value| (name, value)))
}

fn exporter() -> Result<Option<Exporter>> {
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || variable("OTEL_TRACES_EXPORTER").is_some_and(|names| !names.to_lowercase().contains("otlp"));
    // The library would default to a collector on this machine, which nobody has asked for.
    let Some((name, endpoint)) = setting("ENDPOINT").filter(|_| !is_disabled) else { return Ok(None) };
    ensure!(
        Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
        "{name} is not an address such as http://127.0.0.1:4318"
    );
    if let Some((name, protocol)) = setting("PROTOCOL") {
        ensure!(
            !protocol.eq_ignore_ascii_case("grpc"),
            "{name} is grpc, and Jobdeck sends only http/protobuf, which collectors take on port 4318"
        );
    }
    crypto::install_provider();
    let mut batches = BatchSpanProcessor::builder(SpanExporter::builder().with_http().build()?).build();
    batches.set_resource(&resource());
    Ok(Some(Exporter { sampler: Config::default().sampler, batches }))
}

/// What the environment says of this service, over Jobdeck's own name and version.
fn resource() -> Resource {
    let own = [("service.name", "jobdeck"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let given = Resource::builder().build();
    let is_unset = |key: &'static str| {
        given.get(&Key::new(key)).is_none_or(|value| value.as_str().starts_with("unknown_service"))
    };
    let defaults = own.into_iter().filter(|(key, _)| is_unset(key));
    Resource::builder().with_attributes(defaults.map(|(key, value)| KeyValue::new(key, value))).build()
}
