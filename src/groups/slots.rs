//! Holds groups, and the whole queue, to their numbers of active jobs, in all processes together.
//!
//! A slot is taken by an active job, or by a claim that is on its way. So nothing has to be released, and a slot is free
//! the moment that its job is no longer active, whatever ended the attempt.
//!
//! The claims that are on their way are listed in one entry of the key-value store. A worker reads that entry, then the
//! active jobs, and replaces the entry with one that has its own claims, but only if nobody else has done so in between.
//! Thus of two workers that see the same free slot, one starts again. A listed claim counts for as long as its guard holds.
//! If its worker has died, another makes the same claim, and with it takes the same slot.
//!
//! For as long as the entry is a worker's own, nobody else has claimed anything. So that worker need not read again: it
//! keeps its picture of the slots, and frees them as the feed shows their attempts ending.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Event, GroupRules, JobId, JobState, Result, Status, Time, time};
use jobdeck_store::Keyspace;
use jobdeck_store::kv::Put;
use serde::{Deserialize, Serialize};

use crate::context::QueueContext;
use crate::reader::Reader;

/// Each queue's latest claims, keyed by its name.
const LATEST_CLAIMS: Keyspace<LatestClaims> = Keyspace::new("slots/");
/// A claim that has not arrived by then may be made by anyone.
const OVERDUE_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct LatestClaims {
    claims: Vec<Listed>,
    /// Makes each entry differ from every earlier one.
    token: JobId,
}

/// A claim: its job, the revision that it is guarded by, and when it was listed in milliseconds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Listed(JobId, u64, i64);

fn is_later(state: &JobState, than: &JobState) -> bool {
    (state.date_created, state.revision) > (than.date_created, than.revision)
}

/// Who has the queue's slots.
#[derive(Default)]
pub(super) struct Slots {
    entry: Option<LatestClaims>,
    /// Other workers' claims.
    on_their_way: Vec<Listed>,
    /// The jobs of those claims that are overdue.
    pub(super) overdue: Vec<Arc<JobState>>,
    /// The jobs that have slots, as they were when they were counted.
    holders: HashMap<JobId, Arc<JobState>>,
    by_group: HashMap<String, Vec<JobId>>,
}

impl Slots {
    pub(super) async fn read(queue: &QueueContext, rules: &GroupRules) -> Result<Self> {
        let mut slots = Self {
            entry: LATEST_CLAIMS.of(queue.store().kv()).get(queue.name().as_str()).await?,
            ..Self::default()
        };
        let listed: HashMap<JobId, Listed> =
            slots.entry.iter().flat_map(|entry| &entry.claims).map(|claim| (claim.0, *claim)).collect();
        let overdue_if_before = time::before(queue.store().now(), OVERDUE_AFTER).timestamp_millis();
        for job in queue
            .store()
            .states(queue.name(), &Vec::from_iter(listed.keys().copied()))
            .await?
            .into_iter()
            .map(Arc::new)
        {
            // The pause has raised the rules' version, so a claim in a paused group can no longer apply.
            if job.details.group.as_ref().is_some_and(|group| rules.paused.contains(group)) {
                continue;
            }
            if let Some(claim) =
                listed.get(&job.id).filter(|claim| job.status.is_pending() && job.revision == claim.1)
            {
                slots.take(&job);
                slots.on_their_way.push(*claim);
                slots.overdue.extend((claim.2 <= overdue_if_before).then_some(job));
            }
        }
        // The active jobs are read last, so a claim that arrives meanwhile is in one list or both.
        Reader { queue }.active_jobs().await?.into_iter().for_each(|job| slots.take(&Arc::new(job.state)));
        Ok(slots)
    }

    /// Whether the queue has all the active jobs that it may.
    pub(super) fn are_all_taken(&self, rules: &GroupRules) -> bool {
        rules.max_active.is_some_and(|most| self.holders.len() >= most as usize)
    }

    pub(super) fn holders(&self, group: &str) -> &[JobId] {
        self.by_group.get(group).map_or(&[], Vec::as_slice)
    }

