use std::time::Duration;

use jobdeck::{
    Attempt, BoxError, Job, JobId, Jobdeck, Json, NewJob, Options, Queue, Status, Worker, WorkerBuilder,
};
use jobdeck_testkit::TestStore;
use tokio::sync::{mpsc, oneshot};

pub const DAY: Duration = Duration::from_secs(86_400);

pub fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

pub fn job() -> NewJob {
    NewJob::new(&()).unwrap()
}

/// No rescan and no review, so that a test passes by the mechanism and not by a safety net.
pub fn unaided() -> Options {
    Options::new().rescan_every(None).review_every(None)
}

pub async fn open_with(store: &TestStore, options: Options) -> Queue {
    Jobdeck::connect_with(&store.url, options).await.unwrap().queue("jobs").await.unwrap()
}

pub async fn open(store: &TestStore) -> Queue {
    open_with(store, unaided()).await
}

pub async fn add(queue: &Queue, job: NewJob) -> JobId {
    queue.add(job).await.unwrap().id
}

pub async fn until(queue: &Queue, id: JobId, test: impl Fn(&Job) -> bool) -> Job {
    let mut events = queue.events().await;
    loop {
        let job = queue.job(id).await.unwrap();
        if test(&job) {
            return job;
        }
        events.next().await.unwrap();
        while events.try_next().is_some() {}
    }
}

pub async fn until_status(queue: &Queue, id: JobId, status: Status) -> Job {
    until(queue, id, |job| job.status == status).await
}

pub async fn until_completed(queue: &Queue, jobs: u64) {
    let mut events = queue.events().await;
    // Counts on RethinkDB have a feed of their own, which may be a step behind this one.
    while queue.summary().await.unwrap().counts.completed < jobs {
        let _ = tokio::time::timeout(ms(100), events.next()).await;
        while events.try_next().is_some() {}
    }
}

pub fn messages(job: &Job) -> Vec<&str> {
    job.log.iter().map(|entry| entry.message.as_deref().unwrap_or_default()).collect()
}

pub async fn succeed(_: Attempt<Json>) -> Result<(), BoxError> {
    Ok(())
}

/// An attempt that waits for the test to say how it ends.
pub struct Held {
    pub attempt: Attempt<Json>,
    end: oneshot::Sender<Result<(), BoxError>>,
}

impl Held {
    pub fn succeed(self) {
        self.end.send(Ok(())).unwrap();
    }

    pub fn fail(self, error: impl Into<BoxError>) {
        self.end.send(Err(error.into())).unwrap();
    }

    /// Waits until the worker has dropped the handler.
    pub async fn dropped(mut self) {
        self.end.closed().await;
    }
}

pub struct Puppet {
    pub worker: Worker,
    started: mpsc::UnboundedReceiver<Held>,
}

impl Puppet {
    pub async fn start(worker: WorkerBuilder) -> Self {
        let (sender, started) = mpsc::unbounded_channel();
        let handler = move |attempt| {
            let (end, ended) = oneshot::channel();
            let _ = sender.send(Held { attempt, end });
            async move { ended.await? }
        };
        Self { worker: worker.start(handler).await.unwrap(), started }
    }

    pub async fn next(&mut self) -> Held {
        self.started.recv().await.unwrap()
    }

    /// Gives the worker time in which to do the wrong thing.
    pub async fn assert_starts_nothing(&mut self) {
        assert!(tokio::time::timeout(ms(400), self.started.recv()).await.is_err(), "a job was started");
    }
}

/// For what has no event to wait on.
pub async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    loop {
        match look().await {
            Some(found) => return found,
            None => tokio::time::sleep(ms(25)).await,
        }
    }
}

/// Adds jobs that give up with these errors.
pub async fn give_up(queue: &Queue, errors: impl IntoIterator<Item = String>) -> Vec<JobId> {
    let jobs = errors.into_iter().map(|error| NewJob::new(&error).unwrap().retry_max(0));
    let ids: Vec<JobId> = queue.add_all(jobs).await.unwrap().iter().map(|job| job.id).collect();
    let worker = queue.worker().concurrency(50).start(fail_with_payload).await.unwrap();
    eventually(async || (queue.summary().await.unwrap().counts.terminated >= ids.len() as u64).then_some(()))
        .await;
    worker.stop().await;
    ids
}

pub async fn fail_with_payload(job: Attempt<String>) -> Result<(), BoxError> {
    Err(job.payload().as_str().into())
}

/// Writes a value to the store's key-value store, as another process or release might have.
pub async fn put_value(store: &TestStore, key: &str, value: serde_json::Value) {
    let store = jobdeck_store::open(&store.url.parse().unwrap()).await.unwrap();
    jobdeck_store::kv::Keyspace::new("").of(store.kv()).put(key, &value).await.unwrap();
}

pub async fn through_proxy(store: &TestStore) -> (jobdeck_testkit::Proxy, Queue) {
    let proxy = jobdeck_testkit::Proxy::to(store.port());
    let url = store.url.replace(&format!(":{}/", store.port()), &format!(":{}/", proxy.port));
    (proxy, Jobdeck::connect_with(&url, unaided()).await.unwrap().queue("jobs").await.unwrap())
}

pub async fn until_cut(proxy: &jobdeck_testkit::Proxy) {
    while !proxy.is_cut() {
        tokio::time::sleep(ms(10)).await;
    }
}

pub async fn connect(store: &TestStore) -> Jobdeck {
    Jobdeck::connect_with(&store.url, unaided()).await.unwrap()
}

pub async fn status(queue: &Queue, id: JobId) -> Status {
    queue.job(id).await.unwrap().status
}

/// A job whose payload is this text.
pub fn saying(text: &str) -> NewJob {
    NewJob::new(text).unwrap()
}
