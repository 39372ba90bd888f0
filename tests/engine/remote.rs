//! The claim protocol, through remote workers, whose claims a test can make one at a time.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use jobdeck::internals::Delivery;
use jobdeck::{Edit, ErrorKind, Jobdeck, Priority, Queue, QueueOptions, Status};
use jobdeck_model::api::ClaimRequest;
use jobdeck_testkit::{Lose, TestStore, on_both_stores, on_rethinkdb};

use crate::support::*;

on_both_stores!(
    a_remote_claim_that_is_not_delivered_goes_back_ahead_of_its_equals,
    concurrent_claims_share_out_the_jobs_and_the_rest_wait,
);
on_rethinkdb!(
    a_remote_claim_whose_answer_is_lost_is_still_delivered,
    a_claim_that_stays_in_doubt_is_passed_back
);

async fn claim_remotely(queue: &Queue, count: u32) -> jobdeck::Result<Delivery> {
    queue.remote_workers().claim(&ClaimRequest { worker: "w".into(), count: Some(count), wait: None }).await
}

async fn a_remote_claim_that_is_not_delivered_goes_back_ahead_of_its_equals(store: TestStore) {
    let queue = open(&store).await;
    let first = queue.add_all([job(), job(), job()]).await.unwrap()[0].id;
    let claim = || claim_remotely(&queue, 1);
    drop(claim().await.unwrap());
    let back = until_status(&queue, first, Status::Waiting).await;
    assert_eq!((back.process_count, back.retry_count), (1, 0));
    assert_eq!(claim().await.unwrap().jobs()[0].state.id, first);
}

#[tokio::test]
async fn a_busy_workers_next_claim_keeps_to_claim_order() {
    let store = TestStore::sqlite();
    let queue = open(&store).await;
    let mut ids: Vec<_> =
        queue.add_all((0..200).map(|_| job())).await.unwrap().iter().map(|job| job.id).collect();
    let request = ClaimRequest { worker: "w".into(), count: Some(40), wait: Some(Duration::from_secs(5)) };
    let mut claim = async |first: Option<jobdeck::JobId>| {
        let claimed = queue.remote_workers().claim(&request).await.unwrap();
        let expected: Vec<_> = first.into_iter().chain(ids.drain(..40 - first.iter().len())).collect();
        assert_eq!(claimed.jobs().iter().map(|job| job.state.id).collect::<Vec<_>>(), expected);
        claimed.delivered();
    };
    claim(None).await;
    claim(None).await;
    claim(Some(add(&queue, job().priority(Priority::High)).await)).await;
    let delayed = add(&queue, job().priority(Priority::High).delay(Duration::from_secs(3600))).await;
    claim(None).await;
    queue.edit(delayed, Edit::new().delay(Duration::ZERO)).await.unwrap();
    claim(Some(delayed)).await;
}

#[tokio::test]
async fn a_claim_that_fails_uses_none_of_the_rate_limit() {
    let store = TestStore::sqlite();
    let client = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    let options = QueueOptions::new().rate_limit(Some("2 per hour".parse().unwrap()));
    let queue = client.queue_with("jobs", options).await.unwrap();
    queue.add_all([job(), job()]).await.unwrap();
    // A claim of both jobs breaks this.
    let refuse = "CREATE UNIQUE INDEX refuse ON states (queue) WHERE status = 'active'";
    store.sql().execute_batch(refuse).unwrap();

    assert!(claim_remotely(&queue, 2).await.is_err());
    let mut events = queue.events().await;
    let _worker = queue.worker().concurrency(2).start(succeed).await.unwrap();
    while !matches!(events.next().await.unwrap(), jobdeck::Event::Error(_)) {}
    store.sql().execute_batch("DROP INDEX refuse").unwrap();
    until_completed(&queue, 2).await;
}

