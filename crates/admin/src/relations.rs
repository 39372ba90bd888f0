//! The jobs that one job is linked to. Each list can have 10,000 entries or more.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jobdeck::Queue;
use jobdeck::internals::standings;
use jobdeck_model::lifecycle::Predecessor;
use jobdeck_model::{ErrorKind, JobId, JobRef, JobState, QueueName, Result, details};
use jobdeck_store::Link;

const IDS_PER_READ: usize = 2000;
/// Jobs that each add the next can be 100,000 deep, and each costs a read.
const MOST_ANCESTORS: usize = 50;

/// A job, with its state unless it has been removed.
pub type Relative = Predecessor;

/// Takes a queue that is gone for one that is empty.
fn or_none(read: Result<Vec<JobState>>) -> Result<Vec<JobState>> {
    read.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) })
}

/// Reads jobs in any queues, and leaves out those in queues that the actor may not use.
pub async fn read(queue: &Queue, jobs: &[JobRef]) -> Result<Vec<Relative>> {
    let jobs: Vec<&JobRef> = jobs.iter().filter(|job| queue.context().scope().has(&job.queue)).collect();
    let mut queues: HashMap<&QueueName, Vec<JobId>> = HashMap::new();
    jobs.iter().for_each(|job| queues.entry(&job.queue).or_default().push(job.id));
    let mut found: HashMap<(&QueueName, JobId), Arc<JobState>> = HashMap::new();
    for (name, ids) in queues {
        for ids in ids.chunks(IDS_PER_READ) {
            let states = or_none(queue.context().store().states(name, ids).await)?;
            found.extend(states.into_iter().map(|job| ((name, job.id), Arc::new(job))));
        }
    }
    let relative =
        |job: &JobRef| Relative { job: job.clone(), state: found.get(&(&job.queue, job.id)).cloned() };
    Ok(jobs.into_iter().map(relative).collect())
}

/// The jobs that it names in `after`, and those that they added.
pub async fn predecessors(queue: &Queue, job: &JobState) -> Result<Vec<Relative>> {
    let others = standings(queue.context(), job).await?.into_iter().map(|(other, _)| other);
    Ok(others.filter(|other| queue.context().scope().has(&other.job.queue)).collect())
}

/// The jobs that name it in `after`, or name a job that added it.
pub async fn dependants(queue: &Queue, job: &JobState) -> Result<Vec<Relative>> {
    let (mut ids, mut parent) = (vec![job.id], job.details.added_by.clone());
    let mut queues: HashSet<QueueName> = details::marks(job).needed_in.iter().cloned().collect();
    while let Some(next) = parent.take().filter(|_| ids.len() <= MOST_ANCESTORS) {
        let Some(Relative { state: Some(adder), .. }) = read(queue, &[next]).await?.pop() else { break };
        // Nothing waits for what an earlier run of that job added.
        if adder.details.added.iter().any(|added| Some(&added.id) == ids.last()) {
            ids.push(adder.id);
            queues.extend(details::marks(&adder).needed_in.iter().cloned());
            parent.clone_from(&adder.details.added_by);
        }
    }
    let mut all: Vec<JobState> = Vec::new();
    for name in queues.into_iter().filter(|name| queue.context().scope().has(name)) {
        all.extend(or_none(queue.context().store().dependants(&name, Link::After, &ids).await)?);
    }
    // A job that waits for the one that added it does not wait for its siblings.
    all.retain(|other| {
        let adder = other.details.added_by.as_ref().map(|adder| adder.id);
        let leads_here =
            |named: &JobRef| named.id == job.id || (ids.contains(&named.id) && Some(named.id) != adder);
        other.details.after.iter().any(leads_here)
    });
    all.sort_by_key(|other| (other.date_created, details::marks(other).position, other.id));
    Ok(all
        .into_iter()
        .map(|other| Relative { job: details::ref_to(&other), state: Some(Arc::new(other)) })
        .collect())
}
