//! The review, which every process runs for each queue that it has open. It ends a pause that has run out, runs the
//! [`rescuer`] and the [`pruner`], and repairs what a crash left of workflows and blocked jobs.
//!
//! Every write is guarded, so any number of processes may review one queue. The danger is another: after an outage
//! every heartbeat looks lapsed, because no worker could send one. So the rescuer runs only once this process has been
//! in touch with the store for a whole heartbeat limit.
//!
//! An idle queue costs no read of its own. Once a review has left nothing to watch, the next ones are skipped for as long
//! as the feed is silent and the settings stay the same.

mod pruner;
mod rescuer;

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{ErrorKind, Event, QueueSettings, Result, Reviewed, Time, limits, time};
use tokio::time::Instant;

use self::pruner::{CLEARING_TIME, Pruner};
use crate::connection::{Chore, Phase};
use crate::context::{QueueContext, WeakContext};
use crate::dependencies::Sweep;
use crate::reader::Reader;
use crate::reservations::Reservations;
use crate::{heartbeats, rate_limiter, workflows};

/// Jobs in an idle queue still grow old, so it is reviewed this often, or this many times within its retention.
const IDLE_REVIEW_EVERY: Duration = Duration::from_secs(300);
const IDLE_REVIEWS_PER_RETENTION: u32 = 20;

pub(crate) async fn keep_reviewing(queue: WeakContext, phase: Phase, period: Duration) {
    let mut reviewer = Reviewer {
        period,
        in_touch_since: Instant::now(),
        swept_to: String::new(),
        rates_swept_to: String::new(),
        blocked: Sweep::default(),
        pruner: Pruner::default(),
        idle: None,
    };
    let mut is_behind = false;
    loop {
        let asleep =
            queue.upgrade().map(|queue| (queue.store().now(), queue.connection().tick_in(phase, period)));
        let Some((asleep_since, tick)) = asleep else { return };
        // While much is left to remove, the next review starts at once, or it would fall behind the producers.
        if !std::mem::take(&mut is_behind) {
            tick.await;
        }
        let Some(queue) = queue.upgrade() else { return };
        match reviewer.review(&queue, asleep_since).await {
            Ok(removed) => is_behind = removed >= limits::PAGE_ROWS,
            Err(error) if error.kind() == ErrorKind::Unavailable => reviewer.in_touch_since = Instant::now(),
            Err(error) if error.kind() != ErrorKind::NotFound => queue.report("review the queue", error),
            Err(_) => {}
        }
    }
}

struct Reviewer {
    period: Duration,
    in_touch_since: Instant,
    /// How far the sweep of reservations has got.
    swept_to: String,
    /// The same for the groups' recent starts.
    rates_swept_to: String,
    blocked: Sweep,
    pruner: Pruner,
    idle: Option<Idle>,
}

/// How things stood at a review that left nothing to watch.
struct Idle {
    feed_version: u64,
    settings: Arc<QueueSettings>,
    until: Instant,
}

impl Reviewer {
    /// Returns how many jobs and reservations it removed.
    async fn review(&mut self, queue: &QueueContext, asleep_since: Time) -> Result<usize> {
        if queue.connection().is_turn_to(Chore::RepairStaged, self.period / 2)
            && let Err(error) = workflows::repair(queue).await
            && error.kind() != ErrorKind::Unavailable
        {
            queue.report("store staged jobs", error);
        }
        if self.is_still_idle(queue).await? {
            self.note_any_gap(queue, asleep_since);
            return Ok(0);
        }
        self.idle = None;
        // The version is read first, so that whatever happens during the review brings on another.
        let (feed_version, settings) = (queue.feed().version(), queue.read_settings().await?);
        if queue.connection().presets.read().of(queue.name()).is_missing_from(&settings) {
            return Box::pin(queue.apply_preset_if_there()).await.map(|()| 0);
        }
        let has_attempts = settings.may_rescue() && Reader { queue }.has_active_jobs().await?;
        if has_attempts {
            // Reads can work while writes, and so heartbeats, do not.
            heartbeats::check_writes(queue.store()).await?;
        }
        self.note_any_gap(queue, asleep_since);
        let is_in_touch = self.in_touch_since.elapsed() >= queue.connection().options.heartbeat_limit;
        let reviewed = once(queue, &settings, has_attempts && is_in_touch, &mut self.pruner).await?;
        self.blocked.go_on(queue, CLEARING_TIME).await?;
        rate_limiter::sweep_groups(queue, &mut self.rates_swept_to).await?;
        let removed =
            reviewed.removed + Reservations { queue }.sweep(&mut self.swept_to, CLEARING_TIME).await?;
        rescuer::forget_dead_workers(queue.connection()).await?;

        let has_nothing_to_watch = !has_attempts
            && removed == 0
            && self.swept_to.is_empty()
            && self.rates_swept_to.is_empty()
            && self.blocked.is_idle()
            && !self.pruner.has_spared_any;
        let ages = settings.retention_ages().filter(|age| !age.is_zero());
        let rest = ages.map(|age| age / IDLE_REVIEWS_PER_RETENTION).fold(IDLE_REVIEW_EVERY, Duration::min);
        self.idle = feed_version.filter(|_| has_nothing_to_watch).map(|feed_version| Idle {
            feed_version,
            settings,
            until: Instant::now() + rest,
        });
        Ok(removed)
    }

