//! Spares the writer reading a row that it wrote a moment ago: a claimed job's when it ends, and an unblocked job's when
//! it is claimed.
//!
//! The invariant is that a remembered row is the job's latest. A change takes its row out before anything else, and all
//! rows are forgotten after any other write that changes existing jobs, after a commit by another connection, and after
//! a commit that is undone.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::{JobId, JobState, QueueName, Status, Time};
use rusqlite::Connection;

use super::error::DbResult;
use super::packed::LogSummary;
use super::row::Row;

/// Past this many, the rest are read as usual.
const MOST_ROWS: usize = 10_000;

#[derive(Default)]
pub(super) struct RecentRows {
    rows: HashMap<JobId, (i64, Arc<JobState>, LogSummary)>,
    /// SQLite changes this number whenever another connection has committed.
    data_version: i64,
}

impl RecentRows {
    /// Must be called at the start of each transaction.
    pub(super) fn forget_if_outdated(&mut self, db: &Connection) -> DbResult<()> {
        let version: i64 = db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        if std::mem::replace(&mut self.data_version, version) != version {
            self.forget();
        }
        Ok(())
    }

    pub(super) fn forget(&mut self) {
        self.rows = HashMap::new();
    }

    /// Notes the row that a change has made of `old`, if the job is likely to change again soon.
    pub(super) fn note(&mut self, old: &Row, job: &Arc<JobState>, log: LogSummary, now: Time) {
        // Neither kind of job is early, so a fold leaves its row as it is noted here.
        let is_unblocked = old.state.status == Status::Blocked && job.is_due(now);
        if (job.status == Status::Active || is_unblocked) && self.rows.len() < MOST_ROWS {
            self.rows.insert(job.id, (old.key, job.clone(), log));
        }
    }

    pub(super) fn take(&mut self, queue: &QueueName, id: JobId) -> Option<Row> {
        let (key, state, log) = self.rows.remove(&id).filter(|(_, job, _)| job.queue == *queue)?;
        Some(Row { key, state: Arc::unwrap_or_clone(state), log, early: None })
    }
}

#[cfg(test)]
mod tests {
    use jobdeck_model::{Change, Json, lifecycle};
    use jobdeck_testkit::TestStore;

    use super::*;
    use crate::conformance::fixture::{Fixture, job, stamp};

    fn completion(job: &JobState) -> Change {
        lifecycle::complete(job, Json::default(), &stamp(2))
    }

    #[tokio::test]
    async fn a_claimed_job_cannot_complete_once_its_row_has_changed_in_any_other_way() {
        let place = TestStore::sqlite();
        let (f, other) = (Fixture::open(&place).await, Fixture::open(&place).await);
        let cancelled = f.claim(&f.add(job(), 0).await, 1).await;
        other.apply(lifecycle::cancel(&cancelled, None, &stamp(2)).unwrap()).await.unwrap();
        assert!(f.apply(completion(&cancelled)).await.is_none());

        let deleted = f.claim(&f.add(job(), 0).await, 1).await;
        place.sql().execute_batch("DELETE FROM jobs").unwrap();
        assert!(f.apply(completion(&deleted)).await.is_none());

        let cleared = f.claim(&f.add(job(), 0).await, 1).await;
        f.store.clear(&f.queue).await.unwrap();
        assert!(f.apply(completion(&cleared)).await.is_none());
    }

    #[tokio::test]
    async fn a_claim_that_is_undone_can_be_made_again() {
        let place = TestStore::sqlite();
        let f = Fixture::open(&place).await;
        let claim = lifecycle::claim(&f.add(job(), 0).await, &stamp(1)).unwrap();
        // The second change fails the commit, after the claim has been made. No other connection writes in between.
        let other = f.add(job(), 0).await;
        place
            .sql()
            .execute_batch("CREATE UNIQUE INDEX refuse ON states (status) WHERE status = 'active'")
            .unwrap();
        let both = vec![claim.clone(), lifecycle::claim(&other, &stamp(1)).unwrap()];
        assert!(f.store.apply(f.batch(both, None)).await.is_err());
        assert!(f.apply(claim).await.is_some());
    }
}
