//! A store with one queue, and short ways to act on it.

use std::sync::Arc;

use jobdeck_model::{
    Change, Job, JobId, JobState, NewJob, Pause, QueueName, Stamp, Time, lifecycle, text, time,
};
use jobdeck_testkit::TestStore;
use serde_json::json;

use crate::{Applied, Batch, ClaimTerms, Listed, Span, Store};

/// Far enough ahead that the real clock never matters.
pub(crate) const EPOCH_MS: i64 = 4_000_000_000_000;

pub(crate) fn at(ms: i64) -> Time {
    time::from_ms(EPOCH_MS + ms)
}

pub(crate) fn stamp(ms: i64) -> Stamp {
    Stamp::new("host:db:jobs:1:tester", at(ms))
}

pub(crate) fn job() -> NewJob {
    NewJob::new(&json!({"n": 1})).unwrap()
}

pub(crate) struct Fixture {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) queue: QueueName,
    pub(crate) log_limit: usize,
}

impl Fixture {
    pub(crate) async fn open(place: &TestStore) -> Self {
        let store = crate::open::open(&place.url.parse().unwrap()).await.unwrap();
        let queue = "jobs".parse().unwrap();
        store.create_queue(&queue).await.unwrap();
        Self { store, queue, log_limit: 1000 }
    }

    pub(crate) fn fresh(&self, job: NewJob, ms: i64) -> Job {
        lifecycle::add(job, JobId::random(), &self.queue, &Default::default(), &stamp(ms))
    }

    pub(crate) async fn add(&self, job: NewJob, ms: i64) -> JobState {
        let job = self.fresh(job, ms);
        assert_eq!(self.store.insert(&self.queue, Arc::new(vec![job.clone()])).await.unwrap(), [true]);
        job.state
    }

    pub(crate) fn batch(&self, changes: Vec<Change>, claim: Option<ClaimTerms>) -> Arc<Batch> {
        let token = uuid::Uuid::new_v4();
        Arc::new(Batch {
            queue: self.queue.clone(),
            changes,
            log_limit: self.log_limit,
            claim,
            only_if: None,
            claim_follows: false,
            is_bulk: false,
            enough_bytes: None,
            token,
        })
    }

    pub(crate) async fn apply_all(&self, changes: Vec<Change>) -> Vec<Option<Applied>> {
        self.store.apply(self.batch(changes, None)).await.unwrap()
    }

    pub(crate) async fn apply(&self, change: Change) -> Option<JobState> {
        self.apply_all(vec![change]).await.remove(0).map(|applied| (*applied.state).clone())
    }

    pub(crate) async fn claim(&self, job: &JobState, ms: i64) -> JobState {
        self.apply(lifecycle::claim(job, &stamp(ms)).unwrap()).await.unwrap()
    }

    pub(crate) async fn set_pause(&self, pause: Option<&Pause>) {
        let now = self.store.now();
        self.store
            .update_settings(&self.queue, |settings| settings.set_pause(pause.cloned(), now))
            .await
            .unwrap();
    }

    pub(crate) async fn list_with_previews(&self, limit: usize) -> Vec<Listed> {
        let span = Span { preview_bytes: text::PREVIEW_BYTES, ..Span::whole(None) };
        self.store.list(&self.queue, &span, limit).await.unwrap()
    }

    pub(crate) async fn get(&self, id: JobId) -> Job {
        self.store.job(&self.queue, id).await.unwrap().unwrap()
    }
}
