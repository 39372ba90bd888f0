//! Holds a queue, and each of its groups, to a rate limit, through lists of recent starts that all processes share.
//!
//! A worker adds its starts to the list before it claims, and takes back those that it did not get. So two workers can
//! never both use the last of the limit, and one that dies in between only makes the queue a little slower.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::names::digest;
use jobdeck_model::{RateLimit, Result, Time, time};
use jobdeck_store::Keyspace;
use jobdeck_store::retry::until_answered;
use serde::{Deserialize, Serialize};

use crate::context::QueueContext;

/// Each queue's recent starts, keyed by the queue's name, and each group's, keyed by the digests of both names.
const STARTS: Keyspace<Starts> = Keyspace::new("rate/");
/// Starts in the same hundredth of the period count as made at the latest of them, which keeps the list short.
const SLOTS: i64 = 100;
const SWEPT_AT_ONCE: usize = 5000;

/// Times in milliseconds, the oldest first, each with how many attempts started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Starts(Vec<(i64, usize)>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Allowance {
    /// The key of the list.
    list: String,
    pub(crate) jobs: usize,
    /// When the limit will allow more, if `jobs` is fewer than were asked for.
    pub(crate) more_at: Option<Time>,
    /// The time slot that these starts were counted in, in milliseconds. `None` if they were not counted.
    slot: Option<(i64, i64)>,
}

impl Starts {
    fn take(&mut self, wanted: usize, limit: RateLimit, now: i64) -> Allowance {
        let period = time::ms(limit.per);
        self.0.retain(|(at, _)| now - at < period);
        let used: usize = self.0.iter().map(|(_, jobs)| jobs).sum();
        let (jobs, slot) = (wanted.min((limit.jobs as usize).saturating_sub(used)), (period / SLOTS).max(1));
        match self.0.last_mut() {
            _ if jobs == 0 => {}
            Some((at, started)) if *at / slot >= now / slot => {
                (*at, *started) = (now.max(*at), *started + jobs)
            }
            _ => self.0.push((now, jobs)),
        }
        let more_at = self.0.first().filter(|_| jobs < wanted).map(|(at, _)| time::from_ms(at + period));
        let slot = self.0.last().map(|(at, _)| (at / slot * slot, (at / slot + 1) * slot));
        Allowance { list: String::new(), jobs, more_at, slot }
    }

    /// Takes unused starts back, but only from the slot that counted them. If that has expired, the others hold real
    /// starts, which must stay.
    fn give_back(&mut self, unused: usize, (from, until): (i64, i64)) {
        let own = self.0.iter_mut().find(|(at, jobs)| (from..until).contains(at) && *jobs >= unused);
        own.into_iter().for_each(|(_, jobs)| *jobs -= unused);
    }
}

async fn change_starts<R>(
    queue: &QueueContext,
    list: &str,
    mut change: impl FnMut(&mut Starts) -> R,
) -> Result<R> {
    let change = |starts: &mut Option<Starts>| Ok(change(starts.get_or_insert_default()));
    STARTS.of(queue.store().kv()).update(list, change).await
}

fn list_of_group(queue: &QueueContext, group: &str) -> String {
    format!("{}/{}", digest(queue.name().as_str()), digest(group))
}

/// When the group's limit next allows a start, if it allows none now.
pub(crate) async fn group_limited_until(queue: &QueueContext, group: &str) -> Result<Option<Time>> {
    let Some(limit) = queue.read_settings().await?.groups.rate_limit else { return Ok(None) };
    let starts = STARTS.of(queue.store().kv()).get(&list_of_group(queue, group)).await?;
    Ok(starts.and_then(|mut starts| starts.take(1, limit, queue.store().now().timestamp_millis()).more_at))
}

/// Removes the groups' lists in one page that hold no recent start. It moves `cursor` past the page, or back to the start.
pub(crate) async fn sweep_groups(queue: &QueueContext, cursor: &mut String) -> Result<()> {
    let settings = queue.settings();
    if !settings.groups.is_used {
        return Ok(());
    }
    let (lists, period) = (
        STARTS.of(queue.store().kv()).under(digest(queue.name().as_str())),
        settings.groups.rate_limit.map(|limit| limit.per),
    );
    let oldest = time::before(queue.store().now(), period.unwrap_or_default()).timestamp_millis();
    let page: Vec<(String, Starts)> = lists.list(cursor, SWEPT_AT_ONCE).await?;
    *cursor = page.get(SWEPT_AT_ONCE - 1).map(|(last, _)| last.clone()).unwrap_or_default();
    let spent = page.into_iter().filter(|(_, starts)| starts.0.iter().all(|(at, _)| *at < oldest));
    let removals: Vec<_> = spent.map(|(name, starts)| (name, Some(starts), None)).collect();
    if !removals.is_empty() {
        lists.replace_all(removals).await?;
    }
    Ok(())
}

