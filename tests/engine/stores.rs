//! Stores that cannot be used, and what each store does of its own.

use jobdeck::{ErrorKind, Jobdeck, ListQuery, NewJob, QueueOptions, Status, StatusFilter};
use jobdeck_testkit::{RethinkDb, TestStore, node_written_rows, on_rethinkdb};
use ql2::term::TermType;
use reql::{Command, r};
use serde_json::json;

use crate::support::*;

async fn refusal(url: &str) -> String {
    Jobdeck::connect(url).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_file_that_is_not_ours_is_refused_untouched() {
    let (newer, foreign, text) = (TestStore::sqlite(), TestStore::sqlite(), TestStore::sqlite());
    let file = |store: &TestStore| store.folder().join("jobs.db");
    newer.sql().execute_batch("PRAGMA application_id = 0x4A44434B; PRAGMA user_version = 99").unwrap();
    foreign.sql().execute_batch("CREATE TABLE invoices (n)").unwrap();
    std::fs::write(file(&text), "a shopping list, long enough to have a header").unwrap();
    for (store, cause) in
        [(newer, "a newer Jobdeck"), (foreign, "another program's"), (text, "not a database")]
    {
        let before = std::fs::read(file(&store)).unwrap();
        let error = refusal(&store.url).await;
        assert!(error.contains(cause) && error.contains("jobs.db"), "{error}");
        assert_eq!(std::fs::read(file(&store)).unwrap(), before);
    }
}

#[tokio::test]
async fn a_path_that_cannot_be_written_is_named() {
    let store = TestStore::sqlite();
    let folder = store.folder().display();
    assert!(refusal(&format!("sqlite://{folder}/missing/jobs.db")).await.contains("there is no folder"));
    assert!(refusal(&format!("sqlite://{folder}")).await.contains("unable to open"));
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_the_password() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let error = Jobdeck::connect(&format!("rethinkdb://ops:secret@127.0.0.1:{port}/jobs")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    let error = error.to_string();
    assert!(
        error.contains(&format!("127.0.0.1:{port}"))
            && error.contains("refused")
            && !error.contains("secret")
    );
}

#[tokio::test]
async fn jobs_that_fall_due_in_bulk_are_counted_as_ready() {
    let store = TestStore::sqlite();
    let queue = open(&store).await;
    queue.add_all((0..1500).map(|n| job().delay(if n < 1400 { ms(1500) } else { DAY }))).await.unwrap();
    while queue.summary().await.unwrap().counts.ready < 1400 {
        tokio::time::sleep(ms(50)).await;
    }
    let counts = queue.summary().await.unwrap().counts;
    assert_eq!((counts.ready, counts.scheduled), (1400, 100));
    assert_eq!(store.sql().query_row("SELECT count(early) FROM states", [], |row| row.get(0)), Ok(100));
}

on_rethinkdb!(
    what_rethinkdb_would_alter_is_refused_by_path,
    other_peoples_tables_are_left_alone,
    a_user_needs_only_their_own_database,
    someone_elses_write_hook_stays,
    writes_are_synced_in_a_table_with_soft_durability,
);

async fn what_rethinkdb_would_alter_is_refused_by_path(store: TestStore) {
    let queue = open(&store).await;
    for (payload, path) in [
        (json!({"a": [0, {"$reql_type$": "LITERAL"}]}), "payload.a[1].$reql_type$"),
        (json!({"ids": vec![0; 100_001]}), "payload.ids"),
        (json!([9_007_199_254_740_993_u64]), "payload[0]"),
    ] {
        assert_eq!(queue.add(NewJob::new(&payload).unwrap()).await.unwrap_err().field(), Some(path));
    }
    let largest = NewJob::new(&json!({"ids": vec![0; 100_000], "text": "x".repeat(8_000_000)})).unwrap();
    let added = queue.add(largest).await.unwrap();
    let _worker = queue.worker().start(succeed).await.unwrap();
    assert_eq!(until_status(&queue, added.id, Status::Completed).await.payload, added.payload);
    let wrong_password = store.url.replace("://", "://admin:wrong@");
    assert!(refusal(&wrong_password).await.contains("Wrong password"));
}

async fn a_user_needs_only_their_own_database(store: TestStore) {
    let database = store.url.rsplit('/').next().unwrap();
    store.reql(|_| r.db_create(database)).await;
    store
        .reql(|_| r.db("rethinkdb").table("users").insert(json!({"id": database, "password": "p@ss/word"})))
        .await;
    let rights = Command::from_json(json!({"read": true, "write": true, "config": true}));
    store
        .reql(|db| {
            Command::new(TermType::Grant).with_arg(db).with_arg(Command::from_json(database)).with_arg(rights)
        })
        .await;

    let url = store.url.replace("://", &format!("://{database}:p%40ss%2Fword@"));
    let client = Jobdeck::connect(&url).await.unwrap();
    let queue = client.queue_with("jobs", QueueOptions::new().fence_node_workers(true)).await.unwrap();
    let _worker = queue.worker().start(succeed).await.unwrap();
    until_status(&queue, add(&queue, job()).await, Status::Completed).await;
    assert_eq!((queue.summary().await.unwrap().counts.total, queue.index_progress().await), (1, Ok(None)));
}

async fn someone_elses_write_hook_stays(store: TestStore) {
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let fence = |is_on| client.queue_with("jobs", QueueOptions::new().fence_node_workers(is_on));
    let queue = fence(true).await.unwrap();
    let theirs =
        Command::new(TermType::Func).with_arg(Command::from_json([1, 2, 3])).with_arg(Command::var(3));
    store.reql(|db| Command::new(TermType::SetWriteHook).with_arg(db.table("jobs")).with_arg(theirs)).await;
    let hook = || store.reql(|db| Command::new(TermType::GetWriteHook).with_arg(db.table("jobs")));
    let before = hook().await;

    assert!(fence(true).await.unwrap_err().to_string().contains("a write hook of someone else's"));
    queue.pause(None, None).await.unwrap();
    fence(false).await.unwrap();
    assert!(!before[0].is_null() && hook().await == before);
}

async fn other_peoples_tables_are_left_alone(store: TestStore) {
    let client =
        Jobdeck::connect_with(&store.url, unaided().review_every(Some(ms(20))).heartbeat_limit(ms(50)))
            .await
            .unwrap();
    for table in ["users", "theirs"] {
        store.reql(|db| db.table_create(table)).await;
    }
    store.put_rows("users", vec![json!({"id": 1, "name": "Ana"})]).await;
    assert!(client.queue("users").await.unwrap_err().to_string().contains("is not a queue"));
    assert_eq!(store.reql(|db| db.table("users").index_list()).await, [json!([])]);

    // Their jobs finished, and their lease ended, long ago.
    let mut rows = node_written_rows();
    for row in &mut rows[1..] {
        for key in ["dateEnable", "dateFinished"] {
            row[key] = json!({"$reql_type$": "TIME", "epoch_time": 1000, "timezone": "+00:00"});
        }
    }
    store.put_rows("theirs", rows).await;
    let theirs = client.queue("theirs").await.unwrap();
    let all = ListQuery::new(StatusFilter::All);
    let before = theirs.list(&all).await.unwrap();
    tokio::time::sleep(ms(1000)).await;
    assert_eq!((before.jobs.len(), &theirs.list(&all).await.unwrap()), (16, &before));
    assert_eq!(client.queue_names().await.unwrap(), [theirs.name().clone()]);

    let abandoned = before.jobs.iter().find(|job| job.status == Status::Active).unwrap().id;
    let _worker = theirs.worker().start(succeed).await.unwrap();
    until(&theirs, abandoned, |job| messages(job).contains(&"Master: Job processing failed")).await;
    assert_eq!(theirs.summary().await.unwrap().counts.total, 16);
}

async fn writes_are_synced_in_a_table_with_soft_durability(_: TestStore) {
    let mut server = RethinkDb::start();
    let url = format!("rethinkdb://127.0.0.1:{}/soft", server.port);
    let open = async || Jobdeck::connect_with(&url, unaided()).await.unwrap().queue("jobs").await.unwrap();
    let queue = open().await;
    let soften = |db: Command| db.table("jobs").config().update(json!({"durability": "soft"}));
    assert_eq!(server.reql("soft", soften).await[0]["replaced"], 1);
    server.wait_for_tables("soft").await;
    for _ in 0..20 {
        add(&queue, job()).await;
    }
    server.kill();
    server.revive(&[]);
    server.wait_for_tables("soft").await;
    assert_eq!(open().await.summary().await.unwrap().counts.total, 20);
}

#[tokio::test]
async fn a_job_for_an_idle_worker_is_claimed_in_the_commit_that_adds_it() {
    let store = TestStore::sqlite();
    let queue = open(&store).await;
    let _worker = queue.worker().start(succeed).await.unwrap();
    let shared_commits = "SELECT count(*) FROM commits WHERE notes LIKE '%added%active%'";
    // The commit waits only a moment for the claim, so on a busy machine it can take several tries.
    while store.sql().query_row(shared_commits, [], |row| row.get(0)) == Ok(0) {
        let done = until_status(&queue, add(&queue, job()).await, Status::Completed).await;
        assert_eq!(messages(&done), ["Job added to the queue", "Job retrieved and active", "completed"]);
        tokio::time::sleep(ms(5)).await;
    }
    assert!(store.sql().query_row(shared_commits, [], |row| row.get::<_, i64>(0)).unwrap() > 0);
}
