//! Stored history: each process counts in memory, and adds its counts to the ledger every few seconds.
//!
//! An attempt is counted by the process that wrote it, under that process's own keys, so once. What no Jobdeck
//! process writes, which is the backlog and the work of Node workers, is seen by every process that watches. They
//! share their keys, and each entry says up to which second it is filled, so that only the first one adds it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::console::{EventCounts, History, NodeWorker, Period};
use crate::meter::{FEED_SECONDS, Meter, Meters, Sample};
use crate::model::time::{self, Time};
use crate::queue::WeakQueue;
use crate::store::lock;
use crate::{ErrorKind, JobEvent, Queue, Result};

const SAVE_EVERY: Duration = Duration::from_secs(3);
const PRUNE_EVERY: i64 = 600;

const WATCHED: &str = "watched";
const MOST_NODE_WORKERS: usize = 50;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// The last second that is in it.
    until: i64,
    sample: Sample,
}

pub(crate) async fn keep_saving(queue: WeakQueue) {
    loop {
        tokio::time::sleep(SAVE_EVERY).await;
        let Some(queue) = queue.upgrade() else { return };
        queue.save_history_until(queue.store().now().timestamp() - 1).await;
    }
}

impl Queue {
    fn history_key(&self, period: Period) -> String {
        format!("h/{}/{}/", self.name(), period as u8)
    }

    fn node_workers_key(&self) -> String {
        format!("node/{}", self.name())
    }

    /// Before a stop, when the second that is under way cannot be waited for.
    pub(crate) async fn save_all_history(&self) {
        self.save_history_until(self.meters().own.last_second(self.store().now())).await;
    }

    /// What cannot be saved stays in the meters for the next time.
    async fn save_history_until(&self, second: i64) {
        let meters = self.meters();
        let mut pruned_at = meters.saving.lock().await;
        let saved = async {
            let has_news = self.save_meter(&meters.own, &meters.source, second).await?
                | self.save_meter(&meters.watched, WATCHED, second - FEED_SECONDS).await?;
            self.save_node_workers(meters.watched.take_node_workers()).await?;
            if has_news && second - *pruned_at > PRUNE_EVERY {
                *pruned_at = second;
                self.prune_history(second).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = saved.await
            && error.kind() != ErrorKind::Unavailable
        {
            self.report("save the queue's history", error);
        }
    }

    async fn save_meter(&self, meter: &Meter, source: &str, until: i64) -> Result<bool> {
        let seconds = meter.seconds_until(until);
        let mut steps: BTreeMap<String, Vec<&(i64, Sample)>> = BTreeMap::new();
        for (counted, period) in
            seconds.iter().flat_map(|counted| Period::ALL.map(|period| (counted, period)))
        {
            let key = format!("{}{}/{source}", self.history_key(period), step_key(period, counted.0));
            steps.entry(key).or_default().push(counted);
        }
        let ledger = self.ledger();
        let add = steps.iter().map(|(key, seconds)| {
            ledger.update(key, move |stored: &mut Option<Stored>| {
                let stored = stored.get_or_insert_default();
                for (second, sample) in seconds {
                    if *second > stored.until {
                        stored.sample.add(sample);
                        stored.until = *second;
                    }
                }
                Ok(())
            })
        });
        try_join_all(add.collect::<Vec<_>>()).await?;
        meter.forget_until(until);
        Ok(!seconds.is_empty())
    }

    async fn prune_history(&self, now: i64) -> Result<()> {
        for period in Period::ALL {
            self.ledger()
                .remove_before(&self.history_key(period), &step_key(period, now - period.seconds()))
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn delete_history(&self) -> Result<()> {
        self.ledger().remove(&self.node_workers_key()).await?;
        self.ledger().remove_after(&format!("h/{}/", self.name()), "").await
    }

    async fn save_node_workers(&self, seen: Vec<NodeWorker>) -> Result<()> {
        if seen.is_empty() {
            return Ok(());
        }
        let merge = |stored: &mut Option<Vec<NodeWorker>>| {
            *stored = Some(latest_of_each(stored.take().into_iter().flatten().chain(seen.clone())));
            Ok(())
        };
        self.ledger().update(&self.node_workers_key(), merge).await
    }

    /// Those that were seen by a watching process and those in `also`, the latest first.
    pub(crate) async fn seen_node_workers(&self, also: Vec<NodeWorker>) -> Result<Vec<NodeWorker>> {
        let stored: Option<Vec<NodeWorker>> = self.ledger().get(&self.node_workers_key()).await?;
        Ok(latest_of_each(stored.into_iter().flatten().chain(also)))
    }

    /// Adds the backlog to the history, if `is_due` or if it may have changed.
    pub(crate) async fn note_backlog(&self, is_due: bool) -> Result<()> {
        let (meters, now): (&Meters, Time) = (self.meters(), self.store().now());
        let is_stirred = std::mem::take(&mut lock(&meters.traffic).is_stirred);
        if is_stirred || is_due {
            let ready = self.store().counts(self.name(), now).await?.ready;
            meters.watched.note_backlog(lock(&meters.traffic).backlog.take_peak(ready), now);
        }
        Ok(())
    }

    /// The job events, of any process, that this one has seen.
    #[doc(hidden)]
    pub fn event_counts(&self) -> EventCounts {
        lock(&self.meters().traffic).counts.clone()
    }

    /// For a new queue, whose first jobs may have been added before this process began to follow it.
    #[doc(hidden)]
    pub async fn count_first_jobs(&self) -> Result<()> {
        if self.store().counts_unfollowed_events() {
            return Ok(());
        }
        let total = self.store().counts(self.name(), self.store().now()).await?.total;
        let counts = &mut lock(&self.meters().traffic).counts;
        counts.insert(JobEvent::Added, total.max(counts.get(&JobEvent::Added).copied().unwrap_or(0)));
        Ok(())
    }

    #[doc(hidden)]
    pub async fn history(&self, period: Period) -> Result<History> {
        let (step, now) = (period.step_seconds(), self.store().now().timestamp());
        let first = now / step - period.seconds() / step + 1;
        let mut samples = vec![Sample::default(); (period.seconds() / step) as usize];
        let after = step_key(period, first * step);
        for (_, stored) in self.ledger().list::<Stored>(&self.history_key(period), &after, 1_000_000).await? {
            let at = usize::try_from(stored.until / step - first).ok();
            at.and_then(|at| samples.get_mut(at)).into_iter().for_each(|sample| sample.add(&stored.sample));
        }
        let point = |(sample, index): (&Sample, i64)| sample.point(time::from_ms(index * step * 1000));
        Ok(History {
            step: step.unsigned_abs() * 1000,
            points: samples.iter().zip(first..).map(point).collect(),
        })
    }
}

fn step_key(period: Period, second: i64) -> String {
    format!("{:09x}", second / period.step_seconds())
}

fn latest_of_each(workers: impl Iterator<Item = NodeWorker>) -> Vec<NodeWorker> {
    let mut workers: Vec<NodeWorker> = workers.collect();
    workers.sort_by_key(|worker| std::cmp::Reverse(worker.last_seen));
    let mut known = std::collections::HashSet::new();
    workers.retain(|worker| known.insert(worker.id.clone()));
    workers.truncate(MOST_NODE_WORKERS);
    workers
}
