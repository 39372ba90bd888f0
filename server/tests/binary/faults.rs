//! The fault run: jobs go through three RethinkDB servers and three workers while everything around them breaks.
//! `scripts/fault-run` runs it at full size.

mod checker;
mod flows;
mod kills;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jobdeck::{ErrorKind, JobId, Jobdeck, ListQuery, NewJob, Queue, Status, StatusFilter};
use jobdeck_testkit::{Proxy, RethinkDb, needs_rethinkdb};
use rustix::process::Signal;
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::support::{Process, jobdeck};

const SHORT_RUN_JOBS: usize = 500;
const BATCH: usize = 25;
const BACKLOG: u64 = 200;

/// One job in twenty fails at first, and one in twenty takes a while.
const CONFIG: &str = r#"
heartbeat_limit = "3s"
[queues.jobs]
concurrency = 20
command = ["sh", "-c", """
read -r n; echo $JOBDECK_JOB_ID $JOBDECK_ATTEMPT >>runs
case $((n % 20)).$JOBDECK_ATTEMPT in 0.1) exit 1 ;; 1.*) sleep 1.5 ;; esac"""]
"#;

needs_rethinkdb! {
    fn no_fault_loses_a_job_or_gives_an_attempt_two_outcomes() {
        let jobs = std::env::var("JOBDECK_FAULT_JOBS").map_or(SHORT_RUN_JOBS, |jobs| jobs.parse().unwrap());
        jobdeck_testkit::run_within(Duration::from_secs(400 + jobs as u64 / 10), fault_run(jobs));
    }
}

fn url(ports: impl Iterator<Item = u16>) -> String {
    let hosts: Vec<String> = ports.map(|port| format!("127.0.0.1:{port}")).collect();
    format!("rethinkdb://{}/faults?replicas=3", hosts.join(","))
}

/// A worker process, with a network of its own to each server.
struct Worker {
    process: Option<Process>,
    network: Vec<Proxy>,
}

impl Worker {
    /// Also if it has given up on a store that was away when it started.
    fn keep_running(&mut self, folder: &Path) {
        if self.process.as_mut().is_none_or(|process| process.0.try_wait().unwrap().is_some()) {
            let store = url(self.network.iter().map(|proxy| proxy.port));
            self.process = Some(Process(
                jobdeck(folder).args(["work", "--store", &store]).env("RUST_LOG", "error").spawn().unwrap(),
            ));
        }
    }
}

async fn fault_run(jobs: usize) {
    let (folder, began) = (tempfile::tempdir().unwrap(), Instant::now());
    fs::write(folder.path().join("jobdeck.toml"), [CONFIG, flows::CONFIG].concat()).unwrap();
    let mut cluster = RethinkDb::cluster(3);
    let client = Jobdeck::connect(&url(cluster.iter().map(|server| server.port))).await.unwrap();
    let (queue, flows) = (client.queue("jobs").await.unwrap(), client.queue("flows").await.unwrap());
    let worker = |first: usize| Worker {
        process: None,
        network: (first..first + 3).map(|at| Proxy::to(cluster[at % 3].port)).collect(),
    };
    let mut workers = [0, 1, 2].map(worker);

    // Jobs keep coming until each kind of fault has happened, so that none meets an idle queue.
    let (has_seen_all, is_fed) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    let producer = tokio::spawn(produce(queue.clone(), jobs, has_seen_all.clone(), is_fed.clone()));
    let canceller = tokio::spawn(cancel_some(queue.clone(), is_fed.clone()));
    let flow_producer = tokio::spawn(flows::produce(client, is_fed.clone()));
    let mut faults = 0;
    while !is_fed.load(Ordering::SeqCst) {
        workers.iter_mut().for_each(|worker| worker.keep_running(folder.path()));
        sleep(Duration::from_secs(5)).await;
        let victim = &mut workers[faults % 3];
        match faults % 4 {
            0 => freeze(victim).await,
            1 => victim.process = None,
            2 => cut_off(victim).await,
            _ => kill_primary(&mut cluster).await,
        }
        faults += 1;
        has_seen_all.store(faults >= 4, Ordering::SeqCst);
    }
    let (acknowledged, cancelled) = (producer.await.unwrap(), canceller.await.unwrap());
    let (promised, mut quiet_since) = (flow_producer.await.unwrap(), None);
    while !flows::has_drained(&flows, &mut quiet_since).await
        || queue
            .summary()
            .await
            .map_or(true, |queue| queue.counts.waiting + queue.counts.active + queue.counts.failed > 0)
    {
        workers.iter_mut().for_each(|worker| worker.keep_running(folder.path()));
        sleep(Duration::from_millis(500)).await;
    }
    // Any late outcome has had its chance once the workers have drained.
    for process in workers.iter_mut().filter_map(|worker| worker.process.as_mut()) {
        process.signal(Signal::TERM);
        block_in_place(|| process.wait());
    }

    let stored = queue.find(|_| true).await.unwrap();
    let runs = fs::read_to_string(folder.path().join("runs")).unwrap();
    let reclaimed = stored
        .iter()
        .flat_map(|job| &job.log)
        .filter_map(|entry| entry.error())
        .filter(|error| error.contains("heartbeats"));
    println!(
        "{} jobs, {} runs, {} cancelled, {} attempts reclaimed, {faults} faults, {:.0?}",
        acknowledged.len(),
        runs.lines().count(),
        cancelled.len(),
        reclaimed.count(),
        began.elapsed()
    );
    let violations = checker::violations(&stored, &acknowledged, &cancelled, &runs);
    assert!(
        violations.is_empty(),
        "{} violations, such as {:#?}",
        violations.len(),
        &violations[..violations.len().min(5)]
    );
    assert!(acknowledged.len() >= jobs && !cancelled.is_empty());
    flows::assert_kept(&flows, &promised, folder.path()).await;
}

