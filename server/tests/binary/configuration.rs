//! Checking, reloading and sharing the configuration, and what systemd is told.

use std::fs::{self, File};
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::Command;

use jobdeck::{Jobdeck, NewJob, QueueOptions, Retention, Status, limits};
use jobdeck_testkit::{TestStore, on_both_stores};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::support::*;

on_both_stores!(a_dropped_queue_comes_back_as_it_is_configured, only_a_node_table_needs_a_timeout);

/// The service manager's side: the socket that takes notifications, and the log.
struct Manager {
    socket: UnixDatagram,
    folder: PathBuf,
}

impl Manager {
    fn new(store: &TestStore, config: &str, subcommand: &str) -> (Self, Command) {
        let (folder, mut command) = (store.folder().to_owned(), jobdeck(store.folder()));
        fs::write(folder.join("jobdeck.toml"), config).unwrap();
        let socket = UnixDatagram::bind(folder.join("notify")).unwrap();
        socket.set_nonblocking(true).unwrap();
        command.args([subcommand, "--store", &store.url]).env("NOTIFY_SOCKET", folder.join("notify"));
        command.env("RUST_LOG", "warn").stderr(File::create(folder.join("log")).unwrap());
        (Self { socket, folder }, command)
    }

    #[track_caller]
    fn expect(&self, start: &str) -> String {
        let mut bytes = [0; 4096];
        let length = eventually(|| self.socket.recv(&mut bytes).ok());
        let told = String::from_utf8_lossy(&bytes[..length]).into_owned();
        assert!(told.starts_with(start), "{told}");
        told
    }

    /// Returns the status after the reload.
    fn reload(&self, process: &Process, config: &str) -> String {
        fs::write(self.folder.join("jobdeck.toml"), config).unwrap();
        process.signal(Signal::HUP);
        self.expect("RELOADING=1\nMONOTONIC_USEC=");
        self.expect("READY=1\nSTATUS=")
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }
}

#[test]
fn a_reload_follows_the_file_while_jobs_go_on_and_a_bad_one_changes_nothing() {
    let (store, hook) = (TestStore::sqlite(), Receiver::start());
    let write = |name: &str, text: &str| fs::write(store.folder().join(name), text).unwrap();
    let script =
        r#"name=$(cat); until [ -e $name.go ]; do sleep 0.02; done; echo "::result \"$WORD$NOTIFY_SOCKET\"""#;
    let queue = |rest: &str| {
        running(script).replace("concurrency = 4\n", "") + "env.WORD = { file = \"word\" }\n" + rest
    };
    let schedule = "[schedules.old]\nqueue = \"jobs\"\ncron = \"0 0 29 2 *\"\n";
    write("word", "\u{feff}old\r\n");
    let (manager, mut command) = Manager::new(&store, &queue(schedule), "serve");
    let mut server = Server::spawn(&mut command);
    let well = manager.expect(&format!("READY=1\nSTATUS=Serving at {}\n", server.origin));
    let first = server.add(json!({"payload": 1}));
    server.until(&first, "active");
    let second = server.add(json!({"payload": 2}));

    write("word", "new");
    fs::create_dir(store.folder().join("data")).unwrap();
    write("data/2.go", "");
    let good = format!(
        "heartbeat_limit = \"40s\"\n[defaults]\nretry_max = 7\n{}{}\
         [queues.more]\ncommand = [\"false\"]\nretry_max = 0\n[alerts.failed]\ngave_up = true\nwebhook = {:?}\n",
        queue("concurrency = 2\nworkdir = \"data\"\n"),
        schedule.replace("old", "new"),
        hook.url,
    );
    assert_eq!(manager.reload(&server.process, &good), well);
    assert!(manager.log().contains("only a restart brings these changes into force: heartbeat_limit\n"));
    assert_eq!(server.until(&second, "completed")["result"], "new");
    server.post("/api/v1/queues/more/jobs", json!({"payload": 0}));
    assert_eq!(hook.next().answer("200 OK", "")["queue"], "more");

    let bad = good.replace("retry_max = 7", "retry_max = 9").replace("new]", "newer]") + "for = \"soon\"";
    let cause = format!("line {}, column 7: for: \"soon\" is not a duration", bad.lines().count());
    assert!(manager.reload(&server.process, &bad).contains(&cause) && manager.log().contains(&cause));
    assert_eq!(server.post("/api/v1/queues/unnamed/jobs", json!({"payload": 0})).json()["retryMax"], 7);
    assert_eq!(each(&each(&server.get("/api/v1/schedules").json(), "schedule"), "name"), json!(["new"]));

    // With its queue gone from the file, the first job outlasts a grace of nothing, and the worker takes no other.
    assert_eq!(manager.reload(&server.process, "shutdown_grace = 0"), well);
    let third = server.add(json!({"payload": 3}));
    write("1.go", "");
    let first = server.until(&first, "completed");
    assert_eq!((&first["result"], &first["processCount"]), (&json!("old"), &json!(1)));
    eventually(|| (server.get("/api/v1/workers").json() == json!([])).then_some(()));
    let third = server.get(&third).json();
    assert_eq!((&third["status"], &third["retryMax"]), (&json!("waiting"), &json!(3)));

    assert!(manager.reload(&server.process, "").contains("is empty"));
    fs::remove_file(store.folder().join("jobdeck.toml")).unwrap();
    server.process.signal(Signal::HUP);
    manager.expect("RELOADING=1");
    assert!(manager.expect("READY=1").contains("No such file"));
    server.process.signal(Signal::TERM);
    manager.expect("STOPPING=1\nSTATUS=Draining\nEXTEND_TIMEOUT_USEC=45000000\n");
    assert!(server.process.wait().success());
}

