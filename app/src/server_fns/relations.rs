//! Cuts a job's links down to what its page shows.

use jobdeck::Queue;
use jobdeck_admin::relations::{self, Relative};
use jobdeck_model::{JobState, Result, Status, details};

use crate::protocol::{JobLink, Relation};
use crate::words;
use crate::workflow_views::{link_to, urgency};

const MOST_SHOWN: usize = 6;

/// Whether [`read`] may find anything.
pub(super) fn may_have_any(job: &JobState) -> bool {
    details::may_be_awaited(job) || !job.details.after.is_empty() || !job.details.added.is_empty()
}

pub(super) async fn read(queue: &Queue, job: &JobState) -> Result<Vec<Relation>> {
    if !may_have_any(job) {
        return Ok(Vec::new());
    }
    let all = [
        ("Added by", relations::read(queue, job.details.added_by.as_slice()).await?),
        ("Waits for", relations::predecessors(queue, job).await?),
        ("Added", relations::read(queue, &job.details.added).await?),
        ("Awaited by", relations::dependants(queue, job).await?),
    ];
    Ok(all
        .into_iter()
        .filter(|(_, jobs)| !jobs.is_empty())
        .map(|(title, jobs)| relation(title, jobs))
        .collect())
}

fn relation(title: &str, mut jobs: Vec<Relative>) -> Relation {
    // A list that is shown whole keeps its order, so that its rows stay where they are.
    if jobs.len() > MOST_SHOWN {
        jobs.sort_by_key(|other| other.state.as_deref().map_or(u8::MAX, urgency));
    }
    let link = |Relative { job, state }: &Relative| {
        let label = job.key.clone().unwrap_or_else(|| words::short_id(job.id));
        state
            .as_deref()
            .map_or(JobLink { queue: job.queue.clone(), id: job.id, label, status: None }, link_to)
    };
    let states = jobs.iter().filter_map(|other| other.state.as_ref());
    Relation {
        title: title.to_owned(),
        total: jobs.len() as u64,
        completed: states.filter(|job| job.status == Status::Completed).count() as u64,
        first: jobs.iter().take(MOST_SHOWN).map(link).collect(),
    }
}
