//! The key-value store, as rows of `ledger`. Queues' settings and heartbeats are rows of `records`, where the body
//! serves as the version.

use async_trait::async_trait;
use jobdeck_model::{Event, QueueName, QueueSettings, Result};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::database::Sqlite;
use super::error::DbResult;
use super::row::Table;
use crate::KeyValueStore;
use crate::kv::{Entry, Expected, QUEUE_SETTINGS, pause_change, released_place};

fn decode(row: &Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry { key: row.get(0)?, version: row.get(1)?, body: row.get(2)? })
}

fn get(db: &Connection, key: &str) -> DbResult<Option<Entry>> {
    let found = match released_place(key) {
        Some((kind, _, id)) => db
            .prepare_cached("SELECT ?, json, json FROM records WHERE kind = ? AND id = ?")?
            .query_row([key, kind, id], decode),
        None => {
            db.prepare_cached("SELECT key, version, body FROM ledger WHERE key = ?")?.query_row([key], decode)
        }
    };
    Ok(found.optional()?)
}

pub(super) fn set(db: &Connection, key: &str, body: Option<&str>) -> DbResult<()> {
    let version = uuid::Uuid::new_v4().to_string();
    let (statement, values): (&str, &[&str]) = match (released_place(key), body) {
        (Some((kind, _, id)), Some(body)) => {
            ("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", &[kind, id, body])
        }
        (Some((kind, _, id)), None) => ("DELETE FROM records WHERE kind = ? AND id = ?", &[kind, id]),
        (None, Some(body)) => ("INSERT OR REPLACE INTO ledger VALUES (?, ?, ?)", &[key, &version, body]),
        (None, None) => ("DELETE FROM ledger WHERE key = ?", &[key]),
    };
    Ok(db.prepare_cached(statement)?.execute(rusqlite::params_from_iter(values)).map(drop)?)
}

pub(super) fn settings(db: &Connection, queue: &QueueName) -> DbResult<QueueSettings> {
    let entry = get(db, &QUEUE_SETTINGS.key(queue))?;
    Ok(entry.map(|entry| serde_json::from_str(&entry.body)).transpose()?.unwrap_or_default())
}

pub(super) fn mark_created(db: &Connection, queue: &QueueName) -> DbResult<()> {
    let settings = QueueSettings { created: true, ..settings(db, queue)? };
    set(db, &QUEUE_SETTINGS.key(queue), Some(&serde_json::to_string(&settings)?))
}

fn entries(db: &Connection, after: &str, before: &str, limit: i64) -> DbResult<Vec<Entry>> {
    let (kind, prefix, _) = released_place(after).unwrap_or_default();
    let mut select = db.prepare_cached(match kind {
        "" => "SELECT key, version, body FROM ledger WHERE key > ?3 AND key < ?4 ORDER BY key LIMIT ?5",
        _ => "SELECT ?2 || id AS key, json, json FROM records WHERE kind = ?1 AND key > ?3 AND key < ?4 ORDER BY id LIMIT ?5",
    })?;
    Ok(select.query_map(params![kind, prefix, after, before, limit], decode)?.collect::<Result<_, _>>()?)
}

#[async_trait]
impl KeyValueStore for Sqlite {
    async fn entry(&self, key: &str) -> Result<Option<Entry>> {
        let key = key.to_owned();
        self.with_reader(move |db| get(db, &key)).await
    }

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>> {
        let (after, before) = (after.to_owned(), before.to_owned());
        self.with_reader(move |db| entries(db, &after, &before, limit as i64)).await
    }

    async fn put(&self, key: &str, body: Option<String>, expected: Expected) -> Result<bool> {
        let (queue, is_paused) = pause_change(key, body.as_deref(), &expected).unzip();
        let (key, must_exist) = (key.to_owned(), queue.clone());
        let put = move |db: &Connection, events: &mut Vec<Event>| {
            must_exist.map(|queue| Table::find(db, &queue)).transpose()?;
            if let Expected::Unchanged(old) = expected
                && get(db, &key)? != old
            {
                return Ok(false);
            }
            events.extend(is_paused.map(|is_paused| if is_paused { Event::Paused } else { Event::Resumed }));
            set(db, &key, body.as_deref()).map(|()| true)
        };
        self.writer.run(queue, put).await
    }

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()> {
        let (after, before) = (after.to_owned(), before.to_owned());
        let remove = move |db: &Connection, _: &mut Vec<Event>| match released_place(&after) {
            Some(_) => {
                entries(db, &after, &before, -1)?.iter().try_for_each(|entry| set(db, &entry.key, None))
            }
            None => {
                Ok(db.execute("DELETE FROM ledger WHERE key > ? AND key < ?", [after, before]).map(drop)?)
            }
        };
        self.writer.run(None, remove).await
    }
}
