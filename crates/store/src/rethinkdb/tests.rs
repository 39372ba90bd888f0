//! Rows as rethinkdb-job-queue writes them.

mod side_rows;

use std::any::Any;
use std::sync::Arc;

use jobdeck_model::{Edit, Job, JobId, Json, NewJob, Priority, Status, lifecycle};
use jobdeck_testkit::{TestStore, node_written_rows, on_both_stores, on_rethinkdb};
use serde_json::{Value, json};

use super::echoes::Echoes;
use super::{RethinkDb, decode, document, write};
use crate::ClaimTerms;
use crate::conformance::fixture::{Fixture, at, job, stamp};

on_both_stores!(every_row_is_written_back_without_loss);
on_rethinkdb!(
    a_write_changes_only_its_own_fields,
    odd_rows_run_or_are_listed_as_unreadable,
    claims_are_answered_with_or_without_their_echoes,
    keys_hold_every_millisecond
);

fn job_rows() -> Vec<Value> {
    node_written_rows().into_iter().filter(|row| !decode::is_state_row(row)).collect()
}

fn named(name: &str) -> Value {
    job_rows().into_iter().find(|row| row["name"] == name).unwrap()
}

fn id_of(row: &Value) -> JobId {
    row["id"].as_str().unwrap().parse().unwrap()
}

/// To RethinkDB, 1 and 1.0 are one number.
fn as_doubles(value: Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.into_iter().map(as_doubles).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, as_doubles(value))).collect(),
        other => other,
    }
}

async fn every_row_is_written_back_without_loss(place: TestStore) {
    let f = Fixture::open(&place).await;
    let rows = job_rows();
    assert_eq!(rows.len(), 16);
    for row in rows {
        let mut head = row.clone();
        head["logLength"] = row["log"].as_array().unwrap().len().into();
        let job: Job = decode::job(decode::state(&head, &f.queue).unwrap(), &row);
        f.store.insert(&f.queue, Arc::new(vec![job])).await.unwrap();
        assert_eq!(as_doubles(document::row(&f.get(id_of(&row)).await)), as_doubles(row.clone()));
        if !place.is_sqlite() {
            assert_eq!(place.row("jobs", row["id"].as_str().unwrap()).await, row);
        }
    }
}

