//! Jobs that are added together.

use jobdeck::{
    Attempt, BoxError, ErrorKind, Json, NewWorkflow, QueueOptions, Retention, RunIf, Status, WorkflowState,
};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(
    a_workflow_runs_in_order_across_queues_and_is_added_once,
    a_retry_runs_only_what_did_not_complete_also_after_a_cancel,
    retention_takes_a_workflow_as_a_whole,
    a_long_chain_is_cancelled_and_retried,
    a_retry_keeps_a_steps_delay,
);

const MINUTE: std::time::Duration = std::time::Duration::from_secs(60);

fn video() -> NewWorkflow {
    let steps: [(&str, &str, &[&str]); 4] = [
        ("publish", "io", &["small", "large"]),
        ("fetch", "io", &[]),
        ("small", "cpu", &["fetch"]),
        ("large", "cpu", &["fetch"]),
    ];
    steps.into_iter().fold(NewWorkflow::new().name("Video 17"), |workflow, (key, queue, after)| {
        workflow.job(key, queue, saying(key).after(after.iter().copied()).retry_max(0)).unwrap()
    })
}

async fn name_inputs(job: Attempt<Json>) -> Result<Vec<String>, BoxError> {
    Ok(job.inputs().await?.into_keys().collect())
}

async fn a_workflow_runs_in_order_across_queues_and_is_added_once(store: TestStore) {
    let client = connect(&store).await;
    let workflows = client.workflows();
    let (one, two) = tokio::join!(
        workflows.add(video().idempotency_key("17")),
        workflows.add(video().idempotency_key("17"))
    );
    let (added, again) = (one.unwrap(), two.unwrap());
    assert!(added.id == again.id && added.is_new != again.is_new);
    let added = workflows.get(added.id).await.unwrap();
    assert_eq!((added.state, added.counts.blocked, added.counts.total), (WorkflowState::Running, 3, 4));
    assert_eq!(
        (&*added.jobs[0].key, &added.jobs[0].after[..]),
        ("publish", &["small".to_owned(), "large".to_owned()][..])
    );

    let mut workers = Vec::new();
    for name in ["io", "cpu"] {
        workers.push(
            connect(&store).await.queue(name).await.unwrap().worker().start(name_inputs).await.unwrap(),
        );
    }
    assert_eq!(workflows.wait(added.id, MINUTE).await.unwrap().state, WorkflowState::Completed);
    let publish = client.queue("io").await.unwrap().job(added.jobs[0].id).await.unwrap();
    assert_eq!(publish.result.unwrap().as_str(), r#"["large","small"]"#);

    let listed = async |state, search| workflows.list(state, search, None).await.unwrap().workflows.len();
    assert_eq!(
        [
            listed(None, " VIDEO").await,
            listed(Some(WorkflowState::Failed), "").await,
            listed(None, "x").await
        ],
        [1, 0, 0]
    );
    workflows.remove(added.id).await.unwrap();
    assert_eq!(workflows.get(added.id).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(client.queue("cpu").await.unwrap().find(|_| true).await.unwrap().is_empty());
}

async fn a_retry_runs_only_what_did_not_complete_also_after_a_cancel(store: TestStore) {
    let client = connect(&store).await;
    let tidy = job().after(["publish"]).run_if(RunIf::Finished);
    let (workflows, id) = (
        client.workflows(),
        client.workflows().add(video().job("tidy", "io", tidy).unwrap()).await.unwrap().id,
    );
    let _io = client.queue("io").await.unwrap().worker().start(succeed).await.unwrap();
    let mut cpu = Puppet::start(client.queue("cpu").await.unwrap().worker().concurrency(1)).await;
    cpu.next().await.succeed();
    // RethinkDB shows the two jobs that one write unblocks in either order.
    let second = cpu.next().await;
    let second_id = second.attempt.id();
    let cancelled = workflows.cancel(id, None).await.unwrap();
    assert_eq!((cancelled.state, cancelled.counts.cancelled), (WorkflowState::Cancelled, 3));
    second.dropped().await;

    assert_eq!(workflows.retry(id).await.unwrap().counts.blocked, 2);
    cpu.next().await.fail("no");
    let failed = workflows.wait(id, MINUTE).await.unwrap();
    assert_eq!((failed.state, failed.counts.completed), (WorkflowState::Failed, 3));
    workflows.retry(id).await.unwrap();
    cpu.next().await.succeed();
    assert_eq!(workflows.wait(id, MINUTE).await.unwrap().state, WorkflowState::Completed);
    let mut jobs = workflows.jobs(id).await.unwrap();
    assert!(jobs[3].id == second_id || (jobs[2].id == second_id && !store.is_sqlite()));
    jobs.sort_by_key(|job| job.id == second_id);
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| job.process_count)), [1, 1, 1, 1, 3]);
}

