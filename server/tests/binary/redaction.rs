//! Redacted values reach handlers, and nobody else.

use std::fs;

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

on_both_stores!(secrets_are_masked_wherever_people_look);

async fn secrets_are_masked_wherever_people_look(store: TestStore) {
    let config = format!(
        "{}redact = [\"password\", \"card.number\"]",
        running("cat >seen; echo \"::result $(cat seen)\"")
    );
    let server = Server::start(&store, &config);
    let payload = json!({"to": "ana", "password": "hunter-one", "card": {"number": "hunter-two"}});
    let job = server.add(json!({"payload": payload, "delay": "1d"}));
    let id = job.rsplit('/').next().unwrap();
    let mut events = server.events(&format!("job={id}"));

    let mut edited = server.get(&job).json()["payload"].take();
    assert_eq!(edited, json!({"to": "ana", "password": "[redacted]", "card": {"number": "[redacted]"}}));
    edited["password"] = json!("hunter-three");
    let mut shown = vec![server.send("PATCH", &job, &[], &json!({"payload": edited}).to_string()).text];
    server.post(&format!("{job}/delay"), json!({"delay": 0}));
    server.until(&job, "completed");
    let seen: serde_json::Value =
        serde_json::from_slice(&fs::read(server.folder.join("seen")).unwrap()).unwrap();
    assert_eq!(seen, json!({"to": "ana", "password": "hunter-three", "card": {"number": "hunter-two"}}));

    let mut streamed = String::new();
    while !streamed.contains("completed") {
        streamed += &events.next().unwrap().1.to_string();
    }
    let page = job.strip_prefix("/api/v1").unwrap();
    let by_id = format!("/api/v1/jobs/{id}");
    shown.extend(
        [&job, &by_id, JOBS, page, "/queues/jobs", "/api/v1/queues/jobs/export"]
            .map(|path| server.get(path).text),
    );
    shown.extend(
        [&format!("show {id}"), "list jobs --json", "export jobs"].map(|command| run(&store, command).ok()),
    );
    for text in shown {
        assert!(text.contains("[redacted]") && !text.contains("hunter"), "{text}");
    }
    assert!(!streamed.contains("hunter"), "{streamed}");
    for (search, found) in [("ana", 1), ("hunter", 0), ("payload.card.number:hunter-two", 0)] {
        assert_eq!(
            server.get(&format!("{JOBS}?search={search}")).json()["jobs"].as_array().unwrap().len(),
            found
        );
    }
    assert!(run(&store, "export jobs --unredacted").ok().contains("hunter-two"));
    let masked = run(&store, "export jobs").ok();
    run_with(&store, "import copy -", &masked).assert_refused(1, "--unredacted");
}
