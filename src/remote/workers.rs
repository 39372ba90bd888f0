//! A queue's remote workers, as one process serves them.

use std::sync::Arc;

use jobdeck_model::{Actor, JobId, JobState, QueueScope, Result, Stamp, WorkerInfo};

use super::long_polls::{LongPoll, SharedTurns};
use super::presence::Presence;
use super::report::{self, RemoteReport};
use crate::batcher::{Batcher, Inbox};
use crate::context::QueueContext;
use crate::reader::Reader;
use crate::workflows::AddedJobs;

/// What the calls of one queue's remote workers share.
#[derive(Default)]
pub(crate) struct RemoteState {
    pub(super) long_polls: Inbox<LongPoll>,
    pub(super) turns: SharedTurns,
    pub(super) presence: Arc<Presence>,
    reports: Batcher<(JobId, RemoteReport), JobState>,
}

/// The remote workers of one queue.
pub struct RemoteWorkers<'a> {
    pub(crate) queue: &'a QueueContext,
    pub(crate) state: &'a RemoteState,
}

impl RemoteWorkers<'_> {
    /// Applies a report to its job. It fails with a conflict if the attempt no longer holds the job.
    pub async fn report(&self, id: JobId, mut report: RemoteReport) -> Result<JobState> {
        report.check(self.queue)?;
        if report.add.is_empty() {
            return self.apply(id, report).await;
        }
        let (queue, job) =
            (self.queue.acting_as(None), self.queue.store().state(self.queue.name(), id).await?);
        let Some((job, worker)) = job.as_ref().and_then(|job| Some((job, report.holder(job)?))) else {
            return self.apply(id, report).await;
        };
        let stamp = Stamp::new(worker.clone(), queue.store().now());
        let adder = self.as_adder();
        let staged =
            AddedJobs::stage(&adder, job, &report.add, &stamp).await.map_err(|error| error.within("add"))?;
        report.staged = staged.refs();
        let completed = self.apply(id, report).await;
        staged.finish(&queue, completed.is_ok()).await;
        completed
    }

    /// The queue, for an actor who may use just the queues that an attempt's added jobs may name.
    fn as_adder(&self) -> QueueContext {
        let queues = match self.queue.actor() {
            Some(actor) if actor.adds_to_own_queue_only => QueueScope::only(self.queue.name()),
            _ => self.queue.scope().clone(),
        };
        self.queue.acting_as(Some(Arc::new(Actor { queues, ..Actor::default() })))
    }

    async fn apply(&self, id: JobId, report: RemoteReport) -> Result<JobState> {
        let (queue, presence) = (self.queue.acting_as(None), self.state.presence.clone());
        let mut job = self
            .state
            .reports
            .run((id, report), move |reports| report::apply_all(queue.clone(), presence.clone(), reports))
            .await?;
        self.queue.scope().hide_in(&mut job);
        Ok(job)
    }

    /// Fills in how many jobs each of this queue's remote workers holds. They do not report that, so it is counted from
    /// the active jobs.
    pub(crate) async fn count_attempts(&self, workers: &mut [WorkerInfo]) -> Result<()> {
        let active = Reader { queue: self.queue }.active_jobs().await?;
        for worker in
            workers.iter_mut().filter(|worker| worker.is_remote() && worker.queue == *self.queue.name())
        {
            worker.running = active.iter().filter(|job| job.worker.as_ref() == Some(&worker.id)).count();
            worker.concurrency = worker.concurrency.max(worker.running);
        }
        Ok(())
    }
}
