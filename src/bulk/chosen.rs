//! The jobs of an operation, as they stood when they were chosen. They are stored in parts, and never all in memory.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::console::{Ledger, Operation, Selection, words};
use crate::queue::Cursor;
use crate::search::{Scan, Search};
use crate::{Error, ErrorKind, JobId, JobState, Queue, Result, Status, StatusFilter, limits};

const PER_PART: u64 = 1000;

/// A job's id, status and revision.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Chosen(pub(super) JobId, pub(super) Status, pub(super) u64);

fn prefix(operation: JobId) -> String {
    format!("chosen/{operation}/")
}

fn part_key(operation: JobId, position: u64) -> String {
    format!("{}{:06}", prefix(operation), position / PER_PART)
}

/// Some of the jobs from `position` on. None only at the end.
pub(super) async fn from(ledger: &Ledger, operation: JobId, position: u64) -> Result<Vec<Chosen>> {
    let part: Option<Vec<Chosen>> = ledger.get(&part_key(operation, position)).await?;
    Ok(part.into_iter().flatten().skip((position % PER_PART) as usize).collect())
}

pub(super) async fn forget(ledger: &Ledger, operation: JobId) -> Result<()> {
    ledger.remove_after(&prefix(operation), "").await
}

pub(super) async fn choose(queue: &Queue, selection: &Selection, operation: &mut Operation) -> Result<()> {
    let search = Search::parse(&selection.search, operation.date_created)?;
    if selection.filter == StatusFilter::Unreadable {
        return Err(Error::invalid("unreadable rows are no jobs, and are never changed").within("status"));
    }
    let mut choice = Choice {
        ledger: queue.ledger(),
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
    ledger: Ledger,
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
        let key = part_key(self.operation.id, self.operation.left() - 1);
        self.ledger.put(&key, &std::mem::take(&mut self.part)).await
    }
}
