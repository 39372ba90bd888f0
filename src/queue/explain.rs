//! Gathers what bears on a job.

use super::Queue;
use crate::console::{Circumstances, Explanation, NodeWorker, Period};
use crate::model::time::Time;
use crate::store::{Location, Span};
use crate::{JobId, JobState, LogEntry, Result, Status};

/// How many of the latest jobs of a status are looked at for signs of Node workers.
const LATEST_JOBS: usize = 20;
/// How far back a log is read for a cancel.
const LATEST_ENTRIES: u64 = 200;

#[doc(hidden)]
impl Queue {
    pub async fn explain(&self, id: JobId) -> Result<Explanation> {
        let job = self.log_since(id, u64::MAX).await?.state;
        Ok(Explanation::of(&job, &self.circumstances(&job).await?, self.store().now()))
    }

    pub async fn circumstances(&self, job: &JobState) -> Result<Circumstances> {
        let mut around = Circumstances::default();
        if self.is_shared_with_node() && job.status != Status::Cancelled && job.process_count > 0 {
            let tail = self.log_since(job.id, job.revision.saturating_sub(LATEST_ENTRIES)).await?;
            around.overwritten_cancel = overwritten_cancel(&tail.entries);
        }
        if !job.status.is_pending() {
            return Ok(around);
        }
        let (summary, workers) = tokio::try_join!(self.summary(), self.store().workers())?;
        let now = self.store().now();
        let own = workers.iter().filter(|worker| worker.queue == summary.name && worker.is_alive(now));
        (around.slots, around.active) = (own.map(|worker| worker.concurrency).sum(), summary.counts.active);
        (around.pause, around.rate_limit) = (summary.pause, summary.rate_limit);
        if around.slots == 0 && around.pause.is_none() {
            around.node_last_seen = self.node_workers().await?.first().map(|worker| worker.last_seen);
            around.node_is_busy =
                self.latest_by_node(Status::Active).await?.iter().any(|job| job.date_enable > now);
            around.node_blocker = self.node_blocker().await?.filter(|_| !around.node_is_busy);
        }
        if job.is_due(now) && around.pause.is_none() {
            around.ahead = self.store().ahead(job, now, Circumstances::MOST_AHEAD as usize).await?;
            around.rate = self.history(Period::TenMinutes).await?.recent_rate(now);
        }
        Ok(around)
    }

    /// A job that is not due, and stands before the due ones in rethinkdb-job-queue's order.
    /// Its workers look at no more jobs than they have free slots, so such jobs can block them. Jobdeck's do not.
    pub async fn node_blocker(&self) -> Result<Option<JobState>> {
        let now = self.store().now();
        let Some(first) = self.store().first_if_early(self.name(), now).await? else { return Ok(None) };
        Ok((!self.store().due(self.name(), now, 1).await?.jobs.is_empty()).then_some(first))
    }

    /// The Node workers that have been seen to take a job, the latest first.
    pub async fn node_workers(&self) -> Result<Vec<NodeWorker>> {
        if !self.is_shared_with_node() {
            return Ok(Vec::new());
        }
        // The jobs themselves show those that worked while no server was watching.
        let mut in_jobs = Vec::new();
        for status in [Status::Active, Status::Completed, Status::Terminated] {
            let jobs = self.latest_by_node(status).await?.into_iter();
            in_jobs.extend(
                jobs.filter_map(|job| Some(NodeWorker { last_seen: job.date_started?, id: job.queue_id })),
            );
        }
        self.seen_node_workers(in_jobs).await
    }

    fn is_shared_with_node(&self) -> bool {
        matches!(self.context().location, Location::RethinkDb(_))
    }

    /// Jobdeck signs its attempts, and Node does not.
    async fn latest_by_node(&self, status: Status) -> Result<Vec<JobState>> {
        if !self.is_shared_with_node() {
            return Ok(Vec::new());
        }
        let rows = self.store().list(self.name(), &Span::whole(Some(status)), LATEST_JOBS).await?;
        Ok(rows.into_iter().map(|(_, job)| job.state).filter(|job| job.worker.is_none()).collect())
    }
}

/// When the job was cancelled, if it has not been retried since. It is known not to be cancelled now.
fn overwritten_cancel(log: &[LogEntry]) -> Option<Time> {
    let since_retry = log.iter().rev().take_while(|entry| !entry.is_retry());
    since_retry.filter(|entry| entry.status == Some(Status::Cancelled)).last().map(|entry| entry.date)
}
