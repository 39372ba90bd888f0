//! Workers that claim and report over HTTP.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

const CLAIM: &str = "/api/v1/queues/jobs/claim";

on_both_stores!(
    a_worker_reports_until_its_attempt_is_over,
    a_worker_saves_snoozes_and_gives_up,
    a_batch_answers_each_report,
    a_run_of_log_lines_keeps_its_order_and_the_logs_limit,
    a_silent_worker_loses_its_job,
    a_caller_that_hung_up_gets_no_job,
    a_claim_of_many_jobs_stops_at_enough_bytes,
    the_python_example_works_a_queue,
);

fn workers(server: &Server) -> Vec<Value> {
    serde_json::from_str(&server.get("/api/v1/workers").text).unwrap()
}

async fn a_worker_reports_until_its_attempt_is_over(store: TestStore) {
    let server = Server::start(&store, "");
    let (first, job) = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.claim("jobs"));
        eventually(|| workers(&server).pop());
        let job = server.add(json!({"payload": {"n": 1}}));
        (waiting.join().unwrap(), job)
    });
    assert_eq!((&first["payload"], &workers(&server)[0]["running"]), (&json!({"n": 1}), &json!(1)));
    assert!(server.get("/workers").text.contains("mailer"));
    assert_eq!(server.report(&first, "progress", json!({"progress": 40})).json()["progress"], 40.0);
    server.report(&first, "progress", json!({"progress": 140})).assert_problem(422, "progress");
    assert_eq!(server.report(&first, "log", json!({"message": "Half way"})).status, 200);
    assert_eq!(server.report(&first, "fail", json!({"error": "No route"})).json()["error"], "No route");

    let second = server.claim("jobs");
    server.report(&first, "complete", json!({})).assert_problem(409, "another attempt");
    assert_eq!(server.report(&second, "complete", json!({"result": [7]})).status, 200);
    let done = server.until(&job, "completed");
    assert!(done["result"] == json!([7]) && messages(&done).contains(&"Half way"));

    let (job, held) = (server.add(json!({})), server.claim("jobs"));
    server.post(&format!("{job}/cancel"), "");
    server.report(&held, "heartbeat", json!({})).assert_problem(409, "is cancelled");

    server.add(json!({}));
    server.post("/api/v1/queues/jobs/pause", "");
    assert_eq!(server.post(CLAIM, json!({"worker": "mailer"})).json(), json!([]));
}

async fn a_worker_saves_snoozes_and_gives_up(store: TestStore) {
    let server = Server::start(&store, "heartbeat_limit = \"45s\"\n[queues.jobs]\nredact = [\"pin\"]");
    let (job, first) = (server.add(json!({})), server.claim("jobs"));
    assert_eq!((&first["heartbeatLimit"], first.get("checkpoint")), (&json!(45_000), None));
    server
        .report(&first, "checkpoint", json!({"checkpoint": "x".repeat(65_536)}))
        .assert_problem(413, "checkpoint");
    assert_eq!(server.report(&first, "checkpoint", json!({"checkpoint": {"pin": 7}})).status, 200);
    let snoozed = server.report(&first, "snooze", json!({"delay": "1h"})).json();
    assert_eq!((&snoozed["status"], &snoozed["retryCount"]), (&json!("waiting"), &json!(0)));
    assert_eq!(server.get(&job).json()["checkpoint"], json!({"pin": "[redacted]"}));
    server.assert_explained(&job, "scheduled", "due in");

    server.post(&format!("{job}/delay"), json!({"delay": 0}));
    let second = server.claim("jobs");
    assert_eq!(second["checkpoint"], json!({"pin": 7}));
    assert_eq!(
        server.report(&second, "give-up", json!({"error": "No such user"})).json()["status"],
        "terminated"
    );
    server.assert_explained(&job, "finished", "without using its retries: No such user");
    assert!(server.post(&format!("{job}/retry"), "").json()["checkpoint"].is_object());
    server.post(&format!("{job}/cancel"), "");
    assert_eq!(
        server.post(&format!("{job}/retry"), json!({"keepCheckpoint": false})).json().get("checkpoint"),
        None
    );
}