impl Allowance {
    /// How many of `wanted` attempts may start now. They count as started.
    pub(crate) async fn take(queue: &QueueContext, wanted: usize) -> Result<Self> {
        let Some(limit) = queue.settings().rate_limit.filter(|_| wanted > 0) else {
            return Ok(Self { list: String::new(), jobs: wanted, more_at: None, slot: None });
        };
        let list = queue.name().to_string();
        let taken = change_starts(queue, &list, |starts| {
            starts.take(wanted, limit, queue.store().now().timestamp_millis())
        })
        .await?;
        Ok(Self { list, ..taken })
    }

    /// The same for each of some groups, with one read and one write. A group whose list another worker changed in between
    /// is allowed nothing, and may try again at once.
    pub(crate) async fn take_for_groups(
        queue: &QueueContext,
        limit: RateLimit,
        wanted: HashMap<Arc<str>, usize>,
    ) -> Result<Vec<(Arc<str>, Self)>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let (lists, wanted) = (STARTS.of(queue.store().kv()), Vec::from_iter(wanted));
        let names: Vec<String> = wanted.iter().map(|(group, _)| list_of_group(queue, group)).collect();
        let (stored, now) =
            (lists.get_all(&Vec::from_iter(names.iter().map(String::as_str))).await?, queue.store().now());
        let (mut allowances, mut changes): (Vec<(Arc<str>, Self)>, Vec<_>) = Default::default();
        for (((group, wanted), list), old) in wanted.into_iter().zip(names).zip(stored) {
            let mut new = old.clone().unwrap_or_default();
            let taken = new.take(wanted, limit, now.timestamp_millis());
            changes.extend((taken.jobs > 0).then(|| (list.clone(), old, Some(new))));
            allowances.push((group, Self { list, ..taken }));
        }
        let written = if changes.is_empty() { Vec::new() } else { lists.replace_all(changes).await? };
        for ((_, allowance), _) in allowances
            .iter_mut()
            .filter(|(_, allowance)| allowance.jobs > 0)
            .zip(written)
            .filter(|(_, is_written)| !is_written)
        {
            (allowance.jobs, allowance.more_at) = (0, Some(now));
        }
        Ok(allowances)
    }

    /// Gives back what lost or failed claims did not use. If the store is away, that is done once it is back.
    pub(crate) async fn return_unused(self, queue: &QueueContext, used: usize) {
        let Some(slot) = self.slot.filter(|_| used < self.jobs) else { return };
        let (unused, list) = (self.jobs - used, self.list);
        let give_back = move |starts: &mut Starts| starts.give_back(unused, slot);
        if change_starts(queue, &list, give_back).await.is_err() {
            let queue = queue.clone();
            tokio::spawn(async move {
                if let Err(error) = until_answered(|| change_starts(&queue, &list, give_back)).await {
                    queue.report("give back a part of the rate limit", error);
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_period_holds_more_starts_than_the_limit_and_little_is_wasted() {
        let (limit, mut starts, mut started) = ("50/s".parse().unwrap(), Starts::default(), Vec::new());
        for now in (0..10_000).step_by(7) {
            let allowance = starts.take(3, limit, now);
            assert_eq!(allowance.more_at.is_some(), allowance.jobs < 3);
            started.extend(std::iter::repeat_n(now, allowance.jobs));
        }
        assert!(started.windows(51).all(|window| window[50] - window[0] >= 1000));
        assert_eq!(started.len(), 500);
    }

    #[test]
    fn an_allowance_that_comes_back_late_frees_nothing() {
        let (limit, mut starts) = ("10/s".parse().unwrap(), Starts::default());
        let failed = starts.take(10, limit, 0);
        assert_eq!(starts.take(10, limit, 3000).jobs, 10);
        starts.give_back(10, failed.slot.unwrap());
        assert_eq!(starts.take(10, limit, 3001).jobs, 0);
    }
}
