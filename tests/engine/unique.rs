//! Unique keys.

use std::collections::HashSet;

use futures::future::join_all;
use jobdeck::{ErrorKind, JobId, Jobdeck, NewJob, Status};
use jobdeck_testkit::{TestStore, on_both_stores, on_rethinkdb};
use serde_json::json;
use uuid::Uuid;

use crate::support::*;

on_both_stores!(
    a_key_is_held_until_its_job_is_finished,
    racing_connections_add_one_job_for_each_key,
    a_retry_and_an_add_that_race_leave_one_holder,
    racing_jobs_with_their_own_ids_leave_one_for_each_key,
);
// On SQLite an add is one write, so it has no halfway.
on_rethinkdb!(
    a_process_that_died_halfway_does_not_block_its_key,
    a_job_keeps_its_own_id_after_a_process_died_halfway
);

fn keyed(key: &str) -> NewJob {
    job().unique_key(key)
}

async fn a_key_is_held_until_its_job_is_finished(store: TestStore) {
    let queue = open(&store).await;
    let added = queue.add_all([keyed("a"), keyed("b"), keyed("a")]).await.unwrap();
    let first = added[0].id;
    assert_eq!((added[1].is_new, added[2].is_new, added[2].id), (true, false, first));
    queue.remove(added[1].id).await.unwrap();

    let mut puppet = Puppet::start(queue.worker()).await;
    let held = puppet.next().await;
    assert_eq!(add(&queue, keyed("a")).await, first);
    held.succeed();
    until_status(&queue, first, Status::Completed).await;
    puppet.worker.stop().await;

    let second = add(&queue, keyed("a")).await;
    assert_ne!(second, first);
    let refusal = queue.retry(first, None).await.unwrap_err();
    assert!(refusal.kind() == ErrorKind::Conflict && refusal.to_string().contains(&second.to_string()));
    queue.cancel(second, None).await.unwrap();
    queue.retry(first, None).await.unwrap();
    assert_eq!(add(&queue, keyed("a")).await, first);
    assert!(queue.add(keyed("b")).await.unwrap().is_new, "removing a job frees its key");
    let added = queue.add_all([keyed("c").id(second), keyed("c")]).await.unwrap();
    assert_eq!((added[0].is_new, added[1].is_new), (false, true), "a known id takes no key");
}

async fn racing_connections_add_one_job_for_each_key(store: TestStore) {
    let queues = [open(&store).await, open(&store).await, open(&store).await];
    let adds = queues.iter().map(|queue| queue.add_all((0..20).map(|key| keyed(&key.to_string()))));
    let added: Vec<_> = join_all(adds).await.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(added.iter().filter(|job| job.is_new).count(), 20);
    assert_eq!(added.iter().map(|job| job.id).collect::<HashSet<_>>().len(), 20);
}

async fn a_retry_and_an_add_that_race_leave_one_holder(store: TestStore) {
    let (one, other) = (open(&store).await, open(&store).await);
    for key in (0..15).map(|key| key.to_string()) {
        let old = add(&one, keyed(&key)).await;
        one.cancel(old, None).await.unwrap();
        let (retried, added) = tokio::join!(one.retry(old, None), other.add(keyed(&key)));
        assert_ne!(retried.is_ok(), added.unwrap().is_new, "{retried:?}");
        assert_eq!(one.job(old).await.unwrap().status == Status::Waiting, retried.is_ok());
    }
}

/// Leaves the key "a" as a process does that dies between reserving it and adding its job. Returns that job's id.
async fn reserve_and_die(store: &TestStore) -> JobId {
    let digest = |text: &str| Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes());
    let (client, reserved) = (Jobdeck::connect_with(&store.url, unaided()).await.unwrap(), JobId::random());
    let left_behind =
        json!({"job": reserved, "date": client.now() - ms(4500), "is_stored": false, "retry_of": null});
    put_value(store, &format!("unique/{}/{}", digest("jobs"), digest("a")), left_behind).await;
    reserved
}

async fn a_job_keeps_its_own_id_after_a_process_died_halfway(store: TestStore) {
    let (queue, reserved, own) = (open(&store).await, reserve_and_die(&store).await, JobId::random());
    let added = queue.add_all([keyed("a").id(own), keyed("a")]).await.unwrap();
    assert_eq!(added.iter().map(|job| (job.is_new, job.id)).collect::<Vec<_>>(), [(true, own), (false, own)]);
    // Had that process only been slow, it could no longer store a second job with the key.
    assert_eq!(queue.job(reserved).await.unwrap().status, Status::Cancelled);
    // If its add is sent again, that is answered like any other.
    assert_eq!(add(&queue, keyed("a").id(reserved)).await, own);
    queue.cancel(own, None).await.unwrap();
    assert!(queue.add(keyed("a").id(reserved)).await.unwrap().is_new);
}

async fn racing_jobs_with_their_own_ids_leave_one_for_each_key(store: TestStore) {
    let queues = [open(&store).await, open(&store).await, open(&store).await];
    let ids: Vec<JobId> = (0..30).map(|_| JobId::random()).collect();
    let adds = queues.iter().zip(ids.chunks(10)).map(|(queue, ids)| {
        queue.add_all(ids.iter().enumerate().map(|(key, id)| keyed(&key.to_string()).id(*id)))
    });
    let added: Vec<_> = join_all(adds).await.into_iter().flat_map(Result::unwrap).collect();
    assert!(added.iter().zip(&ids).all(|(job, id)| !job.is_new || job.id == *id));
    assert_eq!(added.iter().filter(|job| job.is_new).count(), 10);
}

async fn a_process_that_died_halfway_does_not_block_its_key(store: TestStore) {
    let (queue, reserved) = (open(&store).await, reserve_and_die(&store).await);
    let added = queue.add(keyed("a")).await.unwrap();
    assert_eq!((added.is_new, added.id), (true, reserved));
    // Had that process only been slow, its job would now be a known one.
    assert!(!queue.add(keyed("a").id(reserved)).await.unwrap().is_new);
}
