//! Chooses an operation's jobs, and stores the id, status and revision that each had at that moment.
//!
//! The list is fixed before the operation starts, and holds each job once. A search that ran alongside the action could
//! meet a job again after changing it, or take in jobs that the operator never confirmed. The list is stored in parts
//! of 1,000, so that a runner holds only one part in memory.

use std::collections::HashSet;

use jobdeck::internals::{Cursor, QueueContext, Scan};
use jobdeck_model::{
    Error, ErrorKind, JobId, JobState, Operation, Result, Search, Selection, Status, StatusFilter, limits,
    words,
};
use jobdeck_store::{KeyValueStore, Keyspace, Values};
use serde::{Deserialize, Serialize};

const PER_PART: u64 = 1000;

/// A job's id, with the status and revision that it had when it was chosen.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Chosen(pub(super) JobId, pub(super) Status, pub(super) u64);

fn parts(kv: &dyn KeyValueStore, operation: JobId) -> Values<'_, Vec<Chosen>> {
    Keyspace::new("chosen/").of(kv).under(operation)
}

fn part_name(position: u64) -> String {
    format!("{:06}", position / PER_PART)
}

/// Returns the chosen jobs from `position` to the end of its part. The result is empty only when no jobs are left.
pub(super) async fn from(kv: &dyn KeyValueStore, operation: JobId, position: u64) -> Result<Vec<Chosen>> {
    let part: Option<Vec<Chosen>> = parts(kv, operation).get(&part_name(position)).await?;
    Ok(part.into_iter().flatten().skip((position % PER_PART) as usize).collect())
}

pub(super) async fn forget(kv: &dyn KeyValueStore, operation: JobId) -> Result<()> {
    parts(kv, operation).remove_after("").await
}

pub(super) async fn choose(
    queue: &QueueContext,
    selection: &Selection,
    operation: &mut Operation,
) -> Result<()> {
    let search = Search::parse(&selection.search, operation.date_created)?;
    if selection.filter == StatusFilter::Unreadable {
        return Err(Error::invalid("unreadable rows are no jobs, and are never changed").within("status"));
    }
    let mut choice = Choice {
        parts: parts(queue.store().kv(), operation.id),
        operation,
        limit: selection.limit,
        seen: HashSet::new(),
        part: Vec::new(),
    };
    if let Some(ids) = &selection.ids {
        if !search.is_empty() || selection.filter != StatusFilter::All {
            return Err(Error::invalid("give ids, or status and search, not both").within("ids"));
        }
        for ids in ids.chunks(limits::PAGE_ROWS) {
            let jobs = queue.store().states(queue.name(), ids).await?;
            for id in ids {
                choice.consider(*id, jobs.iter().find(|job| job.id == *id)).await?;
            }
        }
    } else {
        let mut scan = Scan::new(queue, selection.filter, search, Cursor::default(), false).await?;
        while !choice.is_full()
            && let Some(job) = scan.next().await?
        {
            choice.consider(job.id, Some(&job)).await?;
        }
    }
    choice.save_part().await
}

struct Choice<'a> {
    parts: Values<'a, Vec<Chosen>>,
    operation: &'a mut Operation,
    limit: Option<u64>,
    /// The ids met so far. A job can move within a list or to another during the scan, and so turn up twice.
    seen: HashSet<JobId>,
    part: Vec<Chosen>,
}

impl Choice<'_> {
    fn is_full(&self) -> bool {
        self.limit.is_some_and(|limit| self.operation.total >= limit)
    }

    async fn consider(&mut self, id: JobId, job: Option<&JobState>) -> Result<()> {
        let job = job.filter(|job| self.operation.action.applies_to(job.status));
        if self.is_full() || (job.is_none() && self.limit.is_some()) || !self.seen.insert(id) {
            return Ok(());
        }
        let operation = &mut *self.operation;
        operation.total += 1;
        if operation.total > limits::JOBS_PER_OPERATION {
            let most = words::number(limits::JOBS_PER_OPERATION);
            let cause =
                format!("more jobs match than the limit of {most}; narrow the search, or give a limit");
            return Err(Error::new(ErrorKind::TooLarge, cause));
        }
        let Some(job) = job else {
            operation.skipped += 1;
            return Ok(());
        };
        match operation.by_status.iter_mut().find(|(status, _)| *status == job.status) {
            Some((_, count)) => *count += 1,
            None => operation.by_status.push((job.status, 1)),
        }
        self.part.push(Chosen(id, job.status, job.revision));
        if self.part.len() as u64 == PER_PART { self.save_part().await } else { Ok(()) }
    }

    async fn save_part(&mut self) -> Result<()> {
        if self.part.is_empty() {
            return Ok(());
        }
        self.parts.put(&part_name(self.operation.left() - 1), &std::mem::take(&mut self.part)).await
    }
}
