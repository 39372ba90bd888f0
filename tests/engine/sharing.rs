//! RethinkDB's tables: their indexes with and without Node, the migration from format 1, and many queues at once.

use std::collections::HashSet;

use futures::future::{join_all, try_join_all};
use jobdeck::{ErrorKind, Jobdeck, ListQuery, QueueOptions, Status, StatusFilter};
use jobdeck_testkit::{RethinkDb, TestStore, node_written_rows, on_rethinkdb};
use serde_json::{Value, json};

use crate::support::*;

on_rethinkdb!(
    a_table_has_nodes_indexes_only_on_request,
    format_1_is_migrated_once_its_workers_are_gone,
    queues_are_made_side_by_side_and_their_feeds_share_a_connection,
);

const SHARED: [&str; 6] = [
    "indexActiveDateEnable",
    "indexFinishedDateFinished",
    "indexInactivePriorityDateCreated",
    "jobdeck_keys",
    "name",
    "status",
];

async fn indexes(store: &TestStore, table: &str) -> Value {
    store.reql(|db| db.table(table).index_list()).await.remove(0)
}

async fn a_table_has_nodes_indexes_only_on_request(store: TestStore) {
    let queue = open(&store).await;
    let _worker = queue.worker().start(succeed).await.unwrap();
    assert_eq!(indexes(&store, "jobs").await, json!(["jobdeck_keys"]));
    let other = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    assert_eq!(other.queue_names().await.unwrap(), [queue.name().clone()]);

    let mut by_node = node_written_rows().into_iter().find(|row| row["name"] == "reanimated").unwrap();
    by_node["dateEnable"]["epoch_time"] = 1000.into();
    for (options, expected) in [
        (QueueOptions::new().node_indexes(true), json!(SHARED)),
        (QueueOptions::new(), json!(SHARED)),
        (QueueOptions::new().node_indexes(false), json!(["jobdeck_keys"])),
    ] {
        other.queue_with("jobs", options).await.unwrap();
        assert_eq!(indexes(&store, "jobs").await, expected);
        // Node's write makes the job wait again, with none of Jobdeck's state.
        store.put_rows("jobs", vec![by_node.clone()]).await;
        let done =
            until_status(&queue, by_node["id"].as_str().unwrap().parse().unwrap(), Status::Completed).await;
        assert_eq!(queue.find_by_name("reanimated").await.unwrap(), [done]);
    }
}

async fn format_1_is_migrated_once_its_workers_are_gone(store: TestStore) {
    let mut tables: Value =
        serde_json::from_str(include_str!("../../server/tests/fixtures/release-0.1.0/rethinkdb.json"))
            .unwrap();
    tables.as_object_mut().unwrap().retain(|name, _| name == "mail" || name.starts_with("jobdeck_"));
    store.restore(&tables).await;
    let beat_at = async |date: &str| {
        let worker = json!({
            "id": "host:db:mail:7:old", "queue": "mail", "concurrency": 1, "running": 0,
            "dateStarted": date, "dateHeartbeat": date, "heartbeatLimit": 30_000,
        });
        store.put_rows("jobdeck_workers", vec![json!({"id": "old", "worker": worker})]).await;
    };
    let rows = async || store.reql(|db| db.table("mail").order_by("id")).await;
    let (rows_before, indexes_before) = (rows().await, indexes(&store, "mail").await);

    beat_at("2099-01-01T00:00:00Z").await;
    let refusal = Jobdeck::connect(&store.url).await.unwrap_err();
    assert!(
        refusal.kind() == ErrorKind::Conflict && refusal.to_string().contains("host:db:mail:7:old"),
        "{refusal}"
    );
    assert_eq!(store.row("jobdeck_ledger", "format").await, Value::Null);
    assert_eq!(indexes(&store, "mail").await, indexes_before);

    beat_at("2020-01-01T00:00:00Z").await;
    let open = async || Jobdeck::connect_with(&store.url, unaided()).await?.existing_queue("mail").await;
    let queue = try_join_all([open(), open(), open()]).await.unwrap().remove(0);
    assert_eq!(store.row("jobdeck_ledger", "format").await["body"], "2");
    assert_eq!((indexes(&store, "mail").await, rows().await), (json!(SHARED), rows_before));
    eventually(async || queue.index_progress().await.unwrap().is_none().then_some(())).await;
    let listed = queue.list(&ListQuery::new(StatusFilter::All)).await.unwrap().jobs.len() as u64;
    assert!(listed > 0 && listed == queue.summary().await.unwrap().counts.total);

    // A process that was killed half way has left an old index, and heartbeats no longer matter.
    store.reql(|db| db.table("mail").index_create("jobdeck_age")).await;
    beat_at("2099-01-01T00:00:00Z").await;
    open().await.unwrap();
    assert_eq!(indexes(&store, "mail").await, json!(SHARED));
}

async fn queues_are_made_side_by_side_and_their_feeds_share_a_connection(_: TestStore) {
    let server = RethinkDb::start();
    let url = format!("rethinkdb://127.0.0.1:{}/many", server.port);
    let client = Jobdeck::connect_with(&url, unaided()).await.unwrap();
    let queues = try_join_all(["a", "b", "a"].map(|name| client.queue(name))).await.unwrap();
    let mut events = join_all(queues.iter().map(|queue| queue.events())).await;
    let ports_of_feeds = async || -> Vec<u64> {
        let running = server.reql("rethinkdb", |db| db.table("jobs")).await;
        let is_feed = |query: &str| query.contains("changes(");
        let feeds = running.iter().filter(|job| job["info"]["query"].as_str().is_some_and(is_feed));
        feeds.map(|job| job["info"]["client_port"].as_u64().unwrap()).collect()
    };
    let ports = ports_of_feeds().await;
    assert_eq!((ports.len(), ports.iter().collect::<HashSet<_>>().len()), (2, 1));

    queues[0].clone().delete().await.unwrap();
    let id = add(&queues[1], job()).await;
    assert!(matches!(events[1].next().await.unwrap(), jobdeck::Event::Job(_, job) if job.id == id));
    eventually(async || (ports_of_feeds().await == ports[..1]).then_some(())).await;
}
