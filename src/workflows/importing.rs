//! An export has a workflow's jobs and not its record, so an import makes the record anew from them.

use std::collections::HashMap;

use jobdeck_model::{Membership, Result, WorkflowId};

use super::record::{BY_AGE, RECORDS, Record, age_key};
use crate::context::QueueContext;
use crate::producer::Added;

/// Creates or widens the records of the workflows that these imported jobs are in. It can safely be repeated.
pub async fn record_workflows(queue: &QueueContext, jobs: &[Added]) -> Result<()> {
    let mut workflows: HashMap<WorkflowId, Record> = HashMap::new();
    for job in jobs {
        let Some(Membership { id, name, .. }) = &job.details.workflow else { continue };
        let record = workflows.entry(*id).or_insert_with(|| Record {
            id: *id,
            name: name.clone(),
            date: job.date_created,
            queues: [queue.name().clone()].into(),
            batch: *id,
            most_jobs: 0,
        });
        record.date = record.date.min(job.date_created);
        record.most_jobs += u64::from(job.is_new);
    }
    futures::future::try_join_all(workflows.into_values().map(|part| merge(queue, part))).await.map(drop)
}

async fn merge(queue: &QueueContext, part: Record) -> Result<()> {
    let store = queue.store();
    if Record::find(store, part.id).await?.is_none() {
        BY_AGE.of(store.kv()).put(&age_key(part.date, part.batch), &part.id).await?;
    }
    let widen = |stored: &mut Option<Record>| {
        let record = stored.get_or_insert_with(|| Record { most_jobs: 0, ..part.clone() });
        record.queues.extend(part.queues.iter().cloned());
        record.most_jobs += part.most_jobs;
        Ok(())
    };
    RECORDS.of(store.kv()).update(&part.id.to_string(), widen).await
}
