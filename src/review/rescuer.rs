//! Fails attempts that will never end by themselves: their worker has died, or their lease has run out.
//!
//! The failure is guarded by the attempt, so a worker that was only slow can record no outcome after it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Change, Fault, JobState, Result, Stamp, lifecycle, summary, time};

use crate::connection::{Chore, Connection};
use crate::context::QueueContext;
use crate::heartbeats;
use crate::reader::Reader;

const FORGET_WORKERS_AFTER: Duration = Duration::from_secs(600);
const FORGET_WORKERS_EVERY: Duration = Duration::from_secs(60);

/// Fails the attempts that are stuck, and returns how many.
pub(super) async fn rescue(queue: &QueueContext) -> Result<usize> {
    let active = Reader { queue }.active_jobs().await?;
    let holders: HashSet<&str> = active.iter().filter_map(|job| job.worker.as_deref()).collect();
    // Heartbeats are read after the jobs. A worker writes one before its first claim, so a new worker cannot look dead.
    let asked_at = queue.store().now();
    let workers = heartbeats::of(queue.store(), &Vec::from_iter(holders)).await?.into_iter();
    let alive: HashSet<Arc<str>> =
        workers.filter(|worker| worker.is_alive(asked_at)).map(|worker| worker.id).collect();
    let (stamp, grace) = (queue.stamp(), queue.connection().options.lease_grace);
    let failed =
        queue.apply(active.iter().filter_map(|job| failure(job, &alive, grace, &stamp)).collect()).await?;
    Ok(failed.iter().flatten().count())
}

/// Removes the heartbeats of every queue's long-dead workers, unless another review in this process has just done so.
pub(super) async fn forget_dead_workers(connection: &Connection) -> Result<()> {
    if !connection.is_turn_to(Chore::ForgetWorkers, FORGET_WORKERS_EVERY) {
        return Ok(());
    }
    let (store, asked_at) = (&*connection.store, connection.store.now());
    for worker in heartbeats::all(store).await? {
        if !worker.is_alive(asked_at) && time::between(worker.date_heartbeat, asked_at) > FORGET_WORKERS_AFTER
        {
            heartbeats::remove(store, &worker.id).await?;
        }
    }
    Ok(())
}

fn failure(
    job: &JobState,
    alive: &HashSet<Arc<str>>,
    lease_grace: Duration,
    stamp: &Stamp,
) -> Option<Change> {
    if let Some(worker) = job.worker.as_ref().filter(|id| !alive.contains(*id)) {
        let fault = Fault::new(format!("The worker {worker} stopped sending heartbeats"));
        return Some(lifecycle::fail(job, &fault, stamp));
    }
    // A local worker times its own attempts out. Nothing does that for a remote one.
    if job.worker.as_deref().is_some_and(summary::is_remote) {
        return lifecycle::time_out(job, stamp);
    }
    (time::after(job.date_enable, lease_grace) < stamp.now).then(|| lifecycle::lease_ended(job, stamp))
}
