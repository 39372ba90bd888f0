//! Records, as rows of the `jobdeck_*` tables.

use serde_json::{Map, Value, json};

use super::link::Link;
use super::term::{Term, branch, data};
use crate::Result;
use crate::store::RecordKind;

pub(super) async fn get(link: &Link, kind: RecordKind, id: &str) -> Result<Option<Value>> {
    Ok(Some(link.value(link.committed_records(kind).get(id)).await?).filter(|record| !record.is_null()))
}

/// `record`, or a new one, with these fields replaced whole.
pub(super) fn with_fields(record: &Term, id: &str, fields: Map<String, Value>) -> Term {
    let keys: Value = fields.keys().cloned().collect();
    record.or_default(json!({"id": id})).without(keys).merge(data(&fields.into()))
}

pub(super) async fn set_fields(
    link: &Link,
    kind: RecordKind,
    id: &str,
    fields: Map<String, Value>,
) -> Result<()> {
    link.write(link.records(kind).get(id).replace(|record| with_fields(&record, id, fields))).await.map(drop)
}

pub(super) async fn set_fields_if(
    link: &Link,
    kind: RecordKind,
    id: &str,
    (key, expected): (&str, Value),
    fields: Map<String, Value>,
) -> Result<()> {
    let query = link.records(kind).get(id).replace(|record| {
        branch(record.field(key).equals(data(&expected)), with_fields(&record, id, fields), &record)
    });
    link.write(query).await.map(drop)
}

pub(super) async fn remove(link: &Link, kind: RecordKind, id: &str) -> Result<()> {
    link.write(link.records(kind).get(id).delete()).await.map(drop)
}