async fn a_remote_claim_whose_answer_is_lost_is_still_delivered(store: TestStore) {
    let (direct, (proxy, queue)) = (open(&store).await, through_proxy(&store).await);
    let id = add(&direct, job().retry_max(0)).await;
    proxy.cut_at(r#"\"claim\":{"#, Lose::Answer);
    // Another write replaces the claim's token, so only its signature shows that it happened.
    let interfere = async {
        until_cut(&proxy).await;
        direct.log(id, "seen").await.unwrap();
        proxy.mend();
    };
    let (claimed, ()) = tokio::join!(claim_remotely(&queue, 1), interfere);
    let claimed = claimed.unwrap();
    let held = direct.job(id).await.unwrap();
    assert_eq!((held.status, held.process_count, held.pass_backs), (Status::Active, 1, 0));
    assert_eq!(claimed.jobs().iter().map(|job| &*job.state).collect::<Vec<_>>(), [&held.state]);
}

async fn a_claim_that_stays_in_doubt_is_passed_back(store: TestStore) {
    let (direct, (proxy, queue)) = (open(&store).await, through_proxy(&store).await);
    let before = direct.add(job().retry_max(0)).await.unwrap();
    proxy.cut_at(r#"\"claim\":{"#, Lose::Answer);
    // The pause refuses the claim when it is sent again, so its answer says nothing of the first sending.
    let interfere = async {
        until_status(&direct, before.id, Status::Active).await;
        direct.pause(None, None).await.unwrap();
        proxy.mend();
    };
    let (claimed, ()) = tokio::join!(claim_remotely(&queue, 1), interfere);
    assert_eq!(claimed.err().map(|error| error.kind()), Some(ErrorKind::Unavailable));
    let back = until_status(&direct, before.id, Status::Waiting).await;
    assert_eq!((back.pass_backs, back.retry_count, back.date_enable), (1, 0, before.date_enable));
}

async fn concurrent_claims_share_out_the_jobs_and_the_rest_wait(store: TestStore) {
    let queue = open(&store).await;
    queue.add_all((0..20).map(|_| job())).await.unwrap();
    let claim = async |worker: usize, wait| {
        let request = ClaimRequest { worker: format!("w{worker}"), count: Some(2), wait };
        let delivery = queue.remote_workers().claim(&request).await.unwrap();
        let jobs: Vec<_> = delivery.jobs().iter().map(|job| job.state.clone()).collect();
        assert!(jobs.iter().all(|job| job.worker.as_ref().unwrap().starts_with(&format!("w{worker}:"))));
        delivery.delivered();
        jobs.iter().map(|job| job.id).collect::<Vec<_>>()
    };
    let shares = join_all((0..12).map(|worker| claim(worker, None))).await;
    assert_eq!(shares.iter().filter(|share| share.len() == 2).count(), 10);
    assert_eq!(shares.iter().flatten().collect::<HashSet<_>>().len(), 20);

    let mut waiting: FuturesUnordered<_> = (0..12).map(|worker| claim(worker, Some(ms(200_000)))).collect();
    for _ in 0..3 {
        let (share, added) = tokio::join!(waiting.next(), add(&queue, job()));
        assert_eq!(share, Some(vec![added]));
    }
    drop(waiting);
    let left = add(&queue, job()).await;
    assert_eq!(claim(99, Some(ms(200_000))).await, [left], "a claim that has gone away keeps no job");
}

#[tokio::test]
async fn a_claim_that_has_enough_bytes_leaves_the_next_jobs_to_the_next_claim() {
    for counts in [[25, 1], [1, 25]] {
        let store = TestStore::sqlite();
        let queue = open(&store).await;
        let large = || jobdeck::NewJob::new(&"x".repeat(300_000)).unwrap();
        let added = queue.add_all((0..30).map(|_| large())).await.unwrap();
        let (first, second) =
            tokio::join!(claim_remotely(&queue, counts[0]), claim_remotely(&queue, counts[1]));
        let claimed = [first.unwrap(), second.unwrap()];
        let ids: HashSet<_> = claimed.iter().flat_map(Delivery::jobs).map(|job| job.state.id).collect();
        // Fourteen are the fewest that come to 4 MiB.
        assert_eq!(ids, added[..15].iter().map(|job| job.id).collect());
    }
}
