//! Adds no-op jobs with a 160-byte payload, then drains them at concurrency 100, three times.
//! On RethinkDB it alternates with the fence on.
//!
//!     cargo bench --bench drain -- STORE_URL JOBS

use std::time::Instant;

use jobdeck::{Attempt, BoxError, JobId, Jobdeck, Json, NewJob, QueueOptions};
use serde_json::json;
use tokio::sync::mpsc;

const ROUNDS: usize = 3;
const ADDED_AT_ONCE: usize = 1000;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [url, jobs] = arguments.as_slice() else {
        return Err("give a store's URL and a number of jobs".into());
    };
    let deck = Jobdeck::connect(url).await?;
    for _ in 0..ROUNDS {
        measure(&deck, jobs.parse()?, false).await?;
        if url.starts_with("rethinkdb") {
            measure(&deck, jobs.parse()?, true).await?;
        }
    }
    Ok(())
}

async fn measure(deck: &Jobdeck, jobs: usize, fenced: bool) -> Result<(), BoxError> {
    let name = format!("bench-{}", JobId::random());
    let queue = deck.queue_with(name, QueueOptions::new().fence_node_workers(fenced)).await?;
    let job = |n: usize| {
        NewJob::new(
            &json!({"recipient": format!("user{n}@example.com"), "subject": "Welcome", "body": "x".repeat(100)}),
        )
    };

    let began = Instant::now();
    for first in (0..jobs).step_by(ADDED_AT_ONCE) {
        queue
            .add_all((first..jobs.min(first + ADDED_AT_ONCE)).map(job).collect::<Result<Vec<NewJob>, _>>()?)
            .await?;
    }
    let adding = began.elapsed();

    let (ran, mut runs) = mpsc::unbounded_channel();
    let began = Instant::now();
    let handler = move |_: Attempt<Json>| std::future::ready(ran.send(()).map_err(BoxError::from));
    let worker = queue.worker().concurrency(100).start(handler).await?;
    for _ in 0..jobs {
        runs.recv().await;
    }
    worker.stop().await;
    let draining = began.elapsed();

    let rate = |time: std::time::Duration| jobs as f64 / time.as_secs_f64();
    println!(
        "added {:.0}/s, drained {:.0}/s{}",
        rate(adding),
        rate(draining),
        if fenced { ", fenced" } else { "" }
    );
    Ok(queue.delete().await?)
}
