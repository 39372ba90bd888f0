//! Groups: their turns, limits, order and pauses.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck::{Attempt, BoxError, Edit, Json, NewJob, Priority, Queue, QueueOptions, Snooze, Status};
use jobdeck_model::api::{ClaimRequest, CompleteReport, HeartbeatReport};
use jobdeck_testkit::{TestStore, on_both_stores};
use parking_lot::Mutex;

use crate::support::*;

on_both_stores!(
    groups_take_turns_within_a_priority,
    a_full_group_at_the_front_starves_nobody,
    a_slot_comes_back_however_its_attempt_ends,
    limits_hold_across_processes_and_remote_workers,
    a_slot_that_a_dead_worker_had_reserved_is_taken_over,
    an_ordered_group_runs_in_the_order_of_adding,
    a_limited_or_paused_group_delays_no_other,
    a_waiting_worker_takes_an_ordered_add_in_its_order,
    a_claim_that_met_a_groups_pause_holds_no_slot,
);

async fn open_limited(store: &TestStore, options: QueueOptions) -> Queue {
    connect(store).await.queue_with("jobs", options).await.unwrap()
}

fn one_each() -> QueueOptions {
    QueueOptions::new().group_concurrency(Some(1))
}

/// The text's first letter is the group, or `-` for none.
fn of(text: &str) -> NewJob {
    saying(text).group(text[..1].trim_matches('-'))
}

fn said(held: &Held) -> String {
    held.attempt.payload().to().unwrap()
}

async fn run(puppet: &mut Puppet, jobs: usize) -> String {
    let mut order = Vec::new();
    for _ in 0..jobs {
        let held = puppet.next().await;
        order.push(said(&held));
        held.succeed();
    }
    order.join(" ")
}

fn request(worker: &str, count: u32, wait: u64) -> ClaimRequest {
    ClaimRequest { worker: worker.into(), count: Some(count), wait: Some(ms(wait)) }
}

async fn groups_take_turns_within_a_priority(store: TestStore) {
    let queue = open(&store).await;
    let jobs = || {
        ["a1", "a2", "a3", "b1", "b2", "c1"].map(of).into_iter().chain([of("c0").priority(Priority::High)])
    };
    queue.add_all(["-1", "-2"].map(of)).await.unwrap();
    queue.add_all(jobs()).await.unwrap();
    let groups = queue.groups("", None).await.unwrap().groups;
    assert_eq!(
        Vec::from_iter(groups.iter().map(|group| (&*group.name, group.counts.ready))),
        [("a", 3), ("b", 2), ("c", 2)]
    );
    let mut puppet = Puppet::start(queue.worker().concurrency(1)).await;
    assert_eq!(run(&mut puppet, 9).await, "c0 -1 a1 b1 c1 -2 a2 b2 a3");
    puppet.worker.stop().await;

    // Claims that do not wait take turns too, though nothing waits between them.
    queue.add_all(jobs()).await.unwrap();
    let mut order = Vec::new();
    for _ in 0..7 {
        let delivery = queue.remote_workers().claim(&request("w", 1, 0)).await.unwrap();
        order.push(delivery.jobs()[0].payload.to::<String>().unwrap());
        delivery.delivered();
    }
    assert_eq!(order.join(" "), "c0 a1 b1 c1 a2 b2 a3");
}

/// `JOBDECK_BACKLOG` gives RethinkDB the full backlog too.
async fn a_full_group_at_the_front_starves_nobody(store: TestStore) {
    let usual: usize = if store.is_sqlite() { 100_000 } else { 2000 };
    let backlog = std::env::var("JOBDECK_BACKLOG").map_or(usual, |jobs| jobs.parse().unwrap());
    let queue = open_limited(&store, one_each()).await;
    for _ in 0..backlog / 2000 {
        queue.add_all(vec![of("a").priority(Priority::High); 2000]).await.unwrap();
    }
    add(&queue, of("b")).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(8)).await;
    let held = [puppet.next().await, puppet.next().await];
    assert!(said(&held[0]) != said(&held[1]));
    queue.add_all(["-1", "-2"].map(of)).await.unwrap();
    assert_eq!(run(&mut puppet, 2).await.len(), "-1 -2".len());
    puppet.assert_starts_nothing().await;
}

