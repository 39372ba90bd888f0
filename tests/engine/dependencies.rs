//! Jobs that wait for jobs.

use jobdeck::{
    Attempt, BoxError, Edit, ErrorKind, GiveUp, JobId, Json, Queue, QueueOptions, Repeat, Retention, RunIf,
    Snooze, Status,
};
use jobdeck_testkit::{TestStore, on_both_stores, on_rethinkdb};
use serde_json::json;

use crate::support::*;

on_both_stores!(
    a_retried_job_is_cancelled_when_its_failed_predecessor_is_removed,
    a_job_runs_after_its_predecessors_in_any_queue_and_gets_their_results,
    predecessors_that_end_together_in_two_processes_start_their_dependant_once,
    a_predecessor_may_end_before_or_while_its_dependant_is_added,
    an_unknown_or_repeating_predecessor_is_refused,
    a_failure_cancels_dependants_and_its_retry_blocks_them_again,
    no_way_of_ending_leaves_a_job_blocked,
    a_delay_counts_from_the_unblocking_and_never_unblocks,
    retention_leaves_a_result_for_as_long_as_it_is_needed,
    added_jobs_run_only_if_their_attempt_completes_and_are_waited_for,
    inputs_past_their_limit_make_the_job_give_up,
    a_line_of_jobs_that_each_add_the_next_is_waited_for_to_its_end,
    removing_a_job_does_not_end_the_wait_for_those_that_it_added,
    a_handler_can_give_up_snooze_and_save_a_checkpoint,
    a_wait_gets_a_job_that_is_removed_at_once,
);
on_rethinkdb!(the_review_sees_what_a_node_worker_did_to_a_predecessor);

async fn echo_inputs(job: Attempt<Json>) -> Result<Json, BoxError> {
    let inputs = job.inputs().await?;
    Ok(if inputs.is_empty() { job.payload().clone() } else { Json::new(&inputs)? })
}

async fn result(queue: &Queue, id: JobId) -> serde_json::Value {
    until_status(queue, id, Status::Completed).await.result.unwrap().to().unwrap()
}

async fn a_job_runs_after_its_predecessors_in_any_queue_and_gets_their_results(store: TestStore) {
    let (queue, other) = (open(&store).await, connect(&store).await.queue("other").await.unwrap());
    let (near, far) = (add(&queue, saying("near")).await, other.add(saying("far")).await.unwrap());
    let last = queue.add(job().after([near]).after([&far.state])).await.unwrap();
    assert_eq!((last.status, queue.summary().await.unwrap().counts.blocked), (Status::Blocked, 1));

    let _worker = queue.worker().start(echo_inputs).await.unwrap();
    until_status(&queue, near, Status::Completed).await;
    assert_eq!(status(&queue, last.id).await, Status::Blocked);
    let _other = other.worker().start(echo_inputs).await.unwrap();
    let input = |result| json!({"status": "completed", "result": result});
    assert_eq!(
        result(&queue, last.id).await,
        json!({near.to_string(): input("near"), far.id.to_string(): input("far")})
    );
}

async fn predecessors_that_end_together_in_two_processes_start_their_dependant_once(store: TestStore) {
    let (one, two) = (open(&store).await, open(&store).await);
    let (mut first, mut second) =
        (Puppet::start(one.worker().concurrency(1)).await, Puppet::start(two.worker().concurrency(1)).await);
    let joins = connect(&store).await.queue("joins").await.unwrap();
    let _worker = joins.worker().start(succeed).await.unwrap();
    for _ in 0..10 {
        let both = one.add_all([job(), job()]).await.unwrap();
        let join = add(&joins, job().after(both.iter().map(|job| &job.state))).await;
        let held = [first.next().await, second.next().await];
        held.into_iter().for_each(Held::succeed);
        let join = until_status(&joins, join, Status::Completed).await;
        let unblockings = messages(&join).iter().filter(|message| message.contains("blocked")).count();
        assert_eq!((join.process_count, unblockings), (1, 1));
    }
}

async fn a_predecessor_may_end_before_or_while_its_dependant_is_added(store: TestStore) {
    let (queue, elsewhere) = (open(&store).await, open(&store).await);
    let mut puppet = Puppet::start(elsewhere.worker()).await;
    for wait in 0..12 {
        let (before, held) = (add(&queue, job()).await, puppet.next().await);
        let end = async {
            tokio::time::sleep(ms(wait / 2)).await;
            held.succeed();
        };
        let (after, ()) = tokio::join!(add(&queue, job().after([before])), end);
        puppet.next().await.succeed();
        until_status(&queue, after, Status::Completed).await;
    }
    puppet.worker.stop().await;
    let (done, cancelled) = (queue.find(|_| true).await.unwrap()[0].id, add(&queue, job()).await);
    queue.cancel(cancelled, None).await.unwrap();
    assert_eq!(queue.add(job().after([done])).await.unwrap().status, Status::Waiting);
    assert_eq!(queue.add(job().after([done, cancelled])).await.unwrap().status, Status::Cancelled);
}

