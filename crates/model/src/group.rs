//! Groups of a queue's jobs: their limits, and their counts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Error, RateLimit, Result, Status, Time, limits};

/// What decides, beyond its due time, whether a job may start.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupRules {
    /// Whether a job with a group has ever been added.
    pub is_used: bool,
    /// Active jobs in each group.
    pub concurrency: Option<u32>,
    pub rate_limit: Option<RateLimit>,
    pub is_ordered: bool,
    /// Active jobs in the whole queue.
    pub max_active: Option<u32>,
    pub paused: BTreeSet<String>,
    /// Raised by every change of a limit or a pause. A claim names the version that it obeys.
    pub version: u64,
}

impl GroupRules {
    /// How many jobs of one group may be active.
    pub fn slots(&self) -> Option<u32> {
        if self.is_ordered { Some(1) } else { self.concurrency }
    }

    /// Whether claims must go by the groups' turns, and not simply in claim order.
    pub fn needs_turns(&self) -> bool {
        self.is_used || self.max_active.is_some()
    }

    /// Makes a change, and raises the version if anything is then different.
    pub fn change(&mut self, change: impl FnOnce(&mut Self)) {
        let before = self.clone();
        change(self);
        self.version += u64::from(*self != before);
    }
}

/// Tidies a group's name. Blank text means no group.
pub fn name(text: &str) -> Result<Option<&str>> {
    let name = text.trim();
    if name.len() > limits::GROUP_BYTES {
        let cause = format!("{} is longer than the limit of {} bytes", quoted(name), limits::GROUP_BYTES);
        return Err(Error::invalid(cause).within("group"));
    }
    Ok(Some(name).filter(|name| !name.is_empty()))
}

/// How many unfinished jobs a group has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GroupCounts {
    /// Ready and scheduled together.
    pub waiting: u64,
    /// Waiting and due.
    pub ready: u64,
    /// Waiting and not yet due.
    pub scheduled: u64,
    /// Waiting for other jobs.
    pub blocked: u64,
    /// Held by a worker.
    pub active: u64,
    /// Failed, with a retry to come.
    pub failed: u64,
}

/// A group that has unfinished jobs, or is paused.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Group {
    /// What its jobs have as their `group`.
    pub name: String,
    /// Whether it is paused.
    pub paused: bool,
    /// Its unfinished jobs.
    pub counts: GroupCounts,
    /// Since when the job that has waited longest has been due.
    pub oldest_due: Option<Time>,
}

pub fn named(name: String) -> Group {
    Group { name, ..Group::default() }
}

/// Counts `jobs` more with this status. `due_since` is the earliest of their due times, if they are due.
pub fn count(group: &mut Group, status: Status, due_since: Option<Time>, jobs: u64) {
    let counts = &mut group.counts;
    match status {
        Status::Waiting if due_since.is_some() => counts.ready += jobs,
        Status::Waiting => counts.scheduled += jobs,
        Status::Blocked => counts.blocked += jobs,
        Status::Active => counts.active += jobs,
        Status::Failed => counts.failed += jobs,
        _ => {}
    }
    counts.waiting = counts.ready + counts.scheduled;
    group.oldest_due = group.oldest_due.into_iter().chain(due_since.filter(|_| status.is_pending())).min();
}

/// The jobs that have yet to start, by which groups are listed.
pub fn backlog(group: &Group) -> u64 {
    group.counts.waiting + group.counts.failed + group.counts.blocked
}

/// One page of a queue's groups, the largest backlog first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GroupPage {
    /// At most 50.
    pub groups: Vec<Group>,
    /// How many groups match, on all pages.
    pub total: u64,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}
