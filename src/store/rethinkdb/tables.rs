//! Finds and creates the database, tables and indexes.

use std::collections::HashSet;

use futures::future::try_join_all;
use ql2::term::TermType;
use serde_json::{Value, json};

use super::indexes;
use super::link::{LONG_TIMEOUT, Link, records_table};
use super::term::{Term, func, op};
use super::{decode, records};
use crate::store::RecordKind;
use crate::store::records::fields;
use crate::{Error, ErrorKind, QueueName, Result};

async fn names(link: &Link, list: Term) -> Result<HashSet<String>> {
    Ok(link.value(list).await?.as_array().into_iter().flatten().map(decode::text).collect())
}

/// False if another process got there first.
async fn create(link: &Link, query: Term) -> Result<bool> {
    match link.value(query).await {
        Err(error) if error.reason().contains("already exists") => Ok(false),
        created => created.map(|_| true),
    }
}

pub(super) async fn prepare_database(link: &Link) -> Result<()> {
    let database = link.address.database.as_str();
    if !names(link, op(TermType::DbList, [])).await?.contains(database) {
        create(link, op(TermType::DbCreate, [database.into()])).await?;
    }
    let tables = &names(link, link.db().table_list()).await?;
    let prepare = |kind: RecordKind| async move {
        if !tables.contains(&records_table(kind)) {
            create(link, link.db().table_create(records_table(kind))).await?;
        }
        wait_for_table(link, link.records(kind)).await
    };
    try_join_all(RecordKind::ALL.map(prepare)).await.map(drop)
}

/// A new table, or one on a server that has just started, takes a moment before it answers.
async fn wait_for_table(link: &Link, table: Term) -> Result<()> {
    if link.value(table.get("")).await.is_err() {
        link.value(table.wait()).await?;
    }
    Ok(())
}

pub(super) async fn table_names(link: &Link) -> Result<Vec<QueueName>> {
    Ok(names(link, link.db().table_list()).await?.iter().filter_map(|name| name.parse().ok()).collect())
}

pub(super) async fn is_queue(link: &Link, queue: &QueueName) -> Result<bool> {
    match names(link, link.jobs(queue).index_list()).await {
        Ok(present) => Ok(indexes::NODE_SIGNATURE.iter().any(|index| present.contains(*index))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Makes the table if it is missing. Refuses one that is in use for something else.
pub(super) async fn create_table(link: &Link, queue: &QueueName) -> Result<()> {
    let exists = table_names(link).await?.contains(queue);
    if !exists && create(link, link.db().table_create(queue.as_str())).await? {
        return records::set_fields(
            link,
            RecordKind::Queues,
            queue.as_str(),
            fields(json!({"created": true})),
        )
        .await;
    }
    let table = link.jobs(queue);
    wait_for_table(link, table.clone()).await?;
    let looks_like_a_job =
        func(|row| row.has(json!(["status", "dateEnable", "retryMax"])).or(row.has("dateChange")));
    let sample = link.rows(table.limit(20).map(looks_like_a_job)).await?;
    let keyed_by_id = link.value(table.info().at("primary_key")).await? == "id";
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
    let table = link.jobs(queue);
    wait_for_table(link, table.clone()).await?;
    let present = names(link, table.index_list()).await?;
    let missing = indexes::all().into_iter().filter(|(name, _)| !present.contains(*name));
    try_join_all(missing.map(|(name, function)| create(link, table.index_create(name, function)))).await?;
    link.value_within(LONG_TIMEOUT, table.index_wait().count()).await.map(drop)
}
