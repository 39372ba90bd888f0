use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

on_both_stores!(
    a_command_gets_its_job_and_its_output_is_logged,
    a_failure_carries_the_end_of_standard_error,
    cancel_and_timeout_end_the_whole_group,
    a_missing_program_is_named_and_loses_nothing,
    a_command_adds_jobs_to_the_store_that_it_came_from,
    a_flood_of_output_is_counted_and_its_end_is_kept,
);

async fn a_command_gets_its_job_and_its_output_is_logged(store: TestStore) {
    let script = r#"cat; ls jobdeck.toml; env | grep -E '^(JOBDECK|PYTHONUNB)' | sed 's/_ATTEMPT_ID=.\{36\}$/_ATTEMPT_ID=UUID/' | LC_ALL=C sort
        printf 'caf\351\r\n::PROGRESS  42%%\r\n::progress half\n::other\n::result {"ok": true}\r\nno newline'"#;
    let server = Server::start(&store, &running(script));
    let job = server.until(&server.add(json!({"payload": {"to": "$(reboot) 'Ana'"}})), "completed");
    let id = format!("JOBDECK_JOB_ID={}", job["id"].as_str().unwrap());
    let in_full = || store.url.replace("://", "://admin@") + "?replicas=1&shards=1";
    let url = if store.is_sqlite() { store.url.clone() } else { in_full() };
    let mut log = messages(&job);
    assert!(log.contains(&"Job progress updated. Old value in log data"));
    log.retain(|message| !message.starts_with("Job "));
    let expected = [
        r#"{"to":"$(reboot) 'Ana'"}"#,
        "jobdeck.toml",
        "JOBDECK_ATTEMPT=1",
        "JOBDECK_ATTEMPT_ID=UUID",
        &id,
        "JOBDECK_QUEUE=jobs",
        &format!("JOBDECK_STORE={url}"),
        "PYTHONUNBUFFERED=1",
        "caf\u{fffd}",
        "Ignored, as progress is a number from 0 to 100: ::progress half",
        "::other",
        "no newline",
        "completed",
    ];
    assert_eq!((log, &job["result"]), (expected.to_vec(), &json!({"ok": true})));
}

async fn a_failure_carries_the_end_of_standard_error(store: TestStore) {
    let script = r#"case $(head -c 6) in
        '"fail"') echo Traceback >&2; printf '\033[31mKeyError: to\033[0m\nv20\n' >&2; exit 3 ;;
        '"kill"') echo warming up >&2; kill -9 $$ ;;
        '"away"') perl -e 'setpgrp; $| = 1; open F, ">away"; while (1) { print "on\n"; select undef, undef, undef, 0.05 }' &
            until [ -e away ]; do sleep 0.02; done ;;
        '"mute"') exit 4 ;;
        '"json"') echo '::result {oops' ;;
        '"stop"') echo '::cancel Recipient unsubscribed'; exec sleep 600 ;;
        '"left"') sleep 600 & echo $! >left ;;
    esac"#;
    let server = Server::start(&store, &running(script));
    let run =
        |payload: &str, status| server.until(&server.add(json!({"payload": payload, "retryMax": 0})), status);
    let failed = run("fail", "terminated");
    assert_eq!((&failed["log"][2]["type"], &failed["error"]), (&json!("warning"), &json!("KeyError: to")));
    assert_eq!(
        failed["log"][5]["errorStack"],
        "Traceback\nKeyError: to\nv20\n(sh ended with exit status: 3)"
    );
    assert_eq!(run("mute", "terminated")["error"], "sh ended with exit status: 4");
    assert!(run("json", "terminated")["error"].as_str().unwrap().starts_with("::result: not valid JSON"));
    assert_eq!(messages(&run("stop", "cancelled")).pop(), Some("Recipient unsubscribed"));
    run(&"unread".repeat(100_000), "completed");
    assert_eq!(run("kill", "terminated")["error"], "warming up (sh ended with signal: 9 (SIGKILL))");
    run("away", "completed");
    run("left", "completed");
    assert!(!is_running(&server.pid_in("left")));
}

async fn cancel_and_timeout_end_the_whole_group(store: TestStore) {
    let script = r#"name=$(tr -d '"'); [ $name = deaf ] && trap '' TERM || trap 'echo >polite-heard; exit 0' TERM
        sleep 600 & echo $! >$name; wait"#;
    let server = Server::start(&store, &running(script));
    let polite = server.add(json!({"payload": "polite"}));
    let deaf = server.add(json!({"payload": "deaf", "timeout": "2s", "retryMax": 0}));
    let child = server.pid_in("polite");
    server.post(&format!("{polite}/cancel"), "");
    server.pid_in("polite-heard");
    eventually(|| (!is_running(&child)).then_some(()));

    assert_eq!(server.until(&deaf, "terminated")["error"], "Job timed out (run time > 2000 ms)");
    assert!(!is_running(&server.pid_in("deaf")), "the timeout is recorded once the group has gone");
    assert_eq!(server.get(&polite).json()["status"], "cancelled");
}

async fn a_missing_program_is_named_and_loses_nothing(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]\ncommand = [\"./send\"]");
    let job = server.add(json!({"retryMax": 0}));
    let error = server.until(&job, "terminated")["error"].take();
    assert!(error.as_str().unwrap().starts_with("Cannot start ./send: no executable file"), "{error}");
    std::os::unix::fs::symlink("/usr/bin/true", server.folder.join("send")).unwrap();
    server.post(&format!("{job}/retry"), "");
    server.until(&job, "completed");
}

