//! Starting, stopping and being killed.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use jobdeck_testkit::{TestStore, on_both_stores};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

on_both_stores!(
    acknowledged_jobs_survive_a_kill_and_running_ones_are_retried,
    a_signal_drains_and_a_second_passes_jobs_back,
    a_command_that_is_signalled_with_the_server_is_passed_back,
    the_demo_runs_a_visitors_job,
);

async fn acknowledged_jobs_survive_a_kill_and_running_ones_are_retried(store: TestStore) {
    let script = "[ $JOBDECK_ATTEMPT = 2 ] || { sleep 600 & echo $! >child; wait; }";
    let config = format!("heartbeat_limit = \"2s\"\n{}timeout = false", running(script));
    let mut server = Server::start(&store, &config);
    let was_running = server.add(json!({}));
    let child = server.pid_in("child");

    let acknowledged = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Ok(reply) = server.try_send("POST", JOBS, &[], r#"{"payload": 1, "delay": "1d"}"#) {
                    acknowledged.lock().unwrap().push(reply.json()["id"].as_str().unwrap().to_owned());
                }
            });
        }
        eventually(|| (acknowledged.lock().unwrap().len() >= 200).then_some(()));
        server.process.signal(Signal::KILL);
    });
    server.process.wait();
    eventually(|| (!is_running(&child)).then_some(()));

    let server = Server::start(&store, &config);
    for id in acknowledged.into_inner().unwrap() {
        assert_eq!(server.get(&format!("{JOBS}/{id}")).json()["status"], "waiting");
    }
    let retried = server.until(&was_running, "completed");
    assert!(retried["log"][2]["errorMessage"].as_str().unwrap().ends_with("stopped sending heartbeats"));
}

async fn a_signal_drains_and_a_second_passes_jobs_back(store: TestStore) {
    let config = running("name=$(cat); echo $$ >$name.pid; until [ -e $name.go ]; do sleep 0.02; done");
    let mut server = Server::start(&store, &config);
    let (finishes, outlasts) = (server.add(json!({"payload": 1})), server.add(json!({"payload": 2})));
    let pids = [server.pid_in("1.pid"), server.pid_in("2.pid")];
    let _open_stream = server.events("");

    server.process.signal(Signal::HUP);
    assert_eq!(server.get("/readyz").status, 200);
    server.process.signal(Signal::TERM);
    eventually(|| Some(server.get("/readyz")).filter(|reply| reply.status != 200))
        .assert_problem(503, "shutting down");
    fs::write(server.folder.join("1.go"), "").unwrap();
    server.until(&finishes, "completed");
    let too_late = server.add(json!({"payload": 3}));
    assert!(is_running(&pids[1]));
    server.process.signal(Signal::INT);
    assert!(server.process.wait().success());
    assert!(!is_running(&pids[1]));

    let server = Server::start(&store, "");
    let back = server.get(&outlasts).json();
    assert_eq!(
        [&back["status"], &back["retryCount"], &back["passBacks"]],
        [&json!("waiting"), &json!(0), &json!(1)]
    );
    assert_eq!(server.get(&too_late).json()["processCount"], 0);
}

async fn a_command_that_is_signalled_with_the_server_is_passed_back(store: TestStore) {
    let config = running("echo $$ >pid; exec sleep 600");
    let mut server = Server::start(&store, &config);
    let job = server.add(json!({"retryMax": 0}));
    let command = Pid::from_raw(server.pid_in("pid").parse().unwrap()).unwrap();
    server.process.signal(Signal::TERM);
    eventually(|| (server.get("/readyz").status == 503).then_some(()));
    kill_process(command, Signal::TERM).unwrap();
    assert!(server.process.wait().success());
    let back = Server::start(&store, "").get(&job).json();
    assert_eq!((&back["status"], &back["passBacks"]), (&json!("waiting"), &json!(1)));
}

