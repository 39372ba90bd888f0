//! Finds and sets up the database, tables and indexes.

use std::collections::HashSet;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::creation::{self, patiently};
use super::link::{Link, records_table};
use super::term::{Term, func, op};
use super::term_type::TermType;
use super::{decode, indexes, records};
use crate::store::records::fields;
use crate::store::{RecordKind, check_format};
use crate::{Error, ErrorKind, QueueName, Result};

/// A later format must put its number in the ledger, under `format`.
const FORMAT: usize = 1;
/// Indexes on a small table are built by then. Those on a large one go on in the background.
const INDEX_WAIT: Duration = Duration::from_secs(3);

async fn names(link: &Link, list: Term) -> Result<HashSet<String>> {
    Ok(link.value(list).await?.as_array().into_iter().flatten().map(decode::text).collect())
}

pub(super) async fn prepare_database(link: &Link) -> Result<()> {
    patiently(link, || async {
        if !names(link, op(TermType::DbList, [])).await?.contains(&link.address.database) {
            creation::database(link).await?;
        }
        Ok(())
    })
    .await?;
    patiently(link, || check_stored_format(link)).await?;
    let prepare = |kind: RecordKind| {
        patiently(link, move || async move {
            if !names(link, link.db().table_list()).await?.contains(&records_table(kind)) {
                creation::table(link, &records_table(kind)).await?;
            }
            records::get(link, kind, "").await
        })
    };
    try_join_all(RecordKind::ALL.map(prepare)).await.map(drop)
}

/// Before any table is made, so that a database that is refused stays untouched.
async fn check_stored_format(link: &Link) -> Result<()> {
    if !names(link, link.db().table_list()).await?.contains(&records_table(RecordKind::Ledger)) {
        return Ok(());
    }
    let entry = records::get(link, RecordKind::Ledger, "format").await?;
    let found = entry.map_or(FORMAT, |entry| {
        entry["body"].as_str().and_then(|body| body.parse().ok()).unwrap_or(usize::MAX)
    });
    check_format(found, FORMAT).map_err(|error| {
        Error::new(error.kind(), format!("cannot open the database {}: {error}", link.address.database))
    })
}

pub(super) async fn table_names(link: &Link) -> Result<Vec<QueueName>> {
    Ok(names(link, link.db().table_list()).await?.iter().filter_map(|name| name.parse().ok()).collect())
}

pub(super) async fn is_queue(link: &Link, queue: &QueueName) -> Result<bool> {
    match names(link, link.jobs(queue).index_list()).await {
        Ok(present) => Ok(indexes::NODE_SIGNATURE.iter().any(|index| present.contains(*index))),
        // Twin tables are being sorted out by their makers, and must not hide the other queues meanwhile.
        Err(error) if error.kind() == ErrorKind::NotFound || error.reason().contains("ambiguous") => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Makes the table if it is missing. Refuses one that is in use for something else.
pub(super) async fn create_table(link: &Link, queue: &QueueName) -> Result<()> {
    let is_missing = || async { Ok(!table_names(link).await?.contains(queue)) };
    if patiently(link, || async { Ok(is_missing().await? && creation::table(link, queue.as_str()).await?) })
        .await?
    {
        let created = || {
            records::set_fields(link, RecordKind::Queues, queue.as_str(), fields(json!({"created": true})))
        };
        return patiently(link, created).await;
    }
    let table = link.jobs(queue);
    let looks_like_a_job =
        func(|row| row.has(json!(["status", "dateEnable", "retryMax"])).or(row.has("dateChange")));
    let sample = patiently(link, || link.rows(table.limit(20).map(&looks_like_a_job))).await?;
    let keyed_by_id = patiently(link, || link.value(table.info().at("primary_key"))).await? == "id";
    if is_queue(link, queue).await?
        || (keyed_by_id && (sample.is_empty() || sample.contains(&Value::Bool(true))))
    {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Conflict,
        format!("the table {queue} exists and is not a queue; choose another name"),
    ))
}

pub(super) async fn prepare_indexes(link: &Link, queue: &QueueName) -> Result<()> {
    let table = &link.jobs(queue);
    patiently(link, || async {
        let present = names(link, table.index_list()).await?;
        let missing = indexes::all().into_iter().filter(|(name, _)| !present.contains(*name));
        try_join_all(
            missing
                .map(|(name, function)| creation::unless_it_exists(link, table.index_create(name, function))),
        )
        .await?;
        link.value(table.get("")).await
    })
    .await?;
    // An empty table is always waited for, however busy the server.
    let wait = if link.value(table.is_empty()).await? == true { INDEX_WAIT * 10 } else { INDEX_WAIT };
    if link.value_within(wait, table.index_wait().count()).await.is_err() {
        tracing::info!(%queue, "building indexes; the queue's lists and workers wait for them");
    }
    Ok(())
}

/// From 0 to 1. `None` once every index is ready.
pub(super) async fn index_progress(link: &Link, queue: &QueueName) -> Result<Option<f64>> {
    let statuses = link.value(link.jobs(queue).index_status().pluck(json!(["ready", "progress"]))).await?;
    let building = statuses.as_array().into_iter().flatten().filter(|status| status["ready"] == false);
    Ok(building.map(|status| status["progress"].as_f64().unwrap_or(0.0)).reduce(f64::min))
}
