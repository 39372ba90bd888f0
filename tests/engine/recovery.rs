//! Workers that freeze, die or are shut down.

use std::sync::{Mutex, mpsc};
use std::thread::JoinHandle;

use jobdeck::{Attempt, Jobdeck, Json, Options, Status};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(
    a_queue_that_has_been_idle_is_reviewed_again_when_something_happens,
    a_worker_that_starts_while_its_queue_is_being_dropped_claims_nothing,
    a_frozen_workers_late_outcome_is_rejected,
    a_dead_workers_job_is_retried_long_before_its_lease_ends,
    a_draining_job_is_not_reclaimed,
    a_job_that_outlasts_the_drain_is_passed_back,
);

/// A worker on a thread of its own, all of which stops dead in its first job until `thaw` is dropped.
fn freezing_worker(store: &TestStore, options: Options) -> (mpsc::Sender<()>, JoinHandle<()>) {
    let (url, (thaw, thawed)) = (store.url.clone(), mpsc::channel::<()>());
    let thawed = Mutex::new(thawed);
    let work = async move {
        let queue = Jobdeck::connect_with(&url, options).await.unwrap().queue("jobs").await.unwrap();
        let (woke, mut awake) = tokio::sync::mpsc::unbounded_channel();
        let handler = move |_: Attempt<Json>| {
            let _ = thawed.lock().unwrap().recv();
            woke.send(()).unwrap();
            async { Ok("late") }
        };
        let worker = queue.worker().start(handler).await.unwrap();
        awake.recv().await;
        worker.stop().await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    (thaw, std::thread::spawn(move || runtime.block_on(work)))
}

async fn a_worker_that_starts_while_its_queue_is_being_dropped_claims_nothing(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job()).await;
    let held_off = jobdeck::internals::stop_workers_now(&queue).await;
    queue.worker().run(succeed).await.unwrap();
    assert_eq!(queue.job(id).await.unwrap().process_count, 0);
    drop(held_off);
    let _worker = queue.worker().start(succeed).await.unwrap();
    until_completed(&queue, 1).await;
}

async fn a_frozen_workers_late_outcome_is_rejected(store: TestStore) {
    let reviewing = unaided().review_every(Some(ms(50))).heartbeat_limit(ms(1000)).lease_grace(ms(100));
    let queue = open_with(&store, reviewing).await;
    let id = add(&queue, job().timeout(ms(1500))).await;
    let (thaw, frozen) = freezing_worker(&store, unaided().heartbeat_limit(DAY));
    until_status(&queue, id, Status::Active).await;

    let _other = queue.worker().start(|_: Attempt<Json>| async { Ok("on time") }).await.unwrap();
    let done = until_status(&queue, id, Status::Completed).await;
    assert_eq!(
        messages(&done)[2..],
        ["Master: Job processing failed", "Job retrieved and active", "completed"]
    );
    drop(thaw);
    frozen.join().unwrap();
    assert_eq!(queue.job(id).await.unwrap(), done);
    assert_eq!(done.result.unwrap().as_str(), "\"on time\"");
}

async fn a_dead_workers_job_is_retried_long_before_its_lease_ends(store: TestStore) {
    let options = unaided().heartbeat_limit(ms(1000));
    let queue = open_with(&store, options.clone().review_every(Some(ms(50)))).await;
    let id = add(&queue, job().timeout(DAY)).await;
    let (_thaw, _frozen) = freezing_worker(&store, options);
    let failed = until_status(&queue, id, Status::Failed).await;
    assert!(failed.error.as_ref().unwrap().contains(failed.worker.as_deref().unwrap()), "{:?}", failed.error);
    let _other = open(&store).await.worker().start(succeed).await.unwrap();
    assert_eq!(until_status(&queue, id, Status::Completed).await.retry_count, 1);
}

async fn a_draining_job_is_not_reclaimed(store: TestStore) {
    let options = unaided().heartbeat_limit(ms(2000)).review_every(Some(ms(50)));
    let (queue, reviewer) = (open_with(&store, options.clone()).await, open_with(&store, options).await);
    let added = queue.add_all([job(), job()]).await.unwrap();
    let mut puppet = Puppet::start(queue.worker()).await;
    let held = puppet.next().await;
    let finish = async {
        tokio::time::sleep(ms(5000)).await;
        assert_eq!(reviewer.review().await.unwrap().failed, 0);
        held.succeed();
    };
    tokio::join!(puppet.worker.stop(), finish);
    let drained = queue.job(added[0].id).await.unwrap();
    assert_eq!((drained.status, drained.process_count), (Status::Completed, 1));
    assert_eq!(queue.job(added[1].id).await.unwrap().process_count, 0);
}

async fn a_job_that_outlasts_the_drain_is_passed_back(store: TestStore) {
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let queue = client.queue("jobs").await.unwrap();
    let id = add(&queue, job().retry_max(0)).await;
    let mut puppet = Puppet::start(queue.worker().drain_for(ms(100))).await;
    let held = puppet.next().await;
    client.shutdown().await;
    held.dropped().await;
    let job = queue.job(id).await.unwrap();
    assert_eq!((job.status, job.retry_count, job.pass_backs), (Status::Waiting, 0, 1));
    assert!(job.is_due(client.now()) && client.workers().await.unwrap().is_empty());
}

async fn a_queue_that_has_been_idle_is_reviewed_again_when_something_happens(store: TestStore) {
    let options = unaided().review_every(Some(ms(20))).heartbeat_limit(ms(200));
    let (reviewer, other) = (open_with(&store, options).await, open(&store).await);
    let mut events = reviewer.events().await;
    // This gives the reviewer time to find the queue idle.
    tokio::time::sleep(ms(300)).await;
    let id = add(&other, job()).await;
    other.cancel(id, None).await.unwrap();
    tokio::time::sleep(ms(300)).await;

    let client = jobdeck::Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    let keep_none = jobdeck::QueueOptions::new().remove_finished_jobs(jobdeck::Retention::AT_ONCE);
    client.queue_with("jobs", keep_none).await.unwrap();
    while !matches!(events.next().await.unwrap(), jobdeck::Event::Removed(removed) if removed == id) {}

    let dying = open_with(&store, unaided().heartbeat_limit(ms(200))).await;
    let id = add(&dying, job()).await;
    let request = jobdeck_model::api::ClaimRequest { worker: "w".into(), count: None, wait: None };
    dying.remote_workers().claim(&request).await.unwrap().delivered();
    until_status(&reviewer, id, Status::Failed).await;
}