async fn a_slot_comes_back_however_its_attempt_ends(store: TestStore) {
    let (queue, elsewhere) = (open_limited(&store, one_each()).await, open(&store).await);
    let timing_out = of("a4").timeout(ms(100)).retry_max(0);
    queue.add_all([of("a1"), of("a2"), of("a3"), timing_out, of("a5").retry_max(0)]).await.unwrap();
    let mut puppet = Puppet::start(queue.worker().concurrency(8)).await;
    let cancelled = puppet.next().await;
    elsewhere.cancel(cancelled.attempt.id(), None).await.unwrap();
    let removed = puppet.next().await;
    elsewhere.remove(removed.attempt.id()).await.unwrap();
    puppet.next().await.fail(Snooze::new(DAY));
    let _timing_out = puppet.next().await;
    assert_eq!(run(&mut puppet, 1).await, "a5");
    puppet.worker.stop().await;

    queue.add_all([of("a6").retry_max(0), of("a7")]).await.unwrap();
    let dying = open_with(&store, unaided().heartbeat_limit(ms(300))).await;
    dying.remote_workers().claim(&request("dying", 5, 0)).await.unwrap().delivered();
    let mut puppet = Puppet::start(queue.worker()).await;
    puppet.assert_starts_nothing().await;
    assert_eq!(queue.review().await.unwrap().failed, 1);
    assert_eq!(run(&mut puppet, 1).await, "a7");
}

/// The jobs that are running in each group, and the most that ever were in one group and in all.
#[derive(Default)]
struct Tally(HashMap<String, usize>, (usize, usize));

/// The first jobs run until the queue is full, so the limits are reached however slowly the store hands jobs out.
async fn counted(tally: Arc<Mutex<Tally>>, group: String) {
    {
        let Tally(running, most) = &mut *tally.lock();
        *running.entry(group.clone()).or_default() += 1;
        *most = (most.0.max(running[&group]), most.1.max(running.values().sum()));
    }
    while tally.lock().1.1 < 5 {
        tokio::time::sleep(ms(5)).await;
    }
    tokio::time::sleep(ms(30)).await;
    *tally.lock().0.get_mut(&group).unwrap() -= 1;
}

async fn limits_hold_across_processes_and_remote_workers(store: TestStore) {
    let queue =
        open_limited(&store, QueueOptions::new().group_concurrency(Some(2)).max_active(Some(5))).await;
    let (tally, mut workers) = (Arc::<Mutex<Tally>>::default(), Vec::new());
    for _ in 0..3 {
        let tally = tally.clone();
        let handler = move |job: Attempt<Json>| {
            let run = counted(tally.clone(), job.state().details.group.clone().unwrap());
            async move {
                run.await;
                Ok::<(), BoxError>(())
            }
        };
        workers.push(open(&store).await.worker().concurrency(3).start(handler).await.unwrap());
    }
    let work_remotely = async {
        loop {
            let delivery = queue.remote_workers().claim(&request("w", 1, 5000)).await.unwrap();
            let job = delivery.jobs().first().map(|job| (job.state.clone(), job.attempt.clone()));
            delivery.delivered();
            let Some((job, attempt)) = job else { continue };
            counted(tally.clone(), job.details.group.clone().unwrap()).await;
            let report = CompleteReport { result: None, add: None, of: HeartbeatReport { attempt } };
            queue.remote_workers().report(job.id, report.into()).await.unwrap();
        }
    };
    let drain = async {
        queue.add_all((0..90).map(|n| of(["a", "a", "a", "b", "c", "d"][n % 6]))).await.unwrap();
        until_completed(&queue, 90).await;
    };
    tokio::select! { () = work_remotely => {}, () = drain => {} }
    assert_eq!(tally.lock().1, (2, 5), "the most that ran in one group, and in all");
    assert!(queue.find(|job| job.process_count != 1).await.unwrap().is_empty());
}

async fn a_slot_that_a_dead_worker_had_reserved_is_taken_over(store: TestStore) {
    let queue = open_limited(&store, one_each()).await;
    let jobs = queue.add_all(["a1", "a2", "b1"].map(of)).await.unwrap();
    let (reserved, listed_at) = (&jobs[1], jobs[1].date_created.timestamp_millis() + 1000);
    let claims =
        serde_json::json!({"token": reserved.id, "claims": [[reserved.id, reserved.revision, listed_at]]});
    put_value(&store, "slots/jobs", claims).await;
    assert_eq!(
        run(&mut Puppet::start(queue.worker().concurrency(1)).await, 3)
            .await
            .replace("b1", "")
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["a2", "a1"]
    );
}

async fn an_ordered_group_runs_in_the_order_of_adding(store: TestStore) {
    let queue = open_limited(&store, QueueOptions::new().group_order(true)).await;
    let gate = add(&queue, job().delay(DAY)).await;
    let jobs = [
        of("a1").priority(Priority::Low),
        of("a2").after([gate]),
        of("a3").delay(DAY),
        of("a4").priority(Priority::High),
        of("a5"),
    ];
    let jobs = queue.add_all(jobs).await.unwrap();
    let mut puppet = Puppet::start(queue.worker().concurrency(8)).await;
    puppet.next().await.fail(jobdeck::Failure::new("no", "").retry_after(ms(100)));
    let again = puppet.next().await;
    assert_eq!(said(&again), "a1");
    again.fail(jobdeck::GiveUp::because("no"));
    puppet.assert_starts_nothing().await;

    queue.delay(gate, ms(0)).await.unwrap();
    puppet.next().await.succeed();
    until_status(&queue, jobs[1].id, Status::Waiting).await;
    // Jobs that go to the back of their group in the same millisecond keep the order of adding.
    tokio::time::sleep(ms(2)).await;
    queue.retry(jobs[0].id, None).await.unwrap();
    queue.delay(jobs[2].id, ms(0)).await.unwrap();
    assert_eq!(run(&mut puppet, 5).await, "a3 a4 a5 a2 a1");
}

