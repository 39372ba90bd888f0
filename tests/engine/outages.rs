//! The store goes away, or an answer does.

use jobdeck::{ErrorKind, JobId, Jobdeck, Status};
use jobdeck_testkit::{Lose, RethinkDb, TestStore, needs_rethinkdb, on_both_stores, on_rethinkdb, run};

use crate::support::*;

on_both_stores!(two_processes_that_create_one_queue_at_once_share_it);
on_rethinkdb!(
    an_outcome_whose_write_fails_is_recorded_once,
    a_claim_whose_answer_is_lost_runs_once_and_costs_no_retry,
    an_action_whose_answer_is_lost_is_resolved,
    an_add_that_was_sent_twice_is_still_new,
    a_large_add_that_fails_says_which_jobs_are_stored,
    dropped_queries_spoil_no_session,
    more_replicas_than_servers_are_refused,
);

const ONE_RUN: [&str; 3] = ["Job added to the queue", "Job retrieved and active", "completed"];

async fn an_outcome_whose_write_fails_is_recorded_once(store: TestStore) {
    let (direct, (proxy, queue)) = (open(&store).await, through_proxy(&store).await);
    let mut puppet = Puppet::start(queue.worker().concurrency(1)).await;
    for lose in [Lose::Request, Lose::Answer] {
        let id = add(&direct, job()).await;
        let held = puppet.next().await;
        proxy.cut_at("duration", lose);
        held.succeed();
        until_cut(&proxy).await;
        let expected = if lose == Lose::Request { Status::Active } else { Status::Completed };
        assert_eq!((direct.job(id).await.unwrap().status, puppet.worker.running()), (expected, 1));
        proxy.mend();
        puppet.worker.idle().await;
        assert_eq!(messages(&direct.job(id).await.unwrap()), ONE_RUN);
    }
}

#[tokio::test]
async fn an_outcome_outlasts_a_locked_sqlite_file_and_the_review_fails_nothing() {
    let store = TestStore::sqlite();
    let options = unaided().heartbeat_limit(ms(3000)).review_every(Some(ms(100)));
    let (queue, reviewer) = (open_with(&store, options.clone()).await, open_with(&store, options).await);
    let added = queue.add_all([job(), job()]).await.unwrap();
    let mut puppet = Puppet::start(queue.worker().concurrency(2)).await;
    let (first, second) = (puppet.next().await, puppet.next().await);

    let blocker = store.sql();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    first.succeed();
    let refusal = queue.add(job()).await.unwrap_err();
    assert!(refusal.kind() == ErrorKind::Unavailable && refusal.to_string().contains("frozen"), "{refusal}");
    drop(blocker);
    until_completed(&reviewer, 1).await;
    tokio::time::sleep(ms(1000)).await;
    second.succeed();
    puppet.worker.idle().await;
    for added in added {
        assert_eq!(messages(&queue.job(added.id).await.unwrap()), ONE_RUN);
    }
}

async fn a_claim_whose_answer_is_lost_runs_once_and_costs_no_retry(store: TestStore) {
    let (direct, (proxy, queue)) = (open(&store).await, through_proxy(&store).await);
    let mut puppet = Puppet::start(queue.worker()).await;
    for someone_writes_meanwhile in [false, true] {
        proxy.cut_at(r#"\"claim\":{"#, Lose::Answer);
        let id = add(&direct, job().retry_max(0)).await;
        until_cut(&proxy).await;
        if someone_writes_meanwhile {
            direct.log(id, "seen").await.unwrap();
        }
        proxy.mend();
        puppet.next().await.succeed();
        let done = until_status(&direct, id, Status::Completed).await;
        assert_eq!(done.process_count - done.pass_backs, 1);
    }
    puppet.assert_starts_nothing().await;
}

async fn an_action_whose_answer_is_lost_is_resolved(store: TestStore) {
    let (direct, (proxy, queue)) = (open(&store).await, through_proxy(&store).await);
    let _worker = direct.worker().start(succeed).await.unwrap();
    // By the time that the client can ask again, the job has run.
    let mend_after_run = async |runs| {
        until_cut(&proxy).await;
        while direct
            .find(|job| job.status == Status::Completed && job.process_count == runs)
            .await
            .unwrap()
            .is_empty()
        {}
        proxy.mend();
    };
    proxy.cut_at("Job added", Lose::Answer);
    let (id, ()) = tokio::join!(add(&queue, job()), mend_after_run(1));
    proxy.cut_at("reanimated", Lose::Answer);
    let (retried, ()) = tokio::join!(queue.retry(id, None), mend_after_run(2));
    assert_eq!(retried.unwrap().status, Status::Completed);
    assert_eq!(
        (direct.job(id).await.unwrap().revision, direct.summary().await.unwrap().counts.total),
        (6, 1)
    );
}

async fn an_add_that_was_sent_twice_is_still_new(store: TestStore) {
    let (proxy, queue) = through_proxy(&store).await;
    let known = add(&queue, job()).await;
    proxy.cut_at("Job added", Lose::Answer);
    let mend = async {
        until_cut(&proxy).await;
        proxy.mend();
    };
    let (added, ()) = tokio::join!(queue.add_all([job().id(JobId::random()), job(), job().id(known)]), mend);
    assert_eq!(added.unwrap().iter().map(|added| added.is_new).collect::<Vec<_>>(), [true, true, false]);
}

async fn a_large_add_that_fails_says_which_jobs_are_stored(store: TestStore) {
    let (direct, (proxy, queue)) = (open(&store).await, through_proxy(&store).await);
    proxy.cut_at("the 501st", Lose::Answer);
    let jobs = (1..=1100).map(|number| job().name(format!("the {number}st")));
    let error = queue.add_all(jobs).await.unwrap_err().to_string();
    let ids = |verb: &str| -> Vec<JobId> {
        let list = error.split_once(&format!("These jobs {verb}: ")).unwrap().1;
        serde_json::from_str(list.split_inclusive(']').next().unwrap()).unwrap()
    };
    let (stored, in_doubt) = (ids("are stored"), ids("may be stored"));
    let found: Vec<JobId> = direct.find(|_| true).await.unwrap().iter().map(|job| job.id).collect();
    assert_eq!((stored.len(), in_doubt.len()), (500, 500));
    assert!(stored.iter().all(|id| found.contains(id)));
    assert!(found.iter().all(|id| stored.contains(id) || in_doubt.contains(id)));
}

async fn dropped_queries_spoil_no_session(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job()).await;
    let mut dropped = 0;
    while dropped < 50 {
        // If this thread is preempted, the answer can be there by the end of the first poll.
        dropped += usize::from(futures::poll!(Box::pin(queue.job(id))).is_pending());
        assert_eq!(queue.job(id).await.unwrap().id, id);
    }
}

