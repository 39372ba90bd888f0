//! Stored history, and the ledger that holds it.

use jobdeck::console::{Period, Point};
use jobdeck::{Jobdeck, Queue};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(
    history_counts_once_and_outlasts_processes_and_jobs,
    a_backlog_that_came_and_went_between_two_counts_shows,
    the_ledger_is_ordered_and_loses_no_update
);

async fn points(queue: &Queue, period: Period) -> Vec<Point> {
    queue.history(period).await.unwrap().points
}

async fn history_counts_once_and_outlasts_processes_and_jobs(store: TestStore) {
    let mut servers = Vec::new();
    for _ in 0..2 {
        let deck = Jobdeck::connect(&store.url).await.unwrap();
        let queue = deck.queue("jobs").await.unwrap();
        servers.push((tokio::spawn(deck.clone().keep_up()), queue.events().await, deck, queue));
    }
    let (one, other) = (&servers[0].3, &servers[1].3);
    give_up(one, (0..5).map(|_| "no".to_owned())).await;
    one.add_all((0..40).map(|_| job())).await.unwrap();
    eventually(async || points(one, Period::Hour).await.iter().find(|point| point.backlog == 40).map(drop))
        .await;
    let _workers = (one.worker().start(succeed).await.unwrap(), other.worker().start(succeed).await.unwrap());
    until_completed(one, 40).await;
    for (upkeep, _, deck, _) in servers {
        upkeep.abort();
        deck.shutdown().await;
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
    let deck = Jobdeck::connect(&store.url).await.unwrap();
    let (watched, other) = (deck.queue("jobs").await.unwrap(), open(&store).await);
    let mut events = watched.events().await;
    other.add_all((0..1200).map(|_| job())).await.unwrap();
    other.reset().await.unwrap();
    // The feed is in order, so once a later job is heard of, all that has been seen. A resync may hide that job.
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

    tokio::spawn(deck.keep_up());
    let peak = async || points(&watched, Period::Hour).await.iter().map(|point| point.backlog).max();
    assert_eq!(eventually(async || peak().await.filter(|peak| *peak > 0)).await, 1200);
}

async fn the_ledger_is_ordered_and_loses_no_update(store: TestStore) {
    let ledger = Jobdeck::connect(&store.url).await.unwrap().ledger();
    let count = |_| ledger.update("n/b", |count: &mut Option<u64>| Ok(count.replace(count.unwrap_or(0) + 1)));
    futures::future::try_join_all((0..10).map(count)).await.unwrap();
    for key in ["m/z", "n/a", "n/c", "o/a"] {
        ledger.put(key, &u64::MAX).await.unwrap();
    }
    assert_eq!(ledger.list("n/", "a", 1).await.unwrap(), [("b".to_owned(), 10)]);
    ledger.remove_before("n/", "b").await.unwrap();
    assert_eq!(ledger.all::<u64>("n/").await.unwrap(), [10, u64::MAX]);
    ledger.remove_after("n/", "b").await.unwrap();
    assert_eq!((ledger.remove("n/b").await, ledger.remove("n/b").await), (Ok(true), Ok(false)));
    assert_eq!(ledger.all::<u64>("").await.unwrap().len(), 2);
}