async fn freeze(worker: &Worker) {
    let process = worker.process.as_ref().unwrap();
    process.signal(Signal::STOP);
    sleep(Duration::from_secs(8)).await;
    process.signal(Signal::CONT);
}

async fn cut_off(worker: &Worker) {
    worker.network.iter().for_each(Proxy::cut);
    sleep(Duration::from_secs(8)).await;
    worker.network.iter().for_each(Proxy::mend);
}

async fn kill_primary(cluster: &mut [RethinkDb]) {
    let status =
        async |server: &RethinkDb| server.reql("faults", |db| db.table("jobs").status()).await.remove(0);
    let primary = status(&cluster[0]).await["shards"][0]["primary_replicas"][0].clone();
    let peers: Vec<u16> = cluster.iter().map(RethinkDb::cluster_port).collect();
    let server = cluster.iter_mut().find(|server| primary == server.name).unwrap();
    server.kill();
    sleep(Duration::from_secs(8)).await;
    block_in_place(|| server.revive(&peers));
    while status(server).await["status"]["all_replicas_ready"] != true {
        sleep(Duration::from_millis(200)).await;
    }
}

/// Returns the ids that were acknowledged. A batch that failed is not sent again, so it promises nothing.
async fn produce(
    queue: Queue,
    jobs: usize,
    has_seen_all: Arc<AtomicBool>,
    is_fed: Arc<AtomicBool>,
) -> Vec<JobId> {
    let mut acknowledged = Vec::new();
    while acknowledged.len() < jobs || !has_seen_all.load(Ordering::SeqCst) {
        if queue.summary().await.is_ok_and(|queue| queue.counts.waiting > BACKLOG) {
            sleep(Duration::from_millis(50)).await;
            continue;
        }
        let batch = (0..BATCH).map(|n| {
            NewJob::new(&(acknowledged.len() + n)).unwrap().retry_max(100).retry_delay(Duration::ZERO)
        });
        match queue.add_all(batch.collect::<Vec<_>>()).await {
            Ok(added) => acknowledged.extend(added.iter().map(|job| job.id)),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
                sleep(Duration::from_millis(200)).await;
            }
        }
    }
    is_fed.store(true, Ordering::SeqCst);
    acknowledged
}

/// Cancels jobs that are running or about to. Returns those whose cancel was acknowledged.
async fn cancel_some(queue: Queue, is_fed: Arc<AtomicBool>) -> HashSet<JobId> {
    let mut cancelled = HashSet::new();
    for filter in [StatusFilter::Only(Status::Active), StatusFilter::Ready].into_iter().cycle() {
        if is_fed.load(Ordering::SeqCst) {
            break;
        }
        let page = queue.list(&ListQuery::new(filter).limit(20)).await.unwrap_or_default();
        if let Some(job) = page.jobs.last() {
            cancelled.extend(queue.cancel(job.id, None).await.map(|job| job.id));
        }
        sleep(Duration::from_millis(200)).await;
    }
    cancelled
}
