//! What the dashboard and explanations say about workers of the Node library rethinkdb-job-queue. Only the RethinkDB
//! store finds any; on another store every field here stays empty.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::words::relative;
use crate::{Counts, JobState, Time};

/// A Node worker that took a job this recently is taken to be at work.
const NODE_AT_WORK: TimeDelta = TimeDelta::seconds(30);

pub const KNOWS_NO_GROUPS: &str = "Node workers have been seen in this queue, and they know no groups: they take \
    jobs whatever a group's turn, limit, order or pause.";

/// A worker of rethinkdb-job-queue. It has no heartbeat, and shows only by the jobs that it takes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeWorker {
    /// As `host:database:queue:pid:uuid`.
    pub id: Arc<str>,
    /// When it last took a job.
    pub last_seen: DateTime<Utc>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeNotices {
    /// Whether a Node worker is running one of the queue's jobs.
    pub is_busy: bool,
    /// When a Node worker last took a job.
    pub last_seen: Option<Time>,
    /// A job that is not due, and keeps Node workers from those that are.
    pub blocker: Option<JobState>,
    /// When the job in question was cancelled, if a Node worker has undone that since.
    pub overwritten_cancel: Option<Time>,
    /// Whether the job in question has a group, in a queue where Node workers have been seen.
    pub ignores_group: bool,
}

impl NodeNotices {
    /// Node's workers have no heartbeat, so only jobs that they leave waiting show that they are gone.
    pub fn may_have_worker(&self, counts: &Counts) -> bool {
        self.last_seen.is_some() && (counts.active > 0 || counts.ready == 0)
    }

    /// Whether the queue's due jobs can be expected to run, though no worker has a heartbeat.
    pub(crate) fn is_at_work(&self, now: Time) -> bool {
        self.is_busy
            || (self.blocker.is_none() && self.last_seen.is_some_and(|seen| now - seen < NODE_AT_WORK))
    }

    /// The explanation of a due job in a queue where only Node workers have been seen.
    pub(crate) fn no_worker(&self, now: Time) -> Option<String> {
        let seen = relative(self.last_seen?, now);
        Some(format!(
            "It is due, but no worker has a heartbeat, and a Node worker, which sends none, last took a job {seen}."
        ))
    }

    pub(crate) fn notes(&self, job: &JobState, now: Time) -> impl Iterator<Item = String> {
        let blocking = self.blocker.as_ref().and_then(|blocker| {
            let rule = "Node workers look at no more jobs than they have free slots, due or not";
            let (name, due) = (&blocker.name, relative(blocker.date_enable, now));
            if job.is_due(now) {
                return Some(format!(
                    "{name}, of higher priority and due {due}, is blocking Node workers. {rule}."
                ));
            }
            (blocker.id == job.id).then(|| {
                format!(
                    "This job is blocking Node workers from jobs of lower priority that are ready. {rule}."
                )
            })
        });
        let overwritten = self.overwritten_cancel.map(|cancelled| {
            format!(
                "It was cancelled {}, and a Node worker overwrote that: Node's writes check nothing. \
                 Setting fence_node_workers keeps them from starting a cancelled job.",
                relative(cancelled, now)
            )
        });
        blocking.into_iter().chain(overwritten).chain(self.ignores_group.then(|| KNOWS_NO_GROUPS.to_owned()))
    }
}
