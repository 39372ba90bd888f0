//! Groups over HTTP, on the command line and in the configuration.

use jobdeck_testkit::{TestStore, node_written_rows, on_both_stores, on_rethinkdb};
use serde_json::json;

use crate::support::*;

on_both_stores!(a_job_says_what_in_its_group_holds_it_back);
on_rethinkdb!(a_job_says_that_node_workers_know_no_groups);

const GROUPS: &str = "/api/v1/queues/jobs/groups";

async fn a_job_says_what_in_its_group_holds_it_back(store: TestStore) {
    let server = Server::start(
        &store,
        "[queues.jobs]\ngroup_order = true\ngroup_rate_limit = \"1/h\"\nmax_active = 1",
    );
    let [first, second] = ["first", "second"].map(|name| server.add(json!({"group": "acme", "name": name})));
    server.assert_explained(&second, "group-full", "runs in order, and \"first\" (waiting) goes first");
    let held = server.claim("jobs");
    assert_eq!(path_of(&held), first);
    server.assert_explained(&second, "group-full", "\"acme\" is full, with \"first\" (running)");
    let others = [(); 2].map(|()| server.add(json!({})));
    server.assert_explained(&others[0], "queued", "max_active, with \"first\"");

    server.report(&held, "complete", json!({}));
    server.assert_explained(&others[1], "queued", "1 job ahead of it among those with no group");
    server.assert_explained(&second, "group-limited", "starts at most 1");
    server.post(&format!("{GROUPS}/acme/pause"), "");
    server.assert_explained(&second, "group-paused", "\"acme\" is paused");
}

async fn a_job_says_that_node_workers_know_no_groups(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]");
    store.put_rows("jobs", node_written_rows()).await;
    let is_noted = [json!({"group": "acme"}), json!({})].map(|job| {
        server.get(&format!("{}/explain", server.add(job))).json()["notes"]
            .to_string()
            .contains("know no groups")
    });
    assert_eq!(is_noted, [true, false]);
}

#[test]
fn a_bulk_retry_does_not_wait_for_a_paused_group() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, &running("true"));
    server.post(&format!("{GROUPS}/acme/pause"), "");
    server.post(JOBS, json!(vec![json!({"payload": 1, "group": "acme"}); 60]));
    run(&store, "cancel jobs --search group:acme --yes").ok();
    let retry = server.post("/api/v1/queues/jobs/operations", json!({"action": "retry"})).json();
    let path = format!("/api/v1/operations/{}", retry["id"].as_str().unwrap());
    let ended = eventually(|| Some(server.get(&path).json()).filter(|retry| retry["state"] == "finished"));
    assert_eq!([&ended["done"], &ended["pending"]], [60, 60]);
}

#[test]
fn a_group_of_any_name_is_listed_paused_and_resumed() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    for (name, in_path) in
        [("a/b?c%d é", "a%2Fb%3Fc%25d%20%C3%A9"), ("..", "%20.."), ("example.com", "example.com")]
    {
        server.add(json!({"group": name}));
        let paused = server.post(&format!("{GROUPS}/{in_path}/pause"), "").json();
        assert_eq!(
            [&paused["name"], &paused["paused"], &paused["counts"]["ready"]],
            [&json!(name), &json!(true), &json!(1)]
        );
    }
    assert_eq!(server.post("/api/v1/queues/jobs/claim", json!({"worker": "mailer"})).json(), json!([]));
    server.post(&format!("{GROUPS}/example.com/resume"), json!({"reason": "It is back"}));
    assert_eq!(server.claim("jobs")["group"], "example.com");
    assert_eq!(
        each(&server.get(&format!("{GROUPS}?search=EXAMPLE")).json()["groups"], "paused"),
        json!([false])
    );
    server.post(&format!("{GROUPS}/%20/pause"), "").assert_problem(422, "blank");

    assert_eq!(run(&store, "group resume jobs ..").ok(), "Resumed ..");
    assert_eq!(run(&store, "group pause jobs absent --json").json()["paused"], true);
    assert_eq!(run(&store, "group list jobs").ok().matches("Paused").count(), 2);
}

#[test]
fn a_limit_outlasts_its_key_until_it_is_lifted() {
    let store = TestStore::sqlite();
    let claimed = |config: &str| {
        let server = Server::start(&store, &format!("[queues.jobs]\n{config}"));
        server.post(JOBS, json!(vec![json!({"payload": 1, "group": "acme"}); 2]));
        server
            .post("/api/v1/queues/jobs/claim", json!({"worker": "mailer", "count": 9}))
            .json()
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(["group_concurrency = 1", "", "group_concurrency = false"].map(claimed), [1, 0, 5]);
}
