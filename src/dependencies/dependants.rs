//! Finds the jobs that wait for a job.

use std::collections::HashSet;
use std::sync::Arc;

use jobdeck_model::{JobId, JobState, QueueName, Result, details};
use jobdeck_store::{Link, Store};
use tokio::task::JoinHandle;

use super::predecessors::{Key, by_queue, key_of, or_empty};
use crate::context::QueueContext;

const IDS_PER_LOOKUP: usize = 1000;
/// Reading ahead costs one more read. A larger batch shows that the store is busy, and so cannot spare it.
const MOST_READ_AHEAD_FOR: usize = 4;

/// The jobs that name any of these in this way, in any queue, each once.
pub(super) async fn dependants(
    store: &dyn Store,
    link: Link,
    jobs: &[Arc<JobState>],
) -> Result<Vec<Arc<JobState>>> {
    let wanted: HashSet<(QueueName, JobId)> = jobs
        .iter()
        .flat_map(|job| details::marks(job).needed_in.iter().map(|queue| (queue.clone(), job.id)))
        .collect();
    let (mut found, mut seen): (Vec<Arc<JobState>>, HashSet<Key>) = Default::default();
    for (queue, ids) in by_queue(wanted) {
        for ids in ids.chunks(IDS_PER_LOOKUP) {
            let jobs = or_empty(store.dependants(&queue, link, ids).await)?.into_iter();
            found.extend(jobs.filter(|job| seen.insert(key_of(job))).map(Arc::new));
        }
    }
    Ok(found)
}

/// A search for the watchers of jobs whose ends are still being written, so that the next step of a chain need not wait
/// for that read afterwards. It is only a head start, since another job may begin to watch before the write.
pub(super) struct ReadAhead(JoinHandle<Result<Vec<Arc<JobState>>>>);

impl ReadAhead {
    pub(super) fn start(queue: &QueueContext, ending: Vec<Arc<JobState>>) -> Option<Self> {
        // A store that keeps the order of writes is in this process, and answers too quickly for this to matter.
        let is_worth_it =
            (1..=MOST_READ_AHEAD_FOR).contains(&ending.len()) && !queue.store().keeps_write_order();
        is_worth_it.then(|| {
            let queue = queue.clone();
            Self(tokio::spawn(async move { dependants(queue.store(), Link::Watch, &ending).await }))
        })
    }

    /// None after an error, which the lookup that follows the write will meet and report.
    pub(super) async fn watchers(self) -> Vec<Arc<JobState>> {
        self.0.await.ok().and_then(Result::ok).unwrap_or_default()
    }
}
