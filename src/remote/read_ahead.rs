//! The due jobs for a busy worker's next claim, read while that worker runs the jobs of its last one.
//!
//! The invariant is that a claim gets no job ahead of its turn. So the read is given up as soon as the feed or the clock
//! shows a job that may belong before its end. A job that has since been taken only costs a lost claim.

use jobdeck_model::{Event, JobState, Time};
use jobdeck_store::Due;

use crate::context::QueueContext;

pub(super) struct ReadAhead(Due);

impl ReadAhead {
    /// `None` unless `count` jobs are due. After an error the claim reads for itself, and reports it.
    pub(super) async fn read(queue: &QueueContext, count: usize) -> Option<Self> {
        let due = queue.store().due(queue.name(), queue.store().now(), count).await.ok()?;
        (due.jobs.len() == count).then_some(Self(due))
    }

    pub(super) fn is_outdated_by(&self, event: &Event) -> bool {
        let place = |job: &JobState| (job.priority, job.date_enable);
        match event {
            Event::Job(_, job) => {
                job.status.is_pending() && self.0.jobs.last().is_none_or(|last| place(job) <= place(last))
            }
            other => matches!(other, Event::Resync),
        }
    }

    /// The first `count` due jobs, if it has as many and no other has fallen due.
    pub(super) fn first(mut self, count: usize, now: Time) -> Option<Due> {
        self.0.jobs.truncate(count);
        (self.0.jobs.len() == count && self.0.next().is_none_or(|next| now < next)).then_some(self.0)
    }
}
