//! The [side rows](super::side_row) that a queue's feed has shown to be in step with their jobs. RethinkDB loads a whole
//! row for any read, so a log line is cheap only if it can do without the job's row.
//!
//! Jobdeck seals a side row before it changes the job's row. So while the side row keeps its key and is not sealed, it has
//! the job's true state, whichever process asks. Only another program can change the job behind it. The feed then has the
//! side row forgotten before it publishes that change, and a line that came in between is logged ahead of the change.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::try_join_all;
use jobdeck_model::{JobId, JobState, QueueName, Result};
use parking_lot::Mutex;
use serde_json::Value;

use super::pool::Pool;
use super::read;
use super::side_row::{SideRow, View};

/// One queue's side rows, as the key of each by its job. Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct OpenSideRows(Arc<Mutex<HashMap<JobId, Value>>>);

impl OpenSideRows {
    pub(super) fn note(&self, job: JobId, key: Value) {
        self.0.lock().insert(job, key);
    }

    pub(super) fn forget(&self, job: JobId) {
        self.0.lock().remove(&job);
    }

    pub(super) fn forget_all(&self) {
        self.0.lock().clear();
    }

    pub(super) fn has(&self, job: JobId) -> bool {
        self.0.lock().contains_key(&job)
    }

    /// The job as its side row alone shows it. `None` if the job's row must be read too.
    pub(super) async fn view(&self, side_row: SideRow<'_>) -> Result<Option<View>> {
        let Some(key) = self.0.lock().get(&side_row.job).cloned() else { return Ok(None) };
        side_row.view_of_copy(&key).await
    }

    /// Like [`read::states`], but it leaves the rows of these side rows' jobs unread.
    pub(super) async fn states(
        &self,
        pool: &Pool,
        queue: &QueueName,
        ids: &[JobId],
    ) -> Result<Vec<JobState>> {
        let (open, mut others): (Vec<JobId>, Vec<JobId>) = ids.iter().partition(|job| self.has(**job));
        let views =
            try_join_all(open.iter().map(|job| self.view(SideRow { pool, queue, job: *job }))).await?;
        let mut states: Vec<JobState> = Vec::new();
        for (job, view) in open.into_iter().zip(views) {
            match view {
                Some(view) => states.push(view.state),
                None => others.push(job),
            }
        }
        states.extend(read::states(pool, queue, &others).await?);
        Ok(states)
    }
}
