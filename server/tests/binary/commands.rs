use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

on_both_stores!(
    a_command_gets_its_job_and_its_output_is_logged,
    a_failure_carries_the_end_of_standard_error,
    cancel_and_timeout_end_the_whole_group,
    a_missing_program_is_named_and_loses_nothing,
);

async fn a_command_gets_its_job_and_its_output_is_logged(store: TestStore) {
    let script = r#"cat; ls jobdeck.toml; env | grep -E '^(JOBDECK|PYTHONUNB)' | sort
        printf 'caf\351\r\n::PROGRESS  42%%\r\n::progress half\n::other\n::result {"ok": true}\r\nno newline'"#;
    let server = Server::start(&store, &running(script));
    let job = server.until(&server.add(json!({"payload": {"to": "$(reboot) 'Ana'"}})), "completed");
    let id = format!("JOBDECK_JOB_ID={}", job["id"].as_str().unwrap());
    let mut log = messages(&job);
    assert!(log.contains(&"Job progress updated. Old value in log data"));
    log.retain(|message| !message.starts_with("Job "));
    let expected = [
        r#"{"to":"$(reboot) 'Ana'"}"#,
        "jobdeck.toml",
        "JOBDECK_ATTEMPT=1",
        &id,
        "JOBDECK_QUEUE=jobs",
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
    // It dies of writing to the closed pipe.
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