#[test]
fn a_mere_worker_reloads_too() {
    let store = TestStore::sqlite();
    let (manager, mut command) = Manager::new(&store, &running("echo ::result 1"), "work");
    let worker = Process(command.spawn().unwrap());
    manager.expect("READY=1\nSTATUS=Working\n");
    manager.reload(&worker, &running("echo ::result 2"));
    assert_eq!(run(&store, "add jobs --wait").ok(), "2");
}

#[test]
fn a_check_reads_the_secrets_and_changes_nothing() {
    let store = TestStore::sqlite();
    run(&store, "config check").assert_refused(2, "jobdeck.toml: No such file");
    let config = "webhook_secret = { env = \"HOOK_SECRET\" }\n\n[queues.jobs]\ncommand = [\"./absent\"]\n";
    fs::write(store.folder().join("jobdeck.toml"), config).unwrap();
    run(&store, "config check")
        .assert_refused(2, "line 1, column 18: webhook_secret: cannot read the variable HOOK_SECRET");

    let checked = jobdeck(store.folder())
        .args(["config", "check", "--json"])
        .env("HOOK_SECRET", "hush")
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&checked.stdout).unwrap();
    assert!(checked.status.success() && report["queues"] == json!(["jobs"]));
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .starts_with("line 4, in [queues.jobs]: command: Cannot start")
    );
    assert_eq!(fs::read_dir(store.folder()).unwrap().count(), 1);
    // Adding a job needs no secret.
    run(&store, "add jobs").ok();
}

