//! Counts attempts by the second, until they are saved.

use std::collections::BTreeMap;
use std::time::Duration;

use super::sample::Sample;
use crate::{Change, EventKind, JobEvent, JobState, Status, Time, time};

/// The feed is given this long to bring a second's events.
pub const FEED_SECONDS: i64 = 2;
/// The most seconds that a meter holds. While the store is unavailable, the oldest are dropped beyond this.
const MOST_SECONDS: usize = 3600;

#[derive(Debug, Default)]
pub struct Meter {
    seconds: BTreeMap<i64, Sample>,
    /// The last second that was handed out for saving. What happens in it from now on counts in the next.
    closed: i64,
}

impl Meter {
    fn at(&mut self, time: Time) -> &mut Sample {
        if self.seconds.len() > MOST_SECONDS {
            self.seconds.pop_first();
        }
        self.seconds.entry(time.timestamp().max(self.closed + 1)).or_default()
    }

    fn count_end(&mut self, at: Time, is_success: bool, ran_for: Option<Duration>) {
        let sample = self.at(at);
        *if is_success { &mut sample.completed } else { &mut sample.failed } += 1;
        ran_for.into_iter().for_each(|duration| sample.run.note(duration));
    }

    /// Counts a change that this process has applied.
    pub fn count_change(&mut self, change: &Change, now: Time) {
        let mut events = change.events().iter();
        let Some(event) = events.find(|event| !matches!(event.kind, EventKind::Unblocked)) else { return };
        match event.kind {
            EventKind::Claimed => self.at(now).wait.note(time::between(change.due_since(), event.date)),
            EventKind::Completed { ran_for, .. } => self.count_end(now, true, Some(ran_for)),
            EventKind::Failed { ran_for, .. } => self.count_end(now, false, ran_for),
            EventKind::LeaseEnded(_) => self.count_end(now, false, None),
            _ => {}
        }
    }

    /// Counts a change that another program than Jobdeck has written, from the job's states in the feed.
    pub fn count_observed(&mut self, event: JobEvent, before: &JobState, after: &JobState, now: Time) {
        let Some(started) = after.date_started else { return };
        let is_end = before.status == Status::Active
            && matches!(event, JobEvent::Completed | JobEvent::Failed | JobEvent::Terminated);
        // The job's own time is the same for every observer, so all of them count the event in the same second. That
        // time is ignored if the writer's clock is far off.
        let written = after.date_finished.filter(|_| is_end).unwrap_or(started);
        let at = if (now - written).num_seconds().abs() < FEED_SECONDS { written } else { now };
        if is_end {
            self.count_end(at, event == JobEvent::Completed, Some(time::between(started, written)));
        } else if event == JobEvent::Active {
            self.at(at).wait.note(time::between(before.date_enable, started));
        }
    }

    pub fn count_backlog(&mut self, ready: u64, now: Time) {
        // An idle queue must not cost a write.
        if ready > 0 {
            self.at(now).add(&Sample { backlog: ready, ..Sample::default() });
        }
    }

    /// Returns the last second that has counts, or the second of `now` if that is later.
    pub fn last_second(&self, now: Time) -> i64 {
        self.seconds.keys().next_back().map_or(now.timestamp(), |last| now.timestamp().max(*last))
    }

    /// Hands out the seconds up to `last` for saving. They stay here until they are [forgotten](Self::forget_until).
    pub fn close_until(&mut self, last: i64) -> Vec<(i64, Sample)> {
        let seconds: Vec<(i64, Sample)> =
            self.seconds.range(..=last).map(|(second, sample)| (*second, sample.clone())).collect();
        self.closed = seconds.last().map_or(self.closed, |(second, _)| self.closed.max(*second));
        seconds
    }

    pub fn forget_until(&mut self, last: i64) {
        let saved = last.min(self.closed);
        self.seconds.retain(|second, _| *second > saved);
    }
}