#[test]
fn work_and_the_drain_go_on_when_the_log_is_closed() {
    let store = TestStore::sqlite();
    fs::write(store.folder().join("jobdeck.toml"), running("true") + "remove_finished_jobs = \"1s\"")
        .unwrap();
    let mut server =
        Server::spawn(jobdeck(store.folder()).arg("serve").env("RUST_LOG", "info").stderr(Stdio::piped()));
    drop(server.process.0.stderr.take());
    // Retention logs what it removes, so the second job shows that it outlived the first.
    for _ in 0..2 {
        let job = server.add(json!({}));
        eventually(|| (server.get(&job).status == 404).then_some(()));
    }
    server.process.signal(Signal::TERM);
    assert!(server.process.wait().success());
}

async fn the_demo_runs_a_visitors_job(store: TestStore) {
    let mut command = jobdeck(store.folder());
    command
        .args(["serve", "--demo"])
        .args((!store.is_sqlite()).then_some(["--store", &store.url]).into_iter().flatten());
    let mut server = Server::spawn(&mut command);
    let curl = server.printed.nth(1).unwrap().unwrap();
    let added = Command::new("sh").args(["-c", &curl]).env("no_proxy", "*").output().unwrap();
    let added: serde_json::Value = serde_json::from_slice(&added.stdout).unwrap();
    let done = server
        .until(&format!("/api/v1/queues/demo-primes/jobs/{}", added["id"].as_str().unwrap()), "completed");
    assert_eq!(done["result"], json!({"primes": 148_933, "largest": 1_999_993}));
    for (path, list) in [
        ("workflows", "/workflows/0"),
        ("queues/demo-sync/groups", "/groups/1"),
        ("queues/demo-payments/errors", "/0"),
    ] {
        eventually(|| server.get(&format!("/api/v1/{path}")).json().pointer(list).map(drop));
    }
    if store.is_sqlite() {
        assert!(server.get("/api/v1/schedules").text.contains("cron"));
        server.until(&server.add(json!({"payload": "in a queue of their own"})), "completed");
    }
    server.process.signal(Signal::INT);
    assert!(server.process.wait().success());
    assert_eq!(fs::read_dir(store.folder()).unwrap().count(), 0, "the demo leaves no file behind");
}

#[test]
fn a_lone_copy_of_the_binary_serves_everything_with_no_configuration() {
    let folder = tempfile::tempdir().unwrap();
    // Not `fs::copy`: while this process had the file open, another test's fork could keep it from being run.
    assert!(
        Command::new("cp").arg(env!("CARGO_BIN_EXE_jobdeck")).arg(folder.path()).status().unwrap().success()
    );
    let server = Server::spawn(
        Command::new(folder.path().join("jobdeck")).env_clear().current_dir(folder.path()).arg("serve"),
    );
    let page = server.get("/").text;
    let assets: Vec<&str> = page.split('"').filter(|part| part.starts_with("/assets/")).collect();
    assert_eq!(assets.len(), 4);
    assert!(assets.iter().all(|asset| server.get(asset).status == 200));
    assert!(page.contains("No queues yet") && folder.path().join("jobdeck.db").exists());
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let store = TestStore::sqlite();
    fs::write(store.folder().join("typo.toml"), "[queues.jobs]\nconcurency = 4\n").unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (arguments, cause) in [
        ("serve --listen 0.0.0.0:0".to_owned(), "--no-auth"),
        ("serve --listen 3000".to_owned(), "not a host and port"),
        (format!("serve --listen {taken}"), "already in use"),
        ("serve --config typo.toml".to_owned(), "line 2"),
        ("serve --config absent.toml".to_owned(), "absent.toml: No such file"),
        ("serve --listen 127.0.0.1:0 --store sqlite://absent/jobs.db".to_owned(), "no folder absent"),
        ("serve --listen 127.0.0.1:0 --store mysql://db".to_owned(), "no kind of store"),
        ("serve --listen 127.0.0.1:0 --dispatch rediss://127.0.0.1".to_owned(), "no TLS"),
        ("work".to_owned(), "nothing to run"),
    ] {
        let output = jobdeck(store.folder()).args(arguments.split(' ')).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(cause), "{arguments}: {said}");
    }
    assert!(!store.folder().join("jobdeck.db").exists());
}
