//! The database's format, and the migration from format 1.
//!
//! The two formats have the same rows, and differ in a queue's indexes. So migrating the database is one write, of the
//! new number, after which a release that reads only format 1 refuses to start. Each queue's indexes are then
//! [replaced](super::tables::prepare_index) when it is opened. That goes by which indexes the table has, so it can be
//! cut off at any point, and any number of processes can do it at once.
//!
//! A process checks the number only when it starts, and a running worker of format 1 would lose the indexes by which
//! it finds jobs. So the migration is refused while any worker has a heartbeat.

use jobdeck_model::{Error, ErrorKind, Result, WorkerInfo};
use serde::Deserialize;

use super::pool::{Pool, WORKERS};
use crate::KeyValueStore;
use crate::contract::check_format;
use crate::kv::Expected;

const FORMAT: usize = 2;
/// The format's key in `jobdeck_ledger`. Format 1 has no entry there.
const KEY: &str = "format";

fn cannot_open(pool: &Pool, error: Error) -> Error {
    Error::new(error.kind(), format!("cannot open the database {}: {error}", pool.address.database))
}

/// Whether the database has this release's format. A newer one is refused.
pub(super) async fn is_current(pool: &Pool) -> Result<bool> {
    let found = pool.entry(KEY).await?.map_or(1, |entry| entry.body.parse().unwrap_or(usize::MAX));
    check_format(found, FORMAT).map_err(|error| cannot_open(pool, error))?;
    Ok(found == FORMAT)
}

/// Brings the database to this release's format. `is_new` says that it has only just been made.
pub(super) async fn migrate(pool: &Pool, is_new: bool) -> Result<()> {
    loop {
        let (before, workers) = (pool.entry(KEY).await?, live_workers(pool).await?);
        // The format is read after the heartbeats. Otherwise they could be those of a process that has just migrated.
        if is_current(pool).await? {
            return Ok(());
        }
        if let Some(worker) = workers.first() {
            let cause = format!(
                "it must be migrated to format {FORMAT}, and an older Jobdeck is still using it: the worker {} has a \
                 heartbeat ({} in all). Stop every older process first. A killed worker's heartbeat lapses after {} s",
                worker.id,
                workers.len(),
                worker.heartbeat_limit.as_secs_f64(),
            );
            return Err(cannot_open(pool, Error::new(ErrorKind::Conflict, cause)));
        }
        if pool.put(KEY, Some(FORMAT.to_string()), Expected::Unchanged(before)).await? {
            if !is_new {
                tracing::info!("migrated the database {} to format {FORMAT}", pool.address.database);
            }
            return Ok(());
        }
    }
}

/// The workers whose heartbeat, in the form that format 1 gives it, has not lapsed.
async fn live_workers(pool: &Pool) -> Result<Vec<WorkerInfo>> {
    let now = pool.clock.now();
    let rows = pool.rows(pool.committed_records(WORKERS)).await?;
    let workers = rows.iter().filter_map(|row| WorkerInfo::deserialize(&row["worker"]).ok());
    Ok(workers.filter(|worker| worker.is_alive(now)).collect())
}
