//! Holds groups, and the whole queue, to their numbers of active jobs, in all processes together.
//!
//! A slot is taken by an active job, or by a claim that is on its way. So nothing has to be released, and a slot is free
//! the moment that its job is no longer active, whatever ended the attempt.
//!
//! The claims that are on their way are listed in one entry of the key-value store. A worker reads that entry, then the
//! active jobs, and replaces the entry with one that has its own claims, but only if nobody else has done so in between.
//! Thus of two workers that see the same free slot, one starts again. A listed claim counts for as long as its guard holds.
//! If its worker has died, another makes the same claim, and with it takes the same slot.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{JobId, JobState, Result, Time, time};
use jobdeck_store::Keyspace;
use serde::{Deserialize, Serialize};

use crate::context::QueueContext;
use crate::reader::Reader;

/// Each queue's latest claims, keyed by its name.
const LATEST_CLAIMS: Keyspace<LatestClaims> = Keyspace::new("slots/");
/// A claim that has not arrived by then may be made by anyone.
const OVERDUE_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct LatestClaims {
    claims: Vec<Listed>,
    /// Makes each entry differ from every earlier one.
    token: JobId,
}

/// A claim: its job, the revision that it is guarded by, and when it was listed in milliseconds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Listed(JobId, u64, i64);

/// Who has the queue's slots.
pub(super) struct Slots {
    entry: Option<LatestClaims>,
    on_their_way: Vec<Listed>,
    /// The jobs of those claims that are overdue.
    pub(super) overdue: Vec<Arc<JobState>>,
    holders: HashMap<Arc<str>, Vec<JobId>>,
    pub(super) taken: usize,
}

impl Slots {
    /// `own` is the entry that the caller wrote last, if all its claims have been answered. That saves two reads, and if
    /// it is out of date, [`reserve`](Self::reserve) fails.
    pub(super) async fn read(queue: &QueueContext, own: Option<LatestClaims>) -> Result<Self> {
        let mut slots = Self {
            entry: own,
            on_their_way: Vec::new(),
            overdue: Vec::new(),
            holders: HashMap::new(),
            taken: 0,
        };
        if slots.entry.is_none() {
            slots.entry = LATEST_CLAIMS.of(queue.store().kv()).get(queue.name().as_str()).await?;
            let listed: HashMap<JobId, Listed> =
                slots.entry.iter().flat_map(|entry| &entry.claims).map(|claim| (claim.0, *claim)).collect();
            let overdue_if_before = time::before(queue.store().now(), OVERDUE_AFTER).timestamp_millis();
            for job in queue.store().states(queue.name(), &Vec::from_iter(listed.keys().copied())).await? {
                let Some(claim) =
                    listed.get(&job.id).filter(|claim| job.status.is_pending() && job.revision == claim.1)
                else {
                    continue;
                };
                slots.take(&job);
                slots.on_their_way.push(*claim);
                slots.overdue.extend((claim.2 <= overdue_if_before).then(|| Arc::new(job)));
            }
        }
        // The active jobs are read last, so a claim that arrives meanwhile is in one list or both.
        Reader { queue }.active_jobs().await?.iter().for_each(|job| slots.take(job));
        Ok(slots)
    }

    pub(super) fn take(&mut self, job: &JobState) {
        if !self.is_on_its_way(job.id) {
            self.taken += 1;
            job.details
                .group
                .iter()
                .for_each(|group| self.holders.entry(group.as_str().into()).or_default().push(job.id));
        }
    }

    pub(super) fn is_on_its_way(&self, job: JobId) -> bool {
        self.on_their_way.iter().any(|claim| claim.0 == job)
    }

    pub(super) fn holders(&self, group: &str) -> &[JobId] {
        self.holders.get(group).map_or(&[], Vec::as_slice)
    }

    /// When to look again if nothing else happens, because a claim will then be overdue.
    pub(super) fn look_again_at(&self, now: Time) -> Option<Time> {
        (!self.on_their_way.is_empty()).then(|| time::after(now, OVERDUE_AFTER))
    }

    /// Lists claims of these jobs. `None` if another worker has listed any since the slots were read. Otherwise it gives
    /// the entry to pass to the next [`read`](Self::read), if there is one that has only these claims.
    pub(super) async fn reserve(
        self,
        queue: &QueueContext,
        jobs: &[Arc<JobState>],
    ) -> Result<Option<Option<LatestClaims>>> {
        let (now, mut claims) = (queue.store().now().timestamp_millis(), self.on_their_way);
        claims.retain(|claim| jobs.iter().all(|job| job.id != claim.0));
        let are_all_own = claims.is_empty();
        claims.extend(jobs.iter().map(|job| Listed(job.id, job.revision, now)));
        let new = LatestClaims { token: JobId::random(), claims };
        let change = (queue.name().to_string(), self.entry, Some(new.clone()));
        let is_written = LATEST_CLAIMS.of(queue.store().kv()).replace_all(vec![change]).await? == [true];
        Ok(is_written.then(|| are_all_own.then_some(new)))
    }
}
