//! Bulk operations on jobs that wait for each other.

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    a_job_that_the_cascade_reached_first_counts_as_done,
    a_bulk_cancel_leaves_no_job_outside_it_blocked
);

async fn a_job_that_the_cascade_reached_first_counts_as_done(store: TestStore) {
    let server = Server::start(&store, "");
    let (_, chain) = server.add_workflow::<3>(json!({"a": {}, "b": {"after": ["a"]}, "c": {"after": ["b"]}}));
    let until = |operation: &Value, test: fn(&Value) -> bool| {
        let path = format!("/api/v1/operations/{}", operation["id"].as_str().unwrap());
        eventually(|| Some(server.get(&path).json()).filter(test))
    };
    // At this rate each job is a step of its own, and the first goes first.
    let act = |mut request: Value| {
        (request["ids"], request["perSecond"]) = (json!(chain.each_ref().map(|job| id_in(job))), json!(5));
        let started = server.post("/api/v1/queues/jobs/operations", &request).json();
        let ended = until(&started, |operation| operation["state"] == "finished");
        assert_eq!(ended["done"], 3, "{request}");
        ended
    };
    act(json!({"action": "priority", "priority": "high"}));
    act(json!({"action": "delay", "delay": 0}));
    assert_eq!(server.counts()["blocked"], 2);

    act(json!({"action": "cancel"}));
    server.post(&format!("{}/retry", chain[0]), "");
    assert_eq!(server.counts()["cancelled"], 2, "those that were chosen stay cancelled");
    server.post(&format!("{}/retry", chain[1]), "");
    server.post(&format!("{}/retry", chain[2]), "");

    server.report(&server.claim("jobs"), "give-up", json!({"error": "No route"}));
    assert_eq!(each(&server.get("/api/v1/queues/jobs/errors").json(), "count"), json!([1]));
    let retry = act(json!({"action": "retry"}));
    for _ in &chain {
        server.report(&server.claim("jobs"), "complete", json!({}));
    }
    assert_eq!(until(&retry, |operation| operation["pending"] == 0)["succeeded"], 3);

    chain.iter().for_each(|job| _ = server.post(&format!("{job}/retry"), ""));
    assert_eq!(server.counts()["blocked"], 2);
    act(json!({"action": "delete"}));
    assert_eq!(server.counts()["total"], 0);
}

async fn a_bulk_cancel_leaves_no_job_outside_it_blocked(store: TestStore) {
    let server = Server::start(&store, "");
    let (_, [first, needs_it, next, clean_up]) = server.add_workflow::<4>(json!({
        "a": {}, "b": {"after": ["a"]}, "c": {"after": ["b"]}, "d": {"after": ["a"], "runIf": "finished"}
    }));
    server.post("/api/v1/queues/jobs/operations", json!({"action": "cancel", "ids": [id_in(&first)]}));
    eventually(|| (server.counts()["blocked"] == 0).then_some(()));
    let statuses = [first, needs_it, next, clean_up].map(|job| server.get(&job).json()["status"].clone());
    assert_eq!(statuses, ["cancelled", "cancelled", "cancelled", "waiting"]);
}
