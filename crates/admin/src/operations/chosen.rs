//! The jobs of an operation, as they stood when they were chosen. They are stored in parts, and never all in memory.

use std::collections::HashSet;

use jobdeck::internals::{Cursor, QueueContext, Scan};
use jobdeck_model::{
    Error, ErrorKind, JobId, JobState, Operation, Result, Search, Selection, Status, StatusFilter, limits,
    words,
};
use jobdeck_store::{KeyValueStore, Keyspace, Values};
use serde::{Deserialize, Serialize};

const PER_PART: u64 = 1000;

/// A job's id, status and revision.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Chosen(pub(super) JobId, pub(super) Status, pub(super) u64);

fn parts(kv: &dyn KeyValueStore, operation: JobId) -> Values<'_, Vec<Chosen>> {
    Keyspace::new("chosen/").of(kv).under(operation)
}

fn part_name(position: u64) -> String {
    format!("{:06}", position / PER_PART)
}

/// Some of the jobs from `position` on. None only at the end.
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
    /// A job can move along a list, or to the next, while they are read.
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
