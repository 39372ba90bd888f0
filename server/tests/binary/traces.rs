//! Trace context from an add to its handler, and the spans that arrive by OTLP.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use axum::Router;
use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use jobdeck_testkit::{TestStore, on_both_stores};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use prost::Message;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::receiver::Receiver;
use crate::support::*;

on_both_stores!(context_is_kept_and_passed_on_with_no_exporter);

const TRACE: &str = "0bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00-0bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
const UNSAMPLED: &str = "00-11111111111111111111111111111111-2222222222222222-00";
const SAYS_ITS_CONTEXT: &str = r#"echo "::result \"$TRACEPARENT\"""#;

/// Receives OTLP over HTTP on loopback.
struct Collector {
    endpoint: String,
    exports: mpsc::Receiver<(HeaderMap, Bytes)>,
    _runtime: Runtime,
}

impl Collector {
    fn start() -> Self {
        let (runtime, (sender, exports)) = (Runtime::new().unwrap(), mpsc::channel());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let receive = async move |headers: HeaderMap, body: Bytes| sender.send((headers, body)).unwrap();
        let routes = Router::new().route("/v1/traces", post(receive));
        runtime
            .spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await });
        Self { endpoint, exports, _runtime: runtime }
    }

    /// A process that sends its spans here, and only at its exit.
    fn jobdeck(&self, store: &TestStore) -> Command {
        let mut command = jobdeck(store.folder());
        command.envs([
            ("JOBDECK_STORE", &*store.url),
            ("NO_PROXY", "127.0.0.1"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &self.endpoint),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=mail"),
            ("OTEL_BSP_SCHEDULE_DELAY", "3600000"),
        ]);
        command
    }

    /// Stops the servers, and returns each span with the name of the service that sent it.
    fn spans_after<const N: usize>(&self, servers: [Server; N]) -> Vec<(Value, Span)> {
        for mut server in servers {
            server.process.signal(Signal::TERM);
            assert!(server.process.wait().success());
        }
        let mut spans = Vec::new();
        for (headers, body) in self.exports.try_iter() {
            assert_eq!([&headers["content-type"], &headers["x-team"]], ["application/x-protobuf", "mail"]);
            for sent in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
                let service = object_of(&sent.resource.unwrap().attributes)["service.name"].take();
                let of_service = sent.scope_spans.into_iter().flat_map(|scope| scope.spans);
                spans.extend(of_service.map(|span| (service.clone(), span)));
            }
        }
        spans
    }
}

fn object_of(attributes: &[KeyValue]) -> Value {
    let plain = |attribute: &KeyValue| match attribute.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::IntValue(number) => json!(number),
        other => panic!("{other:?}"),
    };
    attributes.iter().map(|attribute| (attribute.key.clone(), plain(attribute))).collect()
}

fn traceparent(trace: &[u8], span: &[u8]) -> String {
    format!("00-{}-{}-01", hex::encode(trace), hex::encode(span))
}

/// The span that has this context, with its service.
#[track_caller]
fn find<'a>(spans: &'a [(Value, Span)], context: &Value) -> &'a (Value, Span) {
    let found = spans.iter().find(|(_, span)| *context == traceparent(&span.trace_id, &span.span_id));
    found.unwrap_or_else(|| panic!("{context} is not among {spans:?}"))
}

fn parent_of(span: &Span) -> Option<String> {
    (!span.parent_span_id.is_empty()).then(|| traceparent(&span.trace_id, &span.parent_span_id))
}

fn post_in(server: &Server, context: &str, path: &str, body: Value) -> Value {
    server.send("POST", path, &[("traceparent", context)], &body.to_string()).json()
}

async fn context_is_kept_and_passed_on_with_no_exporter(store: TestStore) {
    fs::write(store.folder().join("jobdeck.toml"), running(SAYS_ITS_CONTEXT)).unwrap();
    let inheriting = || {
        let mut command = jobdeck(store.folder());
        command.env("JOBDECK_STORE", &store.url).env("TRACEPARENT", UNSAMPLED);
        command
    };
    let server = Server::spawn(inheriting().arg("serve"));
    let seen_by = |job: &Value| server.until(&path_of(job), "completed")["result"].take();

    let jobs =
        post_in(&server, CALLER, JOBS, json!([{"payload": 1}, {"payload": 2, "traceparent": UNSAMPLED}]));
    assert_eq!([seen_by(&jobs[0]), seen_by(&jobs[1])], [CALLER, UNSAMPLED]);
    let workflow =
        post_in(&server, CALLER, WORKFLOWS, json!({"jobs": {"a": {"queue": "jobs", "payload": 1}}}));
    assert_eq!(seen_by(&workflow["jobs"][0]), CALLER);
    assert_eq!(
        post_in(&server, CALLER, &format!("{JOBS}?wait=100s"), json!({"payload": 1}))["result"],
        CALLER
    );
    assert_eq!(seen_by(&post_in(&server, &CALLER[1..], JOBS, json!({"payload": 1}))), "");
    let printed = inheriting().args(["add", "jobs", "--json"]).output().unwrap().stdout;
    assert_eq!(seen_by(&serde_json::from_slice(&printed).unwrap()), UNSAMPLED);

    let debounced = json!({"payload": 1, "uniqueKey": "k", "onDuplicate": "replace", "delay": "1d"});
    let [_, replaced] = [UNSAMPLED, CALLER].map(|context| post_in(&server, context, JOBS, debounced.clone()));
    assert_eq!(server.get(&path_of(&replaced)).json()["traceparent"], CALLER);

    let copy = TestStore::sqlite();
    run_with(&copy, "import jobs -", &run(&store, "export jobs").ok()).ok();
    let shown = run(&copy, &format!("show {} --json", jobs[0]["id"].as_str().unwrap())).json();
    assert_eq!(shown["traceparent"], CALLER);
}

