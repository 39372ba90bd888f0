//! The one way to store new jobs, with all that follows for the jobs that wait.

use std::sync::Arc;

use jobdeck_model::{Job, Result, details};

use crate::context::QueueContext;
use crate::dependencies::Resolver;
use crate::node_tables;
use crate::unique_keys::UniqueKeys;

/// Stores the jobs whose id and key are free, and says of each whether it is new. Each of the others comes back with the
/// id of the job in its way.
pub(crate) async fn insert(
    queue: &QueueContext,
    jobs: Vec<Job>,
    chose_id: &[bool],
) -> Result<Vec<(Job, bool)>> {
    node_tables::check_timeouts(queue.store(), &jobs).await?;
    let stored = UniqueKeys { queue }.insert(jobs, chose_id).await?;
    let mut resolver = Resolver::new(queue);
    for (job, _) in stored.iter().filter(|(job, is_new)| *is_new && !details::is_plain(job)) {
        let job = Arc::new(job.state.clone());
        // An import can bring the end of a job that others have been waiting for.
        if job.status.is_finished() {
            resolver.check_dependants(job.clone());
        }
        resolver.check(job);
    }
    Box::pin(resolver.run_or_report()).await;
    Ok(stored)
}
