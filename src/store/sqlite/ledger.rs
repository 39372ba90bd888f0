//! The ledger's entries, as rows of `ledger`.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{Done, Sqlite};
use crate::Result;
use crate::store::{Entries, Entry};

fn decode(row: &Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry { key: row.get(0)?, version: row.get(1)?, body: row.get(2)? })
}

fn get(db: &Connection, key: &str) -> Done<Option<Entry>> {
    let mut select = db.prepare_cached("SELECT key, version, body FROM ledger WHERE key = ?")?;
    Ok(select.query_row([key], decode).optional()?)
}

#[async_trait]
impl Entries for Sqlite {
    async fn entry(&self, key: &str) -> Result<Option<Entry>> {
        let key = key.to_owned();
        self.with_reader(move |db| get(db, &key)).await
    }

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>> {
        let (after, before, limit) = (after.to_owned(), before.to_owned(), limit as i64);
        self.with_reader(move |db| {
            let mut select = db.prepare_cached(
                "SELECT key, version, body FROM ledger WHERE key > ? AND key < ? ORDER BY key LIMIT ?",
            )?;
            Ok(select.query_map(params![after, before, limit], decode)?.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn swap(&self, key: &str, expected: Option<&str>, new: Option<Entry>) -> Result<bool> {
        let (key, expected) = (key.to_owned(), expected.map(str::to_owned));
        let swap = move |db: &Connection, _: &mut _| {
            if get(db, &key)?.map(|entry| entry.version) != expected {
                return Ok(false);
            }
            match new {
                Some(new) => db
                    .prepare_cached("INSERT OR REPLACE INTO ledger VALUES (?, ?, ?)")?
                    .execute([key, new.version, new.body])?,
                None => db.prepare_cached("DELETE FROM ledger WHERE key = ?")?.execute([key])?,
            };
            Ok(true)
        };
        self.writer.run(None, swap).await
    }

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()> {
        let ends = [after.to_owned(), before.to_owned()];
        let remove = "DELETE FROM ledger WHERE key > ? AND key < ?";
        self.writer.run(None, move |db, _| Ok(db.execute(remove, ends).map(drop)?)).await
    }
}