async fn more_replicas_than_servers_are_refused(store: TestStore) {
    let error = Jobdeck::connect(&format!("{}?replicas=3", store.url)).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Store && error.to_string().contains("3 replicas"), "{error}");
    add(&open(&store).await, job()).await;
}

async fn create_at_once(urls: [String; 2]) {
    let connect = |url: String| tokio::spawn(async move { Jobdeck::connect(&url).await.unwrap() });
    let [one, other] = urls.map(connect);
    let (one, other) = (one.await.unwrap(), other.await.unwrap());
    for name in ["a", "b", "c"] {
        tokio::try_join!(one.add(name, job()), other.add(name, job())).unwrap();
        assert_eq!(one.queue(name).await.unwrap().find(|_| true).await.unwrap().len(), 2);
    }
    assert_eq!(other.queue_names().await.unwrap().len(), 3);
}

async fn two_processes_that_create_one_queue_at_once_share_it(store: TestStore) {
    create_at_once([store.url.clone(), store.url.clone()]).await;
}

needs_rethinkdb! {
    fn two_servers_of_a_cluster_that_create_one_queue_at_once_make_one_table() {
        let cluster = RethinkDb::cluster(2);
        run(async {
            create_at_once([0, 1].map(|at| format!("rethinkdb://127.0.0.1:{}/jobs?replicas=2&shards=3", cluster[at].port))).await;
            let tables = cluster[0].reql("rethinkdb", |db| db.table("table_config")).await;
            let mut names: Vec<_> = tables.iter().map(|table| table["name"].as_str().unwrap()).collect();
            names.sort_unstable();
            assert_eq!(names, ["a", "b", "c", "jobdeck_ledger", "jobdeck_queues", "jobdeck_workers"]);
            for shards in tables.iter().map(|table| table["shards"].as_array().unwrap()) {
                assert_eq!((shards.len(), shards[0]["replicas"].as_array().unwrap().len()), (3, 2));
            }
        });
    }
}

needs_rethinkdb! {
    fn workers_carry_on_after_the_database_restarts() {
        let mut server = RethinkDb::start();
        run(async {
            let options = unaided().heartbeat_limit(ms(3000)).review_every(Some(ms(100)));
            let client = Jobdeck::connect_with(&format!("rethinkdb://127.0.0.1:{}/jobs", server.port), options).await.unwrap();
            let queue = client.queue("jobs").await.unwrap();
            let added = queue.add_all([job(), job()]).await.unwrap();
            let mut puppet = Puppet::start(queue.worker().concurrency(2)).await;
            let (ends_meanwhile, outlasts) = (puppet.next().await, puppet.next().await);

            server.kill();
            ends_meanwhile.succeed();
            assert_eq!(client.ping().await.unwrap_err().kind(), ErrorKind::Unavailable);
            assert_eq!(queue.add(job()).await.unwrap_err().kind(), ErrorKind::Unavailable);
            tokio::time::sleep(ms(4000)).await;
            server.revive(&[]);

            while queue.add(job()).await.is_err() {
                tokio::time::sleep(ms(100)).await;
            }
            puppet.next().await.succeed();
            outlasts.succeed();
            puppet.worker.idle().await;
            for added in added {
                assert_eq!(messages(&queue.job(added.id).await.unwrap()), ONE_RUN);
            }
        });
    }
}
