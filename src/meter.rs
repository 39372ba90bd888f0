//! Counts attempts in memory, by the second, until they are saved.

mod sample;
pub(crate) mod traffic;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use self::sample::Sample;
use self::traffic::Traffic;
use crate::console::NodeWorker;
use crate::lifecycle::{Change, Effect};
use crate::model::time::{self, Time};
use crate::store::lock;
use crate::{JobEvent, JobState, Status};

/// The feed is given this long to bring a second's events.
pub(crate) const FEED_SECONDS: i64 = 2;
/// While the store is away, older seconds than these are given up.
const MOST_SECONDS: usize = 3600;

#[derive(Debug)]
pub(crate) struct Meters {
    /// What this process wrote.
    pub(crate) own: Meter,
    /// What any process can see.
    pub(crate) watched: Meter,
    pub(crate) traffic: Mutex<Traffic>,
    /// Ends this process's own keys.
    pub(crate) source: String,
    /// Held while saving. The second of the last pruning.
    pub(crate) saving: tokio::sync::Mutex<i64>,
}

impl Default for Meters {
    fn default() -> Self {
        let source = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
        Self {
            own: Meter::default(),
            watched: Meter::default(),
            traffic: Mutex::default(),
            source,
            saving: 0.into(),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Meter(Mutex<Counted>);

#[derive(Debug, Default)]
struct Counted {
    seconds: BTreeMap<i64, Sample>,
    /// The last second that was handed out for saving, and so takes no more.
    closed: i64,
    node_workers: HashMap<Arc<str>, Time>,
}

impl Counted {
    fn at(&mut self, time: Time) -> &mut Sample {
        if self.seconds.len() > MOST_SECONDS {
            self.seconds.pop_first();
        }
        self.seconds.entry(time.timestamp().max(self.closed + 1)).or_default()
    }
}

impl Meter {
    /// For changes that have applied.
    pub(crate) fn note_changes<'a>(&self, changes: impl Iterator<Item = &'a Change>, now: Time) {
        let mut counted = lock(&self.0);
        for change in changes {
            let Effect::Update { log, .. } = &change.effect else { continue };
            let Some(entry) = log.first() else { continue };
            if entry.is_claim() && change.guard.status.is_pending() {
                let due = change.guard.date_enable.unwrap_or(entry.date);
                counted.at(now).wait.note(time::between(due, entry.date));
            } else if entry.is_completion() || entry.error().is_some() {
                let sample = counted.at(now);
                *if entry.is_completion() { &mut sample.completed } else { &mut sample.failed } += 1;
                entry.duration.into_iter().for_each(|ms| sample.run.note(Duration::from_millis(ms)));
            }
        }
    }

    pub(crate) fn note_by_node(&self, event: JobEvent, before: &JobState, after: &JobState, now: Time) {
        let Some(started) = after.date_started else { return };
        let is_end = before.status == Status::Active
            && matches!(event, JobEvent::Completed | JobEvent::Failed | JobEvent::Terminated);
        if !is_end && event != JobEvent::Active {
            return;
        }
        // Every watcher reads the same time in the row, unless the worker's clock is too far off to go by.
        let written = after.date_finished.filter(|_| is_end).unwrap_or(started);
        let at = if (now - written).num_seconds().abs() < FEED_SECONDS { written } else { now };
        let mut counted = lock(&self.0);
        if is_end {
            let sample = counted.at(at);
            *if event == JobEvent::Completed { &mut sample.completed } else { &mut sample.failed } += 1;
            sample.run.note(time::between(started, written));
        } else {
            counted.at(at).wait.note(time::between(before.date_enable, started));
            counted.node_workers.insert(after.queue_id.clone(), now);
        }
    }

    pub(crate) fn note_backlog(&self, ready: u64, now: Time) {
        // An idle queue writes nothing.
        if ready > 0 {
            lock(&self.0).at(now).add(&Sample { backlog: ready, ..Sample::default() });
        }
    }

    /// The last second that has anything in it, or `now`'s.
    pub(crate) fn last_second(&self, now: Time) -> i64 {
        lock(&self.0).seconds.keys().next_back().map_or(now.timestamp(), |last| now.timestamp().max(*last))
    }

    pub(crate) fn seconds_until(&self, last: i64) -> Vec<(i64, Sample)> {
        let mut counted = lock(&self.0);
        let seconds: Vec<(i64, Sample)> =
            counted.seconds.range(..=last).map(|(second, sample)| (*second, sample.clone())).collect();
        counted.closed = seconds.last().map_or(counted.closed, |(second, _)| counted.closed.max(*second));
        seconds
    }

    pub(crate) fn forget_until(&self, last: i64) {
        let mut counted = lock(&self.0);
        let saved = last.min(counted.closed);
        counted.seconds.retain(|second, _| *second > saved);
    }

    pub(crate) fn take_node_workers(&self) -> Vec<NodeWorker> {
        lock(&self.0).node_workers.drain().map(|(id, last_seen)| NodeWorker { id, last_seen }).collect()
    }
}
