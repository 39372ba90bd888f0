//! The ledger's entries, as rows of `jobdeck_ledger`.

use async_trait::async_trait;
use serde_json::json;

use super::term::{branch, data, object};
use super::{RethinkDb, records};
use crate::Result;
use crate::store::RecordKind::Ledger;
use crate::store::records::decode;
use crate::store::{Entries, Entry};

#[async_trait]
impl Entries for RethinkDb {
    async fn entry(&self, key: &str) -> Result<Option<Entry>> {
        records::get(&self.link, Ledger, key).await?.map(|row| decode(Ledger, row)).transpose()
    }

    async fn entries(&self, after: &str, before: &str, limit: usize) -> Result<Vec<Entry>> {
        let walk = self.link.committed_records(Ledger).walk("id", after.into(), before.into());
        self.link.rows(walk.limit(limit)).await?.into_iter().map(|row| decode(Ledger, row)).collect()
    }

    async fn swap(&self, key: &str, expected: Option<&str>, new: Option<Entry>) -> Result<bool> {
        let row = self.link.records(Ledger).get(key);
        let result =
            row.replace(|row| branch(row.field("version").equals(json!(expected)), data(&json!(new)), &row));
        // By the version that is left, which is also right for a write that had to be sent twice.
        let query = result.bind(|result| {
            let left = result.at("changes").at(0).at("new_val").at("version").or_default(json!(null));
            result.pluck("first_error").merge(object([("version", left)]))
        });
        Ok(self.link.write(query).await?["version"] == json!(new.map(|entry| entry.version)))
    }

    async fn remove_entries(&self, after: &str, before: &str) -> Result<()> {
        self.link
            .write(self.link.records(Ledger).walk("id", after.into(), before.into()).delete())
            .await
            .map(drop)
    }
}
