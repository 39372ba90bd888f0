//! Holds ordered groups to the order of adding. A lane's turn then only says which group goes next.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{JobId, JobState, Result, details, time};

use super::rotation::{Pick, Rotation};
use crate::context::QueueContext;

/// In an ordered group, a job waits this long for the one before it in the same add, which may never be stored.
const ARRIVES_WITHIN: Duration = Duration::from_secs(5);

/// Puts each group's earliest job in the place of the one that was picked. If that is not due, the group waits.
pub(super) async fn in_group_order(
    rotation: &mut Rotation,
    queue: &QueueContext,
    picks: Vec<Pick>,
) -> Result<Vec<Pick>> {
    let (grouped, mut kept): (Vec<Pick>, Vec<Pick>) =
        picks.into_iter().partition(|pick| !pick.lane.group.is_empty() && pick.is_in_turn());
    if grouped.is_empty() {
        return Ok(kept);
    }
    let groups: Vec<Arc<str>> = grouped.iter().map(|pick| pick.lane.group.clone()).collect();
    let (firsts, now) = (queue.store().first_in_order(queue.name(), &groups).await?, queue.store().now());
    let on_their_way = missing_earlier_jobs(queue, &firsts).await?;
    for (mut pick, first) in grouped.into_iter().zip(firsts) {
        let held = first.as_ref().and_then(|first| match details::marks(first).behind {
            Some(earlier) if on_their_way.contains(&earlier) => {
                Some((time::after(first.date_created, ARRIVES_WITHIN), earlier))
            }
            _ => (!first.is_due(now)).then_some((first.date_enable, first.id)),
        });
        if held.is_some() || first.as_ref().is_none_or(|first| first.id != pick.job.id) {
            rotation.wake_behind(pick.job.id);
            rotation.distrust(&pick.lane);
        }
        match (first, held) {
            (_, Some((until, job))) => rotation.park(&pick.lane, Some(until), &[job]),
            (Some(first), None) => {
                pick.replace_job(Arc::new(first));
                kept.push(pick);
            }
            (None, None) => {}
        }
    }
    Ok(kept)
}

/// Those of the jobs that these came behind in their adds which were still being stored.
async fn missing_earlier_jobs(queue: &QueueContext, jobs: &[Option<JobState>]) -> Result<HashSet<JobId>> {
    let recent = jobs.iter().flatten().filter(|job| {
        job.process_count == 0 && queue.store().now() < time::after(job.date_created, ARRIVES_WITHIN)
    });
    let mut earlier: HashSet<JobId> = recent.filter_map(|job| details::marks(job).behind).collect();
    if !earlier.is_empty() {
        let stored = queue.store().states(queue.name(), &Vec::from_iter(earlier.iter().copied())).await?;
        // One that is stored and untouched has arrived since the first of its group was read.
        stored
            .iter()
            .filter(|job| !(job.status.is_pending() && job.revision == 1))
            .for_each(|job| _ = earlier.remove(&job.id));
    }
    Ok(earlier)
}
