//! Stored history.

use jobdeck::{Jobdeck, Queue};
use jobdeck_model::history::{Period, Point};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(
    history_counts_once_and_outlasts_processes_and_jobs,
    a_backlog_that_came_and_went_between_two_counts_shows
);

async fn points(queue: &Queue, period: Period) -> Vec<Point> {
    jobdeck_admin::history::read(queue, period).await.unwrap().points
}

async fn history_counts_once_and_outlasts_processes_and_jobs(store: TestStore) {
    let mut servers = Vec::new();
    for _ in 0..2 {
        let client = Jobdeck::connect(&store.url).await.unwrap();
        let queue = client.queue("jobs").await.unwrap();
        servers.push((
            tokio::spawn(jobdeck_admin::maintenance::run(client.clone())),
            queue.events().await,
            client,
            queue,
        ));
    }
    let (one, other) = (&servers[0].3, &servers[1].3);
    give_up(one, (0..5).map(|_| "no".to_owned())).await;
    one.add_all((0..40).map(|_| job())).await.unwrap();
    eventually(async || points(one, Period::Hour).await.iter().find(|point| point.backlog == 40).map(drop))
        .await;
    let _workers = (one.worker().start(succeed).await.unwrap(), other.worker().start(succeed).await.unwrap());
    until_completed(one, 40).await;
    for (background, _, client, _) in servers {
        background.abort();
        client.shutdown().await;
    }

    let queue = open(&store).await;
    assert_eq!(queue.reset().await.unwrap(), 45);
    for period in Period::ALL {
        let points = points(&queue, period).await;
        let sum = |of: fn(&Point) -> u64| points.iter().map(of).sum::<u64>();
        assert_eq!((sum(|point| point.completed), sum(|point| point.failed)), (40, 5), "{period:?}");
        assert_eq!(points.iter().map(|point| point.backlog).max(), Some(40));
        assert!(
            points.iter().any(|point| point.wait_p95.is_some())
                && points.iter().any(|point| point.run_p50.is_some())
        );
    }
}

async fn a_backlog_that_came_and_went_between_two_counts_shows(store: TestStore) {
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let (watched, other) = (client.queue("jobs").await.unwrap(), open(&store).await);
    let mut events = watched.events().await;
    other.add_all((0..1200).map(|_| job())).await.unwrap();
    // RethinkDB's feed keeps order only within a shard, so one shard's removals could overtake another's adds.
    if !store.is_sqlite() {
        let feed = watched.context().store().feed(watched.name());
        // `take_peak` resets the peak, so it is called on a copy.
        let backlog = || feed.traffic.lock().backlog;
        eventually(async || (backlog().take_peak(0) == 1200).then_some(())).await;
    }
    other.reset().await.unwrap();
    // Once a later job is heard of, the backlog has been seen. A resync may hide that job.
    'heard: loop {
        let later = add(&other, job().delay(DAY)).await;
        loop {
            match events.next().await.unwrap() {
                jobdeck::Event::Job(_, job) if job.id == later => break 'heard,
                jobdeck::Event::Resync => break,
                _ => {}
            }
        }
    }

    tokio::spawn(jobdeck_admin::maintenance::run(client));
    let peak = async || points(&watched, Period::Hour).await.iter().map(|point| point.backlog).max();
    assert_eq!(eventually(async || peak().await.filter(|peak| *peak > 0)).await, 1200);
}
