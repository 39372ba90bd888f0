//! The machine runs out of open files or of disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use jobdeck_testkit::TestStore;
use serde_json::json;

use crate::support::*;

/// The binary, after a line of shell that sets its limits.
fn limited(store: &TestStore, limits: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{limits}; exec "$0" "$@""#), env!("CARGO_BIN_EXE_jobdeck")]);
    command.current_dir(store.folder()).env("JOBDECK_STORE", &store.url).env_remove("JOBDECK_CONFIG");
    command
}

fn start_forty_commands(store: &TestStore, limits: &str) -> Server {
    let config = running("echo >>started; until [ -e go ]; do sleep 0.2; done").replace("= 4", "= 40");
    fs::write(store.folder().join("jobdeck.toml"), config).unwrap();
    let server = Server::spawn(limited(store, limits).arg("serve"));
    assert_eq!(server.post(JOBS, json!(vec![json!({"payload": 1, "retryMax": 0}); 40])).status, 201);
    server
}

fn finish(server: &Server) {
    fs::write(server.folder.join("go"), "").unwrap();
    eventually(|| {
        (server.try_send("GET", "/api/v1/queues/jobs", &[], "").ok()?.json()["counts"]["completed"] == 40)
            .then_some(())
    });
}

#[test]
fn a_low_soft_limit_on_open_files_is_raised() {
    let store = TestStore::sqlite();
    let server = start_forty_commands(&store, "ulimit -S -n 100");
    eventually(|| (fs::read(server.folder.join("started")).ok()?.len() == 40).then_some(()));
    finish(&server);
}

#[test]
fn commands_wait_for_open_files() {
    let store = TestStore::sqlite();
    let server = start_forty_commands(&store, "ulimit -n 100");
    let waiting = "SELECT count(*) FROM log WHERE entry LIKE '%Too many open files%Waiting until it can%'";
    eventually(|| {
        (store.sql().query_row(waiting, [], |row| row.get::<_, i64>(0)).unwrap() > 0).then_some(())
    });
    finish(&server);
}

/// A limit on the size of files stands in for the disk, which only root could make small.
#[cfg(target_os = "linux")]
fn limit_files(server: &Server, bytes: Option<u64>) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    prlimit(
        Some(Pid::from_child(&server.process.0)),
        Resource::Fsize,
        Rlimit { current: bytes, maximum: None },
    )
    .unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_refuses_writes_and_loses_nothing() {
    let store = TestStore::sqlite();
    let server = Server::spawn(limited(&store, "trap '' XFSZ").arg("serve"));
    limit_files(&server, Some(2_000_000));
    let add = || server.post(JOBS, json!({"payload": "x".repeat(200_000)}));
    let stored = (0..100).take_while(|_| add().status == 201).count();
    add().assert_problem(503, "disk is full");
    assert!(stored > 0 && server.counts()["total"] == stored);

    limit_files(&server, None);
    assert_eq!(add().status, 201);
    assert_eq!(store.sql().query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
    assert_eq!(server.counts()["total"], stored + 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_shows_in_readyz_and_fails_no_job() {
    let store = TestStore::sqlite();
    let config = running("echo $$ >pid; until [ -e go ]; do sleep 0.02; done");
    fs::write(store.folder().join("jobdeck.toml"), format!("heartbeat_limit = \"4s\"\n{config}")).unwrap();
    let server =
        Server::spawn(limited(&store, "trap '' XFSZ").arg("serve").stderr(std::process::Stdio::null()));
    let job = server.add(json!({"retryMax": 0}));
    server.pid_in("pid");
    limit_files(&server, Some(0));
    eventually(|| Some(server.get("/readyz")).filter(|reply| reply.status != 200))
        .assert_problem(503, "disk");
    eventually(|| (server.get("/api/v1/workers").json() == json!([])).then_some(()));
    // Until a review has met the lapsed heartbeat.
    std::thread::sleep(std::time::Duration::from_secs(4));
    limit_files(&server, None);
    eventually(|| (server.get("/readyz").status == 200).then_some(()));
    fs::write(server.folder.join("go"), "").unwrap();
    assert_eq!(server.until(&job, "completed")["processCount"], 1);
}

#[test]
fn a_backup_is_whole_and_private_or_not_there() {
    let store = TestStore::sqlite();
    run_with(&store, "add jobs -", &json!("x".repeat(2_000_000)).to_string()).ok();
    let backups = tempfile::tempdir().unwrap();
    let file = backups.path().join("backup.db");
    let cut_short = limited(&store, "trap '' XFSZ; ulimit -f 500").arg("backup").arg(&file).output().unwrap();
    assert!(String::from_utf8_lossy(&cut_short.stderr).contains("disk"), "{cut_short:?}");
    assert_eq!(fs::read_dir(&backups).unwrap().count(), 0);

    run(&store, &format!("backup {}", file.display())).ok();
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
}
