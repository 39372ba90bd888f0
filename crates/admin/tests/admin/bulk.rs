//! One action on many jobs.

use jobdeck::{ErrorKind, JobId, Jobdeck, NewJob, Priority, Queue, Status};
use jobdeck_admin::operations::Operations;
use jobdeck_model::audit::Actor;
use jobdeck_model::operation::{Operation, OperationState, Selection, Terms};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use crate::support::*;

on_both_stores!(
    delete_all_matching_and_retry_all_mean_every_match_and_no_other,
    the_choice_is_fixed_and_jobs_that_moved_on_are_skipped,
    a_retry_halts_when_most_fail_again,
    a_retry_waits_for_a_paused_queue_and_then_halts,
    a_retry_with_a_rate_waits_for_a_paused_queue,
    a_retry_stays_near_its_outcomes_and_halts_late_too,
    every_outcome_of_a_retry_is_counted_once_after_it_has_finished,
    a_trial_and_a_stop_can_be_resumed,
    the_audit_trail_tells_a_trial_from_its_continuation,
);

async fn connect(store: &TestStore) -> (Jobdeck, Queue) {
    let client = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    (client.clone(), client.queue("jobs").await.unwrap())
}

async fn start(client: &Jobdeck, request: Value) -> JobId {
    let (selection, terms) = Selection::from_request(&request.to_string(), client.now()).unwrap();
    let prepared =
        Operations { client }.prepare(&client.queue("jobs").await.unwrap(), selection).await.unwrap();
    Operations { client }.start(prepared.id, terms).await.unwrap().id
}

async fn ended(client: &Jobdeck, id: JobId) -> Operation {
    eventually(async || {
        Some(Operations { client }.get(id).await.unwrap()).filter(|it| it.state != OperationState::Running)
    })
    .await
}

async fn delete_all_matching_and_retry_all_mean_every_match_and_no_other(store: TestStore) {
    let (client, queue) = connect(&store).await;
    let jobs = (0..2000).map(|n| NewJob::new(&json!({"customer": {"id": n % 700}})).unwrap());
    queue.add_all(jobs).await.unwrap();
    assert_eq!(ended(&client, start(&client, json!({"action": "cancel"})).await).await.done, 2000);

    let deletion = json!({"action": "delete", "search": "payload.customer.id:42"});
    let deleted = ended(&client, start(&client, deletion).await).await;
    assert_eq!((deleted.state, deleted.total, deleted.done), (OperationState::Finished, 3, 3));
    let retried =
        ended(&client, start(&client, json!({"action": "retry", "status": "cancelled"})).await).await;
    assert_eq!((retried.total, retried.done, retried.skipped), (1997, 1997, 0));
    let counts = queue.summary().await.unwrap().counts;
    assert_eq!((counts.total, counts.waiting), (1997, 1997));
}

