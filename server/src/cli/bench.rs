//! `jobdeck bench`: no-op jobs with a 160-byte payload, with every commit synced, full logs, and finished jobs kept.

mod workflows;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::Args;
use jobdeck::{Attempt, BoxError, JobId, Jobdeck, Json, NewJob, Queue, QueueName, QueueOptions, Worker};
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::sleep;

use super::{Output, Sources};
use crate::config::Config;

const ADDED_AT_ONCE: usize = 1000;
const START_SAMPLES: usize = 30;
const DELAYED_JOBS: u32 = 200;

#[derive(Args)]
pub struct Bench {
    /// How many jobs to add and drain
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    jobs: u32,
    /// How many run at once
    #[arg(long, default_value_t = 100)]
    concurrency: usize,
    /// First fill the queue with this many completed jobs
    #[arg(long, default_value_t = 0, value_name = "JOBS")]
    kept: u32,
    /// First fill the queue with this many jobs that are due tomorrow
    #[arg(long, default_value_t = 0, value_name = "JOBS")]
    scheduled: u32,
    /// Share the jobs among this many groups, which each run one job at a time
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    groups: Option<u32>,
    /// Add the groups' jobs in turn, and not one group after another
    #[arg(long, requires = "groups")]
    interleaved: bool,
    /// Instead, time one job that leads to this many and back to one, and the steps of a chain
    #[arg(long, value_name = "JOBS", value_parser = clap::value_parser!(u32).range(1..=10_000), conflicts_with = "groups")]
    fan_out: Option<u32>,
    /// On RethinkDB, give the table the indexes of one that is shared with rethinkdb-job-queue
    #[arg(long)]
    node_indexes: bool,
    /// Only drain this queue, beside other processes that do, and say when the first and last job started
    #[arg(long, hide = true)]
    join: Option<QueueName>,
}