#[tokio::test]
async fn defaults_reach_other_queues_and_shared_ones_other_processes() {
    let store = TestStore::sqlite();
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let kept = client
        .queue_with("kept", QueueOptions::new().remove_finished_jobs(Retention::Forever))
        .await
        .unwrap();
    let config = "[defaults]\nretry_max = 5\nredact = [\"pin\"]\nremove_finished_jobs = { cancelled = true }\n\
        [queues.jobs]\nshare_defaults = true\ntimeout = false\n";
    let server = Server::start(&store, config);
    for (queue, after_cancel) in [("new", 404), ("kept", 200)] {
        let job = server.post(&format!("/api/v1/queues/{queue}/jobs"), json!({"payload": {"pin": 1}})).json();
        assert_eq!((&job["retryMax"], &job["payload"]["pin"]), (&json!(5), &json!("[redacted]")));
        server.post(&format!("{}/cancel", path_of(&job)), "");
        assert_eq!(server.get(&path_of(&job)).status, after_cancel, "{queue}");
    }

    let job = || NewJob::new(&()).unwrap();
    assert_eq!(kept.add(job()).await.unwrap().retry_max, 3);
    let shared = client.add("jobs", job()).await.unwrap();
    assert_eq!((shared.retry_max, shared.timeout), (5, limits::NO_TIMEOUT));
    let queue = client.queue_with("jobs", QueueOptions::new().retry_max(1)).await.unwrap();
    let own = queue.add(job()).await.unwrap();
    assert_eq!((own.retry_max, own.timeout), (1, limits::NO_TIMEOUT));
    let queue = client.queue_with("jobs", QueueOptions::new().share_defaults(false)).await.unwrap();
    assert_eq!(queue.add(job()).await.unwrap().retry_max, 3);

    // The review goes by status too.
    server.report(&server.claim("kept"), "complete", json!({}));
    let by_status = QueueOptions::new().remove_jobs_by_status(Status::Completed, Retention::AT_ONCE);
    client.queue_with("kept", by_status).await.unwrap().review().await.unwrap();
    let counts = kept.summary().await.unwrap().counts;
    assert_eq!((counts.completed, counts.cancelled), (0, 1));
}

#[test]
fn what_a_queue_took_from_the_defaults_goes_on_following_them() {
    let store = TestStore::sqlite();
    let limit = |jobs: u32| format!("[defaults]\nrate_limit = \"{jobs}/s\"\n");
    let named = "[queues.jobs]\n[queues.own]\nrate_limit = \"1/s\"";
    let (manager, mut command) = Manager::new(&store, &(limit(1) + named), "serve");
    let server = Server::spawn(&mut command);
    manager.expect("READY=1");
    manager.reload(&server.process, &limit(2));
    let limit_of = |queue| server.get(&format!("/api/v1/queues/{queue}")).json()["rateLimit"]["jobs"].take();
    assert_eq!(["jobs", "own"].map(limit_of), [2, 1]);
}