    /// Gives a slot to a job that is about to be claimed. False if the job has one already in a later state, as when the
    /// feed has yet to show another worker's claim. This claim would be lost, and would then free that worker's slot.
    pub(super) fn take_for_claim(&mut self, job: &Arc<JobState>) -> bool {
        let is_current = self.holders.get(&job.id).is_none_or(|held| !is_later(held, job));
        if is_current {
            self.take(job);
        }
        is_current
    }

    fn take(&mut self, job: &Arc<JobState>) {
        if let Some(held) =
            self.holders.get_mut(&job.id).filter(|held| held.details.group == job.details.group)
        {
            *held = job.clone();
            return;
        }
        self.free(job.id);
        self.holders.insert(job.id, job.clone());
        if let Some(group) = &job.details.group {
            self.by_group.entry(group.clone()).or_default().push(job.id);
        }
    }

    fn free(&mut self, id: JobId) {
        if let Some(job) = self.holders.remove(&id)
            && let Some(group) = &job.details.group
            && let Some(others) = self.by_group.get_mut(group)
        {
            others.retain(|other| *other != id);
            if others.is_empty() {
                self.by_group.remove(group);
            }
        }
    }

    /// Follows the feed. False if the slots must be read again.
    pub(super) fn notice(&mut self, event: &Event) -> bool {
        match event {
            Event::Job(_, job) if job.status == Status::Active => self.holders.contains_key(&job.id),
            Event::Job(_, job) => {
                // The feed may be behind, and show the job as it was before its claim.
                if self.holders.get(&job.id).is_some_and(|held| is_later(job, held)) {
                    self.free(job.id);
                }
                true
            }
            Event::Removed(id) => !self.holders.contains_key(id),
            _ => true,
        }
    }

    /// When to look again if nothing else happens, because a claim will then be overdue.
    pub(super) fn look_again_at(&self, now: Time) -> Option<Time> {
        (!self.on_their_way.is_empty()).then(|| time::after(now, OVERDUE_AFTER))
    }

    /// The write that lists claims of these jobs. It fails if another worker has listed any since the slots were read.
    pub(super) fn reservation(&mut self, queue: &QueueContext, jobs: &[Arc<JobState>]) -> Result<Put> {
        let (now, mut claims) = (queue.store().now().timestamp_millis(), self.on_their_way.clone());
        claims.retain(|claim| jobs.iter().all(|job| job.id != claim.0));
        claims.extend(jobs.iter().map(|job| Listed(job.id, job.revision, now)));
        let old = self.entry.replace(LatestClaims { claims, token: JobId::random() });
        LATEST_CLAIMS.of(queue.store().kv()).replacement(
            queue.name().as_str(),
            old.as_ref(),
            self.entry.as_ref(),
        )
    }

    /// The slots after a round whose claims have all been answered, if they can be kept for the next.
    pub(super) fn after_claiming<'a>(mut self, won: impl Iterator<Item = &'a Arc<JobState>>) -> Option<Self> {
        won.for_each(|job| self.take(job));
        let lost: Vec<JobId> =
            self.holders.values().filter(|job| job.status != Status::Active).map(|job| job.id).collect();
        lost.into_iter().for_each(|id| self.free(id));
        self.on_their_way.is_empty().then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use jobdeck_model::job;

    use super::*;

    fn waiting() -> Arc<JobState> {
        Arc::new(job::new_state(JobId::random(), "q".parse().unwrap(), time::from_ms(1), "test".into()))
    }

    fn claimed(job: &JobState) -> Arc<JobState> {
        let mut job = job.clone();
        (job.status, job.revision) = (Status::Active, job.revision + 1);
        Arc::new(job)
    }

    #[test]
    fn a_job_that_another_worker_has_claimed_keeps_its_slot_while_the_feed_is_behind() {
        let (theirs, ours, mut slots) = (waiting(), waiting(), Slots::default());
        slots.take(&claimed(&theirs));
        assert_eq!((slots.take_for_claim(&theirs), slots.take_for_claim(&ours)), (false, true));
        let slots = slots.after_claiming([claimed(&ours)].iter()).unwrap();
        assert!(slots.holders.contains_key(&theirs.id) && slots.holders.contains_key(&ours.id));
    }
}
