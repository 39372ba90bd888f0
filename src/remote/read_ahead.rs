//! The due jobs for a busy worker's next claim, read while that worker runs the jobs of its last one.
//!
//! The read is given up as soon as the feed or the clock shows a job that may belong before its end. So the claim keeps to
//! claim order as far as the feed is up to date, like a local worker's. A job that has since been taken only costs a
//! lost claim.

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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jobdeck_model::{JobEvent, JobId, Priority, Status, job, time};

    use super::*;

    fn due_at(ms: i64) -> JobState {
        job::new_state(JobId::random(), "q".parse().unwrap(), time::from_ms(ms), "test".into())
    }

    /// Two jobs, with one of a higher priority falling due at 100 ms.
    fn ahead() -> ReadAhead {
        let unread_from = Some(time::from_ms(100));
        ReadAhead(Due { jobs: vec![due_at(10), due_at(20)], unread_from, ..Due::default() })
    }

    #[test]
    fn it_serves_a_claim_only_with_enough_jobs_and_until_another_falls_due() {
        let served = |count, now| ahead().first(count, time::from_ms(now)).map(|due| due.jobs.len());
        assert_eq!(
            [served(1, 99), served(2, 99), served(3, 99), served(2, 100)],
            [Some(1), Some(2), None, None]
        );
    }

    #[test]
    fn only_a_resync_or_a_pending_job_before_its_end_outdates_it() {
        let outdates = |ms, priority, status| {
            let mut job = due_at(ms);
            (job.priority, job.status) = (priority, status);
            ahead().is_outdated_by(&Event::Job(JobEvent::Updated, Arc::new(job)))
        };
        assert!(ahead().is_outdated_by(&Event::Resync));
        assert!(
            outdates(15, Priority::Normal, Status::Failed) && outdates(30, Priority::High, Status::Waiting)
        );
        assert!(
            !outdates(30, Priority::Normal, Status::Waiting) && !outdates(5, Priority::High, Status::Active)
        );
    }
}