    async fn is_still_idle(&self, queue: &QueueContext) -> Result<bool> {
        let Some(Idle { feed_version, settings, until }) = &self.idle else { return Ok(false) };
        let is_silent = queue.feed().version() == Some(*feed_version) && queue.settings() == *settings;
        if !is_silent || Instant::now() >= *until || has_run_out(settings, queue.store().now()) {
            return Ok(false);
        }
        match queue.connection().had_settings(queue.name(), settings, self.period / 2).await {
            // Another queue's settings are damaged, which is no matter for this one.
            Err(error) if error.kind() != ErrorKind::Unavailable => Ok(false),
            is_same => is_same,
        }
    }

    /// A process that was frozen, or waited long for the store, has not been in touch.
    fn note_any_gap(&mut self, queue: &QueueContext, asleep_since: Time) {
        let longest = self.period + queue.connection().options.heartbeat_limit / 2;
        if time::between(asleep_since, queue.store().now()) > longest {
            self.in_touch_since = Instant::now();
        }
    }
}

fn has_run_out(settings: &QueueSettings, now: Time) -> bool {
    settings.pause.is_some() && settings.pause_at(now).is_none()
}

/// A review that someone has asked for, which waits for nothing.
pub(crate) async fn in_full(queue: &QueueContext) -> Result<Reviewed> {
    workflows::repair(queue).await?;
    let reviewed = once(queue, &*queue.read_settings().await?, true, &mut Pruner::default()).await?;
    Sweep::default().go_on(queue, Duration::MAX).await.map(|()| reviewed)
}

async fn once(
    queue: &QueueContext,
    settings: &QueueSettings,
    rescues: bool,
    pruner: &mut Pruner,
) -> Result<Reviewed> {
    let now = queue.store().now();
    if has_run_out(settings, now) {
        end_pause(queue, now).await?;
    }
    let mut reviewed = Reviewed::default();
    reviewed.failed = if rescues { rescuer::rescue(queue).await? } else { 0 };
    reviewed.removed = pruner.prune(queue, settings).await?;
    if reviewed != Reviewed::default() {
        tracing::info!(queue = %queue.name(), failed = reviewed.failed, removed = reviewed.removed, "reviewed");
        queue.publish(Event::Reviewed(reviewed));
    }
    Ok(reviewed)
}

/// Someone may have paused the queue anew since its settings were read, so the pause is judged again inside the update.
async fn end_pause(queue: &QueueContext, now: Time) -> Result<()> {
    let end = |settings: &mut QueueSettings| {
        if has_run_out(settings, now) {
            settings.set_pause(None, now);
        }
    };
    queue.update_settings(end).await
}

#[cfg(test)]
mod tests {
    use jobdeck_testkit::{TestStore, on_both_stores};

    use super::*;
    use crate::{Jobdeck, Options};

    on_both_stores!(ending_a_pause_spares_a_newer_one);

    async fn ending_a_pause_spares_a_newer_one(store: TestStore) {
        let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
        let queue = client.queue("jobs").await.unwrap();
        queue.pause(None, Some(Duration::ZERO)).await.unwrap();
        let ran_out = queue.context.settings();
        let newer = queue.pause(Some("outage"), Some(Duration::from_secs(3600))).await.unwrap();
        once(&queue.context, &ran_out, false, &mut Pruner::default()).await.unwrap();
        assert_eq!(queue.current_pause().await.unwrap().as_ref(), Some(&newer));

        let mut events = queue.events().await;
        end_pause(&queue.context, newer.until.unwrap()).await.unwrap();
        assert_eq!(queue.context.settings().pause, None);
        while !matches!(events.next().await.unwrap(), Event::Resumed) {}
    }
}