async fn a_limited_or_paused_group_delays_no_other(store: TestStore) {
    let queue =
        open_limited(&store, QueueOptions::new().group_rate_limit(Some("2 per hour".parse().unwrap()))).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(1)).await;
    assert!(open(&store).await.pause_group(" p ").await.unwrap().paused);
    let jobs = queue.add_all(["p1", "p2", "a1", "a2", "a3", "a4", "-1", "-2", "-3"].map(of)).await.unwrap();
    let mut ran: Vec<String> = run(&mut puppet, 5).await.split(' ').map(str::to_owned).collect();
    ran.sort();
    assert_eq!(ran, ["-1", "-2", "-3", "a1", "a2"]);
    puppet.assert_starts_nothing().await;

    queue.edit(jobs[4].id, Edit::new().group("").tags(["moved"])).await.unwrap();
    assert_eq!(run(&mut puppet, 1).await, "a3");
    queue.resume_group("p").await.unwrap();
    assert_eq!(run(&mut puppet, 2).await, "p1 p2");
    let held_back = queue.job(jobs[5].id).await.unwrap();
    assert_eq!(
        (held_back.process_count, &queue.job(jobs[4].id).await.unwrap().details.tags[..]),
        (0, &["moved".to_owned()][..])
    );
}

async fn a_waiting_worker_takes_an_ordered_add_in_its_order(store: TestStore) {
    let queue = open_limited(&store, QueueOptions::new().group_order(true)).await;
    let mut puppet = Puppet::start(open(&store).await.worker()).await;
    let texts: Vec<String> = (0..40).map(|n| format!("a{n}")).collect();
    for _ in 0..2 {
        let (_, order) =
            tokio::join!(queue.add_all(texts.iter().map(|text| of(text))), run(&mut puppet, texts.len()));
        assert_eq!(order, texts.join(" "));
    }
}

async fn a_claim_that_met_a_groups_pause_holds_no_slot(store: TestStore) {
    let queue = open_limited(&store, QueueOptions::new().max_active(Some(1))).await;
    let listed = queue.add_all(["p1", "a1"].map(of)).await.unwrap().remove(0);
    queue.pause_group("p").await.unwrap();
    put_value(
        &store,
        "slots/jobs",
        serde_json::json!({"claims": [[listed.id, listed.revision, 0]], "token": listed.id}),
    )
    .await;
    assert_eq!(run(&mut Puppet::start(queue.worker()).await, 1).await, "a1");
}

/// SQLite keeps a journal for so long a queue, and each process reads what the other has put there.
#[tokio::test(flavor = "multi_thread")]
async fn two_processes_drain_many_long_groups_within_the_limit_and_run_each_job_once() {
    const GROUPS: usize = 60;
    const EACH: usize = 50;
    let store = TestStore::sqlite();
    let queues = [open_limited(&store, one_each()).await, open(&store).await];
    let new = |n: usize| NewJob::new(&n).unwrap().group(format!("{}", n / EACH)).retry_delay(ms(0));
    queues[0].add_all((0..GROUPS * EACH).map(new)).await.unwrap();
    let seen = Arc::new(Mutex::new(([false; GROUPS], vec![0; GROUPS * EACH], 0)));
    let mut workers = Vec::new();
    for queue in &queues {
        let seen = seen.clone();
        let handler = move |job: Attempt<usize>| {
            let (seen, n) = (seen.clone(), *job.payload());
            async move {
                let was_running = std::mem::replace(&mut seen.lock().0[n / EACH], true);
                tokio::task::yield_now().await;
                let (running, runs, overlaps) = &mut *seen.lock();
                (running[n / EACH], runs[n], *overlaps) =
                    (false, runs[n] + 1, *overlaps + usize::from(was_running));
                if n % 100 == 7 && runs[n] == 1 { Err(BoxError::from("once")) } else { Ok(()) }
            }
        };
        workers.push(queue.worker().concurrency(25).start(handler).await.unwrap());
    }
    until_completed(&queues[1], (GROUPS * EACH) as u64).await;
    let (_, runs, overlaps) = seen.lock().clone();
    assert_eq!(runs, Vec::from_iter((0..GROUPS * EACH).map(|n| 1 + usize::from(n % 100 == 7))));
    assert_eq!(overlaps, 0);
}
