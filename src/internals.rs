//! What Jobdeck's own `admin` crate and binary need beyond the library's API. It is behind the feature `internals`, and
//! may change in any release.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use jobdeck_model::{ErrorKind, GroupRules, NewJob, QueueName, Result, Settings, Time, WorkerInfo, new_job};
pub use jobdeck_store::background::{every, keep_alive};

pub use crate::audit::{ENTRIES as AUDIT_ENTRIES, name_at as audit_name_at};
pub use crate::batcher::Batcher;
use crate::client::Jobdeck;
pub use crate::connection::Connection;
pub use crate::context::QueueContext;
pub use crate::cursor::{Cursor, bad_cursor};
pub use crate::dependencies::standings;
pub use crate::heartbeats::check_writes;
pub use crate::lister::SEARCH_TIME;
pub use crate::node_tables::check_options;
pub use crate::presets::{Preset, Presets};
use crate::producer::Added;
pub use crate::producer::Producer;
use crate::queue::Queue;
pub use crate::reader::Reader;
pub use crate::remote::{Delivery, RemoteJob, RemoteReport, RemoteWorkers};
pub use crate::scan::{PAYLOAD_BYTES as SCANNED_PAYLOAD_BYTES, Scan};
pub use crate::schedules::{Calendar, Schedules, Track};
pub use crate::stats::{step_name, steps as history_steps};
pub use crate::tracer::Tracer;
pub use crate::unique_keys::UniqueKeys;
pub use crate::workflows::record_workflows;
use crate::{Options, heartbeats, waiting, worker};

/// How many queues are set up side by side. On RethinkDB each may need a table, which is mostly waiting.
pub const QUEUES_AT_ONCE: usize = 16;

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

/// The settings that a new job of the queue gets unless it has its own. The queue need not exist yet.
pub async fn job_defaults(client: &Jobdeck, name: &QueueName) -> Result<Settings> {
    client.scope().check(name)?;
    match client.existing_queue(name).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Ok(client.connection.presets.read().of(name).job_defaults().fill(Settings::default()))
        }
        queue => Ok(queue?.context.job_defaults()),
    }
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

/// Replaces the connection's presets, and applies them to the queues that it has open.
pub async fn set_presets(client: &Jobdeck, presets: Presets) -> Result<()> {
    *client.connection.presets.write() = presets;
    let apply = |queue: Queue| async move {
        queue.context.apply_preset_if_there().await.map_err(|error| error.within(queue.name()))
    };
    stream::iter(client.open_queues(|_| true)).map(apply).buffer_unordered(QUEUES_AT_ONCE).try_collect().await
}

/// Stops the queue's workers in this process, and passes their running jobs back. Until the result is dropped, any worker
/// that is started in their place stops at once.
#[must_use]
pub async fn stop_workers_now(queue: &Queue) -> impl Sized + use<> {
    let held_off = queue.workers.hold_off();
    queue.stop_within(Some(Duration::ZERO)).await;
    held_off
}

/// Whether the worker has stopped for good.
pub fn has_stopped(worker: &worker::Worker) -> bool {
    worker::has_stopped(worker)
}

/// Fails on a number of jobs that a worker would refuse to run at once.
pub fn check_concurrency(jobs: usize) -> Result<()> {
    worker::check_concurrency(jobs)
}

/// Fails on options that a connection would refuse.
pub fn check_connection_options(options: &Options) -> Result<()> {
    options.check()
}
