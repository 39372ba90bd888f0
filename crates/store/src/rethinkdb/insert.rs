//! Inserts jobs as rows, in parts that each fit one query.
//!
//! The invariant is that an existing row is never overwritten, and that the caller learns which jobs were new. A query
//! whose answer is lost is sent again, and then finds its own rows. They are recognised by `dateCreated`, so that they
//! are not reported as duplicates. Only one row is stored atomically, so an error names the jobs that are or may be
//! stored.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use jobdeck_model::{Error, Job, JobId, QueueName, Result};
use serde_json::{Value, json};

use super::pool::Pool;
use super::term::{Conflict, array, data, func, null, object};
use super::{document, write};

pub(super) async fn insert(pool: &Pool, queue: &QueueName, jobs: &[Job]) -> Result<Vec<bool>> {
    let mut stored: HashSet<JobId> = HashSet::new();
    let mut sent = 0;
    while sent < jobs.len() {
        let rest = &jobs[sent..];
        let part = &rest[..write::fitting(rest.iter(), |job| job.payload.as_str().len()).count()];
        let sends = AtomicUsize::default();
        match insert_part(pool, queue, part, &sends).await {
            Ok(ids) => stored.extend(ids),
            Err(error) => {
                let in_doubt = if sends.into_inner() > 0 { part } else { &[] };
                return Err(naming_jobs(&error, &jobs[..sent], in_doubt));
            }
        }
        sent += part.len();
    }
    Ok(jobs.iter().map(|job| stored.remove(&job.id)).collect())
}

fn naming_jobs(error: &Error, stored: &[Job], in_doubt: &[Job]) -> Error {
    let mut cause = error.to_string();
    for (jobs, verb) in [(stored, "are stored"), (in_doubt, "may be stored")] {
        if !jobs.is_empty() {
            let ids: Vec<JobId> = jobs.iter().map(|job| job.id).collect();
            cause += &format!(". These jobs {verb}: {}", json!(ids));
        }
    }
    Error::new(error.kind(), cause)
}

/// Returns the ids that were new.
async fn insert_part(
    pool: &Pool,
    queue: &QueueName,
    jobs: &[Job],
    sends: &AtomicUsize,
) -> Result<Vec<JobId>> {
    let rows: Value = jobs.iter().map(document::row).collect();
    // The server counts a known id as an error. Here it is none, so the query builds a result of its own.
    let query = pool.jobs(queue).insert(data(&rows), Conflict::Error).at("changes").bind(|changes| {
        let refused = changes.filter(func(|change| change.has("error")));
        let failures = refused.at("error").filter(func(|error| error.is_duplicate_key().not()));
        let known = refused.filter(func(|change| change.has("old_val"))).at("old_val");
        object([
            ("stored", changes.filter(func(|change| change.has("error").not())).at("new_val").at("id")),
            ("known", known.map(func(|row| array([row.at("id"), row.field("dateCreated").ms()])))),
            ("first_error", failures.at(0).or_default(null())),
        ])
    });
    let result = pool.write_counting(query, sends).await?;
    let id = |id: &Value| id.as_str()?.parse::<JobId>().ok();
    let mut new: Vec<JobId> = result["stored"].as_array().into_iter().flatten().filter_map(id).collect();
    // A query that was sent again finds the rows of its first sending, which have the same `dateCreated` as its jobs.
    if sends.load(Ordering::Relaxed) > 1 {
        let known: HashMap<JobId, i64> = (result["known"].as_array().into_iter().flatten())
            .filter_map(|row| id(&row[0]).zip(row[1].as_i64()))
            .collect();
        let is_own = |job: &&Job| known.get(&job.id) == Some(&job.date_created.timestamp_millis());
        new.extend(jobs.iter().filter(is_own).map(|job| job.id));
    }
    Ok(new)
}
