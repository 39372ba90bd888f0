//! What Jobdeck's own `admin` crate and binary need beyond the library's API. It is behind the feature `internals`, and
//! may change in any release.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{GroupRules, NewJob, QueueName, Result, Time, WorkerInfo, new_job};
pub use jobdeck_store::background::{every, keep_alive};

pub use crate::audit::{ENTRIES as AUDIT_ENTRIES, name_at as audit_name_at};
pub use crate::batcher::Batcher;
use crate::client::Jobdeck;
pub use crate::connection::Connection;
pub use crate::context::QueueContext;
pub use crate::cursor::{Cursor, bad_cursor};
pub use crate::dependencies::{inputs, standings};
pub use crate::heartbeats::check_writes;
use crate::options::Options;
use crate::producer::Added;
pub use crate::producer::Producer;
use crate::queue::Queue;
pub use crate::reader::Reader;
pub use crate::remote::{Delivery, RemoteJob, RemoteReport, RemoteWorkers};
pub use crate::scan::Scan;
pub use crate::schedules::{Calendar, Schedules};
pub use crate::stats::{step_name, steps as history_steps};
pub use crate::tracer::Tracer;
pub use crate::unique_keys::UniqueKeys;
pub use crate::workflows::record_workflows;
use crate::{heartbeats, waiting};

/// The same options, with a tracer that is told of each attempt that the connection ends.
pub fn with_tracer(options: Options, tracer: Arc<dyn Tracer>) -> Options {
    Options { tracer: Some(tracer), ..options }
}

/// Every worker, also those whose heartbeat has lapsed lately.
pub async fn all_workers(client: &Jobdeck) -> Result<Vec<WorkerInfo>> {
    client.all_workers().await
}

/// The first half of [`Queue::add_and_wait`], for a caller that needs the job's id before its wait ends. The queue is
/// created only if the job is valid.
pub async fn add_to_await(client: &Jobdeck, queue: &QueueName, job: NewJob, wait: Duration) -> Result<Added> {
    waiting::check(wait)?;
    new_job::check(&job, |payload| client.connection.store.check(payload))?;
    client.queue(queue).await?.add_to_await(job, wait).await
}

/// The queues that this process has open, and that pass the test.
pub fn open_queues(client: &Jobdeck, test: impl Fn(&QueueContext) -> bool) -> Vec<Queue> {
    client.open_queues(test)
}

/// The queue's workers whose heartbeat has not lapsed.
pub async fn living_workers(queue: &QueueContext) -> Result<Vec<WorkerInfo>> {
    let mut workers = heartbeats::all(queue.store()).await?;
    workers.retain(|worker| worker.queue == *queue.name() && worker.is_alive(queue.store().now()));
    Ok(workers)
}

/// The queue's limits and paused groups, as they are stored now.
pub async fn group_rules(queue: &QueueContext) -> Result<GroupRules> {
    Ok(queue.read_settings().await?.groups.clone())
}

/// When the group's rate limit next allows a start, if it allows none now.
pub async fn group_limited_until(queue: &QueueContext, group: &str) -> Result<Option<Time>> {
    crate::rate_limiter::group_limited_until(queue, group).await
}