async fn only_a_node_table_needs_a_timeout(store: TestStore) {
    let (manager, mut command) = Manager::new(&store, "[queues.jobs]\nnode_indexes = true", "serve");
    let server = Server::spawn(&mut command);
    let well = manager.expect("READY=1");
    let job = server.add(json!({}));
    let replies = [
        server.post(JOBS, json!({"payload": 1, "timeout": false})),
        server.send("PATCH", &job, &[], r#"{"timeout": "None"}"#),
    ];
    let workflow =
        server.post(WORKFLOWS, json!({"jobs": {"a": {"queue": "jobs", "payload": 1, "timeout": false}}}));
    assert_eq!(server.post(JOBS, json!({"payload": 1, "timeout": "100y"})).status, 201);
    let status = manager.reload(&server.process, "[queues.jobs]\nretry_max = 9\ntimeout = false");
    if store.is_sqlite() {
        assert_eq!(replies.map(|reply| reply.json()["timeout"].take()), [3_155_673_600_000_u64; 2]);
        assert_eq!((workflow.status, status), (201, well));
    } else {
        replies.iter().chain([&workflow]).for_each(|reply| reply.assert_problem(422, "shared with Node"));
        assert!(
            status.contains("line 3, in [queues.jobs]: timeout: a table that is shared with Node"),
            "{status}"
        );
        assert_eq!(server.get(&server.add(json!({}))).json()["retryMax"], 3);
    }
}

async fn a_dropped_queue_comes_back_as_it_is_configured(store: TestStore) {
    const QUEUE: &str = "/api/v1/queues/jobs";
    let script = "[ $(cat) = 1 ] || exit 0; echo $$ >pid; sleep 600";
    let server = Server::start(&store, &(running(script) + "retry_max = 7\nrate_limit = \"100/s\""));
    let comes_back = || {
        server.get(QUEUE).assert_problem(404, "jobs");
        assert_eq!(server.until(&server.add(json!({})), "completed")["retryMax"], 7);
        let queue = server.get(QUEUE).json();
        assert_eq!((&queue["counts"]["total"], &queue["rateLimit"]["jobs"]), (&json!(1), &json!(100)));
    };
    server.add(json!({"payload": 1}));
    let pid = server.pid_in("pid");
    server.send("DELETE", QUEUE, &[], "").assert_problem(409, "1 unfinished job");
    run(&store, "drop jobs").assert_refused(4, "--force");
    assert_eq!(server.send("DELETE", &format!("{QUEUE}?force=true"), &[], "").json()["counts"]["active"], 1);
    assert!(!is_running(&pid));
    assert_eq!(server.get("/api/v1/audit").json()["entries"][0]["action"], "Dropped the queue, with 1 job");
    comes_back();

    assert_eq!(run(&store, "drop jobs").ok(), "Dropped jobs, with 1 job");
    run(&store, "drop jobs").assert_refused(3, "no queue named jobs");
    comes_back();

    // A program that knows nothing of the file brings it back.
    run(&store, "drop jobs").ok();
    Jobdeck::connect(&store.url).await.unwrap().queue("jobs").await.unwrap();
    eventually(|| (server.get(QUEUE).json()["rateLimit"]["jobs"] == 100).then_some(()));
}

#[test]
fn https_takes_a_renewed_certificate_and_keeps_its_own_over_a_bad_one() {
    let store = TestStore::sqlite();
    let sh = |script: &str| {
        let ran = Command::new("sh")
            .args(["-ec", script])
            .current_dir(store.folder())
            .env("no_proxy", "*")
            .output()
            .unwrap();
        String::from_utf8(ran.stdout).unwrap() + &String::from_utf8(ran.stderr).unwrap()
    };
    sh("for name in old new; do openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=$name \
        -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem; done; cp old.key key; cp old.pem cert");
    run(&store, "serve --listen 127.0.0.1:0 --tls-cert cert").assert_refused(2, "--tls-key");
    run(&store, "serve --listen 127.0.0.1:0 --tls-cert key --tls-key cert")
        .assert_refused(1, "has no certificate");
    run_with(&store, "user add ana", "a-long-password\n").ok();
    let (manager, mut command) = Manager::new(&store, "", "serve");
    let server = Server::spawn(command.args(["--tls-cert", "cert", "--tls-key", "key"]));
    manager.expect("READY=1\nSTATUS=Serving at https://127.0.0.1:");
    let origin = &server.origin;
    let is_served_by = |name: &str| sh(&format!("curl -s --cacert {name}.pem {origin}/healthz")) == "ok\n";

    let signed_in = sh(&format!(
        "curl -si --cacert old.pem -H 'Origin: {origin}' -d 'name=ana&password=a-long-password' {origin}/login"
    ));
    assert!(
        signed_in.contains("set-cookie: jobdeck_session") && signed_in.contains("; Secure"),
        "{signed_in}"
    );
    assert!(sh(&format!("curl -s {}", origin.replace("https", "http"))).contains("speaks HTTPS"));

    sh("cp new.pem cert");
    manager.reload(&server.process, "");
    assert!(manager.log().contains("is not the key of the first certificate") && is_served_by("old"));
    sh("cp new.key key");
    manager.reload(&server.process, "not TOML");
    assert!(is_served_by("new") && !is_served_by("old"));
}
