//! Rate limits and back-off.

use std::collections::HashSet;

use jobdeck::{Jobdeck, NewJob, QueueOptions, RetryBackoff, Status};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(a_rate_limit_holds_across_connections, exponential_waits_double_and_differ);

async fn a_rate_limit_holds_across_connections(store: TestStore) {
    let client = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    let limited = |limit| client.queue_with("jobs", QueueOptions::new().rate_limit(limit));
    let (one, other) = (limited(Some("5 per hour".parse().unwrap())).await.unwrap(), open(&store).await);
    let _workers = [
        one.worker().concurrency(3).start(succeed).await.unwrap(),
        other.worker().concurrency(3).start(succeed).await.unwrap(),
    ];
    one.add_all((0..12).map(|_| job())).await.unwrap();
    until_completed(&one, 4).await;
    tokio::time::sleep(ms(4000)).await;
    until_completed(&one, 5).await;
    assert_eq!(one.summary().await.unwrap().counts.ready, 7);

    limited(Some("3/s".parse().unwrap())).await.unwrap();
    until_completed(&one, 12).await;
}

async fn exponential_waits_double_and_differ(store: TestStore) {
    let queue = open(&store).await;
    let failing = NewJob::new("no").unwrap().backoff(RetryBackoff::Exponential).retry_max(5);
    let _worker = queue.worker().concurrency(10).start(fail_with_payload).await.unwrap();
    let mut waits = HashSet::new();
    for added in queue.add_all((0..5).map(|_| failing.clone().retry_delay(ms(1_000_000)))).await.unwrap() {
        for (attempt, longest) in [(1, 1_000_000), (2, 2_000_000), (3, 4_000_000)] {
            let job =
                until(&queue, added.id, |job| job.status == Status::Failed && job.process_count == attempt)
                    .await;
            let wait = (job.date_enable - job.log.last().unwrap().date).num_milliseconds();
            assert!((longest / 2..=longest).contains(&wait), "{wait} after attempt {attempt}");
            waits.insert(wait);
            queue.delay(added.id, ms(0)).await.unwrap();
        }
    }
    assert!(waits.len() > 10, "{waits:?}");
}
