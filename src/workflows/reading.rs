//! Reads workflows.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jobdeck_model::{
    Counts, JobState, QueueScope, Result, Status, Workflow, WorkflowPage, WorkflowState, WorkflowSummary,
    details, limits, summary, workflow,
};
use jobdeck_store::Store;

use super::record::{BY_AGE, Record, age_key};
use super::release::{Fate, fate};
use crate::cursor::bad_cursor;
use crate::dependencies::or_empty;
use crate::staging;

const WORKFLOWS_PER_PAGE: usize = 50;
/// A list with a filter stops reading after this long, and gives a cursor.
const LONGEST_SEARCH: Duration = Duration::from_millis(500);

pub(super) async fn count(store: &dyn Store, record: &Record) -> Result<Counts> {
    let mut all: HashMap<Status, u64> = HashMap::new();
    for queue in &record.queues {
        for (status, jobs) in or_empty(store.member_counts(queue, record.id).await)? {
            *all.entry(status).or_default() += jobs;
        }
    }
    Ok(summary::counts(|status| all.get(&status).copied().unwrap_or(0), 0, 0))
}

pub(crate) async fn summary(store: &dyn Store, mut record: Record) -> Result<WorkflowSummary> {
    let mut counts = count(store, &record).await?;
    let mut is_growing = false;
    // A job that has just completed may have added others, which are still staged or in a queue that was counted earlier.
    while workflow::state(&counts) != WorkflowState::Running && !is_growing {
        for batch in &staging::of_workflow(store, record.id).await? {
            is_growing |= fate(store, batch).await? == Fate::Decided;
        }
        let staged = record.most_jobs;
        record = Record::find(store, record.id).await?.unwrap_or(record);
        if counts.total == record.most_jobs && staged == record.most_jobs {
            break;
        }
        let again = count(store, &record).await?;
        if std::mem::replace(&mut counts, again) == again {
            break;
        }
    }
    let mut summary =
        workflow::summary(record.id, record.name, Vec::from_iter(record.queues), record.date, counts);
    if is_growing {
        summary.state = WorkflowState::Running;
    }
    Ok(summary)
}

fn position(job: &JobState) -> i64 {
    details::marks(job).position.unwrap_or(0)
}

/// At least the first `limit` jobs past a position, if there are so many, in the order of adding.
async fn jobs_after(store: &dyn Store, record: &Record, after: i64, limit: usize) -> Result<Vec<JobState>> {
    let mut jobs: Vec<JobState> = Vec::new();
    for queue in &record.queues {
        jobs.extend(or_empty(store.members(queue, record.id, after, limit).await)?);
    }
    jobs.sort_by_key(position);
    Ok(jobs)
}

/// All the workflow's jobs, in the order of adding.
pub(crate) async fn jobs(store: &dyn Store, record: &Record) -> Result<Vec<JobState>> {
    jobs_after(store, record, -1, i32::MAX as usize).await
}

pub(crate) async fn page(store: &dyn Store, record: Record, cursor: Option<&str>) -> Result<Workflow> {
    let after: i64 = cursor.map_or(Ok(-1), |cursor| cursor.trim().parse().map_err(|_| bad_cursor(cursor)))?;
    let summary = summary(store, record.clone()).await?;
    let record = Record { queues: summary.queues.iter().cloned().collect(), ..record };
    let mut jobs = jobs_after(store, &record, after, limits::PAGE_ROWS + 1).await?;
    // Two processes can give out the same position, so a page ends before all the jobs that have it.
    let next_page_from = jobs.get(limits::PAGE_ROWS).map(position);
    jobs.retain(|job| next_page_from.is_none_or(|from| position(job) < from));
    Ok(workflow::with_jobs(summary, &jobs, next_page_from.map(|from| (from - 1).to_string())))
}

/// `search` is a part of a name, or the start of an id.
pub(crate) async fn list(
    store: &dyn Store,
    scope: &QueueScope,
    state: Option<WorkflowState>,
    search: &str,
    cursor: Option<&str>,
) -> Result<WorkflowPage> {
    let (search, began, mut page) = (search.trim().to_lowercase(), Instant::now(), WorkflowPage::default());
    let mut after = cursor.unwrap_or_default().trim().to_owned();
    if after.len() > 100 || !after.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        return Err(bad_cursor(&after));
    }
    loop {
        let entries = BY_AGE.of(store.kv()).list(&after, WORKFLOWS_PER_PAGE + 1).await?;
        if entries.is_empty() {
            return Ok(page);
        }
        let records = Record::find_all(store, entries.iter().map(|(_, id)| *id)).await?;
        for ((key, id), record) in entries.into_iter().zip(records) {
            if page.workflows.len() == WORKFLOWS_PER_PAGE
                || (began.elapsed() > LONGEST_SEARCH && Some(&*after) != cursor.or(Some("")))
            {
                page.next = Some(after);
                return Ok(page);
            }
            let is_match = |record: &Record| {
                age_key(record.date, record.batch) == key
                    && scope.has_all(&record.queues)
                    && (record.name.to_lowercase().contains(&search) || id.to_string().starts_with(&search))
            };
            if let Some(record) = record.filter(is_match) {
                let found = summary(store, record.clone()).await?;
                if found.counts.total == 0 && found.state != WorkflowState::Running {
                    // Its jobs were removed one by one, or with their queues.
                    record.remove(store).await?;
                } else if state.is_none_or(|state| state == found.state) && scope.has_all(&found.queues) {
                    page.workflows.push(found);
                }
            }
            after = key;
        }
    }
}
