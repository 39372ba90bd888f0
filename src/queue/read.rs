//! Whole jobs, and the queue's summary.

use futures::{StreamExt, TryStreamExt, stream};

use super::Queue;
use crate::store::{Position, Span};
use crate::{ErrorKind, Job, JobId, JobSummary, LogTail, QueueSummary, Result, Status, limits};

const READS_AT_ONCE: usize = 8;

impl Queue {
    /// The whole job, if there is one.
    pub async fn get(&self, id: JobId) -> Result<Option<Job>> {
        let mut job = self.store().job(self.name(), id).await?;
        job.iter_mut().for_each(|job| self.redaction().mask_job(job));
        Ok(job)
    }

    /// Like [`get`](Self::get), but no job is a [`NotFound`](ErrorKind::NotFound) error.
    pub async fn job(&self, id: JobId) -> Result<Job> {
        self.get(id).await?.ok_or_else(|| self.no_job(id))
    }

    /// A job's state, and what it has logged since it had this [`revision`](crate::JobState::revision).
    pub async fn log_since(&self, id: JobId, revision: u64) -> Result<LogTail> {
        let mut tail =
            self.store().log_since(self.name(), id, revision).await?.ok_or_else(|| self.no_job(id))?;
        self.redaction().mask_log(&mut tail.entries);
        Ok(tail)
    }

    /// The queue's pause and counts.
    pub async fn summary(&self) -> Result<QueueSummary> {
        let now = self.store().now();
        let (counts, record) = tokio::try_join!(self.store().counts(self.name(), now), self.read_record())?;
        let (pause, concurrency) = (record.pause.filter(|pause| pause.holds_at(now)), record.concurrency);
        Ok(QueueSummary {
            name: self.name().clone(),
            paused: pause.is_some(),
            pause,
            concurrency,
            rate_limit: record.rate_limit,
            counts,
        })
    }

    /// From 0 to 1 while the store builds indexes for a large table that it has not seen before.
    /// Until then jobs can be added and read by id, but lists are unavailable and workers wait.
    pub async fn index_progress(&self) -> Result<Option<f64>> {
        self.store().index_progress(self.name()).await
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

    pub(crate) async fn has_active_jobs(&self) -> Result<bool> {
        Ok(!self.store().list(self.name(), &Span::whole(Some(Status::Active)), 1).await?.is_empty())
    }

    /// Like [`get`](Self::get), but an unreadable row is no job.
    pub(crate) async fn readable(&self, id: JobId) -> Result<Option<Job>> {
        match self.get(id).await {
            Err(error) if error.kind() == ErrorKind::Unreadable => Ok(None),
            job => job,
        }
    }

    /// Rows of a list, with their previews redacted.
    pub(crate) async fn rows(&self, span: &Span, limit: usize) -> Result<Vec<(Position, JobSummary)>> {
        let (mut rows, redaction) = (self.store().list(self.name(), span, limit).await?, self.redaction());
        rows.iter_mut().for_each(|(_, job)| job.preview = redaction.mask_text(&job.preview));
        Ok(rows)
    }

    /// The job as a list would show it.
    #[doc(hidden)]
    pub async fn summary_of(&self, id: JobId) -> Result<Option<JobSummary>> {
        let summary =
            |job: Job| JobSummary { preview: limits::preview(job.payload.as_str()), state: job.state };
        Ok(self.readable(id).await?.map(summary))
    }

    async fn get_all(&self, ids: Vec<JobId>) -> Result<Vec<Job>> {
        let jobs = stream::iter(ids).map(|id| self.readable(id)).buffered(READS_AT_ONCE);
        jobs.try_filter_map(|job| std::future::ready(Ok(job))).try_collect().await
    }
}
