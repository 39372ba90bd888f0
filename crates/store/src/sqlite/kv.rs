//! The key-value store, as rows of `key_values`.

use async_trait::async_trait;
use jobdeck_model::{Event, QueueName, QueueSettings, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::commits::Happened;
use super::database::Sqlite;
use super::error::DbResult;
use super::requests::Role;
use super::table::Table;
use crate::KeyValueStore;
use crate::kv::{Entry, Put, QUEUE_SETTINGS};

fn get(db: &Connection, key: &str) -> DbResult<Option<String>> {
    let mut select = db.prepare_cached("SELECT body FROM key_values WHERE key = ?")?;
    Ok(select.query_row([key], |row| row.get(0)).optional()?)
}

pub(super) fn set(db: &Connection, key: &str, body: Option<&str>) -> DbResult<()> {
    match body {
        Some(body) => db
            .prepare_cached("INSERT INTO key_values VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2")?
            .execute([key, body])?,
        None => db.prepare_cached("DELETE FROM key_values WHERE key = ?")?.execute([key])?,
    };
    Ok(())
}

pub(super) fn settings(db: &Connection, queue: &QueueName) -> DbResult<QueueSettings> {
    let body = get(db, &QUEUE_SETTINGS.key(queue))?;
    Ok(body.map(|body| serde_json::from_str(&body)).transpose()?.unwrap_or_default())
}

pub(super) fn mark_created(db: &Connection, queue: &QueueName) -> DbResult<()> {
    let settings = QueueSettings { created: true, ..settings(db, queue)? };
    set(db, &QUEUE_SETTINGS.key(queue), Some(&serde_json::to_string(&settings)?))
}

pub(super) fn put(db: &Connection, put: &Put) -> DbResult<bool> {
    let is_expected = put.expected.is_met_by(get(db, &put.key)?.as_deref());
    if is_expected {
        set(db, &put.key, put.body.as_deref())?;
    }
    Ok(is_expected)
}

#[async_trait]
impl KeyValueStore for Sqlite {
    async fn bodies(&self, keys: Vec<String>) -> Result<Vec<Option<String>>> {
        self.with_reader(move |db| keys.iter().map(|key| get(db, key)).collect()).await
    }

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>> {
        let (after, before) = (after.to_owned(), before.to_owned());
        self.with_reader(move |db| {
            let mut select = db.prepare_cached(
                "SELECT key, body FROM key_values WHERE key > ? AND key < ? ORDER BY key LIMIT ?",
            )?;
            let entries = select.query_map(params![after, before, limit as i64], |row| {
                Ok(Entry { key: row.get(0)?, body: row.get(1)? })
            })?;
            Ok(entries.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn put_all(&self, puts: Vec<Put>) -> Result<Vec<bool>> {
        let (queue, is_paused) = puts.first().and_then(Put::pause_change).unzip();
        let must_exist = queue.clone();
        let put_all = move |db: &Connection, news: &mut Happened| {
            must_exist.map(|queue| Table::find(db, &queue)).transpose()?;
            let stored: Vec<bool> = puts.iter().map(|one| put(db, one)).collect::<DbResult<_>>()?;
            let pause_event =
                is_paused.map(|is_paused| if is_paused { Event::Paused } else { Event::Resumed });
            news.events.extend(pause_event.filter(|_| stored[0]));
            Ok(stored)
        };
        self.writer.run(queue, Role::Alone, put_all).await
    }

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()> {
        let range: [String; 2] = [after.to_owned(), before.to_owned()];
        let remove = move |db: &Connection, _: &mut Happened| {
            Ok(db.execute("DELETE FROM key_values WHERE key > ? AND key < ?", range).map(drop)?)
        };
        self.writer.run(None, Role::Alone, remove).await
    }
}
