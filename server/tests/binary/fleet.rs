//! Several processes on one store.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use jobdeck::dispatch::{RedisDispatch, conformance};
use jobdeck_testkit::{Redis, TestStore, on_both_stores, on_rethinkdb};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    eight_workers_run_each_of_2000_jobs_once,
    servers_see_each_other_live,
    flushing_or_killing_redis_loses_no_job,
);
on_rethinkdb!(a_wrong_clock_starts_nothing_early_and_reclaims_nothing);

const NOTE_RUN: &str = "echo $JOBDECK_JOB_ID >>runs";

fn work(store: &TestStore, script: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Process {
    let file =
        tempfile::Builder::new().suffix(".toml").tempfile_in(store.folder()).unwrap().keep().unwrap().1;
    fs::write(&file, format!("heartbeat_limit = \"6s\"\n{}", running(script))).unwrap();
    let mut command = jobdeck(store.folder());
    adjust(command.args(["work", "--store", &store.url, "--config"]).arg(file).env("RUST_LOG", "error"));
    Process(command.spawn().unwrap())
}

fn add_many(server: &Server, count: usize) {
    assert_eq!(server.post(JOBS, json!(vec![json!({"payload": 1}); count])).status, 201);
}

fn until_completed(server: &Server, count: u64) {
    eventually(|| (server.counts()["completed"].as_u64() >= Some(count)).then_some(()));
}

fn assert_each_ran_once(store: &TestStore, count: usize) {
    let runs = fs::read_to_string(store.folder().join("runs")).unwrap();
    assert_eq!((runs.lines().count(), runs.lines().collect::<HashSet<_>>().len()), (count, count));
}

async fn eight_workers_run_each_of_2000_jobs_once(store: TestStore) {
    let server = Server::start(&store, "[queues.jobs]");
    let _workers: Vec<Process> = (0..8).map(|_| work(&store, NOTE_RUN, |command| command)).collect();
    let client = jobdeck::Jobdeck::connect(&store.url).await.unwrap();
    while client.workers().await.unwrap().len() < 8 {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    for round in 1..=4 {
        add_many(&server, 500);
        until_completed(&server, round * 500 - 250);
    }
    until_completed(&server, 2000);
    assert_each_ran_once(&store, 2000);
}

async fn servers_see_each_other_live(store: TestStore) {
    let working = Server::start(&store, &running("echo ::progress 40; echo $$ >pid; exec sleep 600"));
    let watching = Server::start(&store, "");
    let mut events = watching.events("queue=jobs");
    let job = watching.add(json!({}));
    assert!(events.any(|(_, change)| change["progress"] == 40.0));
    let pid = working.pid_in("pid");
    watching.post(&format!("{job}/cancel"), "");
    eventually(|| (!is_running(&pid)).then_some(()));
}

#[tokio::test]
async fn the_redis_dispatch_conforms() {
    let redis = Redis::start();
    conformance::check(&RedisDispatch::new(&redis.url, "test").unwrap()).await.unwrap();
}

async fn flushing_or_killing_redis_loses_no_job(store: TestStore) {
    let (server, mut redis) = (Server::start(&store, "[queues.jobs]"), Redis::start());
    // Each gate holds the workers while Redis has entries to lose.
    let script = format!("{NOTE_RUN}; while [ -e gate ]; do sleep 0.02; done");
    let _workers =
        [(); 2].map(|()| work(&store, &script, |command| command.args(["--dispatch", &redis.url])));
    let mut total = 0;
    let mut round = |redis: &mut Redis, fault: fn(&mut Redis)| {
        fs::write(store.folder().join("gate"), "").unwrap();
        add_many(&server, 100);
        total += 100;
        eventually(|| (redis.ask("DBSIZE") == ":3").then_some(()));
        fault(redis);
        fs::remove_file(store.folder().join("gate")).unwrap();
        until_completed(&server, total);
    };
    round(&mut redis, |redis| assert_eq!(redis.ask("FLUSHALL"), "+OK"));
    round(&mut redis, Redis::kill);
    redis.revive();
    // They come back to it by themselves.
    eventually(|| {
        add_many(&server, 1);
        total += 1;
        redis.has_run("zadd").then_some(())
    });
    until_completed(&server, total);
    assert_each_ran_once(&store, total as usize);
}

async fn a_wrong_clock_starts_nothing_early_and_reclaims_nothing(store: TestStore) {
    let server = Server::start(&store, "heartbeat_limit = \"6s\"\n[queues.jobs]");
    let preload =
        Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    let preload = String::from_utf8(preload).unwrap();
    let workers = ["+5m", "-5m"].map(|offset| {
        let clock =
            [("LD_PRELOAD", preload.trim()), ("FAKETIME", offset), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")];
        // Long enough for each one's review to judge the other's attempts.
        work(&store, "date +%s; env -u LD_PRELOAD sleep 12", |command| command.envs(clock))
    });
    let delayed = server.add(json!({"delay": "4m"}));
    let jobs: Vec<String> = (0..8).map(|_| server.add(json!({"delay": "2s", "timeout": "1m"}))).collect();
    let date = |value: &Value| jobdeck::input::date(value.as_str().unwrap()).unwrap();
    let mut skews = HashSet::new();
    for job in jobs {
        let job = server.until(&job, "completed");
        let waited = (date(&job["dateStarted"]) - date(&job["dateCreated"])).num_milliseconds();
        assert!(job["processCount"] == 1 && (2000..120_000).contains(&waited), "{job}");
        let own_time: i64 = messages(&job)[2].parse().unwrap();
        skews.insert(((own_time - date(&job["dateStarted"]).timestamp()) as f64 / 300.0).round() as i64);
    }
    assert_eq!(skews, HashSet::from([1, -1]), "both workers ran jobs, with clocks that really were wrong");
    assert_eq!(server.get(&delayed).json()["processCount"], 0);
    drop(workers);
}
