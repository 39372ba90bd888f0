//! Stores that an older or a newer Jobdeck wrote.

use jobdeck::{Attempt, ErrorKind, Jobdeck, ListQuery, RetryBackoff, Status, StatusFilter};
use jobdeck_testkit::{TestStore, on_rethinkdb};

use crate::support::*;

const ID: &str = "3f2c1b7e-5a44-4c1d-9e0a-7b6d5c4e3f21";

fn file_of_the_first_format() -> TestStore {
    let store = TestStore::sqlite();
    store.sql().execute_batch(include_str!("../../crates/store/src/sqlite/migration/v1.sql")).unwrap();
    let rows = format!(
        r#"PRAGMA application_id = 0x4A44434B; PRAGMA user_version = 1;
        INSERT INTO queues VALUES (1, 'jobs');
        INSERT INTO jobs VALUES (1, 1, '{ID}', 'Welcome', 'waiting', 20, 1700000000000, 1700000000000, NULL, NULL,
            300000, 3, 600000, 0, NULL, 300000, 0, 0, 0, 'host', NULL, NULL, 1, 150, 0, 0);
        INSERT INTO payloads VALUES (1, NULL, '{{"order":1970670598291982290}}', NULL);
        INSERT INTO log VALUES (1, 0, '{{"date":"2023-11-14T22:13:20Z","queueId":"host","type":"information",
            "status":"waiting","retryCount":0,"processCount":0,"message":"Job added to the queue"}}', NULL);"#
    );
    store.sql().execute_batch(&rows).unwrap();
    store
}

#[tokio::test]
async fn a_backup_leaves_an_older_format_as_it_is() {
    let (store, copy) = (file_of_the_first_format(), TestStore::sqlite());
    Jobdeck::back_up(&store.url, copy.folder().join("jobs.db")).await.unwrap();
    for file in [&store, &copy] {
        assert_eq!(file.sql().query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(1));
    }
    assert_eq!(open(&copy).await.job(ID.parse().unwrap()).await.unwrap().name, "Welcome");
}

#[tokio::test]
async fn a_file_of_the_first_format_opens_whole() {
    let store = file_of_the_first_format();
    let (queue, id) = (open(&store).await, ID.parse().unwrap());
    let old = queue.job(id).await.unwrap();
    assert_eq!((old.name.as_str(), old.payload.as_str()), ("Welcome", r#"{"order":1970670598291982290}"#));
    assert_eq!((old.backoff, messages(&old)), (RetryBackoff::Linear, vec!["Job added to the queue"]));
    assert_eq!(queue.summary().await.unwrap().counts.ready, 1);
    let _worker = queue.worker().start(succeed).await.unwrap();
    assert_eq!(until_status(&queue, id, Status::Completed).await.log.len(), 3);
    assert_eq!(queue.summary().await.unwrap().counts.completed, 1);
}

#[tokio::test]
async fn a_file_is_not_migrated_while_someone_has_it_open() {
    let store = file_of_the_first_format();
    let older_process = store.sql();
    older_process.execute_batch("PRAGMA journal_mode = WAL; SELECT count(*) FROM jobs").unwrap();
    let error = Jobdeck::connect(&store.url).await.unwrap_err().to_string();
    assert!(error.contains("another process has it open"), "{error}");
    assert_eq!(older_process.query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(1));

    drop(older_process);
    for queue in futures::future::join_all((0..4).map(|_| open(&store))).await {
        assert_eq!(queue.job(ID.parse().unwrap()).await.unwrap().name, "Welcome");
    }
    assert!(!store.folder().join("jobs.db.migrating").exists());
}

#[tokio::test]
async fn rows_that_were_changed_by_hand_survive_the_migration() {
    let (odd, damaged) = (file_of_the_first_format(), file_of_the_first_format());
    odd.sql()
        .execute_batch("UPDATE jobs SET status = 'gold'; CREATE VIEW mine AS SELECT * FROM counts")
        .unwrap();
    damaged.sql().execute_batch("UPDATE payloads SET json = '{oops'").unwrap();

    let queue = open(&odd).await;
    let listed = queue.list(&ListQuery::new(StatusFilter::Unreadable)).await.unwrap().unreadable;
    assert!(listed[0].id == ID && listed[0].cause.contains("gold"), "{listed:?}");
    let counts = queue.summary().await.unwrap().counts;
    assert_eq!((counts.unreadable, counts.total), (1, 0));

    let error = open(&damaged).await.job(ID.parse().unwrap()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unreadable);
    assert_eq!(
        damaged.sql().query_row("SELECT payload FROM jobs", [], |row| row.get(0)),
        Ok("{oops".to_owned())
    );
}

#[tokio::test]
async fn a_job_that_simply_succeeds_has_a_whole_log_and_no_row_in_it() {
    let store = TestStore::sqlite();
    let (queue, log_rows) =
        (open(&store).await, || store.sql().query_row("SELECT count(*) FROM log", [], |row| row.get(0)));
    let worker = queue.worker().start(async |_: Attempt<()>| Ok("sent")).await.unwrap();
    let completed = until_status(&queue, add(&queue, job()).await, Status::Completed).await;
    worker.stop().await;
    assert_eq!(messages(&completed), ["Job added to the queue", "Job retrieved and active", "completed"]);
    assert_eq!((completed.result.as_ref().unwrap().as_str(), log_rows()), ("\"sent\"", Ok(0)));

    queue.retry(completed.id, None).await.unwrap();
    let retried = queue.job(completed.id).await.unwrap();
    assert_eq!(
        (&retried.log[..3], &retried.result, log_rows()),
        (&completed.log[..], &completed.result, Ok(3))
    );

    store.sql().execute_batch("DELETE FROM jobs").unwrap();
    assert_eq!((queue.summary().await.unwrap().counts.total, log_rows()), (0, Ok(0)));
}

on_rethinkdb!(a_newer_database_is_refused_untouched);

async fn a_newer_database_is_refused_untouched(store: TestStore) {
    put_value(&store, "format", 99.into()).await;
    let contents =
        async || (store.reql(|db| db.table_list()).await, store.reql(|db| db.table("jobdeck_ledger")).await);
    let before = contents().await;
    let error = Jobdeck::connect(&store.url).await.unwrap_err().to_string();
    assert!(error.contains("a newer Jobdeck"), "{error}");
    assert_eq!(contents().await, before);
}

#[tokio::test]
async fn the_space_of_removed_jobs_goes_back_to_the_disk() {
    for is_incremental in [true, false] {
        let store = TestStore::sqlite();
        let queue = open(&store).await;
        if !is_incremental {
            store.sql().execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
        }
        let size = || {
            std::fs::read_dir(store.folder())
                .unwrap()
                .map(|file| file.unwrap().metadata().unwrap().len())
                .sum::<u64>()
        };
        let large = queue
            .add_all((0..100).map(|_| jobdeck::NewJob::new(&"x".repeat(100_000)).unwrap()))
            .await
            .unwrap();
        let kept = queue.add(jobdeck::NewJob::new("kept").unwrap()).await.unwrap();
        assert!(size() > 10_000_000);
        futures::future::try_join_all(large.iter().map(|job| queue.remove(job.id))).await.unwrap();
        eventually(async || (size() < 2_000_000).then_some(())).await;
        assert_eq!(queue.job(kept.id).await.unwrap(), kept.job);
    }
}
