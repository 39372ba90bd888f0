//! Remembers which Node workers have taken jobs. They send no heartbeat, so that is the only sign of them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::TimeDelta;
use jobdeck_model::{NodeWorker, QueueName, Time};

use super::pool::Pool;
use crate::Keyspace;

const MOST_WORKERS: usize = 50;
const SAVE_EVERY: TimeDelta = TimeDelta::seconds(3);

/// The Node workers that have been seen, keyed by the queue's name.
pub(super) const SIGHTINGS: Keyspace<Vec<NodeWorker>> = Keyspace::new("node/");

/// When each worker of one queue was last saved.
#[derive(Default)]
pub(super) struct Sightings(HashMap<Arc<str>, Time>);

impl Sightings {
    /// Notes that a Node worker has taken a job. It saves in the background, so that the feed is not held up.
    pub(super) fn note(&mut self, pool: &Arc<Pool>, queue: &QueueName, id: &Arc<str>) {
        let last_seen = pool.clock.now();
        self.0.retain(|_, saved| last_seen - *saved < SAVE_EVERY);
        if self.0.contains_key(id) {
            return;
        }
        self.0.insert(id.clone(), last_seen);
        let (pool, queue, seen) = (pool.clone(), queue.clone(), NodeWorker { id: id.clone(), last_seen });
        tokio::spawn(async move {
            let add = |stored: &mut Option<Vec<NodeWorker>>| {
                *stored = Some(latest_of_each(stored.take().into_iter().flatten().chain([seen.clone()])));
                Ok(())
            };
            if let Err(error) = SIGHTINGS.of(&*pool).update(queue.as_str(), add).await {
                tracing::debug!(%queue, %error, "could not note a Node worker");
            }
        });
    }
}

pub(super) fn latest_of_each(workers: impl Iterator<Item = NodeWorker>) -> Vec<NodeWorker> {
    let mut workers: Vec<NodeWorker> = workers.collect();
    workers.sort_by_key(|worker| Reverse(worker.last_seen));
    let mut known = HashSet::new();
    workers.retain(|worker| known.insert(worker.id.clone()));
    workers.truncate(MOST_WORKERS);
    workers
}
