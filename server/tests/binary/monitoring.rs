//! Metrics, logs and alerts.

use std::fs::{self, File};

use chrono::{DateTime, Utc};
use jobdeck_testkit::{TestStore, on_both_stores};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::support::*;

on_both_stores!(
    metrics_count_jobs_and_attempts,
    metrics_count_a_large_add_by_another_process,
    every_server_counts_the_wait_from_due_to_started,
    an_alert_is_posted_once_when_it_fires_and_clears
);

async fn metrics_count_jobs_and_attempts(store: TestStore) {
    let server = Server::start(&store, &running("true"));
    server.until(&server.add(json!({})), "completed");
    server.add(json!({"delay": "1d"}));
    let lines = [
        "jobdeck_store_up 1",
        r#"jobdeck_jobs{queue="jobs",status="scheduled"} 1"#,
        r#"jobdeck_worker_slots{queue="jobs"} 4"#,
        r#"jobdeck_run_seconds_count{queue="jobs"} 1"#,
    ];
    eventually(|| {
        Some(server.get("/metrics").text).filter(|text| lines.iter().all(|line| text.contains(line)))
    });
}

async fn metrics_count_a_large_add_by_another_process(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]");
    let added = |queue: &str, jobs: u64| {
        let line = format!("jobdeck_job_events_total{{queue=\"{queue}\",event=\"added\"}} {jobs}\n");
        eventually(|| server.get("/metrics").text.contains(&line).then_some(()));
    };
    added("jobs", 0);
    let client = jobdeck::Jobdeck::connect(&store.url).await.unwrap();
    for (queue, jobs) in [("jobs", 1500), ("new", 600)] {
        client.add_all(queue, vec![jobdeck::NewJob::new(&()).unwrap(); jobs]).await.unwrap();
        added(queue, jobs as u64);
    }
}

