use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    a_job_is_added_read_changed_and_removed,
    bad_input_is_named_and_stores_nothing,
    limits_are_exact,
    lists_page_and_queues_pause,
    events_follow_a_queue_and_a_job,
    a_large_integer_is_exact_or_refused,
);

const ID: &str = "6f869711-ffe3-47ef-a289-98f0385964e2";

async fn a_job_is_added_read_changed_and_removed(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]\nretry_max = 7\n");
    let request =
        json!({"id": ID.to_uppercase(), "payload": {"to": "Ana"}, "priority": "HIGH", "timeout": "1m 30s"});
    let job = server.add(request.clone());
    let (again, read) = (server.post(JOBS, request), server.get(&job));
    assert_eq!((again.status, again.json()), (200, read.json()));
    let expected = json!({"id": ID, "queue": "jobs", "name": ID, "status": "waiting", "priority": "high", "timeout": 90_000,
        "retryMax": 7, "repeat": false, "dateStarted": null, "payload": {"to": "Ana"}, "result": null});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&read.json()[key], value, "{key}");
    }

    let delayed = server.post(&format!("{job}/delay"), json!({"dateEnable": "2100-01-31 10:00 +01:00"}));
    assert_eq!(delayed.json()["dateEnable"], "2100-01-31T09:00:00Z");
    let patch =
        |tag: &str| server.send("PATCH", &job, &[("If-Match", tag)], r#"{"payload": 5, "name": "Five"}"#);
    patch(read.header("etag")).assert_problem(412, "has changed");
    let edited = patch(delayed.header("etag")).json();
    assert_eq!((&edited["payload"], &edited["name"]), (&json!(5), &json!("Five")));

    server.post(&format!("{job}/retry"), "").assert_problem(409, "is waiting");
    let cancelled = server.post(&format!("{job}/cancel"), json!({"reason": "duplicate"})).json();
    assert_eq!((&cancelled["status"], messages(&cancelled).pop()), (&json!("cancelled"), Some("duplicate")));
    server.post(&format!("{job}/delay"), json!({"delay": "1h"})).assert_problem(409, "is cancelled");
    assert_eq!(server.post(&format!("{job}/retry"), "").json()["status"], "waiting");
    assert_eq!(server.send("DELETE", &job, &[], "").json()["payload"], 5);
    server.get(&job).assert_problem(404, ID);
}

