//! The one way to change jobs, with all that follows from a change.

use std::sync::Arc;

use jobdeck_model::{Change, ErrorKind, Result, Retention, lifecycle};
use jobdeck_store::{Applied, Batch};

use crate::context::QueueContext;
use crate::dependencies::{Resolver, is_on_its_own};

impl QueueContext {
    /// Writes the changes, and says what became of each. `None` for one whose guard failed.
    pub async fn apply(&self, changes: Vec<Change>) -> Result<Vec<Option<Applied>>> {
        self.write(Arc::new(self.batch(changes))).await
    }

    /// Applies a batch, and then sees to the jobs that wait for the changed ones. The review makes up for a failure of that.
    pub(crate) async fn write(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        let (applied, mut resolver) = (self.write_unresolved(batch.clone()).await?, Resolver::new(self));
        resolver.note_all(batch.changes.iter().zip(&applied));
        // The box keeps this large future out of every other write's.
        Box::pin(resolver.run_or_report()).await;
        Ok(applied)
    }

    /// Applies a batch, and removes the jobs that it finished if the queue keeps none. The caller must tell a
    /// [`Resolver`] what happened.
    pub(crate) async fn write_unresolved(&self, batch: Arc<Batch>) -> Result<Vec<Option<Applied>>> {
        let applied = self.commit(batch).await?;
        let settings = self.settings();
        if settings.shortest_retention() == Retention::AT_ONCE {
            let (stamp, jobs) = (self.stamp(), applied.iter().flatten().map(|applied| &applied.state));
            let done = jobs.filter(|job| {
                job.status.is_finished()
                    && settings.retention(job.status) == Retention::AT_ONCE
                    && is_on_its_own(job, stamp.now)
            });
            if let Err(error) =
                self.commit_changes(done.map(|job| lifecycle::remove(job, &stamp)).collect()).await
            {
                self.report("remove finished jobs, which the review will do", error);
            }
        }
        Ok(applied)
    }

    /// Writes the changes of several callers by way of `write`. If the store refuses the batch, they are sent again one
    /// by one, so that one which it will not take does not fail the others.
    pub(crate) async fn write_each<F: Future<Output = Result<Vec<Option<Applied>>>>>(
        &self,
        batch: Arc<Batch>,
        write: impl Fn(Arc<Batch>) -> F,
    ) -> Vec<Result<Option<Applied>>> {
        let written = if batch.changes.is_empty() { Ok(Vec::new()) } else { write(batch.clone()).await };
        match written {
            Ok(applied) => applied.into_iter().map(Ok).collect(),
            Err(error) if error.kind() == ErrorKind::Unavailable || batch.changes.len() == 1 => {
                vec![Err(error); batch.changes.len()]
            }
            Err(_) => {
                let mut results: Vec<Result<Option<Applied>>> = Vec::new();
                for change in &batch.changes {
                    let alone = write(Arc::new(self.batch(vec![change.clone()]))).await;
                    results.push(alone.map(|mut applied| applied.pop().flatten()));
                }
                results
            }
        }
    }
}
