//! The kill test on SQLite: servers that share a file are killed while they add and run jobs, and while one migrates it.
//! `scripts/fault-run` runs it at full size.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use jobdeck::{JobId, Jobdeck, NewJob, Options};
use jobdeck_testkit::TestStore;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{checker, flows};
use crate::support::*;

const SHORT_RUN_KILLS: u64 = 5;
const CONFIG: &str = r#"
heartbeat_limit = "2s"
[queues.jobs]
concurrency = 20
retry_max = 100
retry_delay = 0
command = ["sh", "-c", "echo $JOBDECK_JOB_ID $JOBDECK_ATTEMPT >>runs"]
"#;

fn kills() -> u64 {
    std::env::var("JOBDECK_KILLS").map_or(SHORT_RUN_KILLS, |kills| kills.parse().unwrap())
}

fn assert_whole(store: &TestStore) {
    assert_eq!(store.sql().query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
}

/// Returns the ids that were acknowledged.
fn add_until_killed(server: &Server) -> Vec<JobId> {
    let (batch, mut ids) = (json!(vec![json!({"payload": 1}); 5]).to_string(), Vec::new());
    while let Ok(reply) = server.try_send("POST", JOBS, &[], &batch) {
        let jobs = reply.json();
        let jobs: &Vec<Value> = jobs.as_array().unwrap();
        ids.extend(jobs.iter().map(|job| job["id"].as_str().unwrap().parse::<JobId>().unwrap()));
        sleep(Duration::from_millis(10));
    }
    ids
}

#[tokio::test(flavor = "multi_thread")]
async fn no_kill_loses_a_job_or_gives_an_attempt_two_outcomes() {
    let (store, mut acknowledged) = (TestStore::sqlite(), Vec::new());
    let (config, is_over) = ([CONFIG, flows::CONFIG].concat(), Arc::new(AtomicBool::new(false)));
    let mut survivor = Server::start(&store, &config);
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let flow_producer = tokio::spawn(flows::produce(client.clone(), is_over.clone()));
    for kill in 0..kills() {
        let victim = Server::start(&store, &config);
        scope(|threads| {
            let adder = threads.spawn(|| add_until_killed(&victim));
            sleep(Duration::from_millis(100 + kill * 37 % 200));
            victim.process.signal(Signal::KILL);
            acknowledged.extend(adder.join().unwrap());
        });
        // Now and then nobody is left with the file open, so the next server recovers it from its write-ahead log.
        if kill % 3 == 2 {
            drop((victim, survivor));
            survivor = Server::start(&store, &config);
        }
    }
    is_over.store(true, Ordering::SeqCst);
    let (promised, flows, mut quiet_since) =
        (flow_producer.await.unwrap(), client.queue("flows").await.unwrap(), None);
    while !flows::has_drained(&flows, &mut quiet_since).await {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    flows::assert_kept(&flows, &promised, store.folder()).await;
    let counts =
        eventually(|| Some(survivor.counts()).filter(|counts| counts["completed"] == counts["total"]));

    let queue = client.queue("jobs").await.unwrap();
    let (stored, runs) =
        (queue.find(|_| true).await.unwrap(), fs::read_to_string(store.folder().join("runs")).unwrap());
    println!("{} jobs, {} runs, {} kills", acknowledged.len(), runs.lines().count(), kills());
    assert_eq!(checker::violations(&stored, &acknowledged, &HashSet::new(), &runs), [""; 0]);
    assert!(counts["total"] == stored.len() && !acknowledged.is_empty());
    assert_whole(&store);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_kill_loses_what_is_only_in_the_journal() {
    let store = TestStore::sqlite();
    // A client that reviews the queue would fold its journal.
    let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
    let queue = client.queue("jobs").await.unwrap();
    let in_groups = |count: usize, delay: Duration| {
        let job = |group: usize| NewJob::new(&1).unwrap().group(group.to_string()).delay(delay);
        Vec::from_iter((0..count).map(|group| job(group).retry_max(100).retry_delay(Duration::ZERO)))
    };
    // Only a long queue has a journal.
    let backlog = queue.add_all(in_groups(2000, Duration::from_secs(24 * 60 * 60))).await.unwrap();
    let runs = || fs::read_to_string(store.folder().join("runs")).unwrap_or_default();
    let (mut acknowledged, mut journals_left) = (Vec::new(), 0);
    for kill in 0..kills().min(20) {
        let (victim, earlier_runs) = (Server::start(&store, CONFIG), runs().len());
        acknowledged
            .extend(queue.add_all(in_groups(60, Duration::ZERO)).await.unwrap().iter().map(|job| job.id));
        eventually(|| (runs().len() > earlier_runs).then_some(()));
        sleep(Duration::from_millis(kill * 7 % 30));
        drop(victim);
        let has_journal = "SELECT EXISTS (SELECT 1 FROM journal)";
        journals_left += store.sql().query_row(has_journal, [], |row| row.get::<_, i64>(0)).unwrap();
    }
    println!("{journals_left} kills left a journal");
    assert!(journals_left > 0, "no kill came in time");

    let survivor = Server::start(&store, CONFIG);
    eventually(|| (survivor.counts()["completed"] == acknowledged.len()).then_some(()));
    let stored = queue.find(|job| job.process_count > 0).await.unwrap();
    assert_eq!(checker::violations(&stored, &acknowledged, &HashSet::new(), &runs()), [""; 0]);
    assert_eq!(survivor.counts()["total"], backlog.len() + acknowledged.len());
    assert_whole(&store);
}

#[test]
fn a_kill_cannot_leave_a_migration_half_done() {
    const COPIES: i64 = 5000;
    let store = TestStore::sqlite();
    fs::write(store.folder().join("jobs.db"), include_bytes!("../../fixtures/release-0.1.0/sqlite.db"))
        .unwrap();
    let multiply = format!(
        "CREATE TEMP TABLE copy AS SELECT * FROM jobs WHERE status = 'completed' LIMIT 1;
         CREATE TEMP TABLE keys AS WITH RECURSIVE n(new) AS (SELECT 1001 UNION ALL SELECT new + 1 FROM n LIMIT {COPIES})
             SELECT new, key AS old FROM n, copy;
         INSERT INTO payloads SELECT new, start, json, native FROM keys JOIN payloads ON job = old;
         INSERT INTO log SELECT new, seq, entry, native FROM keys JOIN log ON job = old;
         INSERT INTO jobs SELECT new, queue, format('00000000-0000-4000-8000-%012d', new), name, status, priority,
             date_created, date_enable, date_started, date_finished, timeout, retry_max, retry_delay, retry_count, repeat,
             repeat_delay, process_count, pass_backs, progress, writer, worker, error, log_length, log_bytes, log_dropped,
             early, unique_key, exponential FROM keys, copy"
    );
    store.sql().execute_batch(&multiply).unwrap();
    let look = || {
        let query = "SELECT user_version, (SELECT count(*) FROM jobs) FROM pragma_user_version";
        store.sql().query_row(query, [], |row| <(i64, i64)>::try_from(row)).unwrap()
    };
    let (_, jobs) = look();

    // Each kill comes later than the last, until one is too late.
    let mut cut_short = 0;
    while look() == (2, jobs) {
        let mut command = jobdeck(store.folder());
        command.args(["queues", "--store", &store.url]).env("RUST_LOG", "warn");
        let mut process = Process(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let mut said = BufReader::new(process.0.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("migrating the store")));
        sleep(Duration::from_millis(5 << cut_short));
        drop(process);
        cut_short += 1;
        assert_whole(&store);
    }
    assert!(cut_short > 1, "no kill came in time");
    assert_eq!(look(), (3, jobs));
    let copy = run(&store, "show 00000000-0000-4000-8000-000000006000 --json").json();
    assert_eq!((&copy["status"], messages(&copy).last()), (&json!("completed"), Some(&"completed")));
}
