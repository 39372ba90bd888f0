//! One row that is hard to read must not hold up the others.

use jobdeck::{Attempt, Json, ListQuery, NewJob, Status, StatusFilter};
use jobdeck_testkit::{TestStore, on_both_stores, on_rethinkdb};
use ql2::term::TermType;
use reql::Command;

use crate::support::*;

on_both_stores!(a_key_that_serde_json_reserves_round_trips_or_is_refused);
on_rethinkdb!(rows_that_only_node_could_write_run_among_the_others);

async fn a_key_that_serde_json_reserves_round_trips_or_is_refused(store: TestStore) {
    let queue = open(&store).await;
    let payload = Json::parse(r#"{"a":1,"$serde_json::private::RawValue":"x"}"#).unwrap();
    let added = queue.add(NewJob::new(&payload).unwrap()).await;
    if store.is_sqlite() {
        let _worker =
            queue.worker().start(async |job: Attempt<Json>| Ok(job.payload().clone())).await.unwrap();
        assert_eq!(until_status(&queue, added.unwrap().id, Status::Completed).await.result, Some(payload));
    } else {
        assert_eq!(added.unwrap_err().field(), Some("payload.$serde_json::private::RawValue"));
    }
}

async fn rows_that_only_node_could_write_run_among_the_others(store: TestStore) {
    let queue = open(&store).await;
    // The second half of a surrogate pair, as JavaScript's `'😀 hi'.slice(1)` leaves it.
    let half = r"\ude00 hi";
    let patches = [
        format!(r#"{{"text": "{half}"}}"#),
        format!(r#"{{"text": "{half}{}"}}"#, "x".repeat(10_000)),
        format!(r#"{{"name": "{half}", "{half}": 1}}"#),
        format!(r#"{{"deep": {}{}}}"#, "[".repeat(200), "]".repeat(200)),
        r#"{"$serde_json::private::RawValue": "hi"}"#.to_owned(),
        "{}".to_owned(),
    ];
    let added =
        queue.add_all(patches.iter().map(|_| NewJob::new(&serde_json::json!({})).unwrap())).await.unwrap();
    let mut events = queue.events().await;
    for (job, patch) in added.iter().zip(&patches) {
        let patch = Command::new(TermType::Json).with_arg(Command::from_json(patch));
        let written = store.reql(|db| db.table("jobs").get(job.id.to_string()).update(patch)).await;
        assert_eq!(written[0]["errors"], 0);
    }
    let worker = queue.worker().concurrency(6).start(succeed).await.unwrap();
    until_completed(&queue, 6).await;
    worker.stop().await;

    assert!(queue.job(added[0].id).await.unwrap().payload.as_str().contains("\u{fffd} hi"));
    for (search, found) in [("", 6), ("payload:hi", 4)] {
        assert_eq!(
            queue.list(&ListQuery::new(StatusFilter::All).search(search)).await.unwrap().jobs.len(),
            found
        );
    }
    assert!(std::iter::from_fn(|| events.try_next()).all(|event| !matches!(event, jobdeck::Event::Error(_))));
}
