//! What is stored of a workflow, besides its jobs.

use std::collections::BTreeSet;

use jobdeck_model::{Error, ErrorKind, JobId, QueueName, QueueScope, Result, Time, WorkflowId};
use jobdeck_store::{Keyspace, Span, Store};
use serde::{Deserialize, Serialize};

/// The records, keyed by their ids. Writing one is what starts its workflow.
pub(super) const RECORDS: Keyspace<Record> = Keyspace::new("workflow/");
/// The workflows' ids, under keys that put the newest first. An entry is written before its record, and removed after.
pub(super) const BY_AGE: Keyspace<WorkflowId> = Keyspace::new("workflow-age/");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: WorkflowId,
    pub(crate) name: String,
    pub(crate) date: Time,
    /// A queue is named here before any of the workflow's jobs is in it.
    pub(crate) queues: BTreeSet<QueueName>,
    /// The staged batch of its first jobs.
    pub(crate) batch: JobId,
    /// How many jobs have been staged for it.
    pub(crate) most_jobs: u64,
}

pub(super) fn age_key(date: Time, batch: JobId) -> String {
    format!("{:016}-{batch}", Span::FAR - date.timestamp_millis())
}

impl Record {
    pub(crate) async fn find(store: &dyn Store, id: WorkflowId) -> Result<Option<Self>> {
        RECORDS.of(store.kv()).get(&id.to_string()).await
    }

    pub(super) async fn find_all(
        store: &dyn Store,
        ids: impl Iterator<Item = WorkflowId>,
    ) -> Result<Vec<Option<Self>>> {
        let names: Vec<String> = ids.map(|id| id.to_string()).collect();
        RECORDS.of(store.kv()).get_all(&Vec::from_iter(names.iter().map(String::as_str))).await
    }

    pub(crate) async fn get(store: &dyn Store, id: WorkflowId) -> Result<Self> {
        Self::get_within(store, id, QueueScope::EVERYTHING).await
    }

    /// A workflow that has a queue outside `scope` counts as missing.
    pub(crate) async fn get_within(store: &dyn Store, id: WorkflowId, scope: &QueueScope) -> Result<Self> {
        let record = Self::find(store, id).await?.filter(|record| scope.has_all(&record.queues));
        record.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no workflow {id}")))
    }

    pub(crate) async fn remove(&self, store: &dyn Store) -> Result<()> {
        RECORDS.of(store.kv()).remove(&self.id.to_string()).await?;
        BY_AGE.of(store.kv()).remove(&age_key(self.date, self.batch)).await
    }
}
