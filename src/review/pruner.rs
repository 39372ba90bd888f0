//! Removes finished jobs that are past the queue's retention, unless something still needs them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{
    JobState, QueueSettings, Result, Retention, Status, WorkflowId, lifecycle, status, time,
};
use jobdeck_store::{Position, Span};
use tokio::time::Instant;

use crate::context::QueueContext;
use crate::dependencies::{is_on_its_own, needed_among};
use crate::reader::Reader;
use crate::workflows::{self, Pruned};

/// How long one review may spend on each status, and on unique keys, so that a large clear-out does not delay the rest.
pub(super) const CLEARING_TIME: Duration = Duration::from_secs(1);
/// After stepping over this many jobs that must stay, the pruner leaves the rest of a list to the next review.
const MOST_SPARED: usize = 2000;

#[derive(Default)]
pub(super) struct Pruner {
    /// Where each list was left.
    left_at: HashMap<Status, Position>,
    /// Whether the last run met jobs that are past their retention and had to stay.
    pub(super) has_spared_any: bool,
}

impl Pruner {
    /// Removes the jobs that are past the retention of their status, and returns how many.
    pub(super) async fn prune(&mut self, queue: &QueueContext, settings: &QueueSettings) -> Result<usize> {
        self.has_spared_any = false;
        let (mut workflows, mut removed): (HashMap<WorkflowId, Pruned>, usize) = Default::default();
        for status in status::FINISHED {
            let Retention::For(age) = settings.retention(status) else {
                self.left_at.remove(&status);
                continue;
            };
            let latest = time::before(queue.store().now(), age).timestamp_millis();
            let mut span = Span {
                keys: -latest..=Span::FAR,
                after: self.left_at.remove(&status),
                ..Span::whole(Some(status))
            };
            let (began, mut spared) = (Instant::now(), 0);
            while began.elapsed() < CLEARING_TIME
                && spared < MOST_SPARED
                && let Some(page) = (Reader { queue }).next_page(&mut span).await?
            {
                let jobs: Vec<Arc<JobState>> = page.into_iter().map(|job| Arc::new(job.state)).collect();
                let (gone, has_spared_any) = remove_unneeded(queue, &jobs, &mut workflows).await?;
                self.has_spared_any |= has_spared_any;
                (removed, spared) = (removed + gone, spared + jobs.len().saturating_sub(gone));
            }
            self.left_at.extend(span.after.filter(|_| spared > 0).map(|after| (status, after)));
        }
        self.has_spared_any |=
            !self.left_at.is_empty() || workflows.values().any(|pruned| *pruned == Pruned::NotYet);
        Ok(removed)
    }
}

/// Returns how many jobs it removed, and whether it spared any outside a workflow. `workflows` has those looked at so far.
async fn remove_unneeded(
    queue: &QueueContext,
    jobs: &[Arc<JobState>],
    workflows: &mut HashMap<WorkflowId, Pruned>,
) -> Result<(usize, bool)> {
    let (stamp, mut removed) = (queue.stamp(), 0);
    let (mut free, mut linked): (Vec<Arc<JobState>>, Vec<Arc<JobState>>) = Default::default();
    for job in jobs {
        let workflow = job.details.workflow.as_ref().map(|workflow| workflow.id);
        if let Some(id) = workflow.filter(|id| !workflows.contains_key(id)) {
            let pruned = workflows::prune(queue, id).await?;
            removed += if let Pruned::Removed(jobs) = pruned { jobs } else { 0 };
            workflows.insert(id, pruned);
        }
        if is_on_its_own(job, stamp.now) {
            free.push(job.clone());
        } else if workflow.is_none_or(|id| workflows.get(&id) == Some(&Pruned::Unknown)) {
            linked.push(job.clone());
        }
    }
    let needed = needed_among(queue.store(), &linked).await?;
    let has_spared_any = needed.contains(&true);
    free.extend(linked.into_iter().zip(needed).filter(|(_, is_needed)| !is_needed).map(|(job, _)| job));
    let removals = free.iter().map(|job| lifecycle::remove(job, &stamp)).collect();
    Ok((removed + queue.apply(removals).await?.iter().flatten().count(), has_spared_any))
}
