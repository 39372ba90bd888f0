//! Fails attempts that will never end by themselves: their worker has died, or their lease has run out.
//!
//! The failure is guarded by the attempt, so a worker that was only slow can record no outcome after it.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Change, Fault, JobState, Result, Stamp, WorkerInfo, lifecycle, summary, time};

use crate::context::QueueContext;
use crate::heartbeats;
use crate::reader::Reader;

const FORGET_WORKERS_AFTER: Duration = Duration::from_secs(600);

/// Fails the attempts that are stuck, and returns how many. It also removes the heartbeats of long-dead workers.
pub(super) async fn rescue(queue: &QueueContext) -> Result<usize> {
    let active = Reader { queue }.active_jobs().await?;
    // Heartbeats are read after the jobs. A worker writes one before its first claim, so a new worker cannot look dead.
    let asked_at = queue.store().now();
    let (alive, dead): (Vec<WorkerInfo>, Vec<WorkerInfo>) =
        heartbeats::all(queue.store()).await?.into_iter().partition(|worker| worker.is_alive(asked_at));
    let (stamp, grace) = (queue.stamp(), queue.connection().options.lease_grace);
    let failed =
        queue.apply(active.iter().filter_map(|job| failure(job, &alive, grace, &stamp)).collect()).await?;
    for worker in dead {
        if worker.queue == *queue.name()
            && time::between(worker.date_heartbeat, asked_at) > FORGET_WORKERS_AFTER
        {
            heartbeats::remove(queue.store(), &worker.id).await?;
        }
    }
    Ok(failed.iter().flatten().count())
}

fn failure(job: &JobState, alive: &[WorkerInfo], lease_grace: Duration, stamp: &Stamp) -> Option<Change> {
    let is_dead = |id: &&Arc<str>| alive.iter().all(|worker| worker.id != **id);
    if let Some(worker) = job.worker.as_ref().filter(is_dead) {
        let fault = Fault::new(format!("The worker {worker} stopped sending heartbeats"));
        return Some(lifecycle::fail(job, &fault, stamp));
    }
    // A local worker times its own attempts out. Nothing does that for a remote one.
    if job.worker.as_deref().is_some_and(summary::is_remote) {
        return lifecycle::time_out(job, stamp);
    }
    (time::after(job.date_enable, lease_grace) < stamp.now).then(|| lifecycle::lease_ended(job, stamp))
}
