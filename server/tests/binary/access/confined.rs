//! What confined callers may name in a request.

use jobdeck_testkit::TestStore;
use serde_json::{Value, json};

use super::tenants::Tenants;
use super::{add_user, bearer, confined, sign_in};
use crate::support::*;

#[test]
fn a_link_to_another_queue_counts_as_missing() {
    let store = TestStore::sqlite();
    let Tenants { server, own, other, shared_workflow } = Tenants::new(&store);
    let token = confined(&store, "admin", "shop-*");
    let send = |method: &str, path: &str, body: Value| {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        server.send(method, &format!("/api/v1{path}"), &[("authorization", &token)], &body)
    };
    let waiting = json!({"payload": 1, "after": [{"queue": "vault", "id": other.job}]});
    send("POST", "/queues/shop-eu/jobs", waiting.clone()).assert_problem(422, "in vault does not exist");
    let mut step = waiting;
    step["queue"] = json!("shop-eu");
    send("POST", "/workflows", json!({"jobs": {"a": step}})).assert_problem(422, "in vault does not exist");

    let jobs = json!({"a": {"queue": "shop-new", "payload": 1}, "b": {"queue": "absent", "payload": 1}});
    send("POST", "/workflows", json!({"jobs": jobs})).assert_problem(422, "jobs.b.queue: there is no queue");
    let schedule = json!({"cron": "0 0 * * *", "workflow": {"jobs": jobs}});
    send("PUT", "/schedules/new", schedule).assert_problem(422, "there is no queue named absent");
    assert_eq!(each(&server.get("/api/v1/queues").json(), "name"), json!(["shop-eu", "vault"]));

    let taken = json!({"id": other.workflow, "jobs": {"a": jobs["a"]}});
    send("POST", "/workflows", taken.clone()).assert_problem(409, "another workflow has this id");
    server.post(WORKFLOWS, taken).assert_problem(409, "another workflow has this id");
    let taken = json!({"queue": "shop-eu", "cron": "0 0 * * *"});
    send("PUT", "/schedules/vault-nightly", taken).assert_problem(409, "another schedule has this name");
    for (method, rest) in [("GET", ""), ("GET", "?wait=5m"), ("POST", "/retry"), ("DELETE", "")] {
        send(method, &format!("/workflows/{shared_workflow}{rest}"), Value::Null)
            .assert_problem(404, "no workflow");
    }
    let why = send("GET", &own.fill("/queues/{queue}/jobs/{id}/explain"), Value::Null).json();
    assert_eq!(why["message"], "It waits for 1 other job.");
    send("POST", &own.fill("/workflows/{workflow}/cancel"), Value::Null);
    assert_eq!(
        send("GET", "/audit", Value::Null).json()["entries"][0]["action"],
        "Cancelled the workflow \"shop-eu\""
    );
}

#[test]
fn a_worker_adds_only_to_its_queues_or_else_to_its_jobs_own() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let (plain, listed) = (bearer(&store, "worker"), confined(&store, "worker", "jobs,thumbs-*"));
    for (token, refused, allowed) in [(plain, "thumbs-1", "jobs"), (listed, "vault", "thumbs-1")] {
        server.add(json!({}));
        let held = server.claim("jobs");
        let complete = |queue: &str| {
            let body =
                json!({"attempt": held["attempt"], "add": [{"queue": queue, "payload": 1, "delay": "1d"}]});
            server.send(
                "POST",
                &format!("{}/complete", path_of(&held)),
                &[("authorization", &token)],
                &body.to_string(),
            )
        };
        complete(refused).assert_problem(422, &format!("add[0].queue: there is no queue named {refused}"));
        assert_eq!(server.get(&format!("/api/v1/queues/{refused}")).status, 404);
        assert_eq!(complete(allowed).json()["added"][0]["queue"], allowed);
    }
}

#[test]
fn waiting_for_a_job_gives_no_results_of_those_that_it_added_elsewhere() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let token = confined(&store, "worker", "jobs");
    server.add(json!({}));
    let parent = server.claim("jobs");
    server.report(&parent, "complete", json!({"result": 1, "add": [{"queue": "vault", "payload": 1}]}));
    server.report(&server.claim("vault"), "complete", json!({"result": "hush"}));
    server.add(json!({"after": [parent["id"]]}));
    let claim = r#"{"worker": "w", "wait": "1m"}"#;
    let jobs = server.send("POST", "/api/v1/queues/jobs/claim", &[("authorization", &token)], claim).json();
    assert_eq!(
        jobs[0]["inputs"],
        json!({parent["id"].as_str().unwrap(): {"status": "completed", "result": 1}})
    );
}

#[test]
fn a_user_is_confined_from_the_next_request_on() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "[queues.emails]\n[queues.vault]");
    add_user(&store, "bo --role viewer --queues emails");
    let cookie = sign_in(&server, "bo");
    let queues = || each(&server.send("GET", "/api/v1/queues", &[("cookie", &cookie)], "").json(), "name");
    assert_eq!(queues(), json!(["emails"]));
    assert_eq!(run(&store, "user role bo operator").ok(), "Changed bo (operator for emails)");
    run(&store, "user queues bo *").ok();
    assert_eq!(queues(), json!(["emails", "vault"]));
    run(&store, "user queues bo emails;vault").assert_refused(2, "names no queue");
    run(&store, "user role bo producer").assert_refused(2, "for tokens");
}
