//! Adds that replace the job which holds their unique key.

use std::sync::Arc;

use jobdeck::{Attempt, BoxError, NewJob, OnDuplicate, Repeat, Status};
use jobdeck_testkit::{TestStore, on_both_stores};
use parking_lot::Mutex;

use crate::support::*;

on_both_stores!(
    a_pending_job_takes_the_new_payload_and_is_not_put_off_past_its_limit,
    a_blocked_job_takes_the_new_due_time_in_place_of_its_delay,
    a_running_job_gets_one_follow_up_and_is_then_not_retried,
    a_follow_up_is_added_whichever_earlier_ones_were_cancelled_or_removed,
    the_last_payload_runs_however_adds_race_with_claims_and_completions,
);

fn edit(payload: u32) -> NewJob {
    NewJob::new(&payload).unwrap().retry_max(1).unique_key("doc").on_duplicate(OnDuplicate::Replace)
}

async fn a_pending_job_takes_the_new_payload_and_is_not_put_off_past_its_limit(store: TestStore) {
    let queue = open(&store).await;
    let first = queue.add(edit(1).delay(DAY).max_delay(2 * DAY)).await.unwrap();
    let second = queue.add(edit(2).delay(5 * DAY)).await.unwrap();
    assert_eq!((second.id, second.is_new, second.payload.as_str()), (first.id, false, "2"));
    assert_eq!(second.date_enable, first.date_created + 2 * DAY);
    assert_eq!(queue.add(edit(0).repeat(Repeat::Forever)).await.unwrap_err().field(), Some("onDuplicate"));

    let burst = queue.add_all([edit(3), edit(4)]).await.unwrap();
    assert!(burst.iter().all(|job| job.id == first.id && job.payload.as_str() == "4"));
    let mut puppet = Puppet::start(queue.worker()).await;
    let held = puppet.next().await;
    held.attempt.save_checkpoint(&1).await.unwrap();
    held.fail(jobdeck::Failure::new("no", "").retry_after(DAY));
    until_status(&queue, first.id, Status::Failed).await;
    queue.add(edit(5)).await.unwrap();
    let attempt = puppet.next().await.attempt;
    assert_eq!(
        (attempt.payload().as_str(), attempt.state().retry_count, attempt.checkpoint()),
        ("5", 0, None)
    );
}

async fn a_blocked_job_takes_the_new_due_time_in_place_of_its_delay(store: TestStore) {
    let queue = open(&store).await;
    let before = add(&queue, job()).await;
    let holder = add(&queue, job().unique_key("doc").after([before]).delay(5 * DAY)).await;
    let replaced = queue.add(edit(2).delay(DAY)).await.unwrap();
    assert_eq!((replaced.id, replaced.status), (holder, Status::Blocked));
    let _worker = queue.worker().start(succeed).await.unwrap();
    assert_eq!(until_status(&queue, holder, Status::Waiting).await.date_enable, replaced.date_enable);
}

async fn a_running_job_gets_one_follow_up_and_is_then_not_retried(store: TestStore) {
    let queue = open(&store).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(4)).await;
    let (holder, held) = (add(&queue, edit(1)).await, puppet.next().await);
    let dropped = add(&queue, edit(2)).await;
    queue.cancel(dropped, None).await.unwrap();
    assert_eq!(add(&queue, job().unique_key("doc")).await, holder);

    let follow_up = queue.add(edit(3)).await.unwrap();
    assert_eq!((follow_up.is_new, follow_up.status), (true, Status::Blocked));
    assert_eq!([add(&queue, edit(4)).await, add(&queue, job().unique_key("doc")).await], [follow_up.id; 2]);
    held.fail("no");
    let next = puppet.next().await;
    assert_eq!((next.attempt.id(), next.attempt.payload().as_str()), (follow_up.id, "4"));
    let holder = queue.job(holder).await.unwrap();
    assert_eq!((holder.status, holder.process_count), (Status::Terminated, 1));
}

async fn a_follow_up_is_added_whichever_earlier_ones_were_cancelled_or_removed(store: TestStore) {
    let queue = open(&store).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(4)).await;
    let (_holder, held) = (add(&queue, edit(1)).await, puppet.next().await);
    let removed = add(&queue, edit(2)).await;
    queue.cancel(removed, None).await.unwrap();
    let cancelled = add(&queue, edit(3)).await;
    queue.cancel(cancelled, None).await.unwrap();
    queue.remove(removed).await.unwrap();

    let last = queue.add(edit(4)).await.unwrap();
    assert!(last.is_new && last.id != removed);
    held.fail("no");
    assert_eq!(puppet.next().await.attempt.payload().as_str(), "4");
    assert_eq!(queue.job(cancelled).await.unwrap().status, Status::Cancelled);
}

async fn the_last_payload_runs_however_adds_race_with_claims_and_completions(store: TestStore) {
    let (queue, rival) = (open(&store).await, open(&store).await);
    // Each payload is noted when it starts and when it ends.
    let runs: Arc<Mutex<Vec<u32>>> = Arc::default();
    let noted = runs.clone();
    let handler = move |job: Attempt<u32>| {
        let runs = noted.clone();
        async move {
            runs.lock().push(*job.payload());
            tokio::time::sleep(ms(u64::from(job.payload() % 4))).await;
            runs.lock().push(*job.payload());
            if job.payload().is_multiple_of(7) { Err::<(), BoxError>("no".into()) } else { Ok(()) }
        }
    };
    let _workers = (
        queue.worker().concurrency(4).start(handler.clone()).await.unwrap(),
        rival.worker().concurrency(4).start(handler).await.unwrap(),
    );
    for burst in 0..10 {
        let last = burst * 10 + 5;
        for payload in burst * 10..=last {
            let (one, two) = tokio::join!(queue.add(edit(payload)), rival.add(edit(payload)));
            one.and(two).unwrap();
        }
        eventually(async || {
            queue.find(|job| !job.status.is_finished()).await.unwrap().is_empty().then_some(())
        })
        .await;
        assert_eq!(runs.lock().last(), Some(&last));
    }
    let runs = runs.lock();
    assert!(runs.is_sorted() && runs.chunks(2).all(|run| run[0] == run[1]), "{runs:?}");
}