async fn retention_takes_a_workflow_as_a_whole(store: TestStore) {
    let client = connect(&store).await;
    let keeping = async |name, retention| {
        client.queue_with(name, QueueOptions::new().remove_finished_jobs(retention)).await.unwrap()
    };
    let (io, cpu) = (keeping("io", Retention::AT_ONCE).await, keeping("cpu", Retention::For(DAY)).await);
    let _workers = (io.worker().start(succeed).await.unwrap(), cpu.worker().start(succeed).await.unwrap());
    let id = client.workflows().add(video()).await.unwrap().id;
    assert_eq!(client.workflows().wait(id, MINUTE).await.unwrap().counts.completed, 4);
    tokio::time::sleep(ms(3100)).await;
    assert_eq!(io.review().await.unwrap().removed, 0);

    // Only the statuses with which its jobs ended count.
    let keeping_only = |status| {
        QueueOptions::new()
            .remove_finished_jobs(Retention::AT_ONCE)
            .remove_jobs_by_status(status, Retention::Forever)
    };
    client.queue_with("cpu", keeping_only(Status::Completed)).await.unwrap();
    assert_eq!(io.review().await.unwrap().removed, 0);
    client.queue_with("cpu", keeping_only(Status::Terminated)).await.unwrap();
    assert_eq!(io.review().await.unwrap().removed, 4);
    assert_eq!(client.workflows().get(id).await.unwrap_err().kind(), ErrorKind::NotFound);
}

/// `JOBDECK_CHAIN` gives RethinkDB the full length too.
async fn a_long_chain_is_cancelled_and_retried(store: TestStore) {
    let usual: u64 = if store.is_sqlite() { 10_000 } else { 1100 };
    let length = std::env::var("JOBDECK_CHAIN").map_or(usual, |length| length.parse().unwrap());
    let link = |chain: NewWorkflow, n: u64| {
        let before = n.checked_sub(1).map(|before| before.to_string());
        chain.job(n.to_string(), "jobs", job().after(before.as_deref())).unwrap()
    };
    let client = connect(&store).await;
    let chain = client.workflows().add((0..length).fold(NewWorkflow::new(), link)).await.unwrap();
    let second_page = client.workflows().page(chain.id, chain.next.as_deref()).await.unwrap();
    assert_eq!((chain.jobs.len(), &*second_page.jobs[0].key), (500, "500"));

    let queue = client.queue("jobs").await.unwrap();
    queue.cancel(chain.jobs[0].id, None).await.unwrap();
    assert_eq!(client.workflows().get(chain.id).await.unwrap().counts.cancelled, length);
    assert_eq!(queue.retry(chain.jobs[0].id, None).await.unwrap().status, Status::Waiting);
    assert_eq!(client.workflows().get(chain.id).await.unwrap().counts.blocked, length - 1);
}

async fn a_retry_keeps_a_steps_delay(store: TestStore) {
    let client = connect(&store).await;
    let steps = NewWorkflow::new().job("send", "jobs", job()).unwrap().job(
        "remind",
        "jobs",
        job().after(["send"]).delay(DAY),
    );
    let (added, queue) =
        (client.workflows().add(steps.unwrap()).await.unwrap(), client.queue("jobs").await.unwrap());
    client.workflows().cancel(added.id, None).await.unwrap();
    client.workflows().retry(added.id).await.unwrap();
    let _worker = queue.worker().start(succeed).await.unwrap();
    assert!(
        until_status(&queue, added.jobs[1].id, Status::Waiting).await.date_enable > added.date_created + DAY
    );
}
