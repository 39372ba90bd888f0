//! The counts of a queue's groups, which its [counter](super::counter) keeps from the changefeed.

use std::collections::{BTreeMap, HashMap};

use jobdeck_model::{Group, JobState, Status, Time, group, status};

/// For each group, how many unfinished jobs it has of each status and, if that is pending, of each due time.
#[derive(Default)]
pub(super) struct GroupCounts(HashMap<String, BTreeMap<(usize, Option<Time>), u64>>);

impl GroupCounts {
    /// `step` is 1 for a job that has come, and -1 for one that has gone.
    pub(super) fn count(&mut self, job: &JobState, step: i64) {
        let Some(name) = job.details.group.as_ref().filter(|_| !job.status.is_finished()) else { return };
        let status = status::ALL.iter().position(|status| *status == job.status).unwrap_or_default();
        let (kind, counts) = (
            (status, job.status.is_pending().then_some(job.date_enable)),
            self.0.entry(name.clone()).or_default(),
        );
        let jobs = counts.remove(&kind).unwrap_or(0).saturating_add_signed(step);
        counts.extend((jobs > 0).then_some((kind, jobs)));
        if counts.is_empty() {
            self.0.remove(name);
        }
    }

    pub(super) fn groups(&self, now: Time) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::with_capacity(self.0.len());
        for (name, counts) in &self.0 {
            let mut counted = group::named(name.clone());
            for ((status, due), jobs) in counts {
                let status: Status = status::ALL[*status];
                group::count(&mut counted, status, due.filter(|due| *due <= now), *jobs);
            }
            groups.push(counted);
        }
        groups
    }
}
