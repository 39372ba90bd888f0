//! Which job starts, and when.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use jobdeck::dispatch::{Dispatch, MemoryDispatch};
use jobdeck::{
    Attempt, Edit, Event, Jobdeck, Json, ListQuery, NewJob, Priority, Status, StatusFilter, WorkerEvent,
};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(
    a_job_due_tomorrow_does_not_block_one_due_now,
    a_delayed_job_starts_when_due_and_never_before,
    a_delayed_job_that_is_moved_or_cancelled_does_not_start_at_its_old_time,
    a_backlog_runs_in_claim_order_with_late_arrivals,
    a_global_pause_holds_for_a_later_worker_and_through_a_review,
    a_pause_is_not_listed_or_counted_as_a_job,
    a_pause_can_end_by_itself,
    a_worker_can_be_paused_and_resized,
    a_backlog_in_another_queue_holds_nothing_up,
    emptying_the_dispatch_loses_no_job,
    competing_workers_run_each_job_once,
);

async fn a_job_due_tomorrow_does_not_block_one_due_now(store: TestStore) {
    let queue = open(&store).await;
    let tomorrow = add(&queue, job().priority(Priority::High).delay(DAY)).await;
    let now = add(&queue, job()).await;
    let _worker = queue.worker().concurrency(1).start(succeed).await.unwrap();
    until_status(&queue, now, Status::Completed).await;
    until_status(&queue, add(&queue, job()).await, Status::Completed).await;
    assert_eq!(queue.job(tomorrow).await.unwrap().process_count, 0);
}

async fn a_delayed_job_starts_when_due_and_never_before(store: TestStore) {
    let queue = open(&store).await;
    let before_the_worker = queue.add(job().delay(ms(1000))).await.unwrap();
    let _worker = queue.worker().start(succeed).await.unwrap();
    let while_idle = queue.add(job().delay(ms(1500))).await.unwrap();
    for added in [before_the_worker, while_idle] {
        let done = until_status(&queue, added.id, Status::Completed).await;
        assert!(done.date_started.unwrap() >= added.date_enable);
    }
}

async fn a_delayed_job_that_is_moved_or_cancelled_does_not_start_at_its_old_time(store: TestStore) {
    let queue = open(&store).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(3)).await;
    let added = queue.add_all([2000, 2000, 2100].map(|wait| job().delay(ms(wait)))).await.unwrap();
    queue.edit(added[0].id, Edit::new().delay(DAY)).await.unwrap();
    queue.cancel(added[1].id, None).await.unwrap();
    let untouched = puppet.next().await;
    assert_eq!(untouched.attempt.id(), added[2].id);
    puppet.assert_starts_nothing().await;
}

/// SQLite frees a slot before its outcome is on disk.
#[tokio::test(flavor = "multi_thread")]
async fn no_more_jobs_are_ever_active_than_there_are_slots() {
    let store = TestStore::sqlite();
    let queue = open(&store).await;
    queue.add_all((0..150).map(|_| job())).await.unwrap();
    let handler = {
        let queue = queue.clone();
        move |_: Attempt<Json>| {
            let queue = queue.clone();
            async move { Ok(queue.summary().await?.counts.active) }
        }
    };
    let _worker = queue.worker().concurrency(5).start(handler).await.unwrap();
    until_completed(&queue, 150).await;
    let jobs = queue.find(|_| true).await.unwrap();
    let most = jobs.iter().map(|job| job.result.as_ref().unwrap().to::<usize>().unwrap()).max();
    assert!((Some(1)..=Some(5)).contains(&most), "{most:?} were active");
}

async fn a_backlog_runs_in_claim_order_with_late_arrivals(store: TestStore) {
    let queue = open(&store).await;
    // More than the feeder loads at once, so that some wait beyond its horizon.
    let numbered = |n: u32| NewJob::new(&n).unwrap();
    queue.add_all((2..130).map(numbered)).await.unwrap();
    add(&queue, numbered(0).priority(Priority::Medium)).await;
    let mut puppet = Puppet::start(queue.worker()).await;
    let mut order = Vec::new();
    for _ in 0..131 {
        let held = puppet.next().await;
        order.push(held.attempt.payload().to::<u32>().unwrap());
        if order.len() == 1 {
            let mut events = queue.events().await;
            add(&queue, numbered(130).priority(Priority::Low)).await;
            let urgent = add(&queue, numbered(1).priority(Priority::Highest)).await;
            while !matches!(events.next().await, Some(Event::Job(_, job)) if job.id == urgent) {}
        }
        held.succeed();
    }
    assert_eq!(order, (0..131).collect::<Vec<u32>>());
}

