//! Gathers what bears on a job, so that the model can say why it is where it is.

use jobdeck::Queue;
use jobdeck::internals::living_workers;
use jobdeck_model::{Circumstances, Explanation, JobId, JobState, Period, Result};

use crate::{history, node_notices};

pub async fn explain(queue: &Queue, id: JobId) -> Result<Explanation> {
    let job = queue.log_since(id, u64::MAX).await?.state;
    Ok(Explanation::of(&job, &circumstances(queue, &job).await?, queue.context().store().now()))
}

pub async fn circumstances(queue: &Queue, job: &JobState) -> Result<Circumstances> {
    let (mut around, store) = (Circumstances::default(), queue.context().store());
    if job.status.is_pending() {
        let (summary, workers) = tokio::try_join!(queue.summary(), living_workers(queue.context()))?;
        (around.slots, around.active) =
            (workers.iter().map(|worker| worker.concurrency).sum(), summary.counts.active);
        (around.pause, around.rate_limit) = (summary.pause, summary.rate_limit);
    }
    let (now, may_start) = (store.now(), job.status.is_pending() && around.pause.is_none());
    around.node = node_notices::about(queue.context(), job, may_start && around.slots == 0).await?;
    if may_start && job.is_due(now) {
        around.ahead = store.ahead(job, now, Circumstances::MOST_AHEAD as usize).await?;
        around.rate = history::read(queue, Period::TenMinutes).await?.recent_rate(now);
    }
    Ok(around)
}