async fn a_write_changes_only_its_own_fields(place: TestStore) {
    let f = Fixture::open(&place).await;
    place.put_rows("jobs", node_written_rows()).await;
    assert_eq!(f.store.counts(&f.queue, at(0)).await.unwrap().total, 16);
    assert_eq!(f.list_with_previews(99).await.len(), 16);
    assert_eq!(f.get(id_of(&named("string-error"))).await.error.as_deref(), Some("plain string error"));
    assert_eq!(f.get(id_of(&named("progress-and-log"))).await.result.unwrap().as_str(), r#"{"ok":true}"#);

    for before in job_rows() {
        let job = f.get(id_of(&before)).await;
        f.apply(lifecycle::log(&job, "seen".into(), &stamp(0))).await.unwrap();
        let mut after = place.row("jobs", &job.id.to_string()).await;
        assert_eq!(after["log"].as_array_mut().unwrap().pop().unwrap()["message"], "seen");
        after.as_object_mut().unwrap().remove("jobdeck");
        after["queueId"] = before["queueId"].clone();
        assert_eq!(after, before);
    }

    // A TIME reads as text, and stays a TIME until it is edited.
    let before = named("completes");
    for (key, value, stored) in
        [("subject", "Hi", before["sendAfter"].clone()), ("sendAfter", "soon", json!("soon"))]
    {
        let job = f.get(id_of(&before)).await;
        let mut payload: Value = job.payload.to().unwrap();
        jobdeck_model::input::date(payload["sendAfter"].as_str().unwrap()).unwrap();
        payload[key] = value.into();
        let edit = Edit::new().payload(Json::new(&payload).unwrap());
        f.apply(lifecycle::edit(&job, Some(&job.payload), &edit, &stamp(0)).unwrap()).await.unwrap();
        assert_eq!(place.row("jobs", &job.id.to_string()).await["sendAfter"], stored);
    }
}

async fn odd_rows_run_or_are_listed_as_unreadable(place: TestStore) {
    let f = Fixture::open(&place).await;
    let odd = |(key, value): &(&str, Value)| {
        let mut row = named("reanimated");
        row["id"] = JobId::random().to_string().into();
        row[*key] = value.clone();
        if value == "absent" {
            row.as_object_mut().unwrap().remove(*key);
        }
        row
    };
    let runnable = [
        ("jobdeck", json!(5)),
        ("priority", json!("absent")),
        ("name", Value::Null),
        ("name", json!(7)),
        ("name", json!({"first": "Ana"})),
        ("progress", json!("half")),
        ("retryMax", Value::Null),
        ("timeout", json!("5000")),
        ("processCount", json!("absent")),
        ("log", json!("absent")),
        ("log", json!([5, null, {"message": 7, "type": "loud", "date": "today"}])),
        ("jobdeck", json!({"kept": 5, "logDropped": "x", "claim": []})),
    ];
    let unreadable = [
        ("status", json!("gold")),
        ("status", json!("absent")),
        ("repeat", json!("daily")),
        ("timeout", json!("soon")),
        ("priority", json!(1)),
        ("dateEnable", json!("tomorrow")),
        ("log", json!("none")),
        ("id", json!(7)),
    ];
    let rows: Vec<Value> = runnable.iter().map(odd).collect();
    place.put_rows("jobs", rows.iter().cloned().chain(unreadable.iter().map(odd)).collect()).await;

    let listed = f.store.unreadable(&f.queue, "", 99).await.unwrap();
    assert_eq!(listed.len(), unreadable.len());
    for (key, _) in &unreadable {
        assert!(listed.iter().any(|row| row.cause.starts_with(key)), "{key} in {listed:?}");
    }
    assert_eq!(f.list_with_previews(99).await.len(), runnable.len());
    // One at a time, so that the walk has to step over the unreadable ones.
    for left in (0..runnable.len()).rev() {
        let due = f.store.due(&f.queue, at(0), 1).await.unwrap().jobs.remove(0);
        let active = f.claim(&due, 0).await;
        let done = f.apply(lifecycle::complete(&active, Json::default(), &stamp(1))).await.unwrap();
        assert_eq!(done.status, Status::Completed);
        // The later rows are answered through the feed.
        if left == runnable.len() / 2 {
            f.store.follow(&f.queue).await;
        }
    }
    assert_eq!(f.get(id_of(&rows[0])).await.payload.as_str(), r#"{"jobdeck":5,"n":1}"#);
    assert_eq!(f.get(id_of(&rows[1])).await.priority, Priority::Normal);
    assert_eq!(place.row("jobs", rows[4]["id"].as_str().unwrap()).await["name"], json!({"first": "Ana"}));
}

async fn claims_are_answered_with_or_without_their_echoes(place: TestStore) {
    let f = Fixture::open(&place).await;
    f.store.follow(&f.queue).await;
    let pool = &(&*f.store as &dyn Any).downcast_ref::<RethinkDb>().unwrap().pool;
    let large = Json::new(&"x".repeat(10_000)).unwrap();
    for is_feed_silent in [false, true] {
        let jobs =
            [f.add(job(), 0).await, f.add(NewJob::new(&large).unwrap(), 0).await, f.add(job(), 0).await];
        // The same worker has taken the third job a moment before.
        f.claim(&jobs[2], 1).await;
        let claims = jobs.iter().filter_map(|job| lifecycle::claim(job, &stamp(2))).collect();
        let batch = f.batch(claims, Some(ClaimTerms::default()));
        let applied = if is_feed_silent {
            let silent = Echoes::default();
            silent.feed_is_ready();
            let applied = write::apply(pool, &batch, &silent, &Default::default()).await;
            assert!(silent.listen(batch.token).is_none(), "the next write would wait too");
            applied
        } else {
            f.store.apply(batch).await
        };
        let [Some(small), Some(big), None] = &applied.unwrap()[..] else {
            panic!("two of three are claimed")
        };
        assert_eq!(
            (&*small.state, &*big.state),
            (&f.get(jobs[0].id).await.state, &f.get(jobs[1].id).await.state)
        );
        assert_eq!(
            (small.payload.as_ref().unwrap().as_str(), big.payload.as_ref()),
            (r#"{"n":1}"#, Some(&large))
        );
    }
}

async fn keys_hold_every_millisecond(place: TestStore) {
    let f = Fixture::open(&place).await;
    let jobs: Vec<Job> = (0..40).map(|n| f.fresh(job(), n / 2 * 37)).collect();
    f.store.insert(&f.queue, Arc::new(jobs)).await.unwrap();
    for status in [None, Some(Status::Waiting)] {
        let whole = f.store.list(&f.queue, &crate::Span::whole(status), 99).await.unwrap();
        assert_eq!(whole.len(), 40);
        for pair in whole.chunks(2) {
            let (after, key) = (Some(pair[0].0.clone()), pair[0].0.key);
            let span = crate::Span { keys: key..=key, after, ..crate::Span::whole(status) };
            assert_eq!(f.store.list(&f.queue, &span, 9).await.unwrap(), pair[1..]);
        }
    }
}
