//! What operators do to one job.
//!
//! An action reads the job, asks a lifecycle rule for the change, and writes that under its guard. If a worker or
//! another operator got there in between, the guard fails, and the action starts again from the job as it now is.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use jobdeck_model::{
    Change, Edit, Error, ErrorKind, JobId, JobState, Json, LogLine, Result, Stamp, Start, Status, edit,
    lifecycle, log_format,
};

use crate::context::QueueContext;
use crate::node_tables;
use crate::reader::Reader;
use crate::unique_keys::UniqueKeys;

/// How often an action starts again because the job changed between its read and its write.
const TRIES: usize = 50;

/// Each action returns the job's state afterwards.
pub(crate) struct Actions<'a> {
    pub queue: &'a QueueContext,
}

impl Actions<'_> {
    pub(crate) async fn cancel(&self, id: JobId, reason: Option<&str>) -> Result<JobState> {
        let cancelled = self.act(id, false, |job, _, stamp| lifecycle::cancel(job, reason, stamp)).await?;
        Actions { queue: &self.queue.because(reason) }.audited("Cancelled", cancelled).await
    }

    pub(crate) async fn retry(
        &self,
        id: JobId,
        at: Option<DateTime<Utc>>,
        keeps_checkpoint: bool,
    ) -> Result<JobState> {
        let start = at.map_or(Start::After(Duration::ZERO), Start::At);
        start.check()?;
        let retry = self.act(id, false, |job, _, stamp| {
            let dropped = lifecycle::without_checkpoint(job).filter(|_| !keeps_checkpoint);
            Ok(lifecycle::retry(job, start.resolve(stamp.now), stamp)?.setting(dropped))
        });
        let retried = self.audited("Retried", retry.await?).await?;
        if retried.status != Status::Blocked {
            return Ok(retried);
        }
        // Its predecessors have been looked at since.
        Ok(Reader { queue: self.queue }.states(&[id]).await?.pop().unwrap_or(retried))
    }

    pub(crate) async fn delay(&self, id: JobId, start: Start) -> Result<JobState> {
        start.check()?;
        let delay = self.act(id, false, |job, _, stamp| lifecycle::reschedule(job, start, stamp));
        self.audited("Rescheduled", delay.await?).await
    }

    pub(crate) async fn edit(&self, id: JobId, edit: Edit) -> Result<JobState> {
        edit::check(&edit, |payload| self.queue.store().check(payload))?;
        if edit::lifts_timeout(&edit) {
            node_tables::allow_no_timeout(self.queue.store(), self.queue.name()).await?;
        }
        if edit::gives_group(&edit) {
            self.queue.note_groups().await?;
        }
        let edited = self.act(id, edit::payload(&edit).is_some(), |job, payload, stamp| {
            lifecycle::edit(job, payload, &self.unmasked(&edit, payload)?, stamp)
        });
        self.audited("Edited", edited.await?).await
    }

    pub(crate) async fn log(&self, id: JobId, line: LogLine) -> Result<JobState> {
        self.queue.check_line(&line)?;
        self.act(id, false, |job, _, stamp| Ok(lifecycle::log(job, line.clone(), stamp))).await
    }

    pub(crate) async fn remove(&self, id: JobId) -> Result<JobState> {
        self.audited("Deleted", self.act(id, false, |job, _, stamp| Ok(lifecycle::remove(job, stamp))).await?)
            .await
    }

    /// Returns the edit with the stored values put back wherever its payload has a redaction mask.
    fn unmasked(&self, edit: &Edit, stored: Option<&Json>) -> Result<Edit> {
        let payload =
            edit::payload(edit).map(|new| self.queue.redaction().restore(new, stored)).transpose()?;
        Ok(payload.into_iter().fold(edit.clone(), Edit::payload))
    }

    /// Records the action, and returns the job as the actor may see it.
    async fn audited(&self, verb: &str, mut job: JobState) -> Result<JobState> {
        self.queue.scope().hide_in(&mut job);
        self.queue.audit(format!("{verb} the job"), Some(job.id)).await;
        Ok(job)
    }

    async fn act(
        &self,
        id: JobId,
        needs_payload: bool,
        rule: impl Fn(&JobState, Option<&Json>, &Stamp) -> Result<Change>,
    ) -> Result<JobState> {
        for _ in 0..TRIES {
            let found = if needs_payload {
                self.queue.store().job(self.queue.name(), id).await?.map(|job| (job.state, Some(job.payload)))
            } else {
                self.queue.store().state(self.queue.name(), id).await?.map(|state| (state, None))
            };
            let (job, payload) = found.ok_or_else(|| self.queue.no_job(id))?;
            // Each try signs with a new writer id, so that its log entry can be told from every other action's.
            let writer = self.queue.new_writer();
            let read_version = self.queue.actor().and_then(|actor| actor.if_version.as_deref());
            lifecycle::check_version(&job, read_version)?;
            let mut change = rule(&job, payload.as_ref(), &Stamp { writer, ..self.queue.stamp() })?;
            if read_version.is_some() {
                change.guard.revision = Some(job.revision);
            }
            UniqueKeys { queue: self.queue }.keep_key(&job, &change).await?;
            if let Some(applied) = self.queue.apply(vec![change.clone()]).await?.pop().flatten() {
                return Ok(Arc::unwrap_or_clone(applied.state));
            }
            // A refusal may hide a success: a write whose answer was lost is sent again, and then fails its own guard.
            // So the log is searched for this action's entry before the action is repeated.
            let own_entry = change.events().first().map(log_format::render);
            match self.queue.store().log_since(self.queue.name(), id, job.revision).await? {
                None if change.update().is_none() => return Ok(job),
                Some(tail) if own_entry.is_some_and(|own| tail.entries.contains(&own)) => {
                    return Ok(tail.state);
                }
                _ => {}
            }
        }
        Err(Error::new(ErrorKind::Conflict, format!("job {id} keeps changing; try again")))
    }
}