async fn a_command_adds_jobs_to_the_store_that_it_came_from(store: TestStore) {
    let script = format!("cd / && '{}' add second", env!("CARGO_BIN_EXE_jobdeck"));
    std::fs::write(store.folder().join("jobdeck.toml"), running(&script)).unwrap();
    let url = if store.is_sqlite() { "sqlite://jobs.db" } else { &store.url };
    let server = Server::spawn(jobdeck(store.folder()).env("JOBDECK_STORE", url).arg("serve"));
    server.until(&server.add(json!({})), "completed");
    assert_eq!(server.get("/api/v1/queues/second").json()["counts"]["total"], 1);
}

async fn a_flood_of_output_is_counted_and_its_end_is_kept(store: TestStore) {
    let server = Server::start(&store, &format!("{}limit_job_logs = 50", running("seq 200000")));
    let job = server.until(&server.add(json!({})), "completed");
    let log = messages(&job);
    assert_eq!(
        (log.len(), &log[..2]),
        (50, &["Job logs have been truncated", "Job retrieved and active"][..])
    );
    assert_eq!(log[2..49], (199_954..=200_000).map(|line| line.to_string()).collect::<Vec<_>>());
    assert_eq!(
        (&job["revision"], &job["log"][0]["data"]),
        (&json!(200_003), &json!("199954 older entries were removed"))
    );
}

#[test]
fn a_command_does_not_wait_for_the_store() {
    let store = TestStore::sqlite();
    let script = "echo $$ >started; until [ -e go ]; do sleep 0.02; done; seq 100000; echo $$ >printed";
    let server = Server::start(&store, &running(script));
    let job = server.add(json!({}));
    server.pid_in("started");
    let blocker = store.sql();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::fs::write(server.folder.join("go"), "").unwrap();
    server.pid_in("printed");
    drop(blocker);
    assert_eq!(server.until(&job, "completed")["revision"], 100_003);
}

#[test]
#[cfg(target_os = "linux")]
fn descendants_in_other_groups_end_with_the_attempt_or_the_server() {
    let script = r#"name=$(tr -d '"')
        timeout 600 sh -c "echo \$\$ >$name.group; exec sleep 600" &
        (setsid sh -c "echo \$\$ >$name.orphan; exec sleep 600" &)
        env -i setsid sh -c "echo \$\$ >$name.unmarked; exec sleep 600" &
        wait"#;
    let store = TestStore::sqlite();
    let server = Server::start(&store, &running(script));
    let start = |name: &str| {
        let job = server.add(json!({"payload": name}));
        (job, ["group", "orphan", "unmarked"].map(|kind| server.pid_in(&format!("{name}.{kind}"))))
    };
    let ((cancelled, its), (_, others)) = (start("cancelled"), start("other"));
    server.post(&format!("{cancelled}/cancel"), "");
    eventually(|| its.iter().all(|pid| !is_running(pid)).then_some(()));
    assert!(others.iter().all(|pid| is_running(pid)));
    server.process.signal(rustix::process::Signal::KILL);
    eventually(|| others.iter().all(|pid| !is_running(pid)).then_some(()));
}

#[test]
fn output_that_passes_through_a_helper_is_read_to_its_end() {
    let store = TestStore::sqlite();
    let script = r#"exec > >(sleep 0.1; cat); echo two; echo "::result 7""#;
    let server = Server::start(&store, &running(script).replace("\"sh\"", "\"bash\""));
    let job = server.until(&server.add(json!({})), "completed");
    assert_eq!((messages(&job)[2], &job["result"]), ("two", &json!(7)));
}

#[test]
fn a_progress_bar_shows_while_it_runs_and_is_not_the_error() {
    let store = TestStore::sqlite();
    let script = r"exec >&2; for n in $(seq 1000); do printf '\r%s/1000' $n; done
        until [ -e go ]; do sleep 0.02; done; printf '\rNo such bucket\n'; exit 1";
    let server = Server::start(&store, &running(script));
    let job = server.add(json!({"retryMax": 0}));
    eventually(|| messages(&server.get(&job).json()).contains(&"1000/1000").then_some(()));
    std::fs::write(server.folder.join("go"), "").unwrap();
    assert_eq!(server.until(&job, "terminated")["error"], "No such bucket (sh ended with exit status: 1)");
}

#[test]
fn progress_arrives_from_a_program_that_would_buffer_a_pipe() {
    let store = TestStore::sqlite();
    let script = r#"perl -e 'print "::progress 40\n"; select undef, undef, undef, 0.02 until -e "go"'
        printf '::result \033[1;32m[7]\033[0m\n'"#;
    let server = Server::start(&store, &running(script));
    let job = server.add(json!({}));
    eventually(|| (server.get(&job).json()["progress"] == 40.0).then_some(()));
    std::fs::write(server.folder.join("go"), "").unwrap();
    assert_eq!(server.until(&job, "completed")["result"], json!([7]));
}

#[test]
fn a_queue_can_do_without_the_terminal() {
    for (setting, expected) in [("", "terminal, cat"), ("terminal = false", "pipe")] {
        let store = TestStore::sqlite();
        let config = running(r#"[ -t 1 ] && echo "terminal, $PAGER" || echo pipe"#) + setting;
        let server = Server::start(&store, &config);
        assert_eq!(messages(&server.until(&server.add(json!({})), "completed"))[2], expected);
    }
}