async fn an_unknown_or_repeating_predecessor_is_refused(store: TestStore) {
    let queue = open(&store).await;
    let (repeating, plain) = (add(&queue, job().repeat(Repeat::Forever)).await, add(&queue, job()).await);
    for (id, cause) in [(JobId::random(), "does not exist"), (repeating, "repeats")] {
        let error = queue.add_all([job(), job().after([id])]).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(queue.summary().await.unwrap().counts.total, 2);

    let chosen = JobId::random();
    let pair = queue.add_all([job().id(chosen).after([plain]), job().after([chosen])]).await.unwrap();
    assert_eq!(
        queue.edit(plain, Edit::new().repeat(Repeat::Forever)).await.unwrap_err().field(),
        Some("repeat")
    );
    queue.cancel(plain, None).await.unwrap();
    assert_eq!(status(&queue, pair[1].id).await, Status::Cancelled);
}

async fn a_failure_cancels_dependants_and_its_retry_blocks_them_again(store: TestStore) {
    use Status::*;
    let queue = open(&store).await;
    let root = add(&queue, job().retry_max(0)).await;
    let (next, singly) = (add(&queue, job().after([root])).await, add(&queue, job().after([root])).await);
    let last = add(&queue, job().after([next])).await;
    let clean_up = add(&queue, job().after([last]).run_if(RunIf::Finished).delay(DAY)).await;
    let statuses =
        async || futures::future::join_all([next, singly, last, clean_up].map(|id| status(&queue, id))).await;
    queue.cancel(singly, None).await.unwrap();

    let mut puppet = Puppet::start(queue.worker()).await;
    puppet.next().await.fail("no");
    until_status(&queue, clean_up, Waiting).await;
    let cancelled = queue.job(next).await.unwrap();
    assert_eq!(cancelled.details.cancelled_by.as_ref().map(|job| job.id), Some(root));
    assert!(messages(&cancelled).last().unwrap().ends_with("which gave up"));

    queue.retry(root, None).await.unwrap();
    assert_eq!(statuses().await, [Blocked, Cancelled, Blocked, Waiting]);
    puppet.next().await.fail("again");
    until_status(&queue, last, Cancelled).await;
    // A job that is retried by itself waits for the predecessor that failed.
    assert_eq!(queue.retry(singly, None).await.unwrap().status, Blocked);
    queue.retry(root, None).await.unwrap();
    for _ in 0..4 {
        puppet.next().await.succeed();
    }
    until_completed(&queue, 4).await;
    assert_eq!(statuses().await, [Completed, Completed, Completed, Waiting]);
}

async fn no_way_of_ending_leaves_a_job_blocked(store: TestStore) {
    let queue = open(&store).await;
    let followed = async |before| {
        let before = add(&queue, before).await;
        let clean_up = job().after([before]).run_if(RunIf::Finished).delay(DAY);
        (before, add(&queue, job().after([before])).await, add(&queue, clean_up).await)
    };
    let (timed_out, removed) =
        (followed(job().timeout(ms(50)).retry_max(0)).await, followed(job().delay(DAY)).await);
    let puppet = Puppet::start(queue.worker()).await;
    queue.remove(removed.0).await.unwrap();
    until_status(&queue, timed_out.0, Status::Terminated).await;
    puppet.worker.stop().await;

    let orphaned = followed(job().retry_max(0)).await;
    let url = store.url.clone();
    let die_holding_it = move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let client =
                jobdeck::Jobdeck::connect_with(&url, unaided().heartbeat_limit(ms(200))).await.unwrap();
            std::mem::forget(Puppet::start(client.queue("jobs").await.unwrap().worker()).await.next().await);
        });
    };
    tokio::task::spawn_blocking(die_holding_it).await.unwrap();
    eventually(async || (queue.review().await.unwrap().failed > 0).then_some(())).await;

    for (_, next, clean_up) in [timed_out, removed, orphaned] {
        assert_eq!(
            (status(&queue, next).await, status(&queue, clean_up).await),
            (Status::Cancelled, Status::Waiting)
        );
    }
}

