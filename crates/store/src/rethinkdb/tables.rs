//! Finds and sets up the database, tables and indexes.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::try_join_all;
use jobdeck_model::{Error, ErrorKind, QueueName, Result};
use serde_json::{Value, json};

use super::creation::patiently;
use super::pool::{LEDGER, OWN_TABLES, Pool, own_table};
use super::term::{Term, func, op};
use super::term_type::TermType;
use super::{creation, decode, indexes};
use crate::KeyValueStore;
use crate::contract::check_format;
use crate::kv::update_settings;

/// The format that this version writes. A later one must put its number in `jobdeck_ledger`, under `format`.
const FORMAT: usize = 1;
/// How long opening a queue waits for its indexes. Those of a large table go on building in the background.
const INDEX_WAIT: Duration = Duration::from_secs(3);

async fn names(pool: &Pool, list: Term) -> Result<HashSet<String>> {
    Ok(pool.value(list).await?.as_array().into_iter().flatten().map(decode::text).collect())
}

pub(super) async fn prepare_database(pool: &Pool) -> Result<()> {
    patiently(pool, || async {
        if !names(pool, op(TermType::DbList, [])).await?.contains(&pool.address.database) {
            creation::database(pool).await?;
        }
        Ok(())
    })
    .await?;
    patiently(pool, || check_stored_format(pool)).await?;
    let prepare = |place: &'static str| {
        patiently(pool, move || async move {
            if !names(pool, pool.db().table_list()).await?.contains(&own_table(place)) {
                creation::table(pool, &own_table(place)).await?;
            }
            pool.value(pool.committed_records(place).get("")).await
        })
    };
    try_join_all(OWN_TABLES.map(prepare)).await.map(drop)
}

/// Refuses a newer format. It runs before any table is made, so that a refused database stays untouched.
async fn check_stored_format(pool: &Pool) -> Result<()> {
    if !names(pool, pool.db().table_list()).await?.contains(&own_table(LEDGER)) {
        return Ok(());
    }
    let entry = pool.entry("format").await?;
    let found = entry.map_or(FORMAT, |entry| entry.body.parse().unwrap_or(usize::MAX));
    check_format(found, FORMAT).map_err(|error| {
        Error::new(error.kind(), format!("cannot open the database {}: {error}", pool.address.database))
    })
}

pub(super) async fn table_names(pool: &Pool) -> Result<Vec<QueueName>> {
    Ok(names(pool, pool.db().table_list()).await?.iter().filter_map(|name| name.parse().ok()).collect())
}

pub(super) async fn is_queue(pool: &Pool, queue: &QueueName) -> Result<bool> {
    match names(pool, pool.jobs(queue).index_list()).await {
        Ok(present) => Ok(indexes::NODE_SIGNATURE.iter().any(|index| present.contains(*index))),
        // Two processes have each created this table, and one will withdraw. That must not hide the other queues.
        Err(error) if error.kind() == ErrorKind::NotFound || error.reason().contains("ambiguous") => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Makes the table if it is missing. Refuses one that is in use for something else.
pub(super) async fn create_table(pool: &Pool, queue: &QueueName) -> Result<()> {
    let is_missing = || async { Ok(!table_names(pool).await?.contains(queue)) };
    if patiently(pool, || async { Ok(is_missing().await? && creation::table(pool, queue.as_str()).await?) })
        .await?
    {
        let created = || update_settings(pool, queue, |settings| settings.created = true);
        return patiently(pool, created).await.map(drop);
    }
    let table = pool.jobs(queue);
    let looks_like_a_job =
        func(|row| row.has(json!(["status", "dateEnable", "retryMax"])).or(row.has("dateChange")));
    let sample = patiently(pool, || pool.rows(table.limit(20).map(&looks_like_a_job))).await?;
    let keyed_by_id = patiently(pool, || pool.value(table.info().at("primary_key"))).await? == "id";
    if is_queue(pool, queue).await?
        || (keyed_by_id && (sample.is_empty() || sample.contains(&Value::Bool(true))))
    {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Conflict,
        format!("the table {queue} exists and is not a queue; choose another name"),
    ))
}

pub(super) async fn prepare_indexes(pool: &Pool, queue: &QueueName) -> Result<()> {
    let table = &pool.jobs(queue);
    patiently(pool, || async {
        let present = names(pool, table.index_list()).await?;
        let missing = indexes::all().into_iter().filter(|(name, _)| !present.contains(*name));
        try_join_all(
            missing
                .map(|(name, function)| creation::unless_it_exists(pool, table.index_create(name, function))),
        )
        .await?;
        pool.value(table.get("")).await
    })
    .await?;
    // An empty table is always waited for, however busy the server.
    let wait = if pool.value(table.is_empty()).await? == true { INDEX_WAIT * 10 } else { INDEX_WAIT };
    if pool.value_within(wait, table.index_wait().count()).await.is_err() {
        tracing::info!(%queue, "building indexes; the queue's lists and workers wait for them");
    }
    Ok(())
}

/// From 0 to 1. `None` once every index is ready.
pub(super) async fn index_progress(pool: &Pool, queue: &QueueName) -> Result<Option<f64>> {
    let statuses = pool.value(pool.jobs(queue).index_status().pluck(json!(["ready", "progress"]))).await?;
    let building = statuses.as_array().into_iter().flatten().filter(|status| status["ready"] == false);
    Ok(building.map(|status| status["progress"].as_f64().unwrap_or(0.0)).reduce(f64::min))
}
