//! A process that adds and runs a workflow is killed at each of the points where it waits for the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use jobdeck::{Attempt, BoxError, JobId, Jobdeck, NewWorkflow, Queue, Status, Worker, WorkflowState};
use jobdeck_testkit::{TestStore, on_both_stores};
use tokio::sync::Notify;

use crate::support::*;

on_both_stores!(no_kill_leaves_half_a_workflow_or_doubles_a_job);

fn workflow(id: JobId) -> NewWorkflow {
    let split = NewWorkflow::new().id(id).job("split", "jobs", saying("split")).unwrap();
    split.job("join", "other", saying("join").after(["split"])).unwrap()
}

async fn handle(job: Attempt<String>) -> Result<(), BoxError> {
    match job.payload().as_str() {
        "split" => ["jobs", "other"].into_iter().try_for_each(|queue| job.add(queue, saying("part")))?,
        "join"
            if job.inputs().await?.values().filter(|input| input.status == Status::Completed).count()
                != 3 =>
        {
            return Err(jobdeck::GiveUp::because("it started early").into());
        }
        _ => {}
    }
    Ok(())
}

async fn queues(client: &Jobdeck) -> [Queue; 2] {
    [client.queue("jobs").await.unwrap(), client.queue("other").await.unwrap()]
}

async fn work(client: &Jobdeck) -> Vec<Worker> {
    let start = async |queue: Queue| queue.worker().start(handle).await.unwrap();
    futures::future::join_all(queues(client).await.map(start)).await
}

/// Drops the whole runtime when it has had to wait so many times. Says whether the workflow ended first.
fn run_until_killed(url: &str, id: JobId, waits: usize) -> bool {
    let (left, kill) = (Arc::new(AtomicUsize::new(usize::MAX)), Arc::new(Notify::new()));
    let (counted, killer) = (left.clone(), kill.clone());
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().on_thread_park(move || {
        if counted.fetch_sub(1, Ordering::SeqCst) == 1 {
            killer.notify_one();
        }
    });
    builder.build().unwrap().block_on(async {
        let client = Jobdeck::connect_with(url, unaided()).await.unwrap();
        let (_workers, [_, other]) = (work(&client).await, queues(&client).await);
        let mut events = other.events().await;
        left.store(waits, Ordering::SeqCst);
        let run = async {
            client.workflows().add(workflow(id)).await.unwrap();
            while !matches!(events.next().await, Some(jobdeck::Event::Job(_, job)) if job.status.is_finished() && !job.details.after.is_empty()) {}
        };
        tokio::select! { biased; () = kill.notified() => false, () = run => true }
    })
}

async fn no_kill_leaves_half_a_workflow_or_doubles_a_job(store: TestStore) {
    let reviewer = Jobdeck::connect_with(&store.url, unaided().heartbeat_limit(ms(10))).await.unwrap();
    let (reviewed, survivor) = (queues(&reviewer).await, connect(&store).await);
    // This first run builds whatever indexes the store needs.
    let url = store.url.clone();
    tokio::task::spawn_blocking(move || run_until_killed(&url, JobId::random(), usize::MAX)).await.unwrap();
    let (step, mut added, mut never_started) = (if store.is_sqlite() { 1 } else { 3 }, 1, 0);
    for waits in (1..).step_by(step) {
        let (url, id) = (store.url.clone(), JobId::random());
        let has_ended = tokio::task::spawn_blocking(move || run_until_killed(&url, id, waits)).await.unwrap();
        // The last write of the dead process may still be on its way.
        tokio::time::sleep(ms(40)).await;
        for queue in &reviewed {
            queue.review().await.unwrap();
            // This spares the test a wait for the dead worker's heartbeat to lapse.
            for job in queue
                .list(&jobdeck::ListQuery::new(jobdeck::StatusFilter::Only(Status::Active)))
                .await
                .unwrap()
                .jobs
            {
                if queue.cancel(job.id, None).await.is_ok() {
                    queue.retry(job.id, None).await.unwrap();
                }
            }
        }
        let workers = work(&survivor).await;
        if survivor.workflows().get(id).await.is_err() {
            never_started += 1;
            survivor.workflows().add(workflow(id)).await.unwrap();
        }
        let ended = loop {
            match survivor.workflows().wait(id, ms(500)).await.unwrap() {
                ended if ended.state != WorkflowState::Running => break ended,
                _ => drop(futures::future::join_all(reviewed.iter().map(Queue::review)).await),
            }
        };
        assert_eq!(
            (ended.state, ended.counts.total),
            (WorkflowState::Completed, 4),
            "killed at wait {waits}"
        );
        futures::future::join_all(workers.iter().map(Worker::stop)).await;
        added += 1;
        if has_ended {
            break;
        }
    }
    assert!(never_started > 0 && added > 10, "{never_started} of {added}");
    for queue in &reviewed {
        assert_eq!(queue.find(|_| true).await.unwrap().len(), 2 * added);
    }
}
