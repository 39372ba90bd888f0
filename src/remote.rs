//! Workers that claim and report over HTTP. Nothing about them is kept in memory, so each call may reach
//! another server.

mod claim;
mod report;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use self::claim::{Claim, Claimed, RemoteJob};
pub use self::report::RemoteReport;
use crate::ledger::digest;
use crate::model::summary::REMOTE;
use crate::model::time;
use crate::{JobState, Jobdeck, Queue, QueueName, Result, WorkerInfo};

/// Names one attempt of a job.
fn token(job: &JobState) -> String {
    format!("{:x}-{}", job.date_started.unwrap_or_default().timestamp_millis(), job.process_count)
}

impl Queue {
    fn remote_id(&self, name: &str) -> Arc<str> {
        let (database, queue) = (self.context().location.database(), self.name());
        let uuid = digest(&format!("{queue}:{name}"));
        format!("{}:{database}:{queue}:{REMOTE}:{uuid}", name.replace(':', "-")).into()
    }

    fn remote_beat_period(&self) -> Duration {
        self.context().options.heartbeat_limit / 10
    }

    /// Any call shows that the worker lives. `slots` is how many jobs it asks for.
    async fn note_remote_worker(&self, id: &Arc<str>, slots: usize) -> Result<()> {
        let now = self.store().now();
        let known = self.store().worker(id).await?.filter(|known| known.is_alive(now));
        let is_fresh = |known: &WorkerInfo| {
            known.concurrency >= slots && time::between(known.date_heartbeat, now) < self.remote_beat_period()
        };
        if known.as_ref().is_some_and(is_fresh) {
            return Ok(());
        }
        let worker = WorkerInfo {
            id: id.clone(),
            queue: self.name().clone(),
            concurrency: known.as_ref().map_or(slots, |known| known.concurrency.max(slots)),
            running: 0,
            date_started: known.map_or(now, |known| known.date_started),
            date_heartbeat: now,
            heartbeat_limit: self.context().options.heartbeat_limit,
        };
        self.store().save_worker(&worker).await
    }
}

impl Jobdeck {
    /// A remote worker does not say how many jobs it holds, but the jobs do.
    pub(crate) async fn count_remote_attempts(&self, workers: &mut [WorkerInfo]) -> Result<()> {
        let served: BTreeSet<QueueName> =
            workers.iter().filter(|worker| worker.is_remote()).map(|worker| worker.queue.clone()).collect();
        for name in served {
            let active = async { self.existing_queue(&name).await?.active_jobs().await };
            let Some(active) = self.unless_away(active).await? else { continue };
            for worker in workers.iter_mut().filter(|worker| worker.is_remote() && worker.queue == name) {
                worker.running = active.iter().filter(|job| job.worker.as_ref() == Some(&worker.id)).count();
                worker.concurrency = worker.concurrency.max(worker.running);
            }
        }
        Ok(())
    }
}
