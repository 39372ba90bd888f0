//! Puts right what workers could not: attempts that died, jobs past their retention, pauses that ran out.
//! Every write is guarded, so any number of processes may review one queue.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::lifecycle::{self, Change, Fault, Stamp};
use crate::model::summary::is_remote;
use crate::model::time;
use crate::queue::WeakQueue;
use crate::store::{QueueRecord, Span};
use crate::{Error, ErrorKind, Event, JobState, Queue, Result, Retention, Status, WorkerInfo, limits};

/// For each status, and for unique keys, in one review, so that a large clear-out does not delay the rest.
const CLEARING_TIME: Duration = Duration::from_secs(1);
const FORGET_WORKERS_AFTER: Duration = Duration::from_secs(600);

/// What one review did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reviewed {
    /// Attempts failed because their worker died or their lease ran out.
    pub failed: usize,
    /// Finished jobs removed by retention.
    pub removed: usize,
}

pub(crate) async fn keep_reviewing(queue: WeakQueue, period: Duration) {
    // While the store or this process was away, workers could not show that they live. They get a
    // heartbeat limit to do so, counted from when the store answers without a gap again.
    let mut in_touch_since = Instant::now();
    let (mut swept_to, mut rest) = (String::new(), period);
    loop {
        let asleep_since = queue.upgrade().map(|queue| queue.store().now());
        sleep(std::mem::replace(&mut rest, period)).await;
        let (Some(queue), Some(asleep_since)) = (queue.upgrade(), asleep_since) else { return };
        let limit = queue.context().options.heartbeat_limit;
        let reviewed = async {
            let record = queue.read_record().await?;
            let has_attempts = record.may_review() && queue.has_active_jobs().await?;
            if has_attempts {
                // Reads can work while writes, and so heartbeats, do not.
                queue.store().try_writing().await?;
            }
            if time::between(asleep_since, queue.store().now()) > period + limit / 2 {
                in_touch_since = Instant::now();
            }
            let reviewed =
                once(&queue, &record, record.may_review() && in_touch_since.elapsed() >= limit).await?;
            // Clearing away goes on without a rest while there is much to clear, or it would fall behind the adding.
            if reviewed.removed + queue.sweep_keys(&mut swept_to, CLEARING_TIME).await? >= limits::PAGE_ROWS {
                rest = Duration::ZERO;
            }
            Ok::<(), Error>(())
        };
        match reviewed.await {
            Err(error) if error.kind() == ErrorKind::Unavailable => in_touch_since = Instant::now(),
            Err(error) if error.kind() != ErrorKind::NotFound => queue.report("review the queue", error),
            _ => {}
        }
    }
}

pub(crate) async fn once(queue: &Queue, record: &QueueRecord, may_fail_attempts: bool) -> Result<Reviewed> {
    if let Some(pause) = record.pause.as_ref().filter(|pause| !pause.holds_at(queue.store().now())) {
        queue.store().end_pause(queue.name(), pause).await?;
    }
    let failed = if may_fail_attempts { fail_dead_attempts(queue).await? } else { 0 };
    let removed = match Retention::of(record) {
        Retention::For(age) => remove_finished(queue, age).await?,
        Retention::Forever => 0,
    };
    let reviewed = Reviewed { failed, removed };
    if reviewed != Reviewed::default() {
        tracing::info!(queue = %queue.name(), failed, removed, "reviewed");
        queue.publish(Event::Reviewed(reviewed));
    }
    Ok(reviewed)
}

async fn apply(queue: &Queue, changes: Vec<Change>) -> Result<usize> {
    if changes.is_empty() {
        return Ok(0);
    }
    Ok(queue.write(queue.batch(changes, None)).await?.iter().flatten().count())
}

async fn fail_dead_attempts(queue: &Queue) -> Result<usize> {
    let active = queue.active_jobs().await?;
    // After the jobs: a worker is on record before its first claim, so none of theirs can be missing.
    let asked_at = queue.store().now();
    let (alive, dead): (Vec<WorkerInfo>, Vec<WorkerInfo>) =
        queue.store().workers().await?.into_iter().partition(|worker| worker.is_alive(asked_at));
    let (stamp, grace) = (queue.stamp(), queue.context().options.lease_grace);
    let failed =
        apply(queue, active.iter().filter_map(|job| verdict(job, &alive, grace, &stamp)).collect()).await?;
    for worker in dead {
        if worker.queue == *queue.name()
            && time::between(worker.date_heartbeat, asked_at) > FORGET_WORKERS_AFTER
        {
            queue.store().remove_worker(&worker.id).await?;
        }
    }
    Ok(failed)
}

fn verdict(job: &JobState, alive: &[WorkerInfo], lease_grace: Duration, stamp: &Stamp) -> Option<Change> {
    let is_dead = |id: &&Arc<str>| alive.iter().all(|worker| worker.id != **id);
    if let Some(worker) = job.worker.as_ref().filter(is_dead) {
        let fault = Fault::new(format!("The worker {worker} stopped sending heartbeats"));
        return Some(lifecycle::fail(job, &fault, stamp));
    }
    if job.worker.as_deref().is_some_and(is_remote) {
        return lifecycle::time_out(job, stamp);
    }
    (time::after(job.date_enable, lease_grace) < stamp.now).then(|| lifecycle::lease_ended(job, stamp))
}

async fn remove_finished(queue: &Queue, age: Duration) -> Result<usize> {
    let stamp = queue.stamp();
    let latest = time::before(stamp.now, age).timestamp_millis();
    let mut removed = 0;
    for status in Status::ALL.into_iter().filter(|status| status.is_finished()) {
        let mut span = Span { keys: -latest..=Span::FAR, ..Span::whole(Some(status)) };
        let began = Instant::now();
        while began.elapsed() < CLEARING_TIME {
            let Some(page) = queue.next_page(&mut span).await? else { break };
            removed += apply(queue, page.iter().map(|job| lifecycle::remove(job, &stamp)).collect()).await?;
        }
    }
    Ok(removed)
}