async fn the_choice_is_fixed_and_jobs_that_moved_on_are_skipped(store: TestStore) {
    let (client, queue) = connect(&store).await;
    let added = queue.add_all([job(), job(), job()]).await.unwrap();
    let (selection, terms) =
        Selection::from_request(r#"{"action": "delay", "delay": "1d"}"#, client.now()).unwrap();
    let prepared = Operations { client: &client }.prepare(&queue, selection).await.unwrap();
    assert_eq!((prepared.total, Operations { client: &client }.all().await.unwrap()), (3, vec![]));

    let later = add(&queue, job()).await;
    queue.cancel(added[0].id, None).await.unwrap();
    queue.remove(added[1].id).await.unwrap();
    Operations { client: &client }.start(prepared.id, terms.clone()).await.unwrap();
    let done = ended(&client, prepared.id).await;
    assert_eq!((done.done, done.skipped, done.first_jobs), (1, 2, vec![added[2].id]));
    assert!(queue.job(later).await.unwrap().is_due(client.now()));
    assert!(!queue.job(added[2].id).await.unwrap().is_due(client.now()));
    assert_eq!(
        Operations { client: &client }.start(prepared.id, terms).await.unwrap_err().kind(),
        ErrorKind::Conflict
    );

    ended(&client, start(&client, json!({"action": "priority", "priority": "low", "ids": [later]})).await)
        .await;
    let lowered = queue.find(|job| job.priority == Priority::Low).await.unwrap();
    assert_eq!(lowered.iter().map(|job| job.id).collect::<Vec<_>>(), [later]);
}

async fn a_retry_halts_when_most_fail_again(store: TestStore) {
    let (client, queue) = connect(&store).await;
    give_up(&queue, (0..300).map(|n| format!("no route {n}"))).await;
    let _worker = queue.worker().concurrency(50).start(fail_with_payload).await.unwrap();
    let halted =
        ended(&client, start(&client, json!({"action": "retry", "status": "terminated"})).await).await;
    assert_eq!((halted.state, halted.done), (OperationState::Halted, 50));
    assert!(halted.cause.unwrap().contains("failed again") && halted.failed_again > 10);

    let regardless = Terms::from_request(r#"{"haltOnFailures": false}"#, client.now()).unwrap();
    Operations { client: &client }.start(halted.id, regardless).await.unwrap();
    assert_eq!(ended(&client, halted.id).await.done, 300);
}

async fn waiting(client: &Jobdeck, id: JobId) -> Operation {
    eventually(async || Some(Operations { client }.get(id).await.unwrap()).filter(|it| it.cause.is_some()))
        .await
}

async fn a_retry_waits_for_a_paused_queue_and_then_halts(store: TestStore) {
    let (client, queue) = connect(&store).await;
    give_up(&queue, (0..100).map(|n| format!("no route {n}"))).await;
    queue.pause(None, None).await.unwrap();
    let id = start(&client, json!({"action": "retry"})).await;
    let held = waiting(&client, id).await;
    assert_eq!((held.state, held.done), (OperationState::Running, 50));
    let _worker = queue.worker().concurrency(50).start(fail_with_payload).await.unwrap();
    queue.resume().await.unwrap();
    let halted = ended(&client, id).await;
    assert_eq!((halted.state, halted.done), (OperationState::Halted, 50));
}

async fn a_retry_with_a_rate_waits_for_a_paused_queue(store: TestStore) {
    let (client, queue) = connect(&store).await;
    give_up(&queue, (0..3).map(|n| format!("no route {n}"))).await;
    queue.pause(None, None).await.unwrap();
    let id = start(&client, json!({"action": "retry", "perSecond": 100, "haltOnFailures": false})).await;
    assert_eq!(waiting(&client, id).await.done, 0);
    queue.resume().await.unwrap();
    assert_eq!(ended(&client, id).await.done, 3);
}

async fn a_retry_stays_near_its_outcomes_and_halts_late_too(store: TestStore) {
    let (client, queue) = connect(&store).await;
    give_up(&queue, (0..500).map(|n| format!("no route {n}"))).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(50)).await;
    let id = start(&client, json!({"action": "retry"})).await;
    for _ in 0..20 {
        puppet.next().await.succeed();
    }
    eventually(async || {
        (Operations { client: &client }.get(id).await.unwrap().done == 20 + 250).then_some(())
    })
    .await;
    for _ in 0..21 {
        puppet.next().await.fail("down again");
    }
    let halted = ended(&client, id).await;
    assert!(halted.state == OperationState::Halted && halted.done <= 20 + 250 + 20, "{halted:?}");
}

async fn every_outcome_of_a_retry_is_counted_once_after_it_has_finished(store: TestStore) {
    let (client, queue) = connect(&store).await;
    let ids = give_up(&queue, (0..300).map(|n| (n % 3).to_string())).await;
    let finished = ended(&client, start(&client, json!({"action": "retry"})).await).await;
    assert_eq!((finished.state, finished.pending), (OperationState::Finished, 300));
    queue.cancel(ids[0], None).await.unwrap();

    for _ in 0..2 {
        tokio::spawn(jobdeck_admin::maintenance::run(connect(&store).await.0));
    }
    let one_in_three_succeeds = async |job: jobdeck::Attempt<String>| {
        if job.payload() == "0" { Ok(()) } else { fail_with_payload(job).await }
    };
    let _worker = queue.worker().concurrency(50).start(one_in_three_succeeds).await.unwrap();
    let counted = eventually(async || {
        Some(Operations { client: &client }.get(finished.id).await.unwrap()).filter(|it| it.pending == 0)
    })
    .await;
    assert_eq!((counted.succeeded, counted.failed_again), (99, 200));
    queue.remove(ids[1]).await.unwrap();
    assert_eq!(Operations { client: &client }.failures(counted.id).await.unwrap().len(), 199);
}

async fn a_trial_and_a_stop_can_be_resumed(store: TestStore) {
    let (client, queue) = connect(&store).await;
    queue.add_all((0..40).map(|_| job())).await.unwrap();
    let id = start(&client, json!({"action": "cancel", "tryFirst": 10, "reason": "wrong list"})).await;
    let tried = ended(&client, id).await;
    assert_eq!((tried.state, tried.done, tried.first_jobs.len()), (OperationState::Stopped, 10, 10));

    Operations { client: &client }
        .start(id, Terms::from_request(r#"{"perSecond": 0.001}"#, client.now()).unwrap())
        .await
        .unwrap();
    eventually(async || (Operations { client: &client }.get(id).await.unwrap().done == 11).then_some(()))
        .await;
    assert_eq!(Operations { client: &client }.stop(id).await.unwrap().state, OperationState::Stopped);
    assert_eq!(queue.summary().await.unwrap().counts.cancelled, 11);

    let (elsewhere, _) = connect(&store).await;
    tokio::spawn(jobdeck_admin::maintenance::run(elsewhere.clone()));
    Operations { client: &elsewhere }.start(id, Terms::default()).await.unwrap();
    assert_eq!(ended(&client, id).await.done, 40);
    let cancelled = queue.find(|job| job.status == Status::Cancelled).await.unwrap();
    assert_eq!(cancelled.iter().filter(|job| messages(job)[1..] == ["wrong list"]).count(), 40);
}

async fn the_audit_trail_tells_a_trial_from_its_continuation(store: TestStore) {
    let (client, queue) = connect(&store).await;
    let first = queue.add_all([job(), job(), job()]).await.unwrap()[0].id;
    let client = client.acting_as(Actor::default());
    let id = start(&client, json!({"action": "cancel", "tryFirst": 2})).await;
    ended(&client, id).await;
    Operations { client: &client }.start(id, Terms::default()).await.unwrap();
    ended(&client, id).await;
    Operations { client: &client }.stop(id).await.unwrap();
    ended(&client, start(&client, json!({"action": "retry", "ids": [first]})).await).await;
    ended(
        &client,
        start(&client, json!({"action": "retry", "status": "cancelled", "search": "attempts:0"})).await,
    )
    .await;
    ended(&client, start(&client, json!({"action": "delete"})).await).await;
    client.queue("jobs").await.unwrap().pause(None, Some(ms(1_800_000))).await.unwrap();
    let trail = jobdeck_admin::audit_trail::page(&client, "", None, 10).await.unwrap().entries;
    assert_eq!(
        trail.iter().rev().map(|entry| entry.action.as_str()).collect::<Vec<_>>(),
        [
            "Tried 2 of a bulk operation (cancel) on 3 jobs",
            "Continued a bulk operation (cancel) on 3 jobs",
            &format!("Started a bulk operation (retry) on 1 job by id: {first}"),
            "Started a bulk operation (retry) on 2 jobs matching status:cancelled attempts:0",
            "Started a bulk operation (delete) on 3 jobs",
            "Paused the queue for 30m",
        ]
    );
}
