//! Workflows over HTTP, on the command line, from a schedule and through an export.

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    a_workflow_fails_is_retried_and_is_deleted,
    a_schedule_starts_a_workflow_unless_the_last_is_running,
    an_imported_workflow_waits_until_it_is_whole,
);

async fn a_workflow_fails_is_retried_and_is_deleted(store: TestStore) {
    let server = Server::start(&store, "");
    let (workflow, [fetch, publish]) =
        server.add_workflow(json!({"fetch": {}, "publish": {"after": ["fetch"]}}));
    let state = |query: &str| server.get(&format!("{workflow}{query}")).json()["state"].take();
    assert_eq!((state("?wait=1"), &server.counts()["blocked"]), (json!("running"), &json!(1)));
    server.assert_explained(&publish, "blocked", "It waits for \"fetch\" (waiting).");
    eventually(|| {
        server.get("/metrics").text.contains(r#"jobdeck_jobs{queue="jobs",status="blocked"} 1"#).then_some(())
    });
    assert_eq!(server.post(&format!("{publish}/delay"), json!({"delay": 0})).json()["status"], "blocked");

    server.report(&server.claim("jobs"), "give-up", json!({}));
    assert_eq!(state("?wait=100s"), "failed");
    server.assert_explained(&publish, "finished", "because it waited for \"fetch\", which gave up");
    let listed = |query: &str| each(&server.get(&format!("{WORKFLOWS}?{query}")).json()["workflows"], "id");
    assert_eq!(
        [listed("state=failed&search=video"), listed("state=running")],
        [json!([id_in(&workflow)]), json!([])]
    );

    assert_eq!(
        each(&server.post(&format!("{workflow}/retry"), "").json()["jobs"], "status"),
        json!(["waiting", "blocked"])
    );
    server.report(&server.claim("jobs"), "complete", json!({"result": 17}));
    assert_eq!(server.claim("jobs")["inputs"], json!({"fetch": {"status": "completed", "result": 17}}));
    assert_eq!(
        server.post(&format!("{workflow}/cancel"), json!({"reason": "Withdrawn"})).json()["state"],
        "cancelled"
    );

    assert_eq!(server.send("DELETE", &workflow, &[], "").json()["counts"]["total"], 2);
    server.get(&workflow).assert_problem(404, "there is no workflow");
    assert_eq!(server.get(&fetch).status, 404);
}

#[test]
fn a_blocked_job_names_first_what_needs_attention() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let (_, [.., fourth, last]) = server
        .add_workflow::<5>(json!({"a": {}, "b": {}, "c": {}, "d": {}, "e": {"after": ["a", "b", "c", "d"]}}));
    server.post(&format!("{fourth}/cancel"), "");
    server.post(&format!("{last}/retry"), "");
    let words = r#""d" (cancelled), "a" (waiting), "b" (waiting) and 1 other job. It stays blocked until"#;
    server.assert_explained(&last, "blocked", words);
}

#[test]
fn a_workflow_is_added_once_and_read_in_pages() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let cycle = json!({"jobs": {"a": {"queue": "jobs", "payload": 1, "after": ["a"]}}});
    server.post(WORKFLOWS, cycle).assert_problem(422, "cycle: \"a\" waits for \"a\"");
    server.get(&format!("{WORKFLOWS}?state=done")).assert_problem(400, "state");
    assert_eq!(server.get("/api/v1/queues").json(), json!([]));

    let jobs: Value =
        (0..501).map(|at| (format!("{at:03}"), json!({"queue": "jobs", "payload": at}))).collect();
    let [first, again] =
        [(); 2].map(|()| server.post(WORKFLOWS, json!({"idempotencyKey": "order 7", "jobs": jobs})));
    assert_eq!((first.status, again.status, &first.json()["id"]), (201, 200, &again.json()["id"]));
    let [id, next] = ["id", "next"].map(|field| first.json()[field].as_str().unwrap().to_owned());
    let last = server.get(&format!("{WORKFLOWS}/{id}?cursor={next}&wait=0")).json();
    assert_eq!((each(&last["jobs"], "key"), &last["next"]), (json!(["500"]), &Value::Null));
}

#[test]
fn the_command_line_adds_awaits_and_controls_a_workflow() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, &(running("test -e mended") + "retry_max = 0"));
    let file = r#"{"name": "Pair", "jobs": {"a": {"queue": "jobs", "payload": 1}, "b": {"queue": "jobs", "payload": 2, "after": "a"}}}"#;
    run_with(&store, "workflow add - --wait", file)
        .assert_refused(1, "did not complete: 1 terminated, 1 cancelled");
    let listed = run(&store, "workflow list --state failed").ok();
    let id = listed.lines().nth(1).unwrap().split(' ').next().unwrap();
    std::fs::write(server.folder.join("mended"), "").unwrap();
    assert!(run(&store, &format!("workflow retry {id} --wait")).ok().contains("2 completed"));

    let idle =
        run_with(&store, "workflow add -", &file.replace("\"queue\": \"jobs\"", "\"queue\": \"idle\"")).ok();
    assert_eq!(run(&store, "list idle --status blocked").ok().lines().count(), 2);
    run(&store, &format!("workflow cancel {idle}")).ok();
    assert_eq!(run(&store, &format!("workflow show {idle} --json")).json()["state"], "cancelled");
    run(&store, &format!("workflow remove {idle}")).ok();
    run(&store, &format!("workflow show {idle}")).assert_refused(3, "there is no workflow");
    run(&store, "workflow add absent.json").assert_refused(2, "cannot read absent.json");
}

