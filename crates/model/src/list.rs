//! Pages of a queue's jobs.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::{Error, JobState, Result, StatusFilter, limits};

/// Which page of which list to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListQuery {
    filter: StatusFilter,
    limit: usize,
    cursor: Option<String>,
    search: String,
}

/// A query's filter, search, cursor and limit.
pub fn terms(query: &ListQuery) -> (StatusFilter, &str, Option<&str>, usize) {
    (query.filter, &query.search, query.cursor.as_deref(), query.limit)
}

pub fn check_limit(rows: usize) -> Result<()> {
    if !(1..=limits::PAGE_ROWS).contains(&rows) {
        return Err(Error::invalid(format!("must be from 1 to {}", limits::PAGE_ROWS)).within("limit"));
    }
    Ok(())
}

impl ListQuery {
    /// The first 50 rows under `filter`.
    pub fn new(filter: StatusFilter) -> Self {
        Self { filter, limit: 50, cursor: None, search: String::new() }
    }

    /// Rows in the page, from 1 to 500.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Keeps only the jobs that match, such as `timeout priority:high payload.customer.id:42`.
    /// A search reads jobs for a bounded time, so a page can be short, or empty, and still have a next one.
    #[must_use]
    pub fn search(self, search: impl Into<String>) -> Self {
        Self { search: search.into(), ..self }
    }

    /// Continues from an earlier page's [`Page::next`].
    #[must_use]
    pub fn after(self, cursor: Option<String>) -> Self {
        Self { cursor, ..self }
    }
}

/// One page of a list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Page {
    /// In the order that the [`StatusFilter`] states.
    pub jobs: Vec<JobSummary>,
    /// Rows that are no valid job. The first page of all jobs has the first of them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<Unreadable>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
    /// Set if a search ran out of time before the page was full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searched: Option<Searched>,
}

/// How far a search has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Searched {
    /// Jobs read, for this page and the ones before it.
    pub jobs: u64,
    /// Jobs that there are to read.
    pub of: u64,
}

pub fn page(jobs: Vec<JobSummary>, unreadable: Vec<Unreadable>, next: Option<String>) -> Page {
    Page { jobs, unreadable, next, searched: None }
}

pub fn searched(jobs: u64, of: u64) -> Searched {
    Searched { jobs, of: of.max(jobs) }
}

/// A row of a list. It derefs to its [`JobState`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JobSummary {
    /// Status, settings and dates.
    #[serde(flatten)]
    pub state: JobState,
    /// The start of the payload's JSON text.
    pub preview: String,
}

pub fn summary(state: JobState, preview: String) -> JobSummary {
    JobSummary { state, preview }
}

impl Deref for JobSummary {
    type Target = JobState;

    fn deref(&self) -> &JobState {
        &self.state
    }
}

/// A row in a queue's table that is no valid job. Jobdeck neither runs nor changes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unreadable {
    /// The row's primary key, as text.
    pub id: String,
    /// What is wrong with it.
    pub cause: String,
}

pub fn unreadable(id: String, cause: String) -> Unreadable {
    Unreadable { id, cause }
}
