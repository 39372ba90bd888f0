//! An attempt as a span, by OpenTelemetry's conventions for messaging.
//!
//! The first attempt is a child of the span that added the job. A later one may come days afterwards, or repeat for
//! ever, so it starts a trace of its own and links to that span.

use jobdeck::{JobState, Traceparent};
use jobdeck_model::{AttemptId, Change, EventKind, Time, names, text};
use opentelemetry::trace::{
    Link, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceState,
};
use opentelemetry::{Context, InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::{SamplingDecision, ShouldSample, SpanData, SpanEvents, SpanLinks};
use sha2::{Digest, Sha256};

const OPERATION: &str = "process";

fn parent(job: &JobState) -> Option<Traceparent> {
    job.details.traceparent.filter(|_| job.process_count <= 1)
}

fn span_context(span: Traceparent, is_remote: bool) -> SpanContext {
    let flags = TraceFlags::new(span.flags());
    SpanContext::new(span.trace_id().into(), span.span_id().into(), flags, is_remote, TraceState::NONE)
}

/// The context of the job's latest attempt. Its ids are a digest of what names the attempt.
pub fn context(job: &JobState, sampler: &dyn ShouldSample) -> Option<Traceparent> {
    let digest = Sha256::new()
        .chain_update(names::id_bytes(&job.id))
        .chain_update(format!("{} {}", job.queue, AttemptId::latest_of(job)))
        .finalize();
    let (own_trace, rest) = digest.split_first_chunk()?;
    let (own_trace, span_id) = (u128::from_be_bytes(*own_trace), u64::from_be_bytes(*rest.first_chunk()?));

    // Every attempt is sampled as a child would be, so that a retry is recorded exactly if the first attempt was.
    let added_in = job.details.traceparent;
    let as_parent = added_in.map(|span| Context::new().with_remote_span_context(span_context(span, true)));
    let sampled_by = added_in.map_or(own_trace, Traceparent::trace_id).into();
    let sampling =
        sampler.should_sample(as_parent.as_ref(), sampled_by, OPERATION, &SpanKind::Consumer, &[], &[]);
    let (trace_id, flags) = parent(job).map_or((own_trace, 0), |span| (span.trace_id(), span.flags()));
    let flags = TraceFlags::new(flags).with_sampled(sampling.decision == SamplingDecision::RecordAndSample);
    Traceparent::new(trace_id, span_id, flags.to_u8())
}

/// The word for how an attempt ended, and its error if it failed.
fn outcome(end: &Change) -> (&'static str, Option<&str>) {
    let of_event = end.events().iter().find_map(|event| {
        let word = match event.kind {
            EventKind::Completed { .. } => "completed",
            EventKind::Failed { .. } => "failed",
            EventKind::LeaseEnded(_) => "lease-ended",
            EventKind::Cancelled { .. } => "cancelled",
            EventKind::PassedBack => "passed-back",
            _ => return None,
        };
        Some((word, event.kind.error()))
    });
    of_event.unwrap_or(("removed", None))
}

/// The span of the attempt that `end` has ended. It has no payload or result, since those may hold secrets.
pub fn of_attempt(context: Traceparent, job: &JobState, end: &Change, now: Time) -> SpanData {
    let (outcome, error) = outcome(end);
    let texts = [
        ("messaging.system", Some("jobdeck".to_owned())),
        ("messaging.operation.name", Some(OPERATION.to_owned())),
        ("messaging.operation.type", Some(OPERATION.to_owned())),
        ("messaging.destination.name", Some(job.queue.to_string())),
        ("messaging.message.id", Some(job.id.to_string())),
        ("messaging.message.conversation_id", job.details.workflow.as_ref().map(|it| it.id.to_string())),
        ("messaging.client.id", job.worker.as_deref().map(str::to_owned)),
        ("error.type", error.map(|_| outcome.to_owned())),
        ("jobdeck.job.name", jobdeck_model::job::given_name(job).map(str::to_owned)),
        ("jobdeck.job.group", job.details.group.clone()),
        ("jobdeck.job.status", end.update().map(|_| job.status.to_string())),
        ("jobdeck.attempt.outcome", Some(outcome.to_owned())),
    ];
    let attributes = (texts.into_iter().filter_map(|(key, text)| Some(KeyValue::new(key, text?))))
        .chain([KeyValue::new("jobdeck.attempt.number", i64::from(job.process_count))]);
    let mut links = SpanLinks::default();
    let linked = job.details.traceparent.filter(|_| parent(job).is_none());
    links.links.extend(linked.map(|span| Link::with_context(span_context(span, true))));
    let started = job.date_started.unwrap_or(now);
    SpanData {
        span_context: span_context(context, false),
        parent_span_id: parent(job).map_or(SpanId::INVALID, |span| span.span_id().into()),
        parent_span_is_remote: parent(job).is_some(),
        span_kind: SpanKind::Consumer,
        name: format!("{OPERATION} {}", job.queue).into(),
        start_time: started.into(),
        end_time: end.events().last().map_or(now, |event| event.date).max(started).into(),
        attributes: attributes.collect(),
        dropped_attributes_count: 0,
        events: SpanEvents::default(),
        links,
        status: error.map_or(Status::Unset, |error| Status::error(text::preview(error))),
        instrumentation_scope: InstrumentationScope::builder("jobdeck")
            .with_version(env!("CARGO_PKG_VERSION"))
            .build(),
    }
}
