//! Finding jobs, and understanding them.

use jobdeck::{JobId, Jobdeck, ListQuery, NewJob, Priority, Queue, Repeat, Status, StatusFilter};
use jobdeck_admin::{error_groups, explain};
use jobdeck_model::explanation::Reason;
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::json;

use crate::support::*;

on_both_stores!(
    a_search_reads_every_part_of_a_job_and_pages,
    a_job_that_moves_during_a_search_is_listed_once,
    errors_are_grouped_and_lead_to_their_jobs,
    each_cause_of_waiting_is_explained,
    concurrency_is_changed_for_every_worker,
);

async fn found(queue: &Queue, search: &str) -> Vec<JobId> {
    let (mut ids, mut cursor) = (Vec::new(), None);
    loop {
        let page = queue
            .list(&ListQuery::new(StatusFilter::All).search(search).limit(7).after(cursor))
            .await
            .unwrap();
        ids.extend(page.jobs.iter().map(|job| job.id));
        cursor = page.next;
        if cursor.is_none() {
            ids.sort();
            return ids;
        }
    }
}

async fn a_search_reads_every_part_of_a_job_and_pages(store: TestStore) {
    let queue = open(&store).await;
    let failed = give_up(&queue, ["Gateway Timeout".to_owned()]).await[0];
    let long = json!({"filler": "x".repeat(40_000), "name": "Zoë", "customer": {"id": 42}});
    let large = add(&queue, NewJob::new(&long).unwrap().priority(Priority::High)).await;
    let named = add(&queue, job().name("Invoice run").delay(DAY)).await;
    queue.add_all((0..300).map(|n| NewJob::new(&json!({"n": n})).unwrap())).await.unwrap();

    for (search, id) in [
        ("status:terminated error:timeout attempts:>0 created:<2h", failed),
        ("payload.customer.id:42 priority:high", large),
        ("ZOË", large),
        ("\"invoice run\"", named),
        ("Status: scheduled", named),
        (&named.to_string().to_uppercase(), named),
    ] {
        assert_eq!(found(&queue, search).await, [id], "{search}");
    }
    let mut many = found(&queue, "payload.n:>=250").await;
    many.dedup();
    assert_eq!((many.len(), found(&queue, "created:>1h").await), (50, vec![]));
    let error = queue.list(&ListQuery::new(StatusFilter::All).search("prioity:high")).await.unwrap_err();
    assert!(error.to_string().starts_with("search: prioity: is no search term"), "{error}");

    let client = Jobdeck::connect(&store.url).await.unwrap();
    client.queue("another").await.unwrap();
    assert_eq!(client.queue_of(named).await.unwrap().name(), queue.name());
}

async fn a_job_that_moves_during_a_search_is_listed_once(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().retry_max(0).repeat(Repeat::Forever).repeat_delay(ms(1))).await;
    let worker = queue.worker().start(fail_with_payload).await.unwrap();
    until(&queue, id, |job| job.process_count > 1).await;
    let mut sightings = 0;
    while sightings < 100 {
        let ids = found(&queue, "is:failing").await;
        assert!(ids.len() <= 1, "{ids:?}");
        sightings += ids.len();
    }
    worker.stop().await;
}

async fn errors_are_grouped_and_lead_to_their_jobs(store: TestStore) {
    let queue = open(&store).await;
    let refused = (0..9).map(|n| format!("connect ECONNREFUSED 10.0.0.{n}:5432"));
    let ids = give_up(&queue, refused.chain((0..2).map(|n| format!("Order \"{n}\" not found")))).await;
    let repeating = NewJob::new(&"the report is empty")
        .unwrap()
        .retry_max(0)
        .repeat(Repeat::Forever)
        .repeat_delay(ms(10));
    let repeating = add(&queue, repeating).await;
    let worker = queue.worker().start(fail_with_payload).await.unwrap();
    until(&queue, repeating, |job| job.process_count > 3).await;
    worker.stop().await;

    let groups = error_groups::largest(&queue).await.unwrap();
    let figures: Vec<_> = groups
        .iter()
        .map(|group| (&*group.message, group.count, group.terminated, group.repeating))
        .collect();
    assert_eq!(
        figures,
        [
            ("connect ECONNREFUSED <address>", 9, 9, 0),
            ("Order \"#\" not found", 2, 2, 0),
            ("the report is empty", 1, 0, 1)
        ]
    );
    assert_eq!(found(&queue, &groups[1].search).await, ids[9..]);
    assert_eq!(found(&queue, &groups[2].search).await, [repeating]);
    assert!(groups[2].sample.streak >= 3 && groups[2].first_seen < groups[2].last_seen);
    assert_eq!(
        (groups[0].trend.iter().sum::<u32>(), error_groups::failing_repeats(&queue).await.unwrap()),
        (9, 1)
    );

    queue.cancel(repeating, None).await.unwrap();
    assert_eq!(error_groups::largest(&queue).await.unwrap().len(), 2);
}

async fn each_cause_of_waiting_is_explained(store: TestStore) {
    let queue = open(&store).await;
    let expect = async |id, reason, words: &str| {
        let why = explain::explain(&queue, id).await.unwrap();
        assert!(why.reason == reason && why.message.contains(words), "{why:?}");
    };
    let first = add(&queue, job().retry_delay(DAY)).await;
    expect(add(&queue, job().delay(DAY - ms(1000))).await, Reason::Scheduled, "due in 23h").await;
    expect(first, Reason::NoWorker, "nothing is working").await;
    queue.pause(Some("deploy"), Some(DAY)).await.unwrap();
    expect(first, Reason::Paused, "deploy").await;
    queue.resume().await.unwrap();

    let mut puppet = Puppet::start(queue.worker()).await;
    puppet.next().await.fail("once");
    let held = puppet.next().await;
    expect(first, Reason::Running, "Try 2/4").await;
    let behind = queue.add_all([job(), job(), job().priority(Priority::High)]).await.unwrap();
    expect(behind[1].id, Reason::Queued, "2 jobs ahead").await;
    expect(behind[2].id, Reason::Queued, "next in line").await;
    held.fail("twice");
    until_status(&queue, first, Status::Failed).await;
    expect(first, Reason::Backoff, "twice").await;
    queue.cancel(first, None).await.unwrap();
    expect(first, Reason::Finished, "cancelled").await;
}

async fn concurrency_is_changed_for_every_worker(store: TestStore) {
    let queue = open_with(&store, unaided().review_every(Some(ms(50)))).await;
    queue.add_all((0..4).map(|_| job())).await.unwrap();
    let mut puppet = Puppet::start(queue.worker()).await;
    let first = puppet.next().await;
    let elsewhere = open(&store).await;
    elsewhere.set_concurrency(Some(3)).await.unwrap();
    let _more = (puppet.next().await, puppet.next().await);

    elsewhere.set_concurrency(None).await.unwrap();
    eventually(async || (puppet.worker.concurrency() == 1).then_some(())).await;
    first.succeed();
    puppet.assert_starts_nothing().await;
    assert_eq!(elsewhere.set_concurrency(Some(0)).await.unwrap_err().field(), Some("concurrency"));
}
