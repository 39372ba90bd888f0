//! Workers' heartbeats, which tell the rescuer that their attempts are still running. Local and remote workers store
//! them in the same form.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::{JobId, QueueSettings, RESERVED_PREFIX, Result, WorkerInfo};
use jobdeck_store::Store;
use jobdeck_store::kv::{HEARTBEATS, Heartbeat, QUEUE_SETTINGS};

use crate::connection::Connection;

/// The UUID at the end of a worker's id. The whole id can be too long for a key.
fn name_of(worker: &str) -> &str {
    worker.rsplit(':').next().unwrap_or(worker)
}

/// Records that the worker lives now.
pub(crate) async fn beat(connection: &Connection, worker: WorkerInfo) -> Result<()> {
    let store = connection.store.clone();
    connection.heartbeats.run(worker, move |workers| write(store.clone(), workers)).await
}

async fn write(store: Arc<dyn Store>, workers: Vec<WorkerInfo>) -> Result<Vec<Result<()>>> {
    let (answers, mut latest) = (vec![Ok(()); workers.len()], HashMap::<String, Heartbeat>::new());
    for mut worker in workers {
        worker.date_heartbeat = store.now();
        latest.insert(name_of(&worker.id).to_owned(), Heartbeat { worker });
    }
    HEARTBEATS.of(store.kv()).put_all(latest).await.map(|()| answers)
}

/// The heartbeats of those of the workers that have one.
pub(crate) async fn of(store: &dyn Store, workers: &[&str]) -> Result<Vec<WorkerInfo>> {
    let names: Vec<&str> = workers.iter().map(|worker| name_of(worker)).collect();
    let heartbeats = HEARTBEATS.of(store.kv()).get_all(&names).await?;
    Ok(heartbeats.into_iter().flatten().map(|heartbeat| heartbeat.worker).collect())
}

/// Lists every worker that has a heartbeat stored, including dead ones.
pub(crate) async fn all(store: &dyn Store) -> Result<Vec<WorkerInfo>> {
    Ok(HEARTBEATS.of(store.kv()).all().await?.into_iter().map(|heartbeat| heartbeat.worker).collect())
}

pub(crate) async fn remove(store: &dyn Store, worker: &str) -> Result<()> {
    HEARTBEATS.of(store.kv()).remove(name_of(worker)).await
}

/// Checks that the store takes writes, by waiting and failing as a heartbeat would. A store may answer reads and still
/// refuse writes, as on a full disk.
///
/// A write that changes nothing succeeds even then, so this stores a new value, under a name that no queue can have.
pub async fn check_writes(store: &dyn Store) -> Result<()> {
    let (name, mut probe) = (format!("{RESERVED_PREFIX}probe"), QueueSettings::default());
    probe.others.insert("probe".to_owned(), JobId::random().to_string().into());
    let settings = QUEUE_SETTINGS.of(store.kv());
    tokio::try_join!(remove(store, ""), settings.put(&name, &probe)).map(drop)
}
