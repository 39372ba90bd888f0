//! Actions on the whole queue.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;

use super::Queue;
use crate::model::input::{self, checked_duration};
use crate::model::{time, words};
use crate::store::lock;
use crate::worker::{Control, check_concurrency};
use crate::{Event, Pause, Result, Reviewed, review};

impl Queue {
    /// Stops every worker in every process from starting jobs, also ones that start later. Running jobs go on.
    /// The pause ends at [`resume`](Self::resume), or by itself after `length`.
    pub async fn pause(&self, reason: Option<&str>, length: Option<Duration>) -> Result<Pause> {
        let length = length.map(checked_duration).transpose().map_err(|error| error.within("for"))?;
        let since = self.store().now();

        let pause = Pause {
            since,
            until: length.map(|length| time::after(since, length)),
            reason: input::reason(reason),
            by: self.actor().and_then(|actor| actor.name.clone()),
        };
        self.store().set_pause(self.name(), Some(&pause)).await?;
        let for_how_long = length.map(|length| format!(" for {}", words::exact_duration(length)));
        self.because(reason)
            .audit(format!("Paused the queue{}", for_how_long.unwrap_or_default()), None)
            .await;
        Ok(pause)
    }

    /// Ends a [`pause`](Self::pause).
    pub async fn resume(&self) -> Result<()> {
        self.store().set_pause(self.name(), None).await?;
        self.audit("Resumed the queue", None).await;
        Ok(())
    }

    /// The pause that is in force.
    pub async fn current_pause(&self) -> Result<Option<Pause>> {
        Ok(self.read_record().await?.pause.filter(|pause| pause.holds_at(self.store().now())))
    }

    /// Sets how many jobs each worker runs at once, in every process and whatever it was started with, until this
    /// is called with `None`. Other processes follow at their next review. Lowering it interrupts no job.
    pub async fn set_concurrency(&self, jobs: Option<usize>) -> Result<()> {
        jobs.map(check_concurrency).transpose()?;
        self.store().set_concurrency(self.name(), jobs).await?;
        let to = jobs.map_or_else(|| "each worker's own".to_owned(), |jobs| jobs.to_string());
        self.audit(format!("Set the concurrency to {to}"), None).await;
        self.read_record().await.map(drop)
    }

    /// Reviews the queue now: fails attempts whose worker died or whose lease ran out, and applies retention.
    /// An open queue does this by itself every few seconds.
    pub async fn review(&self) -> Result<Reviewed> {
        review::once(self, &self.read_record().await?, true).await
    }

    /// Removes every job, and says how many.
    pub async fn reset(&self) -> Result<u64> {
        let removed = self.store().clear(self.name()).await?;
        self.publish(Event::Reset);
        Ok(removed)
    }

    /// [Stops](crate::Worker::stop) the queue's workers in this process, and waits for them.
    pub async fn stop(&self) {
        join_all(self.own_workers().iter().map(|worker| worker.stop(None))).await;
        self.save_all_history().await;
    }

    /// Stops the queue's workers in this process, then deletes it with all its jobs.
    pub async fn delete(self) -> Result<()> {
        self.stop().await;
        let redact = self.store().queue_record(self.name()).await?.redact;
        self.store().drop_queue(self.name()).await?;
        // A running server would otherwise show the secrets of the next job that is added.
        if !redact.is_empty() {
            self.store().set_redact(self.name(), &redact).await?;
        }
        self.0.dropped.store(true, Ordering::Relaxed);
        self.delete_history().await?;
        self.publish(Event::Dropped);
        Ok(())
    }

    pub(super) fn own_workers(&self) -> Vec<Arc<Control>> {
        lock(&self.0.workers).iter().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn enlist(&self, worker: &Arc<Control>) {
        let mut workers = lock(&self.0.workers);
        workers.retain(|worker| worker.strong_count() > 0);
        workers.push(Arc::downgrade(worker));
        worker.impose(lock(&self.0.record).concurrency);
    }
}
