//! What a command can say besides its result, and what it is told besides its payload.

use std::path::Path;

use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

on_both_stores!(added_jobs_run_once_and_reach_what_waits);

/// The queue's command runs each payload as a script.
fn start(store: &TestStore) -> Server {
    let config = running(r#"eval "$(sed 's/^"//; s/"$//; s/\\"/"/g')""#);
    Server::start(store, &format!("{config}give_up_on = [64]\nbackoff = \"exponential\""))
}

#[test]
fn the_last_outcome_that_is_printed_holds_whatever_the_exit_status() {
    let store = TestStore::sqlite();
    let server = start(&store);
    for (script, status, error) in [
        ("echo ::snooze 1h; echo ::give-up No such user", "terminated", "No such user"),
        ("echo Bad address >&2; exit 64", "terminated", "Bad address"),
        ("exit 64", "terminated", "exit status: 64"),
        ("exit 65", "failed", "exit status: 65"),
        ("echo ::snooze soon", "failed", "::snooze: \"soon\" is not a duration"),
        ("echo ::add {}", "failed", "::add: payload: is required"),
    ] {
        let job = server.until(&server.add(json!({"payload": script})), status);
        assert!(job["error"].as_str().unwrap().contains(error) && job["processCount"] == 1, "{job}");
    }
    let job = server.add(json!({"payload": "echo ::cancel; echo ::snooze 1h; exit 64"}));
    let snoozed = eventually(|| Some(server.get(&job).json()).filter(|job| job["passBacks"] == 1));
    assert_eq!((&snoozed["status"], &snoozed["retryCount"]), (&json!("waiting"), &json!(0)));
}

#[test]
fn a_later_attempt_has_the_checkpoint_unless_a_retry_drops_it() {
    let store = TestStore::sqlite();
    let server = start(&store);
    let script = "echo ::checkpoint $JOBDECK_ATTEMPT; echo ::checkpoint oops; echo ::give-up had ${JOBDECK_CHECKPOINT-none}";
    let job = server.add(json!({"payload": script}));
    let first = server.until(&job, "terminated");
    assert!(first["error"] == "had none" && messages(&first)[2].starts_with("The checkpoint was not saved"));
    let id = id_in(&job);
    for (retry, error) in [
        (format!("retry {id}"), "had 1"),
        (format!("retry {id} --drop-checkpoint"), "had none"),
        ("retry jobs --status all --yes".to_owned(), "had 3"),
        ("retry jobs --status all --yes --drop-checkpoint".to_owned(), "had none"),
    ] {
        run(&store, &retry).ok();
        assert_eq!(server.until(&job, "terminated")["error"], error, "{retry}");
    }
}

async fn added_jobs_run_once_and_reach_what_waits(store: TestStore) {
    let server = start(&store);
    let split = r#"echo '::add {"payload": "echo ::result 7"}'; [ $JOBDECK_ATTEMPT = 2 ]"#;
    let gather = "echo $JOBDECK_INPUTS >path; echo ::result $(cat $JOBDECK_INPUTS)";
    let (workflow, [split, gather]) = server.add_workflow(json!({
        "a": {"payload": split, "retryDelay": 0},
        "b": {"payload": gather, "after": ["a"]},
    }));
    let ended = server.get(&format!("{workflow}?wait=100s")).json();
    assert_eq!((&ended["state"], &ended["counts"]["total"]), (&json!("completed"), &json!(3)));
    let added = server.get(&split).json()["added"][0]["id"].take();
    assert_eq!(
        server.get(&gather).json()["result"],
        json!({"a": {"status": "completed", "result": null}, added.as_str().unwrap(): {"status": "completed", "result": 7}})
    );
    assert!(!Path::new(&server.pid_in("path")).exists());
}

#[test]
fn a_queue_that_an_attempt_creates_is_followed_like_any_other() {
    let store = TestStore::sqlite();
    let server = start(&store);
    let mut events = server.events("queue=fresh");
    server.add(json!({"payload": r#"echo '::add {"queue": "fresh", "payload": 1}'"#}));
    events.find(|(name, job)| job["event"] == "added" || name.as_deref() == Some("resync")).unwrap();
    eventually(|| {
        server.get("/metrics").text.contains(r#"jobdeck_jobs{queue="fresh",status="ready"} 1"#).then_some(())
    });
}
