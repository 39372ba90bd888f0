//! One suite that every store passes. Time is given, not waited for.

mod lists;
mod model;
mod node_rows;
mod writes;

use std::sync::Arc;

use jobdeck_testkit::TestStore;
use serde_json::json;

use super::{Applied, Batch, ClaimTerms, Store};
use crate::lifecycle::{self, Change, Stamp};
use crate::model::time::{self, Time};
use crate::{Job, JobId, JobState, NewJob, QueueName};

/// Far enough ahead that the real clock never matters.
const EPOCH_MS: i64 = 4_000_000_000_000;

fn at(ms: i64) -> Time {
    time::from_ms(EPOCH_MS + ms)
}

fn stamp(ms: i64) -> Stamp {
    Stamp::new("host:db:jobs:1:tester", at(ms))
}

fn job() -> NewJob {
    NewJob::new(&json!({"n": 1})).unwrap()
}

struct Fixture {
    store: Arc<dyn Store>,
    queue: QueueName,
    log_limit: usize,
}

impl Fixture {
    async fn open(place: &TestStore) -> Self {
        let store = super::open(&place.url.parse().unwrap()).await.unwrap();
        let queue = "jobs".parse().unwrap();
        store.create_queue(&queue).await.unwrap();
        Self { store, queue, log_limit: 1000 }
    }

    fn fresh(&self, job: NewJob, ms: i64) -> Job {
        lifecycle::add(job, JobId::random(), &self.queue, &Default::default(), &stamp(ms))
    }

    async fn add(&self, job: NewJob, ms: i64) -> JobState {
        let job = self.fresh(job, ms);
        assert_eq!(self.store.insert(&self.queue, Arc::new(vec![job.clone()])).await.unwrap(), [true]);
        job.state
    }

    fn batch(&self, changes: Vec<Change>, claim: Option<ClaimTerms>) -> Arc<Batch> {
        let token = uuid::Uuid::new_v4();
        Arc::new(Batch { queue: self.queue.clone(), changes, log_limit: self.log_limit, claim, token })
    }

    async fn apply_all(&self, changes: Vec<Change>) -> Vec<Option<Applied>> {
        self.store.apply(self.batch(changes, None)).await.unwrap()
    }

    async fn apply(&self, change: Change) -> Option<JobState> {
        self.apply_all(vec![change]).await.remove(0).map(|applied| (*applied.state).clone())
    }

    async fn claim(&self, job: &JobState, ms: i64) -> JobState {
        self.apply(lifecycle::claim(job, &stamp(ms)).unwrap()).await.unwrap()
    }

    async fn get(&self, id: JobId) -> Job {
        self.store.job(&self.queue, id).await.unwrap().unwrap()
    }
}