async fn every_server_counts_the_wait_from_due_to_started(store: TestStore) {
    let servers = [(); 2].map(|()| Server::start(&store, "[queues.jobs]"));
    let value = |server: &Server, series: &str| {
        let (text, start) = (server.get("/metrics").text, format!("jobdeck_wait_seconds_{series} "));
        text.lines().find_map(|line| line.strip_prefix(&start)?.parse::<f64>().ok())
    };
    servers.iter().for_each(|server| _ = eventually(|| value(server, r#"count{queue="jobs"}"#)));
    let date = |job: &Value, field: &str| job[field].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
    let mut waited = 0.0;
    // Neither a delay nor the time before its add is part of a job's wait.
    for (due, since) in
        [(json!({"delay": 200}), "dateEnable"), (json!({"dateEnable": "2020-01-01T00:00Z"}), "dateCreated")]
    {
        let job = servers[0].get(&servers[0].add(due)).json();
        waited += (date(&servers[0].claim("jobs"), "dateStarted") - date(&job, since)).as_seconds_f64();
    }
    for server in &servers {
        eventually(|| value(server, r#"bucket{le="300.0",queue="jobs"}"#).filter(|starts| *starts == 2.0));
        assert!((value(server, r#"sum{queue="jobs"}"#).unwrap() - waited).abs() < 1e-6);
    }
}

#[test]
fn every_metric_and_label_value_in_the_dashboard_and_the_rules_is_served() {
    let store = TestStore::sqlite();
    let server = Server::start(&store, "[queues.jobs]");
    let served = eventually(|| {
        Some(server.get("/metrics").text).filter(|text| text.contains("jobdeck_run_seconds_count"))
    });
    let (dashboard, rules) = (
        include_str!("../../../deploy/grafana-dashboard.json"),
        include_str!("../../../deploy/prometheus-alerts.yml"),
    );
    assert!(serde_json::from_str::<Value>(dashboard).unwrap()["panels"].is_array());
    for file in [dashboard, rules].map(|file| file.replace('\\', "").replace("=~", "=")) {
        let words = file.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let metrics: Vec<&str> = words.filter(|word| word.starts_with("jobdeck_")).collect();
        assert!(!metrics.is_empty());
        for metric in metrics {
            assert!(served.lines().any(|line| line.split(['{', ' ']).next() == Some(metric)), "{metric}");
        }
        for label in ["status=\"", "event=\""] {
            for value in file.split(label).skip(1).flat_map(|rest| rest.split('"').next().unwrap().split('|'))
            {
                assert!(served.contains(&format!("{label}{value}\"")), "{label}{value}");
            }
        }
    }
}

async fn an_alert_is_posted_once_when_it_fires_and_clears(store: TestStore) {
    let hook = Receiver::start();
    let alert = |name: &str, rule: &str| format!("[alerts.{name}]\nwebhook = {:?}\n{rule}\n", hook.url);
    let config = [
        "public_url = \"https://ops.example.com\"\n[queues.jobs]\n".to_owned(),
        alert("idle", "no_worker = true"),
        alert("late", "backlog_age = \"1s\""),
        alert("failing", "failure_rate = \"50%\"\nmin_attempts = 1"),
    ]
    .concat();
    let servers = [Server::start(&store, &config), Server::start(&store, &config)];
    let posted = |count: usize| {
        let words = |post: Value| {
            assert_eq!(post["content"].as_str().unwrap(), post["text"]);
            ["alert", "state", "url"].map(|key| post[key].as_str().unwrap()).join(" ")
        };
        let mut posts: Vec<String> =
            (0..count).map(|_| words(hook.next().answer("204 No Content", ""))).collect();
        posts.sort();
        posts
    };
    let (ready, failing) = (
        "https://ops.example.com/queues/jobs?status=ready",
        "https://ops.example.com/queues/jobs?search=is%3Afailing",
    );

    servers[0].add(json!({"retryMax": 0}));
    assert_eq!(posted(2), [format!("idle firing {ready}"), format!("late firing {ready}")]);
    let _worker = Server::start(&store, &running("false"));
    assert_eq!(
        posted(3),
        [
            format!("failing firing {failing}"),
            format!("idle cleared {ready}"),
            format!("late cleared {ready}")
        ]
    );
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert!(hook.try_next().is_none());
}

#[test]
fn an_alert_for_a_mistyped_queue_warns() {
    let (store, hook) = (TestStore::sqlite(), Receiver::start());
    let config = format!("[alerts.idle]\nwebhook = {:?}\nqueue = \"jbos\"\nno_worker = true\n", hook.url);
    fs::write(store.folder().join("jobdeck.toml"), config).unwrap();
    let log = store.folder().join("log");
    let mut command = jobdeck(store.folder());
    command.arg("serve").env("RUST_LOG", "warn").stderr(File::create(&log).unwrap());
    let _server = Server::spawn(&mut command);
    eventually(|| fs::read_to_string(&log).unwrap().contains("there is no queue jbos yet").then_some(()));
}

#[test]
fn logs_can_be_json() {
    let store = TestStore::sqlite();
    let log = store.folder().join("log");
    let mut command = jobdeck(store.folder());
    command
        .args(["serve", "--log-format", "json"])
        .env("RUST_LOG", "info")
        .stderr(File::create(&log).unwrap());
    let mut server = Server::spawn(&mut command);
    server.process.signal(Signal::TERM);
    assert!(server.process.wait().success());
    let lines: Vec<Value> =
        fs::read_to_string(log).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "serving" && line["level"] == "INFO"), "{lines:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_images_health_check_follows_the_command() {
    use std::process::{Command, Stdio};
    let store = TestStore::sqlite();
    let server = Server::start(&store, "");
    let listen = format!("--listen={}", server.origin.trim_start_matches("http://"));
    let is_healthy = |arguments: &[&str]| {
        // As tini does, it only has Jobdeck's command line.
        let mut init = Command::new("sh");
        init.args(["-c", "echo started; read -r end", "jobdeck"]).args(arguments);
        let mut init = Process(init.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        std::io::Read::read_exact(init.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let check = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/healthcheck");
        Command::new(check).arg(init.0.id().to_string()).output().unwrap().status.success()
    };
    assert!(is_healthy(&["work"]) && is_healthy(&["serve", &listen]));
    server.process.signal(Signal::KILL);
    eventually(|| (!is_healthy(&[&format!("entry.sh {listen}")])).then_some(()));
}