impl Bench {
    fn group_of(&self, job: usize) -> Option<String> {
        let groups = self.groups? as usize;
        Some(format!(
            "customer {}",
            if self.interleaved { job % groups } else { job * groups / self.jobs as usize }
        ))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    add_per_s: f64,
    drain_per_s: f64,
    start_p50_ms: f64,
    late_p99_ms: f64,
}

/// With no `--store` it uses a new SQLite file in this folder, since a temporary folder may not be on a disk.
/// In any store it works in a queue of its own, which it deletes.
pub async fn run(mut sources: Sources, options: Bench, output: Output) -> Result<()> {
    let scratch = sources.store.is_none().then(|| tempfile::tempdir_in(".")).transpose()?;
    if let Some(folder) = &scratch {
        sources.store = Some(format!("sqlite://{}", folder.path().join("bench.db").display()));
    }
    let client = sources.connect(&Config::default()).await?;
    if let Some(name) = &options.join {
        return join(&client, &client.existing_queue(name).await?, options.concurrency).await;
    }
    let queue = client
        .queue_with(
            format!("bench-{}", JobId::random()),
            QueueOptions::new()
                .node_indexes(options.node_indexes)
                .group_concurrency(options.groups.and(Some(1))),
        )
        .await?;
    let measure_and_print = async {
        if let Some(jobs) = options.fan_out {
            let figures = workflows::measure(&client, &queue, jobs, options.concurrency).await?;
            return output.print(&figures, || figures.to_string());
        }
        let figures = measure(&client, &queue, &options).await?;
        output.print(&figures, || {
            let Figures { add_per_s, drain_per_s, start_p50_ms, late_p99_ms } = figures;
            format!(
                "Bulk add            {add_per_s} jobs/s\nDrain               {drain_per_s} jobs/s\n\
                 Add to start, p50   {start_p50_ms} ms\nLateness, p99       {late_p99_ms} ms"
            )
        })
    };
    let measured = tokio::select! {
        measured = measure_and_print => measured,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    if scratch.is_none() {
        queue.delete().await?;
    }
    measured
}

fn job(number: usize) -> jobdeck::Result<NewJob> {
    NewJob::new(
        &json!({"recipient": format!("user{number}@example.com"), "subject": "Welcome", "body": "x".repeat(100)}),
    )
}

async fn add(
    queue: &Queue,
    jobs: u32,
    delay: Duration,
    group_of: impl Fn(usize) -> Option<String>,
) -> Result<()> {
    let jobs = jobs as usize;
    let new = |number: usize| Ok(group_of(number).into_iter().fold(job(number)?.delay(delay), NewJob::group));
    for first in (0..jobs).step_by(ADDED_AT_ONCE) {
        let batch = (first..jobs.min(first + ADDED_AT_ONCE)).map(new);
        queue.add_all(batch.collect::<Result<Vec<NewJob>>>()?).await?;
    }
    Ok(())
}

/// A worker whose handler does nothing but say when it was called, by this process's clock and by the store's.
struct Probe {
    worker: Worker,
    starts: UnboundedReceiver<(JobId, Instant, DateTime<Utc>)>,
}

impl Probe {
    async fn start(client: &Jobdeck, queue: &Queue, concurrency: usize) -> Result<Self> {
        let ((started, starts), client) = (unbounded_channel(), client.clone());
        let handler = move |job: Attempt<Json>| {
            std::future::ready(started.send((job.id(), Instant::now(), client.now())).map_err(BoxError::from))
        };
        Ok(Self { worker: queue.worker().concurrency(concurrency).start(handler).await?, starts })
    }

    async fn next(&mut self) -> Result<(JobId, Instant, DateTime<Utc>)> {
        self.starts.recv().await.context("the worker has stopped")
    }

    /// From the first start until the last outcome is on disk.
    async fn drain(mut self, jobs: u32) -> Result<Duration> {
        let (_, began, _) = self.next().await?;
        for _ in 1..jobs {
            self.next().await?;
        }
        self.worker.stop().await;
        Ok(began.elapsed())
    }
}

async fn measure(client: &Jobdeck, queue: &Queue, options: &Bench) -> Result<Figures> {
    if options.kept > 0 {
        add(queue, options.kept, Duration::ZERO, |_| None).await?;
        Probe::start(client, queue, 1000).await?.drain(options.kept).await?;
    }
    add(queue, options.scheduled, Duration::from_secs(24 * 60 * 60), |_| None).await?;

    let began = Instant::now();
    add(queue, options.jobs, Duration::ZERO, |number| options.group_of(number)).await?;
    let adding = began.elapsed();
    let draining = Probe::start(client, queue, options.concurrency).await?.drain(options.jobs).await?;

    let mut probe = Probe::start(client, queue, options.concurrency).await?;
    let (start_p50_ms, late_p99_ms) =
        (add_to_start(queue, &mut probe).await?, lateness(queue, &mut probe).await?);
    probe.worker.stop().await;
    let rate = |time: Duration| (f64::from(options.jobs) / time.as_secs_f64()).round();
    Ok(Figures { add_per_s: rate(adding), drain_per_s: rate(draining), start_p50_ms, late_p99_ms })
}

fn percentile_ms(mut times: Vec<Duration>, percent: usize) -> f64 {
    times.sort_unstable();
    times.get((times.len() * percent).div_ceil(100) - 1).map_or(0.0, |time| time.as_micros() as f64 / 1000.0)
}

async fn add_to_start(queue: &Queue, probe: &mut Probe) -> Result<f64> {
    let mut times: Vec<Duration> = Vec::new();
    for number in 0..START_SAMPLES {
        sleep(Duration::from_millis(100)).await;
        let began = Instant::now();
        queue.add(job(number)?).await?;
        times.push(probe.next().await?.1 - began);
    }
    Ok(percentile_ms(times, 50))
}

/// Measures how late jobs start, when they fall due 17 ms apart.
async fn lateness(queue: &Queue, probe: &mut Probe) -> Result<f64> {
    let delayed = |number: u32| {
        Ok(job(number as usize)?.delay(Duration::from_secs(1) + Duration::from_millis(17) * number))
    };
    let added = queue.add_all((0..DELAYED_JOBS).map(delayed).collect::<Result<Vec<NewJob>>>()?).await?;
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..DELAYED_JOBS {
        let (id, _, started) = probe.next().await?;
        let due = added.iter().find(|job| job.id == id).context("a job ran twice")?.date_enable;
        times.push((started - due).to_std().context("a job started early")?);
    }
    Ok(percentile_ms(times, 99))
}

/// Ends two seconds after its last job.
async fn join(client: &Jobdeck, queue: &Queue, concurrency: usize) -> Result<()> {
    let mut probe = Probe::start(client, queue, concurrency).await?;
    println!("ready");
    let (_, _, first) = probe.next().await?;
    let (mut jobs, mut last) = (1, first);
    while let Ok(next) = tokio::time::timeout(Duration::from_secs(2), probe.next()).await {
        (jobs, last) = (jobs + 1, next?.2);
    }
    probe.worker.stop().await;
    // A claim that was under way is still run.
    while let Ok((_, _, started)) = probe.starts.try_recv() {
        (jobs, last) = (jobs + 1, started);
    }
    println!(
        "{}",
        json!({"jobs": jobs, "firstMs": first.timestamp_millis(), "lastMs": last.timestamp_millis()})
    );
    Ok(())
}
