//! Actions on one job. Each returns the job's state afterwards.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::Queue;
use crate::lifecycle::{self, Change, Effect, Stamp};
use crate::model::edit::Start;
use crate::store::writer_id;
use crate::{Edit, Error, ErrorKind, Job, JobId, JobState, Json, LogLine, Result};

/// An action reads the job again whenever it changed between the read and the write.
const TRIES: usize = 50;

impl Queue {
    /// Cancels a waiting, failed or active job, and stops its handler. Nothing but a retry undoes it.
    pub async fn cancel(&self, id: JobId, reason: Option<&str>) -> Result<JobState> {
        let cancelled = self.act(id, false, |job, _, stamp| lifecycle::cancel(job, reason, stamp)).await?;
        self.because(reason).audited("Cancelled", cancelled).await
    }

    /// Makes a failed or finished job wait again with all its retries, due now or `at`.
    pub async fn retry(&self, id: JobId, at: Option<DateTime<Utc>>) -> Result<JobState> {
        let start = at.map_or(Start::After(Duration::ZERO), Start::At);
        start.check()?;
        let retry =
            self.act(id, false, |job, _, stamp| lifecycle::retry(job, start.resolve(stamp.now), stamp));
        self.audited("Retried", retry.await?).await
    }

    /// Makes a waiting or failed job due this long from now. Zero runs it now.
    pub async fn delay(&self, id: JobId, delay: Duration) -> Result<JobState> {
        self.start_at(id, Start::After(delay)).await
    }

    /// Makes a waiting or failed job due at `date`.
    pub async fn delay_until(&self, id: JobId, date: DateTime<Utc>) -> Result<JobState> {
        self.start_at(id, Start::At(date)).await
    }

    async fn start_at(&self, id: JobId, start: Start) -> Result<JobState> {
        start.check()?;
        let delay =
            self.act(id, false, |job, _, stamp| lifecycle::delay(job, start.resolve(stamp.now), stamp));
        self.audited("Rescheduled", delay.await?).await
    }

    /// Changes a job that is not active. Its status stays as it is, and the old values go in its log.
    pub async fn edit(&self, id: JobId, edit: Edit) -> Result<JobState> {
        self.check_edit(&edit)?;
        let edited = self.act(id, edit.payload.is_some(), |job, payload, stamp| {
            lifecycle::edit(job, payload, &self.unmasked(&edit, payload)?, stamp)
        });
        self.audited("Edited", edited.await?).await
    }

    /// The job as it is, and as `edit` would leave it.
    #[doc(hidden)]
    pub async fn preview_edit(&self, id: JobId, edit: &Edit) -> Result<(Job, Job)> {
        self.check_edit(edit)?;
        let before = Job { log: Vec::new(), ..self.job(id).await? };
        let change = lifecycle::edit(&before, Some(&before.payload), edit, &self.stamp())?;
        let state = change.applied_to(&before).ok_or_else(|| self.no_job(id))?;
        let payload = edit.payload.clone().unwrap_or_else(|| before.payload.clone());
        Ok((before.clone(), Job { state, payload, ..before }))
    }

    /// Adds an entry to a job's log.
    pub async fn log(&self, id: JobId, line: impl Into<LogLine>) -> Result<JobState> {
        let line: LogLine = line.into();
        self.check_line(&line)?;
        self.act(id, false, |job, _, stamp| Ok(lifecycle::log(job, line.clone(), stamp))).await
    }

    /// Deletes a job in any status, and stops its handler. Returns its last state.
    pub async fn remove(&self, id: JobId) -> Result<JobState> {
        self.audited("Deleted", self.act(id, false, |job, _, stamp| Ok(lifecycle::remove(job, stamp))).await?)
            .await
    }

    /// The edit with the real values in the place of masks.
    fn unmasked(&self, edit: &Edit, stored: Option<&Json>) -> Result<Edit> {
        let payload = edit.payload.as_ref().map(|new| self.redaction().restore(new, stored)).transpose()?;
        Ok(Edit { payload, ..edit.clone() })
    }

    async fn audited(&self, verb: &str, job: JobState) -> Result<JobState> {
        self.audit(format!("{verb} the job"), Some(job.id)).await;
        Ok(job)
    }

    pub(crate) fn check_edit(&self, edit: &Edit) -> Result<()> {
        edit.settings.check()?;
        edit.payload
            .iter()
            .try_for_each(|payload| self.store().check(payload).map_err(|error| error.within("payload")))
    }

    pub(crate) fn check_line(&self, line: &LogLine) -> Result<()> {
        line.data.iter().try_for_each(|data| self.store().check(data).map_err(|error| error.within("data")))
    }

    pub(crate) fn no_job(&self, id: JobId) -> Error {
        Error::new(ErrorKind::NotFound, format!("there is no job {id} in {}", self.name()))
    }

    async fn act(
        &self,
        id: JobId,
        needs_payload: bool,
        rule: impl Fn(&JobState, Option<&Json>, &Stamp) -> Result<Change>,
    ) -> Result<JobState> {
        for _ in 0..TRIES {
            let found = if needs_payload {
                self.store().job(self.name(), id).await?.map(|job| (job.state, Some(job.payload)))
            } else {
                self.store().state(self.name(), id).await?.map(|state| (state, None))
            };
            let (job, payload) = found.ok_or_else(|| self.no_job(id))?;
            // A writer of its own, so that its log entry is like no other action's.
            let writer = writer_id(&self.context().location.database(), self.name());
            let read_version = self.actor().and_then(|actor| actor.if_version.as_deref());
            lifecycle::check_version(&job, read_version)?;
            let mut change = rule(&job, payload.as_ref(), &Stamp { writer, ..self.stamp() })?;
            if read_version.is_some() {
                change.guard.revision = Some(job.revision);
            }
            self.keep_key(&job, &change).await?;
            if let Some(applied) = self.write(self.batch(vec![change.clone()], None)).await?.pop().flatten() {
                return Ok(Arc::unwrap_or_clone(applied.state));
            }
            // A write whose answer was lost is sent again, and is refused if the job has moved on since it was made.
            match (&change.effect, self.store().log_since(self.name(), id, job.revision).await?) {
                (Effect::Remove, None) => return Ok(job),
                (Effect::Update { log, .. }, Some(tail))
                    if log.first().is_some_and(|own| tail.entries.contains(own)) =>
                {
                    return Ok(tail.state);
                }
                _ => {}
            }
        }
        Err(Error::new(ErrorKind::Conflict, format!("job {id} keeps changing; try again")))
    }
}
