use std::ops::RangeInclusive;

use chrono::{DateTime, Utc};

use super::Queue;
use crate::model::input::quoted;
use crate::model::limits;
use crate::store::{Location, Position, Span};
use crate::{
    Error, ErrorKind, Job, JobId, JobSummary, ListQuery, LogTail, Page, QueueSummary, Result, Status,
    StatusFilter,
};

impl Queue {
    /// The whole job, if there is one.
    pub async fn get(&self, id: JobId) -> Result<Option<Job>> {
        self.store().job(self.name(), id).await
    }

    /// Like [`get`](Self::get), but no job is a [`NotFound`](ErrorKind::NotFound) error.
    pub async fn job(&self, id: JobId) -> Result<Job> {
        self.get(id).await?.ok_or_else(|| self.no_job(id))
    }

    /// A job's state, and what it has logged since it had this [`revision`](crate::JobState::revision).
    pub async fn log_since(&self, id: JobId, revision: u64) -> Result<LogTail> {
        self.store().log_since(self.name(), id, revision).await?.ok_or_else(|| self.no_job(id))
    }

    /// The queue's pause and counts.
    pub async fn summary(&self) -> Result<QueueSummary> {
        let (counts, pause) =
            tokio::try_join!(self.store().counts(self.name(), self.store().now()), self.current_pause())?;
        Ok(QueueSummary { name: self.name().clone(), paused: pause.is_some(), pause, counts })
    }

    /// From 0 to 1 while the store builds indexes for a large table that it has not seen before.
    /// Until then jobs can be added and read by id, but lists are unavailable and workers wait.
    pub async fn index_progress(&self) -> Result<Option<f64>> {
        self.store().index_progress(self.name()).await
    }

    /// When a job falls due that meanwhile stands before the due ones in rethinkdb-job-queue's order.
    /// Its workers look at no more jobs than they have free slots, so such jobs can block them. Jobdeck's do not.
    pub async fn blocks_node_until(&self) -> Result<Option<DateTime<Utc>>> {
        if !matches!(self.context().location, Location::RethinkDb(_)) {
            return Ok(None);
        }
        // Stopping at the first due job, the walk has passed only better priorities.
        let due = self.store().due(self.name(), self.store().now(), 1).await?;
        Ok(due.next.filter(|_| !due.jobs.is_empty()))
    }

    /// One page of jobs. It costs the same at any depth.
    pub async fn list(&self, query: &ListQuery) -> Result<Page> {
        let limit = query.limit;
        if !(1..=limits::PAGE_ROWS).contains(&limit) {
            return Err(Error::invalid(format!("must be from 1 to {}", limits::PAGE_ROWS)).within("limit"));
        }
        let now = self.store().now().timestamp_millis();
        let waiting = |keys: RangeInclusive<i64>| Span { keys, ..Span::whole(Some(Status::Waiting)) };
        let span = match query.filter {
            StatusFilter::All => Span::whole(None),
            StatusFilter::Ready => waiting(-Span::FAR..=now),
            StatusFilter::Scheduled => waiting(now + 1..=Span::FAR),
            StatusFilter::Only(status) => Span::whole(Some(status)),
            StatusFilter::Unreadable => return self.list_unreadable(query.cursor.as_deref(), limit).await,
        };
        let after = query.cursor.as_deref().map(position).transpose()?;
        let mut rows =
            self.store().list(self.name(), &Span { after, previews: true, ..span }, limit + 1).await?;
        let next = (rows.len() > limit).then(|| cursor(&rows[limit - 1].0));
        rows.truncate(limit);
        let unreadable = match (query.filter, &query.cursor) {
            (StatusFilter::All, None) => self.store().unreadable(self.name(), "", limit).await?,
            _ => Vec::new(),
        };
        Ok(Page { jobs: rows.into_iter().map(|(_, job)| job).collect(), unreadable, next })
    }

    async fn list_unreadable(&self, after: Option<&str>, limit: usize) -> Result<Page> {
        let mut unreadable =
            self.store().unreadable(self.name(), after.unwrap_or_default(), limit + 1).await?;
        let next = (unreadable.len() > limit).then(|| unreadable[limit - 1].id.clone());
        unreadable.truncate(limit);
        Ok(Page { jobs: Vec::new(), unreadable, next })
    }

    /// The jobs for which `predicate` holds, the oldest first. It reads every job in the queue.
    pub async fn find(&self, mut predicate: impl FnMut(&Job) -> bool) -> Result<Vec<Job>> {
        let mut found = Vec::new();
        let mut span = Span::whole(None);
        while let Some(page) = self.next_page(&mut span).await? {
            found.extend(
                self.get_all(page.iter().map(|job| job.id).collect())
                    .await?
                    .into_iter()
                    .filter(&mut predicate),
            );
        }
        found.reverse();
        Ok(found)
    }

    /// The jobs with this name, the oldest first.
    pub async fn find_by_name(&self, name: &str) -> Result<Vec<Job>> {
        self.get_all(self.store().named(self.name(), name, usize::MAX).await?).await
    }

    /// Whether any job has this name.
    pub async fn contains_name(&self, name: &str) -> Result<bool> {
        Ok(!self.store().named(self.name(), name, 1).await?.is_empty())
    }

    async fn get_all(&self, ids: Vec<JobId>) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for id in ids {
            match self.get(id).await {
                Err(error) if error.kind() == ErrorKind::Unreadable => {}
                job => jobs.extend(job?),
            }
        }
        Ok(jobs)
    }

    /// Reads a page and moves `span` past it. `None` at the end.
    pub(crate) async fn next_page(&self, span: &mut Span) -> Result<Option<Vec<JobSummary>>> {
        let (positions, jobs): (Vec<Position>, Vec<JobSummary>) =
            self.store().list(self.name(), span, limits::PAGE_ROWS).await?.into_iter().unzip();
        span.after = positions.into_iter().next_back();
        Ok(span.after.is_some().then_some(jobs))
    }
}

fn cursor(position: &Position) -> String {
    format!("{}_{}", position.key, position.tie)
}

fn position(cursor: &str) -> Result<Position> {
    let parts =
        cursor.split_once('_').filter(|(_, tie)| tie.parse::<i64>().is_ok() || tie.parse::<JobId>().is_ok());
    let position =
        parts.and_then(|(key, tie)| Some(Position { key: key.parse().ok()?, tie: tie.to_owned() }));
    position.filter(|position| (-Span::FAR..=Span::FAR).contains(&position.key)).ok_or_else(|| {
        Error::invalid(format!("{} is not from an earlier page", quoted(cursor))).within("cursor")
    })
}
