//! One action on many jobs.

use jobdeck::console::{Actor, Operation, OperationState, Selection, Terms};
use jobdeck::{ErrorKind, JobId, Jobdeck, NewJob, Priority, Queue, Status};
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
    let deck = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    (deck.clone(), deck.queue("jobs").await.unwrap())
}

async fn start(deck: &Jobdeck, request: Value) -> JobId {
    let (selection, terms) = Selection::from_request(&request.to_string(), deck.now()).unwrap();
    let prepared = deck.queue("jobs").await.unwrap().prepare_operation(selection).await.unwrap();
    deck.start_operation(prepared.id, terms).await.unwrap().id
}

async fn ended(deck: &Jobdeck, id: JobId) -> Operation {
    eventually(async || {
        Some(deck.operation(id).await.unwrap()).filter(|it| it.state != OperationState::Running)
    })
    .await
}

async fn delete_all_matching_and_retry_all_mean_every_match_and_no_other(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    let jobs = (0..2000).map(|n| NewJob::new(&json!({"customer": {"id": n % 700}})).unwrap());
    queue.add_all(jobs).await.unwrap();
    assert_eq!(ended(&deck, start(&deck, json!({"action": "cancel"})).await).await.done, 2000);

    let deletion = json!({"action": "delete", "search": "payload.customer.id:42"});
    let deleted = ended(&deck, start(&deck, deletion).await).await;
    assert_eq!((deleted.state, deleted.total, deleted.done), (OperationState::Finished, 3, 3));
    let retried = ended(&deck, start(&deck, json!({"action": "retry", "status": "cancelled"})).await).await;
    assert_eq!((retried.total, retried.done, retried.skipped), (1997, 1997, 0));
    let counts = queue.summary().await.unwrap().counts;
    assert_eq!((counts.total, counts.waiting), (1997, 1997));
}

