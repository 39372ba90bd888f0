//! Finds and sets up the database, tables and indexes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use jobdeck_model::{Error, ErrorKind, QueueName, Result};
use serde_json::{Value, json};

use super::creation::patiently;
use super::indexes::KEYS;
use super::pool::{LEDGER, OWN_TABLES, Pool, own_table};
use super::term::{Term, func, op};
use super::term_type::TermType;
use super::{creation, decode, format, indexes};
use crate::kv::update_settings;

/// How long opening a queue waits for its index. That of a large table goes on building in the background.
const INDEX_WAIT: Duration = Duration::from_secs(3);
const LOG_PROGRESS_EVERY: Duration = Duration::from_secs(5);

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
    let is_new = !patiently(pool, || names(pool, pool.db().table_list())).await?.contains(&own_table(LEDGER));
    // A newer format is refused before any table is made, so that the database stays untouched.
    let is_current = !is_new && patiently(pool, || format::is_current(pool)).await?;
    let prepare = |place: &'static str| {
        patiently(pool, move || async move {
            if !names(pool, pool.db().table_list()).await?.contains(&own_table(place)) {
                creation::table(pool, &own_table(place)).await?;
            }
            pool.value(pool.committed_records(place).get("")).await
        })
    };
    try_join_all(OWN_TABLES.map(prepare)).await?;
    if is_current { Ok(()) } else { patiently(pool, || format::migrate(pool, is_new)).await }
}

pub(super) async fn table_names(pool: &Pool) -> Result<Vec<QueueName>> {
    Ok(names(pool, pool.db().table_list()).await?.iter().filter_map(|name| name.parse().ok()).collect())
}

pub(super) async fn is_queue(pool: &Pool, queue: &QueueName) -> Result<bool> {
    match names(pool, pool.jobs(queue).index_list()).await {
        Ok(present) => Ok(present.iter().any(|index| indexes::marks_a_queue(index))),
        // Two processes have each created this table, and one will withdraw. That must not hide the other queues.
        Err(error) if error.kind() == ErrorKind::NotFound || error.reason().contains("ambiguous") => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Whether the table is shared with Node.
pub(super) async fn is_shared(pool: &Pool, queue: &QueueName) -> Result<bool> {
    let present = names(pool, pool.jobs(queue).index_list()).await?;
    Ok(indexes::NODE_SIGNATURE.iter().any(|index| present.contains(*index)))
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

/// Gives the table Jobdeck's index, in the place of those of format 1. False if it is still being built.
pub(super) async fn prepare_index(pool: &Pool, queue: &QueueName) -> Result<bool> {
    let table = &pool.jobs(queue);
    patiently(pool, || async {
        let present = names(pool, table.index_list()).await?;
        if !present.contains(KEYS) {
            creation::unless_it_exists(pool, table.multi_index_create(KEYS, indexes::keys())).await?;
        }
        for old in indexes::OF_FORMAT_1.into_iter().filter(|old| present.contains(*old)) {
            tracing::info!(%queue, "migrating to format 2: replacing the index {old}");
            drop_index(pool, queue, old).await?;
        }
        pool.value(table.get("")).await
    })
    .await?;
    wait_for_index(pool, queue, KEYS).await
}

/// Waits a little for an index, and says whether it is ready.
async fn wait_for_index(pool: &Pool, queue: &QueueName, index: &str) -> Result<bool> {
    let table = pool.jobs(queue);
    // An empty table is always waited for, however busy the server.
    let wait = if pool.value(table.is_empty()).await? == true { INDEX_WAIT * 10 } else { INDEX_WAIT };
    Ok(pool.value_within(wait, table.index_wait(index).count()).await.is_ok())
}

async fn drop_index(pool: &Pool, queue: &QueueName, index: &str) -> Result<()> {
    match pool.value(pool.jobs(queue).index_drop(index)).await {
        // Another process has dropped it.
        Err(error) if error.reason().contains(&format!("Index `{index}` does not exist")) => Ok(()),
        dropped => dropped.map(drop),
    }
}

/// Gives the table Node's indexes, or drops them.
pub(super) async fn set_node_indexes(pool: &Pool, queue: &QueueName, are_wanted: bool) -> Result<()> {
    let table = &pool.jobs(queue);
    patiently(pool, || async {
        let present = names(pool, table.index_list()).await?;
        let wrong = indexes::of_node().into_iter().filter(|(name, _)| present.contains(*name) != are_wanted);
        let mend = async |(name, function): (&str, Term)| {
            if !are_wanted {
                return drop_index(pool, queue, name).await;
            }
            creation::unless_it_exists(pool, table.index_create(name, function)).await?;
            wait_for_index(pool, queue, name).await.map(drop)
        };
        try_join_all(wrong.map(mend)).await.map(drop)
    })
    .await
}

/// From 0 to 1. `None` once Jobdeck's index is ready.
pub(super) async fn index_progress(pool: &Pool, queue: &QueueName) -> Result<Option<f64>> {
    let status =
        pool.value(pool.jobs(queue).index_status(KEYS).at(0).pluck(json!(["ready", "progress"]))).await?;
    Ok((status["ready"] == false).then(|| status["progress"].as_f64().unwrap_or(0.0)))
}

/// Logs how far Jobdeck's index is built, until it is ready.
pub(super) async fn log_index_progress(pool: Arc<Pool>, queue: QueueName) {
    loop {
        match index_progress(&pool, &queue).await {
            Ok(Some(progress)) => {
                let percent = (progress * 100.0).floor();
                tracing::info!(%queue, "building the index, {percent}% done; lists and workers wait for it");
            }
            Ok(None) => return tracing::info!(%queue, "the index is built"),
            Err(error) if error.kind() == ErrorKind::Unavailable => {}
            Err(error) => return tracing::debug!(%queue, %error, "could not follow the index's progress"),
        }
        tokio::time::sleep(LOG_PROGRESS_EVERY).await;
    }
}
