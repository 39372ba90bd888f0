//! An operation as it is stored, with the place that it has reached.

use std::sync::Arc;

use jobdeck_model::{Error, ErrorKind, JobId, Operation, OperationState, Result, Time};
use jobdeck_store::{KeyValueStore, Keyspace};
use serde::{Deserialize, Serialize};

use super::outcomes::Retried;

pub(super) const OPERATIONS: Keyspace<Stored> = Keyspace::new("operation/");

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) operation: Operation,
    /// The writer id on the operation's log entries, by which a runner recognises the jobs that it has changed.
    pub(super) writer: Arc<str>,
    /// How many of the chosen jobs the operation has been through.
    pub(super) position: u64,
    /// The operation stops once this many jobs are done. It comes from the term `try_first`.
    pub(super) stop_at: Option<u64>,
    /// The id of the runner that holds the lease, and when the lease ends.
    pub(super) lease: Option<(JobId, Time)>,
    /// How far outcomes have been counted. Only a retry has this, from its first step on.
    pub(super) follow_up: Option<FollowUp>,
}

impl Stored {
    pub(super) fn end(&mut self, state: OperationState, cause: Option<String>, now: Time) {
        let operation = &mut self.operation;
        (operation.state, operation.cause, operation.date_finished) = (state, cause, Some(now));
    }

    pub(super) fn is_free(&self, now: Time) -> bool {
        self.lease.is_none_or(|(_, until)| until < now)
    }
}

/// How far the outcomes of a retry have been counted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FollowUp {
    /// Where the first step that has not been read begins, among the chosen jobs.
    pub(super) position: u64,
    pub(super) awaited: Vec<Retried>,
}

impl FollowUp {
    pub(super) fn starting_at(position: u64) -> Self {
        Self { position, awaited: Vec::new() }
    }
}

pub(super) fn no_operation(id: JobId) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no operation {id}"))
}

pub(super) async fn change<R>(
    kv: &dyn KeyValueStore,
    id: JobId,
    mut change: impl FnMut(&mut Stored) -> Result<R>,
) -> Result<R> {
    OPERATIONS
        .of(kv)
        .update(&id.to_string(), |stored: &mut Option<Stored>| {
            change(stored.as_mut().ok_or_else(|| no_operation(id))?)
        })
        .await
}
