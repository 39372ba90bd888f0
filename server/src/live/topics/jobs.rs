//! Follows some jobs by their ids: a job's own page, or the rows that a list holds still.

use std::collections::{HashMap, HashSet};

use jobdeck::internals::Reader;
use jobdeck::{Event, JobId, JobState, QueueName, Result};
use jobdeck_admin::inspect;
use jobdeck_app::protocol::{JobChanges, without_links};
use jobdeck_model::details;
use tokio::time::sleep;

use super::{RETRY, Subscription};
use crate::live::News;

pub(super) async fn follow(
    page: &Subscription,
    queue: QueueName,
    ids: Vec<JobId>,
    mut previews: Vec<JobId>,
) -> Option<()> {
    // The viewer comes before the read, so that no change falls between the two.
    let (mut viewer, followed) = (page.viewer_of(&queue), ids.iter().copied().collect::<HashSet<JobId>>());
    loop {
        let Ok(standing) = read(page, &queue, &ids, &previews).await else {
            sleep(RETRY).await;
            continue;
        };
        previews.clear();
        page.send(standing).await?;
        while let News { events, missed_some: false } = viewer.next().await {
            let changes = latest(&events, &followed);
            if changes != JobChanges::default() {
                page.send(changes).await?;
            }
        }
    }
}

async fn read(
    page: &Subscription,
    name: &QueueName,
    ids: &[JobId],
    previews: &[JobId],
) -> Result<JobChanges> {
    let queue = match page.client.existing_queue(name).await {
        Err(error) if error.kind() == jobdeck::ErrorKind::NotFound => {
            return Ok(JobChanges { removed: ids.to_vec(), ..JobChanges::default() });
        }
        queue => queue?,
    };
    let states = Reader { queue: queue.context() }.states(ids).await?;
    let removed = ids.iter().filter(|id| states.iter().all(|job| job.id != **id)).copied().collect();
    let mut changes = changes_of(states, removed);
    for id in previews {
        changes.previews.extend(inspect::summary_of(&queue, *id).await?.map(|job| (*id, job.preview)));
    }
    Ok(changes)
}

/// The last that the events say of each followed job.
fn latest(events: &[(QueueName, Event)], followed: &HashSet<JobId>) -> JobChanges {
    let mut latest: HashMap<JobId, Option<&JobState>> = HashMap::new();
    for (_, event) in events {
        match event {
            Event::Job(_, job) if followed.contains(&job.id) => latest.insert(job.id, Some(job)),
            Event::Removed(id) if followed.contains(id) => latest.insert(*id, None),
            _ => None,
        };
    }
    let removed = latest.iter().filter(|(_, job)| job.is_none()).map(|(id, _)| *id).collect();
    changes_of(latest.values().flatten().map(|job| (*job).clone()).collect(), removed)
}

fn changes_of(states: Vec<JobState>, removed: Vec<JobId>) -> JobChanges {
    let has_checkpoint = states.iter().any(|job| details::marks(job).checkpoint.is_some());
    JobChanges {
        states: states.into_iter().map(without_links).collect(),
        previews: Vec::new(),
        removed,
        has_checkpoint,
    }
}