async fn a_global_pause_holds_for_a_later_worker_and_through_a_review(store: TestStore) {
    let (operator, elsewhere) = (open(&store).await, open(&store).await);
    let mut earlier = Puppet::start(elsewhere.worker()).await;
    operator.pause(Some(" deploy "), None).await.unwrap();
    let first = add(&operator, job()).await;
    let mut later = Puppet::start(open(&store).await.worker()).await;
    operator.review().await.unwrap();
    add(&operator, job()).await;
    earlier.assert_starts_nothing().await;
    later.assert_starts_nothing().await;
    assert_eq!(elsewhere.current_pause().await.unwrap().unwrap().reason.as_deref(), Some("deploy"));

    operator.resume().await.unwrap();
    let started = [earlier.next().await, later.next().await];
    assert!(started.iter().any(|held| held.attempt.id() == first));
}

async fn a_pause_is_not_listed_or_counted_as_a_job(store: TestStore) {
    let queue = open(&store).await;
    add(&queue, job()).await;
    queue.pause(None, None).await.unwrap();
    let (summary, page) =
        (queue.summary().await.unwrap(), queue.list(&ListQuery::new(StatusFilter::All)).await.unwrap());
    assert_eq!((summary.paused, summary.counts.total, summary.counts.unreadable), (true, 1, 0));
    assert_eq!((page.jobs.len(), page.unreadable.len()), (1, 0));
    assert_eq!(queue.find(|_| true).await.unwrap().len(), 1);
    assert_eq!(queue.reset().await.unwrap(), 1);
    assert!(queue.summary().await.unwrap().paused);
}

async fn a_pause_can_end_by_itself(store: TestStore) {
    let queue = open(&store).await;
    let pause = queue.pause(None, Some(ms(800))).await.unwrap();
    let id = add(&queue, job()).await;
    let _worker = queue.worker().start(succeed).await.unwrap();
    assert!(until_status(&queue, id, Status::Completed).await.date_started >= pause.until);
    assert!(!queue.summary().await.unwrap().paused);
}

async fn a_worker_can_be_paused_and_resized(store: TestStore) {
    let queue = open(&store).await;
    let mut events = queue.events().await;
    let mut puppet = Puppet::start(queue.worker()).await;
    puppet.worker.pause().await;
    queue.add_all([job(), job(), job()]).await.unwrap();
    puppet.assert_starts_nothing().await;
    assert!(puppet.worker.is_paused() && !queue.summary().await.unwrap().paused);

    puppet.worker.resume();
    let first = puppet.next().await;
    puppet.assert_starts_nothing().await;
    puppet.worker.set_concurrency(3).unwrap();
    let held = [first, puppet.next().await, puppet.next().await];
    assert!(puppet.worker.set_concurrency(0).is_err());
    held.into_iter().for_each(Held::succeed);
    puppet.worker.idle().await;
    assert_eq!(queue.summary().await.unwrap().counts.completed, 3);

    let mut seen = Vec::new();
    while seen.last() != Some(&WorkerEvent::Stopped) {
        if let Some(Event::Worker(event, _)) = events.next().await {
            seen.push(event);
            if event == WorkerEvent::Idle {
                queue.stop().await;
            }
        }
    }
    use WorkerEvent::*;
    assert_eq!(seen, [Started, Paused, Resumed, Idle, Stopping, Stopped]);
}

async fn a_backlog_in_another_queue_holds_nothing_up(store: TestStore) {
    let client = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    let (a, b) = (client.queue("A").await.unwrap(), client.queue("B").await.unwrap());
    let _worker = a.worker().start(succeed).await.unwrap();
    b.add_all((0..1000).map(|_| job().priority(Priority::Highest))).await.unwrap();
    until_status(&a, add(&a, job().priority(Priority::Lowest)).await, Status::Completed).await;
    assert_eq!(b.summary().await.unwrap().counts.ready, 1000);
}

async fn emptying_the_dispatch_loses_no_job(store: TestStore) {
    let dispatch = Arc::new(MemoryDispatch::default());
    let queue = open_with(&store, unaided().dispatch(dispatch.clone())).await;
    let handler = move |attempt: Attempt<Json>| {
        let dispatch = dispatch.clone();
        async move { dispatch.empty(&attempt.state().queue).await }
    };
    queue.add_all((0..40).map(|_| job())).await.unwrap();
    let _worker = queue.worker().concurrency(3).start(handler).await.unwrap();
    for _ in 0..4 {
        queue.add_all((0..10).map(|_| job())).await.unwrap();
    }
    until_completed(&queue, 80).await;
    assert_eq!(queue.find(|job| job.process_count == 1).await.unwrap().len(), 80);
}

async fn competing_workers_run_each_job_once(store: TestStore) {
    let runs = Arc::new(Mutex::new(Vec::new()));
    let mut workers = Vec::new();
    for _ in 0..3 {
        let runs = runs.clone();
        let handler = move |attempt: Attempt<Json>| {
            runs.lock().unwrap().push(attempt.id());
            succeed(attempt)
        };
        workers.push(open(&store).await.worker().concurrency(10).start(handler).await.unwrap());
    }
    let queue = open(&store).await;
    queue.add_all((0..600).map(|_| job())).await.unwrap();
    until_completed(&queue, 600).await;
    let runs = runs.lock().unwrap();
    assert_eq!((runs.len(), runs.iter().collect::<HashSet<_>>().len()), (600, 600));
}
