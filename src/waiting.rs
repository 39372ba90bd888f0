//! Waits for a job or a workflow to finish.

use std::time::Duration;

use futures::future::select_all;
use jobdeck_model::{
    Error, Event, JobId, JobState, Result, Retention, Time, WorkflowId, WorkflowState, details, lifecycle,
    limits, time,
};
use jobdeck_store::{Events, Store};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::context::QueueContext;
use crate::workflows::{self, Record};

/// How long a hold on a job outlasts the wait, so that the job can still be read.
const MARGIN: Duration = Duration::from_secs(2);
/// A workflow may gain queues whose feeds are not followed, so it is also counted this often.
const COUNT_EVERY: Duration = Duration::from_secs(1);
/// Counting a workflow is followed by a rest that is this many times as long.
const REST_PER_WORK: u32 = 10;

pub(crate) fn check(wait: Duration) -> Result<()> {
    if wait > limits::LONGEST_WAIT {
        return Err(Error::invalid("is longer than the limit of 5 minutes").within("wait"));
    }
    Ok(())
}

/// How long a job must be kept from retention for a wait, if the queue's own retention is too short.
pub(crate) fn hold_for(queue: &QueueContext, wait: Duration) -> Option<Duration> {
    matches!(queue.settings().shortest_retention(), Retention::For(age) if age < MARGIN)
        .then_some(wait + MARGIN)
}

/// Waits for an event that passes the test, or for one which says that any may have been missed.
async fn next_such(events: &mut Events, test: impl Fn(&Event) -> bool) {
    while let Some(event) = events.next().await {
        if test(&event) || matches!(event, Event::Resync | Event::Dropped) {
            return;
        }
    }
    std::future::pending().await
}

/// Returns once the job has finished or the wait is over. Retention leaves the job for a moment longer.
pub(crate) async fn for_job(queue: &QueueContext, id: JobId, wait: Duration) -> Result<()> {
    let (deadline, mut events) = (Instant::now() + wait, queue.events().await);
    let hold: Option<Time> = hold_for(queue, wait).map(|hold| time::after(queue.store().now(), hold));
    loop {
        let job = queue.store().state(queue.name(), id).await?.ok_or_else(|| queue.no_job(id))?;
        let (held_until, stamp) = (details::marks(&job).keep_until, queue.stamp());
        if job.status.is_finished() {
            // A hold that lasts longer is another waiter's.
            if held_until.is_some() && held_until <= hold {
                queue
                    .commit_changes(vec![lifecycle::keep_until(&job, time::after(stamp.now, MARGIN), &stamp)])
                    .await?;
            }
            return Ok(());
        }
        if let Some(hold) = hold.filter(|hold| held_until < Some(*hold)) {
            queue.commit_changes(vec![lifecycle::keep_until(&job, hold, &stamp)]).await?;
            continue;
        }
        let news = next_such(&mut events, |event| match event {
            Event::Job(_, job) => job.id == id && job.status.is_finished(),
            other => matches!(other, Event::Removed(removed) if *removed == id),
        });
        if Instant::now() >= deadline || timeout_at(deadline, news).await.is_err() {
            return Ok(());
        }
    }
}

/// Returns once the workflow is no longer running, or the wait is over.
pub(crate) async fn for_workflow(store: &dyn Store, id: WorkflowId, wait: Duration) -> Result<()> {
    let (deadline, mut feeds) = (Instant::now() + wait, Vec::<Events>::new());
    for queue in &Record::get(store, id).await?.queues {
        feeds.push(store.feed(queue).subscribe());
        store.follow(queue).await;
    }
    loop {
        let began = Instant::now();
        feeds.iter_mut().for_each(|events| while events.try_next().is_some() {});
        if began >= deadline
            || workflows::summary(store, Record::get(store, id).await?).await?.state != WorkflowState::Running
        {
            return Ok(());
        }
        sleep_until(deadline.min(began + began.elapsed() * REST_PER_WORK)).await;
        let is_member =
            |job: &JobState| job.details.workflow.as_ref().is_some_and(|workflow| workflow.id == id);
        let is_end =
            |event: &Event| matches!(event, Event::Job(_, job) if job.status.is_finished() && is_member(job));
        let ends = feeds.iter_mut().map(|events| Box::pin(next_such(events, is_end)));
        // Either an end or the time is a reason to count again.
        let _ = timeout_at(deadline.min(began + COUNT_EVERY), select_all(ends)).await;
    }
}
