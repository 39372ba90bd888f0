//! The key-value store, as rows of `jobdeck_ledger`. Queues' settings and heartbeats are plain rows of tables of their
//! own, which queries can look into, and there the whole row serves as the version.

use std::sync::atomic::AtomicUsize;

use async_trait::async_trait;
use jobdeck_model::{Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::pool::{LEDGER, Pool};
use super::term::{Term, branch, data, object};
use super::{state_row, term};
use crate::KeyValueStore;
use crate::kv::{Entry, Expected, pause_change, released_place};

/// The table that a key is in, the start of the key that is left out there, and the row's id.
fn locate(key: &str) -> (&'static str, &'static str, &str) {
    released_place(key).unwrap_or((LEDGER, "", key))
}

fn decode(prefix: &str, mut row: Value) -> Result<Entry> {
    if prefix.is_empty() {
        return serde_json::from_value(row).map_err(|error| {
            Error::new(ErrorKind::Store, format!("a row of jobdeck_ledger is damaged: {error}"))
        });
    }
    let (version, id) =
        (row.to_string(), row.as_object_mut().and_then(|row| row.remove("id")).unwrap_or_default());
    Ok(Entry { key: format!("{prefix}{}", id.as_str().unwrap_or_default()), version, body: row.to_string() })
}

fn encode(key: &str, body: String) -> Result<Value> {
    let Some((_, _, id)) = released_place(key) else {
        return Ok(json!(Entry { key: key.to_owned(), version: uuid::Uuid::new_v4().to_string(), body }));
    };
    let mut row: Value = serde_json::from_str(&body).map_err(Error::invalid)?;
    row["id"] = id.into();
    Ok(row)
}

fn between(table: &Term, after: &str, before: &str) -> Term {
    table.walk("id", locate(after).2.into(), locate(before).2.into())
}

#[async_trait]
impl KeyValueStore for Pool {
    async fn entry(&self, key: &str) -> Result<Option<Entry>> {
        let (place, prefix, id) = locate(key);
        let row = self.value(self.committed_records(place).get(id)).await?;
        (!row.is_null()).then(|| decode(prefix, row)).transpose()
    }

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>> {
        let (place, prefix, _) = locate(after);
        let rows = self.rows(between(&self.committed_records(place), after, before).limit(limit)).await?;
        rows.into_iter().map(|row| decode(prefix, row)).collect()
    }

    async fn put(&self, key: &str, body: Option<String>, expected: Expected) -> Result<bool> {
        let ((place, _, id), pause) = (locate(key), pause_change(key, body.as_deref(), &expected));
        let new: Value = body.map(|body| encode(key, body)).transpose()?.unwrap_or_default();
        let is_expected = |row: &Term| match &expected {
            Expected::Anything => true.into(),
            Expected::Unchanged(Some(old)) if place == LEDGER => {
                row.field("version").equals(old.version.as_str())
            }
            Expected::Unchanged(old) => {
                row.equals(term::json_text(old.as_ref().map_or("null", |old| &old.version)))
            }
        };
        let query = data(&new).bind(|new| {
            let result = self.records(place).get(id).replace(|row| branch(is_expected(&row), &new, &row));
            result.bind(|result| {
                let row = |which: &str| result.at("changes").at(0).at(which).or_default(json!(null));
                let findings = [
                    ("was_expected", row("old_val").bind(|old| is_expected(&old))),
                    ("is_as_sent", row("new_val").equals(&new)),
                ];
                result.pluck("first_error").merge(object(findings))
            })
        });
        let sends = AtomicUsize::default();
        let result = self.write_counting(query, &sends).await?;
        // A write that was sent again may find the row of its first sending, which counts as success.
        let is_stored =
            result["was_expected"] == true || (sends.into_inner() > 1 && result["is_as_sent"] == true);
        if let Some((queue, is_paused)) = pause.filter(|_| is_stored) {
            state_row::announce_pause(self, &queue, is_paused).await?;
        }
        Ok(is_stored)
    }

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()> {
        self.write(between(&self.records(locate(after).0), after, before).delete()).await.map(drop)
    }
}