async fn bad_input_is_named_and_stores_nothing(store: TestStore) {
    let server = Server::start(&store, "");
    for (body, status, cause) in [
        ("{\n\"payload\": {,}}", 400, "line 2"),
        ("", 422, "payload: is required"),
        ("5", 422, "expected a JSON object"),
        (r#"{"payload": 1, "priority": "urgent"}"#, 422, "priority: \"urgent\" is not a priority"),
        (r#"{"payload": 1, "delay": -1}"#, 422, "delay: \"-1\" is negative"),
        (r#"{"payload": 1, "dateEnable": "01/02/2030"}"#, 422, "dateEnable: \"01/02/2030\" is not a date"),
        (r#"[{"payload": 1}, {"payload": 2, "id": "7"}]"#, 422, "[1].id: \"7\" is not a UUID"),
    ] {
        server.post(JOBS, body).assert_problem(status, cause);
    }
    server.post("/api/v1/queues/jobdeck_workers/jobs", json!({"payload": 1})).assert_problem(400, "jobdeck_");
    server.get(JOBS).assert_problem(404, "no queue named jobs");
    assert_eq!(server.get("/api/v1/queues").json(), json!([]));

    let job = server.add(json!({}));
    server.get(&format!("{JOBS}/7")).assert_problem(400, "id: \"7\" is not a UUID");
    server.post(&format!("{job}/delay"), "").assert_problem(422, "give delay or dateEnable");
    for (query, status, cause) in [
        ("status=gold", 400, "not a status"),
        ("limit=501", 422, "limit"),
        ("limit=x", 400, "limit"),
        ("state=failed", 400, "state"),
    ] {
        server.get(&format!("{JOBS}?{query}")).assert_problem(status, cause);
    }
    server.get("/api/v1/nothing").assert_problem(404, "/api/v1/nothing");
    server.send("PUT", &job, &[], "").assert_problem(405, "PUT");
}

async fn limits_are_exact(store: TestStore) {
    const MIB: usize = 1024 * 1024;
    let server = Server::start(&store, "");
    let with_payload = |bytes: usize| format!(r#"{{"payload": "{}"}}"#, "x".repeat(bytes - 2));
    server
        .post(JOBS, with_payload(8 * MIB + 1))
        .assert_problem(413, "payload: larger than the limit of 8 MiB");
    let waits = [("Expect", "100-continue")];
    server.send("POST", JOBS, &waits, &" ".repeat(32 * MIB + 1)).assert_problem(413, "32 MiB");
    server.post(JOBS, json!(vec![json!({"payload": 1}); 10_001])).assert_problem(413, "10000");
    server
        .post(JOBS, format!(r#"{{"payload": {}{}}}"#, "[".repeat(65), "]".repeat(65)))
        .assert_problem(422, "64");

    assert_eq!(server.post(JOBS, with_payload(8 * MIB)).status, 201);
    assert!(server.get(JOBS).text.len() < 2000, "a list carries only a preview");
    let many = server.post(JOBS, json!(vec![json!({"payload": 1}); 10_000]));
    assert_eq!((many.status, many.json().as_array().unwrap().len()), (201, 10_000));
    eventually(|| (server.counts()["waiting"] == 10_001).then_some(()));
}

async fn lists_page_and_queues_pause(store: TestStore) {
    let server = Server::start(&store, "");
    server.post(
        JOBS,
        json!([{"payload": 0}, {"payload": 1}, {"payload": 2}, {"payload": 3, "delay": "1 day"}]),
    );
    let previews = |page: &Value| {
        page["jobs"].as_array().unwrap().iter().map(|job| job["preview"].clone()).collect::<Value>()
    };
    let first = server.get(&format!("{JOBS}?status=Ready&limit=2&search=&cursor=")).json();
    let second =
        server.get(&format!("{JOBS}?status=ready&limit=2&cursor={}", first["next"].as_str().unwrap())).json();
    assert_eq!(
        (previews(&first), previews(&second), &second["next"]),
        (json!(["0", "1"]), json!(["2"]), &Value::Null)
    );
    assert_eq!(previews(&server.get(&format!("{JOBS}?status=scheduled")).json()), json!(["3"]));
    assert!(first["jobs"][0].get("log").is_none());

    let paused = server.post("/api/v1/queues/jobs/pause", json!({"reason": "deploy", "for": "1h"})).json();
    assert_eq!((&paused["paused"], &paused["pause"]["reason"]), (&json!(true), &json!("deploy")));
    assert_eq!((&paused["counts"]["waiting"], &paused["counts"]["total"]), (&json!(4), &json!(4)));
    assert_eq!(server.get("/api/v1/queues").json(), json!([paused]));
    assert_eq!(server.post("/api/v1/queues/jobs/resume", "").json()["paused"], false);
    assert_eq!((server.get("/healthz").status, server.get("/readyz").status), (200, 200));
}

async fn events_follow_a_queue_and_a_job(store: TestStore) {
    let script = "echo one; echo ::progress 40; until [ -e go ]; do sleep 0.02; done; echo two";
    let server = Server::start(&store, &running(script));
    let (mut of_queue, mut of_new_queue) = (server.events("queue=jobs"), server.events("queue=other"));
    server.post("/api/v1/queues/other/jobs", json!({"payload": 1, "name": "first"}));
    assert_eq!(of_new_queue.find(|(name, _)| name.is_none()).unwrap().1["name"], "first");

    let job = server.add(json!({"id": ID}));
    let (_, running) = of_queue.find(|(_, change)| change["progress"] == 40.0).unwrap();
    assert_eq!(
        (&running["id"], &running["status"], &running["queue"]),
        (&json!(ID), &json!("active"), &json!("jobs"))
    );
    let of_job = server.events(&format!("job={ID}"));
    std::fs::write(server.folder.join("go"), "").unwrap();
    let mut log = Vec::new();
    for (_, change) in of_job {
        log.extend(change["log"].as_array().into_iter().flatten().cloned());
        if change["status"] == "completed" {
            break;
        }
    }
    assert_eq!(json!(log), server.get(&job).json()["log"]);

    server.post("/api/v1/queues/jobs/pause", "");
    assert!(of_queue.any(|(name, _)| name.as_deref() == Some("paused")));
    server.send("DELETE", &job, &[], "");
    assert_eq!(of_queue.next().unwrap(), (Some("removed".to_owned()), json!({"queue": "jobs", "id": ID})));
}

async fn a_large_integer_is_exact_or_refused(store: TestStore) {
    let server = Server::start(&store, &running(r#"echo "::result $(cat)""#));
    let payload = r#"{"order":1970670598291982290,"wider":123456789012345678901234567890}"#;
    let reply = server.post(JOBS, format!(r#"{{"id": "{ID}", "payload": {payload}}}"#));
    if !store.is_sqlite() {
        return reply.assert_problem(422, "payload.order: RethinkDB stores numbers as doubles");
    }
    let job = format!("{JOBS}/{ID}");
    server.until(&job, "completed");
    assert!(server.get(&job).text.contains(&format!(r#""payload":{payload},"result":{payload}"#)));
}

#[test]
fn other_sites_pages_are_refused() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "public_url = \"https://ops.example.com\"");
    let add = |headers: &[(&str, &str)]| server.send("POST", JOBS, headers, r#"{"payload": 1}"#);
    for origin in ["https://elsewhere.example", "null", "http://127.0.0.1:1", "http://ops.example.com"] {
        add(&[("Origin", origin)]).assert_problem(403, "Origin");
        server.send("GET", "/_ui/live", &[("Origin", origin)], "").assert_problem(403, "Origin");
        server.send("POST", "/_ui/call/pause", &[("Origin", origin)], "").assert_problem(403, "Origin");
    }
    for host in ["elsewhere.example", "localhost.elsewhere.example", "192.0.2.1"] {
        server.send("GET", "/", &[("Host", host)], "").assert_problem(403, "public_url");
    }
    assert_eq!(server.get("/api/v1/queues").json(), json!([]));

    assert_eq!(add(&[("Origin", &server.origin)]).status, 201);
    assert_eq!(add(&[("Host", "ops.example.com"), ("Origin", "https://ops.example.com")]).status, 201);
    assert_eq!(server.send("GET", "/healthz", &[("Host", "elsewhere.example")], "").status, 200);
    let page = server.get("/");
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none'; frame-ancestors 'none'; script-src 'self'")
    );
}
