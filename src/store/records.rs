//! What is kept beside the jobs: a record per queue, and one per worker.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Store;
use crate::model::time::as_ms;
use crate::{Error, ErrorKind, Pause, QueueName, RateLimit, Result, WorkerInfo};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RecordKind {
    Queues,
    Workers,
    /// Holds [entries](super::Entries) instead.
    Ledger,
}

impl RecordKind {
    pub(super) const ALL: [Self; 3] = [Self::Queues, Self::Workers, Self::Ledger];

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Queues => "queues",
            Self::Workers => "workers",
            Self::Ledger => "ledger",
        }
    }
}

/// What every process must agree on about a queue.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct QueueRecord {
    /// Jobdeck made the table, so default retention may apply to it.
    pub(crate) created: bool,
    /// Jobdeck has claimed from it.
    pub(crate) claimed: bool,
    pub(crate) pause: Option<Pause>,
    pub(crate) fence: bool,
    /// Replaces each worker's own.
    pub(crate) concurrency: Option<usize>,
    pub(crate) limit_job_logs: Option<usize>,
    pub(crate) remove_finished_jobs: Option<StoredRetention>,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) redact: Vec<String>,
}

impl QueueRecord {
    /// Merely looking at someone else's queue must not fail their jobs.
    pub(crate) fn may_review(&self) -> bool {
        self.created || self.claimed
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum StoredRetention {
    Never,
    After(#[serde(with = "as_ms")] Duration),
}

pub(super) fn fields(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

pub(super) fn decode<T: DeserializeOwned>(kind: RecordKind, record: Value) -> Result<T> {
    serde_json::from_value(record).map_err(|error| {
        Error::new(ErrorKind::Store, format!("a record of Jobdeck's {} is damaged: {error}", kind.as_str()))
    })
}

/// The UUID at the end of a worker's id. The whole id can be too long for a key in RethinkDB.
fn worker_key(id: &str) -> &str {
    id.rsplit(':').next().unwrap_or(id)
}

impl dyn Store {
    pub(crate) async fn queue_record(&self, queue: &QueueName) -> Result<QueueRecord> {
        let record = self.record(RecordKind::Queues, queue.as_str()).await?;
        record.map_or_else(|| Ok(QueueRecord::default()), |record| decode(RecordKind::Queues, record))
    }

    async fn update_queue(&self, queue: &QueueName, update: Value) -> Result<()> {
        self.set_fields(RecordKind::Queues, queue.as_str(), fields(update)).await
    }

    fn pause_fields(&self, pause: Option<&Pause>) -> Map<String, Value> {
        fields(json!({"pause": pause, "pauseChanged": self.now().timestamp_millis()}))
    }

    pub(crate) async fn set_pause(&self, queue: &QueueName, pause: Option<&Pause>) -> Result<()> {
        self.set_fields(RecordKind::Queues, queue.as_str(), self.pause_fields(pause)).await?;
        self.announce_pause(queue, pause.is_some()).await
    }

    /// Ends this pause, and not one that someone has set since it was read.
    pub(crate) async fn end_pause(&self, queue: &QueueName, pause: &Pause) -> Result<()> {
        let (expected, ended) = (("pause", json!(pause)), self.pause_fields(None));
        self.set_fields_if(RecordKind::Queues, queue.as_str(), expected, ended).await?;
        if self.queue_record(queue).await?.pause.is_none() {
            self.announce_pause(queue, false).await?;
        }
        Ok(())
    }

    /// In this order, so that the record never asks for a fence that was refused or is being taken down.
    pub(crate) async fn keep_fence(&self, queue: &QueueName, is_on: bool) -> Result<()> {
        let record = self.queue_record(queue).await?;
        if is_on {
            self.set_fence(queue, true, record.pause.is_some()).await?;
            self.update_queue(queue, json!({"fence": true})).await?;
        } else if record.fence {
            self.update_queue(queue, json!({"fence": false})).await?;
            self.set_fence(queue, false, false).await?;
        }
        Ok(())
    }

    pub(crate) async fn set_concurrency(&self, queue: &QueueName, jobs: Option<usize>) -> Result<()> {
        self.update_queue(queue, json!({"concurrency": jobs})).await
    }

    pub(crate) async fn set_rate_limit(&self, queue: &QueueName, limit: Option<RateLimit>) -> Result<()> {
        self.update_queue(queue, json!({"rateLimit": limit})).await
    }

    pub(crate) async fn set_redact(&self, queue: &QueueName, paths: &[String]) -> Result<()> {
        self.update_queue(queue, json!({"redact": paths})).await
    }

    pub(crate) async fn mark_claimed(&self, queue: &QueueName) -> Result<()> {
        self.update_queue(queue, json!({"claimed": true})).await
    }

    pub(crate) async fn set_limits(
        &self,
        queue: &QueueName,
        log: Option<usize>,
        retention: Option<StoredRetention>,
    ) -> Result<()> {
        // A process that says nothing of retention must not undo another's "for ever".
        let mut given = fields(json!({"limitJobLogs": log, "removeFinishedJobs": retention}));
        given.retain(|_, value| !value.is_null());
        self.update_queue(queue, given.into()).await
    }

    /// Waits and fails as a heartbeat would. It stores a new value, since a write that changes nothing succeeds on
    /// a full disk. No queue can have the record's name.
    pub(crate) async fn try_writing(&self) -> Result<()> {
        let (id, probe) =
            (format!("{}probe", QueueName::RESERVED_PREFIX), json!({"probe": uuid::Uuid::new_v4()}));
        let heartbeats_table = self.remove_record(RecordKind::Workers, "");
        tokio::try_join!(heartbeats_table, self.set_fields(RecordKind::Queues, &id, fields(probe))).map(drop)
    }

    pub(crate) async fn save_worker(&self, worker: &WorkerInfo) -> Result<()> {
        self.set_fields(RecordKind::Workers, worker_key(&worker.id), fields(json!({"worker": worker}))).await
    }

    pub(crate) async fn worker(&self, id: &str) -> Result<Option<WorkerInfo>> {
        let record = self.record(RecordKind::Workers, worker_key(id)).await?;
        record.map(|mut record| decode(RecordKind::Workers, record["worker"].take())).transpose()
    }

    pub(crate) async fn remove_worker(&self, id: &str) -> Result<()> {
        self.remove_record(RecordKind::Workers, worker_key(id)).await
    }

    /// Dead ones too.
    pub(crate) async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let records = self.records(RecordKind::Workers).await?;
        records.into_iter().map(|mut record| decode(RecordKind::Workers, record["worker"].take())).collect()
    }
}
