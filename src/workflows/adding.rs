//! Adds a workflow.

use std::collections::HashMap;

use jobdeck_model::new_workflow::{Plan, Step, at_key};
use jobdeck_model::{
    Job, JobId, JobRef, QueueName, Result, Settings, WorkflowId, details, job, lifecycle, new_job,
};

use super::record::{BY_AGE, RECORDS, Record, age_key};
use super::release::{release, settle};
use crate::context::QueueContext;
use crate::dependencies;
use crate::producer::{ascending_ids, number_in_order};
use crate::staging::{self, Staged};

/// Returns the workflow's id, and whether it is new. `queues` has each of the plan's, and `any` is one of them.
pub(crate) async fn add(
    any: &QueueContext,
    queues: &HashMap<QueueName, QueueContext>,
    plan: Plan,
) -> Result<(WorkflowId, bool)> {
    let (store, id) = (any.store(), plan.id.unwrap_or_else(JobId::random));
    if plan.id.is_some() && finish_known(any, id).await? {
        return Ok((id, false));
    }
    let name = job::name_or_id(plan.name, id);
    let record = Record {
        id,
        name,
        date: store.now(),
        queues: queues.keys().cloned().collect(),
        batch: JobId::random(),
        most_jobs: plan.steps.len() as u64,
    };
    let jobs = build(any, queues, &record, plan.steps)?;
    let outside = jobs.iter().flat_map(|job| {
        job.details
            .after
            .iter()
            .filter(|other| other.key.is_none())
            .map(|other| (other.clone(), job.queue.clone()))
    });
    dependencies::link_to(any, outside.collect(), true).await?;

    let (batch, by_age) = (
        Staged { id: record.batch, date: record.date, workflow: Some(id), attempt: None },
        BY_AGE.of(store.kv()),
    );
    let age = age_key(record.date, record.batch);
    tokio::try_join!(staging::stage(store, &batch, &jobs), by_age.put(&age, &id))?;
    if !RECORDS.of(store.kv()).replace(&id.to_string(), None, Some(&record)).await? {
        settle(any, &batch).await?;
        return finish_known(any, id).await.map(|_| (id, false));
    }
    // The workflow has started, so a caller that leaves must not cut the rest short.
    let queue = any.clone();
    let released = tokio::spawn(async move { release(&queue, &batch, jobs).await }).await;
    if let Ok(Err(error)) = released {
        any.report("store all of a workflow's jobs, which the review will do", error);
    }
    Ok((id, true))
}

/// Says whether the workflow exists, and stores any of its jobs that an earlier add did not get to.
async fn finish_known(any: &QueueContext, id: WorkflowId) -> Result<bool> {
    let Some(record) = Record::find(any.store(), id).await? else { return Ok(false) };
    if let Some(batch) = staging::all(any.store()).await?.iter().find(|batch| batch.id == record.batch) {
        settle(any, batch).await?;
    }
    Ok(true)
}

fn build(
    any: &QueueContext,
    queues: &HashMap<QueueName, QueueContext>,
    record: &Record,
    steps: Vec<Step>,
) -> Result<Vec<Job>> {
    let stamp = any.stamp();
    let defaults: HashMap<&QueueName, Settings> =
        queues.iter().map(|(name, queue)| (name, queue.job_defaults())).collect();
    let keyed = |(step, id): (&Step, JobId)| {
        let mut job = details::job_ref(step.queue.clone(), id);
        job.key = Some(step.key.clone());
        job
    };
    let members: Vec<JobRef> = steps.iter().zip(ascending_ids(steps.len())).map(keyed).collect();
    let mut needed_in: Vec<Vec<QueueName>> = vec![Vec::new(); steps.len()];
    for (step, before) in steps.iter().flat_map(|step| step.after.iter().map(move |before| (step, *before))) {
        if !needed_in[before].contains(&step.queue) {
            needed_in[before].push(step.queue.clone());
        }
    }
    let mut jobs: Vec<Job> = Vec::with_capacity(steps.len());
    for ((Step { key, queue, job, after }, member), needed_in) in
        steps.into_iter().zip(&members).zip(needed_in)
    {
        queues[&queue]
            .redaction()
            .restore(new_job::payload(&job), None)
            .map_err(|error| at_key(error, &key))?;
        let mut waits_for = new_job::after(&job, &queue)?;
        waits_for.extend(after.into_iter().map(|before| members[before].clone()));
        let mut job = lifecycle::add_after(job, waits_for, member.id, &queue, &defaults[&queue], &stamp);
        lifecycle::join_batch(&mut job, record.batch, Some((record.id, &record.name, key)));
        details::marks_mut(&mut job.state).needed_in = needed_in;
        jobs.push(job);
    }
    number_in_order(&mut jobs, stamp.now);
    Ok(jobs)
}