async fn the_choice_is_fixed_and_jobs_that_moved_on_are_skipped(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    let added = queue.add_all([job(), job(), job()]).await.unwrap();
    let (selection, terms) =
        Selection::from_request(r#"{"action": "delay", "delay": "1d"}"#, deck.now()).unwrap();
    let prepared = queue.prepare_operation(selection).await.unwrap();
    assert_eq!((prepared.total, deck.operations().await.unwrap()), (3, vec![]));

    let later = add(&queue, job()).await;
    queue.cancel(added[0].id, None).await.unwrap();
    queue.remove(added[1].id).await.unwrap();
    deck.start_operation(prepared.id, terms.clone()).await.unwrap();
    let done = ended(&deck, prepared.id).await;
    assert_eq!((done.done, done.skipped, done.first_jobs), (1, 2, vec![added[2].id]));
    assert!(queue.job(later).await.unwrap().is_due(deck.now()));
    assert!(!queue.job(added[2].id).await.unwrap().is_due(deck.now()));
    assert_eq!(deck.start_operation(prepared.id, terms).await.unwrap_err().kind(), ErrorKind::Conflict);

    ended(&deck, start(&deck, json!({"action": "priority", "priority": "low", "ids": [later]})).await).await;
    let lowered = queue.find(|job| job.priority == Priority::Low).await.unwrap();
    assert_eq!(lowered.iter().map(|job| job.id).collect::<Vec<_>>(), [later]);
}

async fn a_retry_halts_when_most_fail_again(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    give_up(&queue, (0..300).map(|n| format!("no route {n}"))).await;
    let _worker = queue.worker().concurrency(50).start(fail_with_payload).await.unwrap();
    let halted = ended(&deck, start(&deck, json!({"action": "retry", "status": "terminated"})).await).await;
    assert_eq!((halted.state, halted.done), (OperationState::Halted, 50));
    assert!(halted.cause.unwrap().contains("failed again") && halted.failed_again > 10);

    let regardless = Terms::from_request(r#"{"haltOnFailures": false}"#, deck.now()).unwrap();
    deck.start_operation(halted.id, regardless).await.unwrap();
    assert_eq!(ended(&deck, halted.id).await.done, 300);
}

async fn waiting(deck: &Jobdeck, id: JobId) -> Operation {
    eventually(async || Some(deck.operation(id).await.unwrap()).filter(|it| it.cause.is_some())).await
}

async fn a_retry_waits_for_a_paused_queue_and_then_halts(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    give_up(&queue, (0..100).map(|n| format!("no route {n}"))).await;
    queue.pause(None, None).await.unwrap();
    let id = start(&deck, json!({"action": "retry"})).await;
    let held = waiting(&deck, id).await;
    assert_eq!((held.state, held.done), (OperationState::Running, 50));
    let _worker = queue.worker().concurrency(50).start(fail_with_payload).await.unwrap();
    queue.resume().await.unwrap();
    let halted = ended(&deck, id).await;
    assert_eq!((halted.state, halted.done), (OperationState::Halted, 50));
}

async fn a_retry_with_a_rate_waits_for_a_paused_queue(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    give_up(&queue, (0..3).map(|n| format!("no route {n}"))).await;
    queue.pause(None, None).await.unwrap();
    let id = start(&deck, json!({"action": "retry", "perSecond": 100, "haltOnFailures": false})).await;
    assert_eq!(waiting(&deck, id).await.done, 0);
    queue.resume().await.unwrap();
    assert_eq!(ended(&deck, id).await.done, 3);
}

async fn a_retry_stays_near_its_outcomes_and_halts_late_too(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    give_up(&queue, (0..500).map(|n| format!("no route {n}"))).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(50)).await;
    let id = start(&deck, json!({"action": "retry"})).await;
    for _ in 0..20 {
        puppet.next().await.succeed();
    }
    eventually(async || (deck.operation(id).await.unwrap().done == 20 + 250).then_some(())).await;
    for _ in 0..21 {
        puppet.next().await.fail("down again");
    }
    let halted = ended(&deck, id).await;
    assert!(halted.state == OperationState::Halted && halted.done <= 20 + 250 + 20, "{halted:?}");
}

async fn every_outcome_of_a_retry_is_counted_once_after_it_has_finished(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    let ids = give_up(&queue, (0..300).map(|n| (n % 3).to_string())).await;
    let finished = ended(&deck, start(&deck, json!({"action": "retry"})).await).await;
    assert_eq!((finished.state, finished.pending), (OperationState::Finished, 300));
    queue.cancel(ids[0], None).await.unwrap();

    for _ in 0..2 {
        tokio::spawn(connect(&store).await.0.keep_up());
    }
    let one_in_three_succeeds = async |job: jobdeck::Attempt<String>| {
        if job.payload() == "0" { Ok(()) } else { fail_with_payload(job).await }
    };
    let _worker = queue.worker().concurrency(50).start(one_in_three_succeeds).await.unwrap();
    let counted =
        eventually(async || Some(deck.operation(finished.id).await.unwrap()).filter(|it| it.pending == 0))
            .await;
    assert_eq!((counted.succeeded, counted.failed_again), (99, 200));
    queue.remove(ids[1]).await.unwrap();
    assert_eq!(deck.failures_of_operation(counted.id).await.unwrap().len(), 199);
}

async fn a_trial_and_a_stop_can_be_resumed(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    queue.add_all((0..40).map(|_| job())).await.unwrap();
    let id = start(&deck, json!({"action": "cancel", "tryFirst": 10, "reason": "wrong list"})).await;
    let tried = ended(&deck, id).await;
    assert_eq!((tried.state, tried.done, tried.first_jobs.len()), (OperationState::Stopped, 10, 10));

    deck.start_operation(id, Terms::from_request(r#"{"perSecond": 0.001}"#, deck.now()).unwrap())
        .await
        .unwrap();
    eventually(async || (deck.operation(id).await.unwrap().done == 11).then_some(())).await;
    assert_eq!(deck.stop_operation(id).await.unwrap().state, OperationState::Stopped);
    assert_eq!(queue.summary().await.unwrap().counts.cancelled, 11);

    let (elsewhere, _) = connect(&store).await;
    tokio::spawn(elsewhere.clone().keep_up());
    elsewhere.start_operation(id, Terms::default()).await.unwrap();
    assert_eq!(ended(&deck, id).await.done, 40);
    let cancelled = queue.find(|job| job.status == Status::Cancelled).await.unwrap();
    assert_eq!(cancelled.iter().filter(|job| messages(job)[1..] == ["wrong list"]).count(), 40);
}

async fn the_audit_trail_tells_a_trial_from_its_continuation(store: TestStore) {
    let (deck, queue) = connect(&store).await;
    let first = queue.add_all([job(), job(), job()]).await.unwrap()[0].id;
    let deck = deck.acting_as(Actor::default());
    let id = start(&deck, json!({"action": "cancel", "tryFirst": 2})).await;
    ended(&deck, id).await;
    deck.start_operation(id, Terms::default()).await.unwrap();
    ended(&deck, id).await;
    deck.stop_operation(id).await.unwrap();
    ended(&deck, start(&deck, json!({"action": "retry", "ids": [first]})).await).await;
    ended(
        &deck,
        start(&deck, json!({"action": "retry", "status": "cancelled", "search": "attempts:0"})).await,
    )
    .await;
    ended(&deck, start(&deck, json!({"action": "delete"})).await).await;
    deck.queue("jobs").await.unwrap().pause(None, Some(ms(1_800_000))).await.unwrap();
    let trail = deck.audit_trail("", None, 10).await.unwrap().entries;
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
