//! The key-value store, as rows of `jobdeck_ledger`. Queues' settings and heartbeats are plain rows of tables of their
//! own, which queries can look into.
//!
//! A query whose answer is lost is sent again, and may then find the rows of its first sending. Each row of the ledger
//! has a random `version`, by which such a row is told from an equal one that another process wrote.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;

use async_trait::async_trait;
use jobdeck_model::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::pool::{LEDGER, Pool, QUEUES, WORKERS};
use super::state_row;
use super::term::{Conflict, Term, branch, data, null, object};
use crate::KeyValueStore;
use crate::kv::{Entry, Expected, HEARTBEATS, Put, QUEUE_SETTINGS};

const ROWS_PER_QUERY: usize = 1000;

/// The table that a key is in, the start of the key that is left out there, and the row's id.
fn locate(key: &str) -> (&'static str, &'static str, &str) {
    let tables = [(QUEUES, QUEUE_SETTINGS.prefix), (WORKERS, HEARTBEATS.prefix)];
    let own = tables.into_iter().find_map(|(table, prefix)| Some((table, prefix, key.strip_prefix(prefix)?)));
    own.unwrap_or((LEDGER, "", key))
}

fn decode(prefix: &str, mut row: Value) -> Result<Entry> {
    let id = row.as_object_mut().and_then(|row| row.remove("id")).unwrap_or_default();
    let key = format!("{prefix}{}", id.as_str().unwrap_or_default());
    let body =
        if prefix.is_empty() { row["body"].as_str().map(str::to_owned) } else { Some(row.to_string()) };
    let damaged = || Error::new(ErrorKind::Store, format!("the row {key} of jobdeck_ledger is damaged"));
    Ok(Entry { body: body.ok_or_else(damaged)?, key })
}

/// The row for an entry, or null for none.
fn encode(key: &str, body: Option<&str>) -> Result<Value> {
    let ((table, _, id), Some(body)) = (locate(key), body) else { return Ok(Value::Null) };
    if table == LEDGER {
        return Ok(json!({"id": id, "version": uuid::Uuid::new_v4(), "body": body}));
    }
    let mut row: Value = serde_json::from_str(body).map_err(Error::invalid)?;
    row["id"] = id.into();
    Ok(row)
}

fn between(table: &Term, after: &str, before: &str) -> Term {
    table.walk("id", locate(after).2.into(), locate(before).2.into())
}

/// The kind of query that makes a write. An insert with this answer to a taken key, or for `None` a change of a row that
/// is there.
fn kind_of(put: &Put) -> Option<Conflict> {
    match (&put.body, &put.expected) {
        (Some(_), Expected::Anything) => Some(Conflict::Replace),
        (Some(_), Expected::Unchanged(None)) => Some(Conflict::Error),
        _ => None,
    }
}

/// Replaces or removes each row that is as expected.
fn change_rows(table: &Term, puts: &[Put], rows: &[Value]) -> Result<Term> {
    let mut requests = serde_json::Map::new();
    for (put, row) in puts.iter().zip(rows) {
        let mut request = json!({"new": row});
        if let Expected::Unchanged(old) = &put.expected {
            let mut old = encode(&put.key, old.as_ref().map(|old| old.body.as_str()))?;
            old.as_object_mut().map(|old| old.remove("version"));
            request["old"] = json!([old]);
        }
        requests.insert(locate(&put.key).2.to_owned(), request);
    }
    let ids: Value = requests.keys().cloned().collect();
    Ok(data(&requests.into()).bind(|requests| {
        table.get_all(data(&ids)).replace(|row| {
            let changed = requests.at(row.at("id")).bind(|request| {
                let is_expected =
                    request.has("old").not().or(request.at("old").at(0).equals(row.without("version")));
                branch(is_expected, request.at("new"), &row)
            });
            // A row may be deleted between being selected and being changed.
            branch(row.equals(null()), null(), changed)
        })
    }))
}

/// Makes writes of one [kind](kind_of) in one query.
async fn put_alike(pool: &Pool, puts: &[Put]) -> Result<Vec<bool>> {
    let (table, prefix, _) = locate(&puts[0].key);
    let rows: Vec<Value> =
        puts.iter().map(|put| encode(&put.key, put.body.as_deref())).collect::<Result<_>>()?;
    let write = match kind_of(&puts[0]) {
        Some(conflict) => pool.records(table).insert(data(&json!(rows)), conflict),
        None => change_rows(&pool.records(table), puts, &rows)?,
    };
    // The server counts a key that is taken as an error. Here it is none.
    let query = write.bind(|result| {
        let error = result.field("first_error").or_default("");
        let is_none = error.equals("").or(error.is_duplicate_key());
        object([("changes", result.field("changes")), ("first_error", branch(is_none, null(), error))])
    });
    let sends = AtomicUsize::default();
    let result = pool.write_counting(query, &sends).await?;
    let was_resent = sends.into_inner() > 1;
    let changes: HashMap<&str, &Value> = (result["changes"].as_array().into_iter().flatten())
        .filter_map(|change| {
            Some((change["old_val"]["id"].as_str().or(change["new_val"]["id"].as_str())?, change))
        })
        .collect();
    let is_stored = |(put, row): (&Put, &Value)| {
        let change: &Value = changes.get(locate(&put.key).2).unwrap_or(&&Value::Null);
        let old =
            Some(&change["old_val"]).filter(|old| !old.is_null()).map(|old| decode(prefix, old.clone()));
        let old_body: Option<String> = old.map(|old| old.map(|old| old.body).unwrap_or_default());
        let is_made = change["error"].is_null() && change["new_val"].is_null() == row.is_null();
        (is_made && put.expected.is_met_by(old_body.as_deref())) || (was_resent && change["new_val"] == *row)
    };
    Ok(puts.iter().zip(&rows).map(is_stored).collect())
}

#[async_trait]
impl KeyValueStore for Pool {
    async fn bodies(&self, keys: Vec<String>) -> Result<Vec<Option<String>>> {
        let mut found: HashMap<String, String> = HashMap::new();
        for part in keys.chunks(ROWS_PER_QUERY) {
            let ((table, prefix, _), ids) =
                (locate(&part[0]), part.iter().map(|key| locate(key).2).collect());
            for row in self.rows(self.committed_records(table).get_all(data(&ids))).await? {
                found.extend([decode(prefix, row).map(|entry| (entry.key, entry.body))?]);
            }
        }
        Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
    }

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>> {
        let (table, prefix, _) = locate(after);
        let rows = self.rows(between(&self.committed_records(table), after, before).limit(limit)).await?;
        rows.into_iter().map(|row| decode(prefix, row)).collect()
    }

    async fn put_all(&self, puts: Vec<Put>) -> Result<Vec<bool>> {
        let mut stored: Vec<bool> = Vec::with_capacity(puts.len());
        for alike in puts.chunk_by(|one, next| kind_of(one) == kind_of(next)) {
            for part in alike.chunks(ROWS_PER_QUERY) {
                stored.extend(put_alike(self, part).await?);
            }
        }
        if let Some((queue, is_paused)) = puts.first().and_then(Put::pause_change).filter(|_| stored[0]) {
            state_row::announce_pause(self, &queue, is_paused).await?;
        }
        Ok(stored)
    }

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()> {
        self.write(between(&self.records(locate(after).0), after, before).delete()).await.map(drop)
    }
}
