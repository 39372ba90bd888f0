//! The routes for an incident.

use jobdeck_testkit::{TestStore, on_both_stores};
use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

on_both_stores!(an_error_leads_to_an_operation_that_outlasts_a_kill);

const OPERATIONS: &str = "/api/v1/queues/jobs/operations";

async fn an_error_leads_to_an_operation_that_outlasts_a_kill(store: TestStore) {
    let config = running("echo \"Error: order $(cat) is locked\" >&2; exit 1");
    let mut server = Server::start(&store, &config);
    server.post(JOBS, json!((0..60).map(|n| json!({"payload": n, "retryMax": 0})).collect::<Vec<_>>()));
    eventually(|| (server.counts()["terminated"] == 60).then_some(()));
    let group = server.get("/api/v1/queues/jobs/errors").json()[0].take();
    assert_eq!((&group["message"], &group["count"]), (&json!("Error: order # is locked"), &json!(60)));
    let sample = group["sample"]["id"].as_str().unwrap();
    assert_eq!(server.get(&format!("/api/v1/jobs/{sample}")).json()["queue"], "jobs");
    assert_eq!(server.get(&format!("{JOBS}/{sample}/explain")).json()["reason"], "finished");
    assert_eq!(
        server.get(&format!("{JOBS}?search=error:%22order+17+%22")).json()["jobs"][0]["preview"],
        "17"
    );

    server.get(&format!("{JOBS}?search=attempts:many")).assert_problem(422, "search: attempts:");
    server.post(OPERATIONS, json!({"action": "mend"})).assert_problem(422, "action: \"mend\" is no action");
    server.post(OPERATIONS, json!({"action": "retry", "perSecond": 0})).assert_problem(422, "perSecond");
    server.get("/api/v1/queues/jobs/history?period=2h").assert_problem(400, "10m, 1h");

    let started = server.post(
        OPERATIONS,
        json!({"action": "retry", "search": group["search"], "perSecond": 10, "delay": "1d"}),
    );
    assert_eq!(
        (started.status, &started.json()["state"], &started.json()["total"]),
        (202, &json!("running"), &json!(60))
    );
    let operation = format!("/api/v1/operations/{}", started.json()["id"].as_str().unwrap());
    eventually(|| (server.get(&operation).json()["done"].as_u64() > Some(0)).then_some(()));
    server.process.signal(Signal::KILL);
    server.process.wait();

    let server = Server::start(&store, &config);
    let ended = eventually(|| Some(server.get(&operation).json()).filter(|it| it["state"] == "finished"));
    assert_eq!([&ended["done"], &ended["skipped"], &server.counts()["scheduled"]], [60, 0, 60]);
    assert_eq!(server.post(&format!("{operation}/stop"), "").json()["state"], "finished");
}
