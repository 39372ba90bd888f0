//! The figures behind the charts. The engine saves them; this reads them, and adds the backlog.

use jobdeck::Queue;
use jobdeck::internals::{QueueContext, history_steps, step_name};
use jobdeck_model::{EventCounts, History, JobEvent, Period, Result, Sample, Waits, time};

pub async fn read(queue: &Queue, period: Period) -> Result<History> {
    let (step, now) = (period.step_seconds(), queue.context().store().now().timestamp());
    let first = now / step - period.seconds() / step + 1;
    let mut samples = vec![Sample::default(); (period.seconds() / step) as usize];
    for (_, stored) in
        history_steps(queue.context(), period).list(&step_name(period, first * step), 1_000_000).await?
    {
        let at = usize::try_from(stored.until / step - first).ok();
        at.and_then(|at| samples.get_mut(at)).into_iter().for_each(|sample| sample.add(&stored.sample));
    }
    let point = |(sample, index): (&Sample, i64)| sample.point(time::from_ms(index * step * 1000));
    Ok(History { step: step.unsigned_abs() * 1000, points: samples.iter().zip(first..).map(point).collect() })
}

/// Whether the queue's backlog may have changed since it was counted. With `by_time` that includes jobs falling due.
pub(crate) fn needs_count(queue: &QueueContext, by_time: bool) -> bool {
    let (version, traffic) = (queue.feed().version(), queue.feed().traffic.lock());
    traffic.may_have_changed || (by_time && version.is_none_or(|version| traffic.drained_at != Some(version)))
}

/// Counts the queue's ready jobs for the history.
pub(crate) async fn count_backlog(queue: &QueueContext) -> Result<()> {
    let (feed, now) = (queue.feed(), queue.store().now());
    feed.traffic.lock().may_have_changed = false;
    let (version, counts) = (feed.version(), queue.store().counts(queue.name(), now).await?);
    let mut traffic = feed.traffic.lock();
    traffic.drained_at = version.filter(|_| counts.waiting == 0);
    feed.observed.lock().count_backlog(traffic.backlog.take_peak(counts.ready), now);
    Ok(())
}

/// Returns how many job events of each kind this process has seen, whichever process caused them.
pub fn event_counts(queue: &Queue) -> EventCounts {
    queue.context().feed().traffic.lock().counts.clone()
}

/// Returns how long jobs had been due at each start that this process has seen, whichever process started them.
pub fn waits(queue: &Queue) -> Waits {
    queue.context().feed().traffic.lock().waits
}

/// Raises a new queue's count of added jobs to its total, since its first jobs may have been added before this process
/// began to follow its feed.
pub async fn count_first_jobs(queue: &Queue) -> Result<()> {
    let traffic = &queue.context().feed().traffic;
    if traffic.lock().starts_late {
        let total = queue.summary().await?.counts.total;
        traffic
            .lock()
            .counts
            .entry(JobEvent::Added)
            .and_modify(|added| *added = total.max(*added))
            .or_insert(total);
    }
    Ok(())
}