async fn the_review_sees_what_a_node_worker_did_to_a_predecessor(store: TestStore) {
    let queue = open(&store).await;
    let mut pairs = Vec::new();
    for _ in 0..3 {
        let before = add(&queue, job()).await;
        pairs.push((before.to_string(), add(&queue, job().after([before])).await));
    }
    // Node writes back the row that it read at its claim, which may lack Jobdeck's mark.
    for ((id, _), status) in pairs.iter().zip(["completed", "terminated"]) {
        store.reql(|db| db.table("jobs").get(id).update(json!({"status": status, "jobdeck": null}))).await;
    }
    store.reql(|db| db.table("jobs").get(&pairs[2].0).delete(())).await;
    queue.review().await.unwrap();
    for ((_, next), expected) in pairs.iter().zip([Status::Waiting, Status::Cancelled, Status::Cancelled]) {
        assert_eq!(status(&queue, *next).await, expected);
    }
}

async fn a_delay_counts_from_the_unblocking_and_never_unblocks(store: TestStore) {
    let queue = open(&store).await;
    let before = add(&queue, job()).await;
    let (patient, hurried) = (
        add(&queue, job().after([before]).delay(DAY)).await,
        add(&queue, job().after([before]).delay(DAY)).await,
    );
    assert_eq!(queue.delay(hurried, ms(0)).await.unwrap().status, Status::Blocked);
    let _worker = queue.worker().start(succeed).await.unwrap();
    until_status(&queue, hurried, Status::Completed).await;
    let ended = queue.job(before).await.unwrap().date_finished.unwrap();
    assert!(until_status(&queue, patient, Status::Waiting).await.date_enable >= ended + DAY);
}

async fn retention_leaves_a_result_for_as_long_as_it_is_needed(store: TestStore) {
    let options = QueueOptions::new().remove_finished_jobs(Retention::AT_ONCE);
    let queue = connect(&store).await.queue_with("jobs", options).await.unwrap();
    let (first, deleted, slow) =
        (add(&queue, saying("kept")).await, add(&queue, job()).await, add(&queue, job().delay(DAY)).await);
    let last = add(&queue, job().after([first, deleted, slow])).await;
    let _worker = queue.worker().start(echo_inputs).await.unwrap();
    until_completed(&queue, 2).await;
    // This outlasts the hold that the add itself put on them.
    tokio::time::sleep(ms(4100)).await;
    assert_eq!(queue.review().await.unwrap().removed, 0);
    assert_eq!(queue.remove(deleted).await.unwrap().status, Status::Completed);

    let (ended, _) = tokio::join!(queue.wait(last, ms(60_000)), async {
        tokio::time::sleep(ms(300)).await;
        queue.delay(slow, ms(0)).await.unwrap()
    });
    let inputs: serde_json::Value = ended.unwrap().result.unwrap().to().unwrap();
    assert_eq!(
        (&inputs[first.to_string()]["result"], &inputs[deleted.to_string()]["status"]),
        (&json!("kept"), &json!("completed"))
    );
    eventually(async || {
        queue.review().await.unwrap();
        queue.find(|_| true).await.unwrap().is_empty().then_some(())
    })
    .await;
}

async fn added_jobs_run_only_if_their_attempt_completes_and_are_waited_for(store: TestStore) {
    let client = connect(&store).await;
    let (queue, parts) = (client.queue("jobs").await.unwrap(), client.queue("parts").await.unwrap());
    let split = add(&queue, saying("split")).await;
    let join = add(&queue, saying("join").after([split])).await;
    let handler = async |job: Attempt<String>| match job.payload().as_str() {
        "split" => {
            assert_eq!(job.add("parts", saying("x").unique_key("k")).unwrap_err().field(), Some("uniqueKey"));
            ["part", "split again"].into_iter().try_for_each(|part| job.add("parts", saying(part)))?;
            if job.state().process_count == 1 { Err("not yet".into()) } else { Ok(0) }
        }
        "split again" => Ok(job.add("parts", saying("picky").retry_max(0)).map(|()| 0)?),
        "picky" if job.state().process_count == 1 => Err("no".into()),
        _ => Ok::<_, BoxError>(job.inputs().await?.len()),
    };
    let _workers =
        (queue.worker().start(handler).await.unwrap(), parts.worker().start(handler).await.unwrap());
    let picky = until_status(&queue, join, Status::Cancelled).await.details.cancelled_by.clone().unwrap();
    parts.retry(picky.id, None).await.unwrap();
    assert_eq!(result(&queue, join).await, 4);
    assert_eq!(parts.find(|_| true).await.unwrap().len(), 3);

    queue.retry(split, None).await.unwrap();
    eventually(async || (parts.find(|_| true).await.unwrap().len() == 6).then_some(())).await;
}