#[test]
fn commands_and_webhooks_run_in_their_attempts_spans() {
    let (store, collector, hook) = (TestStore::sqlite(), Collector::start(), Receiver::start());
    let script = format!("{SAYS_ITS_CONTEXT}\necho '::add {{\"queue\": \"hooks\", \"payload\": 1}}'");
    let config = format!("{}[queues.hooks]\nwebhook = {:?}", running(&script), hook.url);
    fs::write(store.folder().join("jobdeck.toml"), config).unwrap();
    let server = Server::spawn(collector.jobdeck(&store).arg("serve"));
    let answer = |head: &str| {
        let post = hook.next();
        let context = json!(post.headers["traceparent"]);
        (context, path_of(&post.answer(head, "no disk")))
    };

    let job = post_in(&server, CALLER, JOBS, json!({"payload": 1, "name": "Welcome"}));
    let [(failed, _), (retried, added)] = ["500 Oops", "200 OK"].map(answer);
    server.until(&added, "completed");
    let done = server.until(&path_of(&job), "completed");
    post_in(&server, UNSAMPLED, "/api/v1/queues/hooks/jobs", json!({"payload": 1}));
    for (unsampled, _) in ["500 Oops", "200 OK"].map(answer) {
        assert!(unsampled.as_str().unwrap().ends_with("-00"), "{unsampled}");
    }

    let spans = collector.spans_after([server]);
    assert_eq!(spans.len(), 3);
    let [(service, command), (_, failed), (_, retried)] =
        [&done["result"], &failed, &retried].map(|context| find(&spans, context));
    assert_eq!(
        (service, &*command.name, command.kind()),
        (&json!("jobdeck"), "process jobs", SpanKind::Consumer)
    );
    assert_eq!(parent_of(command).unwrap(), CALLER);
    let nanoseconds = |field: &str| {
        let date: chrono::DateTime<chrono::Utc> = done[field].as_str().unwrap().parse().unwrap();
        date.timestamp_nanos_opt().unwrap() as u64
    };
    assert_eq!(
        [command.start_time_unix_nano, command.end_time_unix_nano],
        ["dateStarted", "dateFinished"].map(nanoseconds)
    );
    assert_eq!(
        object_of(&command.attributes),
        json!({
            "messaging.system": "jobdeck", "messaging.operation.name": "process", "messaging.operation.type": "process",
            "messaging.destination.name": "jobs", "messaging.message.id": job["id"], "messaging.client.id": done["worker"],
            "jobdeck.job.name": "Welcome", "jobdeck.job.status": "completed",
            "jobdeck.attempt.number": 1, "jobdeck.attempt.outcome": "completed",
        })
    );

    assert_eq!(parent_of(failed).unwrap(), done["result"]);
    let status = failed.status.as_ref().unwrap();
    assert!(status.code() == StatusCode::Error && status.message.ends_with("no disk"), "{status:?}");
    assert_eq!(object_of(&failed.attributes)["error.type"], "failed");
    assert!(parent_of(retried).is_none() && hex::encode(&retried.trace_id) != TRACE);
    let links: Value = retried.links.iter().map(|link| traceparent(&link.trace_id, &link.span_id)).collect();
    assert_eq!(links, json!([done["result"]]));
}

#[test]
fn a_remote_attempts_span_is_sent_by_whichever_process_ends_it() {
    let (store, collector) = (TestStore::sqlite(), Collector::start());
    let [first, second] = ["first", "second"]
        .map(|name| Server::spawn(collector.jobdeck(&store).env("OTEL_SERVICE_NAME", name).arg("serve")));
    post_in(&first, CALLER, JOBS, json!({"payload": 1}));
    let held = first.claim("jobs");
    assert_eq!(second.report(&held, "complete", json!({"add": [{"payload": 2}]})).status, 200);
    assert_eq!(first.report(&held, "complete", json!({})).status, 409);
    let added = first.claim("jobs");
    let cancel = ["cancel", added["id"].as_str().unwrap()];
    assert!(collector.jobdeck(&store).args(cancel).output().unwrap().status.success());
    let (job, untraced) = (first.add(json!({})), first.claim("jobs"));
    assert_eq!(first.send("DELETE", &job, &[], "").status, 200);

    let spans = collector.spans_after([first, second]);
    assert_eq!(spans.len(), 3);
    let told = [&held, &added, &untraced].map(|job| {
        let (service, span) = find(&spans, &job["traceparent"]);
        json!([service, parent_of(span), object_of(&span.attributes)["jobdeck.attempt.outcome"]])
    });
    let expected = [
        json!(["second", CALLER, "completed"]),
        json!(["jobdeck", held["traceparent"], "cancelled"]),
        json!(["first", null, "removed"]),
    ];
    assert_eq!(told, expected);
}

#[test]
fn the_standard_variables_turn_spans_off() {
    let (store, collector) = (TestStore::sqlite(), Collector::start());
    let servers = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", " "),
        ("OTEL_SDK_DISABLED", "TRUE"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ]
    .map(|(name, value)| Server::spawn(collector.jobdeck(&store).env(name, value).arg("serve")));
    for server in &servers {
        post_in(server, CALLER, JOBS, json!({"payload": 1}));
        let held = server.claim("jobs");
        assert_eq!(held["traceparent"], CALLER);
        assert_eq!(server.report(&held, "complete", json!({})).status, 200);
    }
    assert_eq!(collector.spans_after(servers), []);
}
