//! Pages of jobs.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::Queue;
use crate::model::input::quoted;
use crate::search::{Scan, Search};
use crate::store::{Position, Span};
use crate::{
    Error, JobId, JobState, JobSummary, ListQuery, Page, Result, Searched, Status, StatusFilter, limits,
};

/// A search stops at whichever comes first, and says how far it got.
const SEARCH_TIME: Duration = Duration::from_millis(1500);
const SEARCH_JOBS: u64 = 100_000;

/// Where a page ends. A search may go through several lists.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) list: usize,
    pub(crate) after: Option<Position>,
    pub(crate) jobs_read: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { key, tie } = self.after.clone().unwrap_or_default();
        write!(f, "{key}_{tie}_{}_{}", self.list, self.jobs_read)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let [key, tie, list, jobs_read] = text.split('_').collect::<Vec<&str>>()[..] else { return None };
            let key = key.parse().ok().filter(|key| (-Span::FAR..=Span::FAR).contains(key))?;
            let is_tie = tie.parse::<i64>().is_ok() || tie.parse::<JobId>().is_ok();
            let after = Some(is_tie.then(|| Position { key, tie: tie.to_owned() })?);
            Some(Self {
                list: list.parse::<u8>().ok()?.into(),
                after,
                jobs_read: jobs_read.parse::<u32>().ok()?.into(),
            })
        };
        read().ok_or_else(|| {
            Error::invalid(format!("{} is not from an earlier page", quoted(text))).within("cursor")
        })
    }
}

/// A job can move along a list, or to the next, while they are read. The later sighting stands.
fn list_once(jobs: &mut Vec<JobSummary>, job: JobSummary) {
    jobs.retain(|earlier| earlier.id != job.id);
    jobs.push(job);
}

impl Queue {
    /// One page of jobs. Without a search, it costs the same at any depth.
    pub async fn list(&self, query: &ListQuery) -> Result<Page> {
        let limit = query.limit;
        if !(1..=limits::PAGE_ROWS).contains(&limit) {
            return Err(Error::invalid(format!("must be from 1 to {}", limits::PAGE_ROWS)).within("limit"));
        }
        let now = self.store().now();
        let search = Search::parse(&query.search, now)?;
        let Some(span) = Span::of(query.filter, now) else {
            if !search.is_empty() {
                return Err(Error::invalid("unreadable rows cannot be searched").within("search"));
            }
            return self.list_unreadable(query.cursor.as_deref(), limit).await;
        };
        let cursor: Cursor = query.cursor.as_deref().map(str::parse).transpose()?.unwrap_or_default();
        if !search.is_empty() {
            return self.search(Scan::new(self, query.filter, search, cursor, true).await?, limit).await;
        }
        let span = Span { after: cursor.after, preview_bytes: limits::PREVIEW_BYTES, ..span };
        let mut rows = self.rows(&span, limit + 1).await?;
        let next = (rows.len() > limit)
            .then(|| Cursor { after: Some(rows[limit - 1].0.clone()), ..cursor }.to_string());
        rows.truncate(limit);
        let unreadable = match (query.filter, &query.cursor) {
            (StatusFilter::All, None) => self.store().unreadable(self.name(), "", limit).await?,
            _ => Vec::new(),
        };
        let mut jobs = Vec::new();
        for (_, job) in rows {
            list_once(&mut jobs, job);
        }
        Ok(Page { jobs, unreadable, next, searched: None })
    }

    /// Whether the job, in this state, is under `filter` and matches `search`.
    #[doc(hidden)]
    pub async fn matches(&self, job: &JobState, filter: StatusFilter, search: &str) -> Result<bool> {
        let now = self.store().now();
        let search = Search::parse(search, now)?;
        Ok(job.is_under(filter, now)
            && match search.matches(job, None) {
                Some(is_match) => is_match,
                None => {
                    self.readable(job.id)
                        .await?
                        .and_then(|whole| search.matches(job, Some(whole.payload.as_str())))
                        == Some(true)
                }
            })
    }

    async fn search(&self, mut scan: Scan<'_>, limit: usize) -> Result<Page> {
        let (began, last_job, mut page) =
            (Instant::now(), scan.cursor.jobs_read + SEARCH_JOBS, Page::default());
        loop {
            let before = (page.jobs.len() == limit).then(|| scan.cursor.to_string());
            match scan.step().await? {
                None => return Ok(page),
                Some(Some(_)) if before.is_some() => return Ok(Page { next: before, ..page }),
                Some(Some(job)) => list_once(&mut page.jobs, job),
                Some(None) => {}
            }
            if !scan.lists().is_empty()
                && (scan.cursor.jobs_read >= last_job || began.elapsed() >= SEARCH_TIME)
            {
                let counts = self.store().counts(self.name(), self.store().now()).await?;
                let (jobs, of) =
                    (scan.cursor.jobs_read, scan.lists().iter().map(|list| counts.of(*list)).sum::<u64>());
                let searched = (page.jobs.len() < limit).then_some(Searched { jobs, of: of.max(jobs) });
                return Ok(Page { next: Some(scan.cursor.to_string()), searched, ..page });
            }
        }
    }

    async fn list_unreadable(&self, after: Option<&str>, limit: usize) -> Result<Page> {
        let mut unreadable =
            self.store().unreadable(self.name(), after.unwrap_or_default(), limit + 1).await?;
        let next = (unreadable.len() > limit).then(|| unreadable[limit - 1].id.clone());
        unreadable.truncate(limit);
        Ok(Page { unreadable, next, ..Page::default() })
    }

    pub(crate) async fn active_jobs(&self) -> Result<Vec<JobSummary>> {
        let (mut active, mut span) = (Vec::new(), Span::whole(Some(Status::Active)));
        while let Some(page) = self.next_page(&mut span).await? {
            active.extend(page);
        }
        Ok(active)
    }

    /// Reads a page and moves `span` past it. `None` at the end.
    pub(crate) async fn next_page(&self, span: &mut Span) -> Result<Option<Vec<JobSummary>>> {
        let (positions, jobs): (Vec<Position>, Vec<JobSummary>) =
            self.store().list(self.name(), span, limits::PAGE_ROWS).await?.into_iter().unzip();
        span.after = positions.into_iter().next_back();
        Ok(span.after.is_some().then_some(jobs))
    }
}