async fn inputs_past_their_limit_make_the_job_give_up(store: TestStore) {
    let queue = open(&store).await;
    let large = queue.add_all([0; 5].map(|_| job())).await.unwrap();
    let join = add(&queue, job().after(large.iter().map(|job| job.id))).await;
    let handler = async |job: Attempt<Json>| job.inputs().await.map(|_| "x".repeat(6_800_000));
    let _worker = queue.worker().start(handler).await.unwrap();
    let join = until_status(&queue, join, Status::Terminated).await;
    assert!(join.process_count == 1 && join.error.as_ref().unwrap().contains("32 MiB"));
}

async fn a_handler_can_give_up_snooze_and_save_a_checkpoint(store: TestStore) {
    let queue = open(&store).await;
    let (id, mut puppet) = (add(&queue, job().retry_max(1)).await, Puppet::start(queue.worker()).await);
    let saved = |held: &Held| held.attempt.checkpoint().map(|json| json.to_string());
    let held = puppet.next().await;
    assert_eq!(
        held.attempt.save_checkpoint(&"x".repeat(70_000)).await.unwrap_err().kind(),
        ErrorKind::TooLarge
    );
    held.attempt.save_checkpoint(&u64::MAX).await.unwrap();
    held.fail(Snooze::new(ms(30)));

    let held = puppet.next().await;
    assert_eq!((saved(&held), held.attempt.state().retry_count), (Some(u64::MAX.to_string()), 0));
    held.fail(GiveUp::because("no such user"));
    let gave_up = until_status(&queue, id, Status::Terminated).await;
    assert_eq!(
        (gave_up.error.as_deref(), gave_up.retry_count, gave_up.checkpoint.is_some()),
        (Some("no such user"), 0, true)
    );

    queue.retry_afresh(id, None).await.unwrap();
    let held = puppet.next().await;
    assert_eq!(saved(&held), None);
    held.attempt.save_checkpoint(&1).await.unwrap();
    held.succeed();
    assert_eq!(until_status(&queue, id, Status::Completed).await.checkpoint, None);
}

async fn a_wait_gets_a_job_that_is_removed_at_once(store: TestStore) {
    let options = QueueOptions::new().remove_finished_jobs(Retention::AT_ONCE);
    let queue = connect(&store).await.queue_with("jobs", options).await.unwrap();
    let later = queue.add(job().delay(DAY).idempotency_key("order 7")).await.unwrap();
    assert_eq!(queue.add(saying("again").idempotency_key(" order 7 ")).await.unwrap().id, later.id);
    assert_eq!(queue.wait(later.id, ms(20)).await.unwrap().status, Status::Waiting);
    assert_eq!(queue.wait(later.id, DAY).await.unwrap_err().field(), Some("wait"));

    let _worker = open(&store).await.worker().start(echo_inputs).await.unwrap();
    let ended = queue.add_and_wait(saying("hello"), ms(60_000)).await.unwrap();
    assert_eq!(ended.result, Some(Json::new("hello").unwrap()));
}

async fn a_line_of_jobs_that_each_add_the_next_is_waited_for_to_its_end(store: TestStore) {
    let queue = open(&store).await;
    let first = add(&queue, jobdeck::NewJob::new(&30).unwrap()).await;
    let last = add(&queue, jobdeck::NewJob::new(&0).unwrap().after([first])).await;
    let handler = async |job: Attempt<u32>| {
        if let Some(next) = job.payload().checked_sub(1) {
            job.add("jobs", jobdeck::NewJob::new(&next)?)?;
        }
        Ok::<_, BoxError>(job.inputs().await?.len())
    };
    let _worker = queue.worker().start(handler).await.unwrap();
    assert_eq!(result(&queue, last).await, 31);
}

async fn removing_a_job_does_not_end_the_wait_for_those_that_it_added(store: TestStore) {
    let queue = open(&store).await;
    let parent = add(&queue, job()).await;
    let last = add(&queue, job().after([parent])).await;
    let _worker = queue
        .worker()
        .start(async |attempt: Attempt<Json>| Ok(attempt.add("jobs", job().delay(DAY))?))
        .await
        .unwrap();
    eventually(async || (queue.find(|_| true).await.unwrap().len() == 3).then_some(())).await;
    queue.review().await.unwrap();
    queue.remove(parent).await.unwrap();
    queue.review().await.unwrap();
    assert_eq!(status(&queue, last).await, Status::Cancelled);
}

async fn a_retried_job_is_cancelled_when_its_failed_predecessor_is_removed(store: TestStore) {
    let queue = open_with(&store, unaided()).await;
    let first = add(&queue, job()).await;
    let next = add(&queue, job().after([first])).await;
    queue.cancel(first, None).await.unwrap();
    queue.retry(next, None).await.unwrap();
    assert_eq!(status(&queue, next).await, Status::Blocked);
    queue.remove(first).await.unwrap();
    assert_eq!(status(&queue, next).await, Status::Cancelled);
}