async fn a_schedule_starts_a_workflow_unless_the_last_is_running(store: TestStore) {
    let config = r#"
        [queues.jobs]
        redact = ["pin"]
        [schedules.often]
        cron = "* * * * * *"
        overlap = "skip"
        workflow.jobs.a = { queue = "jobs", payload = { pin = 7 } }
        workflow.jobs.b = { queue = "jobs", payload = 2, after = ["a"] }
    "#;
    let servers = [(); 2].map(|()| Server::start(&store, config));
    let (server, schedule) = (&servers[0], "/api/v1/schedules/often");
    let report = eventually(|| {
        Some(server.get(schedule).json()).filter(|report| report["runs"][0]["kind"] == "overlapped")
    });
    assert_eq!(report["schedule"]["workflow"]["jobs"]["a"]["payload"], json!({"pin": "[redacted]"}));
    let started = server.get(WORKFLOWS).json()["workflows"].take();
    assert_eq!(each(&started, "name"), json!(["often"]));
    assert_eq!(server.claim("jobs")["payload"], json!({"pin": 7}));

    server.post(&format!("{WORKFLOWS}/{}/cancel", started[0]["id"].as_str().unwrap()), "");
    eventually(|| server.get(WORKFLOWS).json()["workflows"].get(1).map(drop));
    server.post(&format!("{schedule}/pause"), "");
    let manual = server.post(&format!("{schedule}/run"), "").json()["workflow"]["id"].take();
    let runs = server.get(schedule).json()["runs"].take();
    assert!(
        runs.as_array().unwrap().iter().any(|run| run["workflow"] == manual && run["status"] == "active"),
        "{runs}"
    );
}

#[test]
fn a_schedules_workflow_is_checked_when_it_is_saved() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let save = |workflow: Value| {
        let body = json!({"queue": "jobs", "cron": "@yearly", "workflow": workflow});
        server.send("PUT", "/api/v1/schedules/yearly", &[], &body.to_string())
    };
    let outside = "3f2c1b7e-5a44-4c1d-9e0a-7b6d5c4e3f21";
    for (workflow, cause) in [
        (json!({"jobs": {}}), "workflow.jobs: a workflow needs"),
        (json!({"idempotencyKey": "k", "jobs": {"a": {"payload": 1}}}), "takes no id"),
        (json!({"jobs": {"a": {"payload": 1, "after": [outside]}}}), "workflow.jobs.a.after"),
        (json!({"jobs": {"a": {"payload": {"pin": "[redacted]"}}}}), "pin"),
    ] {
        save(workflow).assert_problem(422, cause);
    }
    assert_eq!(save(json!({"jobs": {"a": {"payload": 1}}})).status, 200);
    assert_eq!(server.post("/api/v1/schedules/yearly/run", "").json()["queue"], "jobs");
}

async fn an_imported_workflow_waits_until_it_is_whole(store: TestStore) {
    let source = TestStore::sqlite();
    let origin = Server::start(&source, "");
    let (workflow, [_, second, _]) = origin.add_workflow(json!({
        "a": {"queue": "first"},
        "b": {"after": ["a"], "group": "acme", "tags": ["beta"]},
        "c": {"after": ["b"]},
    }));
    origin.report(&origin.claim("first"), "give-up", json!({}));
    origin.post(&format!("{second}/retry"), "");
    let [first, rest] = ["first", "jobs"].map(|queue| run(&source, &format!("export {queue}")).ok());

    let too_long = rest.replace("acme", &"x".repeat(257));
    run_with(&source, "import spoilt -", &too_long).assert_refused(1, "group:");
    let imported = run_with(&store, "import renamed - --json", &rest).json();
    assert_eq!(imported, json!({"added": 2, "known": 0, "refused": 0, "lackingPredecessor": 1}));
    let server = Server::start(&store, "");
    server.assert_explained(
        &second.replace("queues/jobs", "queues/renamed"),
        "blocked",
        "\"a\" (missing). It was imported",
    );

    run_with(&store, "import first -", &first).ok();
    assert_eq!(server.get(WORKFLOWS).json()["workflows"][0]["queues"], json!(["first", "renamed"]));
    assert_eq!(
        each(&server.post(&format!("{workflow}/retry"), "").json()["jobs"], "key"),
        json!(["a", "b", "c"])
    );
    for queue in ["first", "renamed", "renamed"] {
        server.report(&server.claim(queue), "complete", json!({}));
    }
    assert_eq!(server.get(&format!("{workflow}?wait=100s")).json()["state"], "completed");
}
