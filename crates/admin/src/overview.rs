//! Reads queues' figures, for the overview, the metrics and the alerts.

use std::time::{Duration, Instant};

use jobdeck::{Jobdeck, Queue};
use jobdeck_model::{
    ListQuery, NodeNotices, Period, QueueName, QueueOverview, QueueSummary, Result, StatusFilter, WorkerInfo,
};

use crate::{error_groups, history, node_notices};

const TRENDS_EVERY: Duration = Duration::from_secs(3);

/// Reads every queue's summary, leaving out queues that are gone or unavailable.
pub async fn summaries(client: &Jobdeck) -> Result<Vec<QueueSummary>> {
    let summary = |name: QueueName| {
        client.connection().unless_away(async move { client.existing_queue(name).await?.summary().await })
    };
    let summaries =
        futures::future::try_join_all(client.queue_names().await?.into_iter().map(summary)).await?;
    Ok(summaries.into_iter().flatten().collect())
}

/// The figures of a queue that cost more, and change slowly.
#[derive(Clone)]
pub struct Trends {
    read_at: Instant,
    throughput: Vec<u64>,
    failing_repeats: u64,
    node: NodeNotices,
}

impl Trends {
    async fn read(queue: &Queue) -> Result<Self> {
        let (history, failing_repeats, last_seen) = tokio::try_join!(
            history::read(queue, Period::TenMinutes),
            error_groups::failing_repeats(queue),
            node_notices::last_seen(queue.context())
        )?;
        let mut throughput: Vec<u64> =
            history.points.iter().map(|point| point.completed + point.failed).collect();
        // The last step is dropped: it is still under way, and would always look like a fall in throughput.
        throughput.pop();
        let node = NodeNotices { last_seen, ..NodeNotices::default() };
        Ok(Self { read_at: Instant::now(), throughput, failing_repeats, node })
    }
}

pub enum Reading {
    Figures(Box<(QueueOverview, Trends)>),
    /// The progress of building the queue's indexes. The queue has no figures until they are built.
    Indexing(f64),
}

/// How many of `workers` serve the queue, and how many slots those have.
pub fn capacity(queue: &QueueName, workers: &[WorkerInfo]) -> (usize, usize) {
    let own = workers.iter().filter(|worker| worker.queue == *queue);
    (own.clone().count(), own.map(|worker| worker.concurrency).sum())
}

/// Reads a queue's figures. `trends` come from the previous reading, and are reused while they are fresh.
pub async fn read(
    queue: &Queue,
    has_handler: bool,
    workers: &[WorkerInfo],
    trends: Option<Trends>,
) -> Result<Reading> {
    if let Some(progress) = queue.index_progress().await? {
        return Ok(Reading::Indexing(progress));
    }
    let summary = queue.summary().await?;
    let oldest_ready = match summary.counts.ready {
        0 => None,
        _ => queue
            .list(&ListQuery::new(StatusFilter::Ready).limit(1))
            .await?
            .jobs
            .first()
            .map(|job| job.date_enable),
    };
    let (workers, slots) = capacity(&summary.name, workers);
    let is_stuck = oldest_ready.is_some() && workers == 0 && summary.counts.active == 0;
    let blocker = if is_stuck { node_notices::blocker(queue.context()).await? } else { None };
    let trends = match trends.filter(|trends| trends.read_at.elapsed() < TRENDS_EVERY) {
        Some(trends) => trends,
        None => Trends::read(queue).await?,
    };
    let figures = QueueOverview {
        summary,
        oldest_ready,
        node: NodeNotices { blocker, ..trends.node.clone() },
        failing_repeats: trends.failing_repeats,
        has_handler,
        workers,
        slots,
        throughput: trends.throughput.clone(),
    };
    Ok(Reading::Figures(Box::new((figures, trends))))
}
