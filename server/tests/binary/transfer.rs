//! Export, import and backup.

use std::fs;

use jobdeck_testkit::{TestStore, node_written_rows, on_both_stores, on_rethinkdb};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    a_table_that_node_wrote_is_imported_once,
    a_bad_record_is_named_by_its_line,
    jobs_that_were_added_together_keep_their_order,
    a_record_may_spell_values_as_the_api_allows
);
on_rethinkdb!(a_queue_moves_between_stores_whole);

fn exported(store: &TestStore) -> Vec<Value> {
    let mut jobs: Vec<Value> =
        run(store, "export jobs").ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    jobs.sort_by_key(|job| job["id"].to_string());
    jobs
}

fn import_node_table(store: &TestStore) -> Value {
    let table = concat!(env!("CARGO_MANIFEST_DIR"), "/../testkit/fixtures/node-written-table.json");
    run_with(store, "import jobs - --json", &fs::read_to_string(table).unwrap()).json()
}

async fn a_table_that_node_wrote_is_imported_once(store: TestStore) {
    let rows: Vec<Value> = node_written_rows().into_iter().filter(|row| row["status"].is_string()).collect();
    assert_eq!(import_node_table(&store), json!({"added": rows.len(), "known": 0, "refused": 0}));
    assert_eq!(import_node_table(&store), json!({"added": 0, "known": rows.len(), "refused": 0}));
    for job in exported(&store) {
        let row = rows.iter().find(|row| row["id"] == job["id"]).unwrap();
        assert_eq!(job["log"].as_array().unwrap().len(), row["log"].as_array().unwrap().len());
    }
}

async fn a_bad_record_is_named_by_its_line(store: TestStore) {
    let source = TestStore::sqlite();
    let ids = [(); 2].map(|()| run(&source, "add jobs").ok());
    let jobs = exported(&source);
    let file = format!("\u{feff}{}\r\n\r\n{{\"id\": 7}}\r\nnot JSON\r\n{}", jobs[0], jobs[1]);
    let ran = run_with(&store, "import jobs -", &file);
    assert!(ran.err.contains("line 4:"), "{}", ran.err);
    ran.assert_refused(1, "line 3:");
    assert!(ids.iter().all(|id| run(&store, &format!("show {id}")).code == 0));

    let mut mistyped = jobs[0].clone();
    mistyped["retryMax"] = json!("three");
    run_with(&store, "import other -", &mistyped.to_string()).assert_refused(1, "line 1: retryMax: ");
    let mut misdated = node_written_rows().into_iter().find(|row| row["status"] == "completed").unwrap();
    misdated["log"][1]["date"] = json!("soon");
    run_with(&store, "import other -", &misdated.to_string()).assert_refused(1, "line 1: log[1].date: ");
    assert!(!run(&store, "queues").ok().contains("other"));
    run_with(&store, "import other -", &format!("[{},", jobs[0])).assert_refused(1, "cut short");
    let ambiguous = run(&store, &format!("remove {}", jobs[0]["id"].as_str().unwrap()));
    assert!(ambiguous.err.contains("several queues: jobs, other"), "{}", ambiguous.err);
    assert_eq!(exported(&store).len(), 2);
}

async fn jobs_that_were_added_together_keep_their_order(store: TestStore) {
    let (source, target) = (TestStore::sqlite(), TestStore::sqlite());
    Server::start(&source, "").post(JOBS, (0..600).map(|n| json!({"payload": n})).collect::<Value>());
    for (from, to) in [(&source, &store), (&store, &target)] {
        run_with(to, "import jobs -", &run(from, "export jobs").ok()).ok();
    }
    for store in [&store, &target] {
        let claim = json!({"worker": "test", "count": 600});
        let claimed = Server::start(store, "").post("/api/v1/queues/jobs/claim", claim).json();
        let order = claimed.as_array().unwrap().iter().map(|job| job["payload"].as_u64().unwrap());
        assert_eq!(order.collect::<Vec<_>>(), (0..600).collect::<Vec<_>>());
    }
}

async fn a_record_may_spell_values_as_the_api_allows(store: TestStore) {
    let source = TestStore::sqlite();
    run(&source, "add jobs").ok();
    let mut job = exported(&source).remove(0);
    for (field, typed) in
        [("timeout", "90s"), ("priority", "HIGH"), ("dateEnable", "2030-01-31 10:00 +01:00")]
    {
        job[field] = json!(typed);
    }
    run_with(&store, "import jobs -", &job.to_string()).ok();
    let stored = exported(&store).remove(0);
    assert_eq!(
        [&stored["timeout"], &stored["priority"], &stored["dateEnable"]],
        [&json!(90_000), &json!("high"), &json!("2030-01-31T09:00:00Z")]
    );
    for place in ["/retryCount", "/log/0/retryCount"] {
        let mut bad = job.clone();
        *bad.pointer_mut(place).unwrap() = json!(-1);
        run_with(&store, "import jobs -", &bad.to_string()).assert_refused(1, "a whole number of 0 or more");
    }
}

async fn a_queue_moves_between_stores_whole(rethinkdb: TestStore) {
    let (first, last) = (TestStore::sqlite(), TestStore::sqlite());
    let server = Server::start(&first, &running("echo Working; echo '::result [1.5]'; [ $(cat) = 1 ]"));
    server.until(&server.add(json!({"payload": 1, "name": "Good"})), "completed");
    server.until(&server.add(json!({"payload": 2, "retryMax": 1})), "terminated");
    server.add(
        json!({"payload": {"id": 7, "log": "é"}, "delay": "1d", "uniqueKey": "k", "backoff": "exponential"}),
    );
    drop(server);
    import_node_table(&first);

    for (from, to) in [(&first, &rethinkdb), (&rethinkdb, &last)] {
        run_with(to, "import jobs -", &run(from, "export jobs").ok()).ok();
        for (moved, original) in exported(to).iter().zip(exported(&first)) {
            assert_eq!(*moved, original);
        }
        assert_eq!(exported(to).len(), exported(&first).len());
        assert_eq!(run(to, "add jobs --unique-key k --json").json()["payload"]["id"], 7);
    }
}

#[test]
fn a_backup_made_while_serving_is_a_whole_store() {
    let (store, restored) = (TestStore::sqlite(), TestStore::sqlite());
    run(&store, "backup copy.db").assert_refused(3, "no store at");
    let server = Server::start(&store, &running("echo Working"));
    server.until(&server.add(json!({})), "completed");
    run(&store, "backup copy.db").ok();
    assert!(run(&store, "backup copy.db").err.contains("exists"));
    run(&store, "backup no/copy.db").assert_refused(2, "no folder no");
    fs::rename(store.folder().join("copy.db"), restored.folder().join("jobs.db")).unwrap();
    assert_eq!(exported(&restored), exported(&store));
}