async fn a_batch_answers_each_report(store: TestStore) {
    let server = Server::start(&store, "");
    let (jobs, held) = ([(); 2].map(|()| server.add(json!({}))), [(); 2].map(|()| server.claim("jobs")));
    let item = |at: usize, mut item: Value| {
        (item["id"], item["attempt"]) = (held[at]["id"].clone(), held[at]["attempt"].clone());
        item
    };
    let batch = json!([
        item(0, json!({"report": "log", "message": "Half way"})),
        item(1, json!({"report": "finish"})),
        item(0, json!({"report": "complete", "result": 7, "add": [{"queue": "next", "payload": 8}]})),
        item(1, json!({"report": "fail", "result": 1})),
        item(1, json!({"report": "give-up"})),
        item(0, json!({"report": "heartbeat"})),
        7,
    ]);
    let answers = server.post("/api/v1/queues/jobs/reports", batch).json();
    assert_eq!(each(&answers, "status"), json!([200, 422, 200, 422, 200, 409, 422]), "{answers}");
    assert!(answers[1]["detail"].as_str().unwrap().starts_with("report: \"finish\" is not one of heartbeat"));
    assert!(messages(&server.until(&jobs[0], "completed")).contains(&"Half way"));
    server.until(&jobs[1], "terminated");
    assert_eq!(server.claim("next")["payload"], 8);
    server.post("/api/v1/queues/jobs/reports", "{}").assert_problem(422, "array");
}

async fn a_run_of_log_lines_keeps_its_order_and_the_logs_limit(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]\nlimit_job_logs = 20");
    let (job, held) = (server.add(json!({})), server.claim("jobs"));
    let line = |n: u32| {
        let attempt = if matches!(n, 120 | 121) { json!("another") } else { held["attempt"].clone() };
        json!({"id": held["id"], "attempt": attempt, "report": "log", "message": n.to_string()})
    };
    let answers = server.post("/api/v1/queues/jobs/reports", Value::from_iter((0..125).map(line))).json();
    assert_eq!(each(&answers, "status"), json!([&[200; 120][..], &[409; 2], &[200; 3]].concat()));
    let job = server.get(&job).json();
    let log = messages(&job);
    assert!(log.len() <= 20 && log.ends_with(&["118", "119", "122", "123", "124"]), "{log:?}");
}

async fn a_silent_worker_loses_its_job(store: TestStore) {
    let server = Server::start(&store, "heartbeat_limit = \"2s\"");
    let (job, held) = (server.add(json!({})), server.claim("jobs"));
    assert!(server.until(&job, "failed")["error"].as_str().unwrap().contains("heartbeats"));
    server.report(&held, "complete", json!({})).assert_problem(409, "is failed");
}

async fn a_caller_that_hung_up_gets_no_job(store: TestStore) {
    let server = Server::start(&store, "");
    let (host, body) =
        (server.origin.strip_prefix("http://").unwrap(), r#"{"worker": "gone", "wait": "100s"}"#);
    let mut caller = TcpStream::connect(host).unwrap();
    write!(caller, "POST {CLAIM} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    eventually(|| workers(&server).pop());
    drop(caller);

    let jobs = [(); 3].map(|()| server.add(json!({})));
    let claimed = jobs.each_ref().map(|_| format!("{JOBS}/{}", server.claim("jobs")["id"].as_str().unwrap()));
    assert_eq!(claimed, jobs);
}

async fn a_claim_of_many_jobs_stops_at_enough_bytes(store: TestStore) {
    let server = Server::start(&store, "");
    server.post(JOBS, json!(vec![json!({"payload": "x".repeat(256 * 1024), "priority": "high"}); 17]));
    server.post(JOBS, json!(vec![json!({"payload": 1}); 40]));
    let claim_all = || server.post(CLAIM, json!({"worker": "mailer", "count": 1000})).json();
    assert_eq!([(); 3].map(|()| claim_all().as_array().unwrap().len()), [16, 41, 0]);
}

async fn the_python_example_works_a_queue(store: TestStore) {
    let server = Server::start(&store, "");
    let good = server.add(json!({"payload": {"numbers": [1, 2, 39]}}));
    let bad = server.add(json!({"retryMax": 0}));
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/worker.py");
    let _worker = Process(
        Command::new("python3").args([example, &server.origin, "jobs"]).env("no_proxy", "*").spawn().unwrap(),
    );
    assert_eq!(server.until(&good, "completed")["result"], json!({"sum": 42}));
    assert_eq!(server.until(&bad, "terminated")["error"], "KeyError: 'numbers'");
}

#[test]
fn a_damaged_payload_reaches_no_worker() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    server.add(json!({"payload": "damaged", "retryMax": 0}));
    store.sql().execute_batch("UPDATE jobs SET payload = '{oops'").unwrap();
    server.add(json!({"payload": "whole"}));
    assert_eq!(server.claim("jobs")["payload"], "whole");
    eventually(|| (server.counts()["terminated"] == 1).then_some(()));
}
