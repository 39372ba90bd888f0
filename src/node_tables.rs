//! What a queue's options mean for a RethinkDB table that the Node library rethinkdb-job-queue may use too.

use std::collections::BTreeSet;

use jobdeck_model::{Job, QueueName, QueueOptions, Result, limits, queue_options};
use jobdeck_store::Store;
#[cfg(feature = "rethinkdb")]
use jobdeck_store::rethinkdb::NodeLibrary;

/// Refuses options that the queue's table cannot have. It changes nothing, and the queue need not exist.
#[cfg(feature = "internals")]
pub async fn check_options(store: &dyn Store, queue: &QueueName, options: &QueueOptions) -> Result<()> {
    check_default_timeout(store, queue, options).await?;
    let wants_fence = queue_options::unshared(options).fence_node_workers == Some(true);
    match NodeLibrary::of(store, queue) {
        Some(node) if wants_fence => node.allow_fence().await,
        _ => Ok(()),
    }
}

async fn check_default_timeout(store: &dyn Store, queue: &QueueName, options: &QueueOptions) -> Result<()> {
    let unshared = queue_options::unshared(options);
    // Without its indexes, the table will no longer be shared.
    if unshared.defaults.timeout == Some(limits::NO_TIMEOUT) && unshared.node_indexes != Some(false) {
        allow_no_timeout(store, queue).await?;
    }
    Ok(())
}

/// Fails if the table is shared with Node.
#[cfg_attr(not(feature = "rethinkdb"), expect(unused_variables))]
pub(crate) async fn allow_no_timeout(store: &dyn Store, queue: &QueueName) -> Result<()> {
    #[cfg(feature = "rethinkdb")]
    if let Some(node) = NodeLibrary::of(store, queue)
        && node.shares_the_table().await?
    {
        return Err(queue_options::node_needs_a_timeout());
    }
    Ok(())
}

/// Checks the options, and carries out `fence_node_workers` and `node_indexes`.
pub(crate) async fn prepare(store: &dyn Store, queue: &QueueName, options: &QueueOptions) -> Result<()> {
    // Setting the fence refuses someone else's write hook by itself.
    check_default_timeout(store, queue, options).await?;
    #[cfg(feature = "rethinkdb")]
    if let Some(node) = NodeLibrary::of(store, queue) {
        let unshared = queue_options::unshared(options);
        if let Some(is_on) = unshared.fence_node_workers {
            node.set_fence(is_on).await?;
        }
        if let Some(are_wanted) = unshared.node_indexes {
            node.set_indexes(are_wanted).await?;
        }
    }
    Ok(())
}

/// Refuses new jobs with no timeout for a table that is shared with Node.
pub(crate) async fn check_timeouts(store: &dyn Store, jobs: &[Job]) -> Result<()> {
    let endless = jobs.iter().filter(|job| job.timeout == limits::NO_TIMEOUT);
    let queues: BTreeSet<&QueueName> = endless.map(|job| &job.queue).collect();
    for queue in queues {
        allow_no_timeout(store, queue).await?;
    }
    Ok(())
}
