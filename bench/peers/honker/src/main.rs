//! `bench-honker JOBS`: the steps of `../peer.ts` for honker, on a new file in the current folder.

use std::ops::Range;
use std::sync::mpsc::{Sender, channel};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use honker::{Database, EnqueueOpts, QueueOpts};
use serde_json::{Value, json};

const QUEUE: &str = "bench";
const WORKER: &str = "worker";
const CONCURRENCY: i64 = 100;
const ADDED_AT_ONCE: usize = 1000;
const SETTLE: Duration = Duration::from_secs(3);
const START_SAMPLES: usize = 30;
const SAMPLE_GAP: Duration = Duration::from_millis(100);

/// A batch of jobs that the worker has run and acknowledged.
struct Batch {
    jobs: usize,
    started: Instant,
    completed: Instant,
}

fn add(database: &Database, numbers: Range<usize>) -> Result<()> {
    let (queue, transaction) = (database.queue(QUEUE, QueueOpts::default()), database.transaction()?);
    for number in numbers {
        let recipient = format!("user{number}@example.com");
        let payload = json!({"recipient": recipient, "subject": "Welcome", "body": "x".repeat(100)});
        queue.enqueue_tx(&transaction, &payload, EnqueueOpts::default())?;
    }
    Ok(transaction.commit()?)
}

/// The crate has no worker pool. This is the loop that its benchmarks use, with as many jobs claimed at once as
/// the other contestants run at once.
fn work(database: &Database, batches: &Sender<Batch>) -> Result<()> {
    let (queue, updates) = (database.queue(QUEUE, QueueOpts::default()), database.update_events());
    loop {
        let jobs = queue.claim_batch(WORKER, CONCURRENCY)?;
        if jobs.is_empty() {
            updates.recv()?;
            continue;
        }
        let started = Instant::now();
        let ids: Vec<i64> = jobs.iter().map(|job| job.id).collect();
        ensure!(queue.ack_batch(&ids, WORKER)? == ids.len() as i64, "a job was not acknowledged");
        batches.send(Batch { jobs: ids.len(), started, completed: Instant::now() })?;
    }
}

fn measure(jobs: usize) -> Result<Value> {
    let database = Database::open("bench.db")?;
    // honker's own setting is NORMAL, which syncs only at checkpoints. This connection makes all of its writes.
    database.with_conn(|connection| connection.pragma_update(None, "synchronous", "FULL"))?;

    let began = Instant::now();
    for first in (0..jobs).step_by(ADDED_AT_ONCE) {
        add(&database, first..jobs.min(first + ADDED_AT_ONCE))?;
    }
    let adding = began.elapsed();

    let ((sender, batches), shared) = (channel(), database.clone());
    spawn(move || work(&shared, &sender).inspect_err(|error| eprintln!("the worker failed: {error:#}")));
    let Batch { jobs: mut done, started, mut completed } = batches.recv()?;
    while done < jobs {
        let batch = batches.recv()?;
        (done, completed) = (done + batch.jobs, batch.completed);
    }

    sleep(SETTLE);
    let mut waits: Vec<Duration> = Vec::new();
    for number in 0..START_SAMPLES {
        let began = Instant::now();
        add(&database, number..number + 1)?;
        waits.push(batches.recv()?.started - began);
        sleep(SAMPLE_GAP);
    }
    waits.sort_unstable();
    Ok(json!({
        "drainPerS": jobs as f64 / (completed - started).as_secs_f64(),
        "addPerS": jobs as f64 / adding.as_secs_f64(),
        "startP50Ms": waits[START_SAMPLES.div_ceil(2) - 1].as_secs_f64() * 1000.0,
    }))
}

fn main() -> Result<()> {
    let jobs = std::env::args().nth(1).context("usage: bench-honker JOBS")?.parse()?;
    println!("{}", measure(jobs)?);
    Ok(())
}
