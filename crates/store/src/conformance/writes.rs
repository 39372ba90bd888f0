use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::Settings;
use jobdeck_model::request::Request;
use jobdeck_model::{
    Edit, ErrorKind, Event, Fault, JobEvent, Json, LogLine, NewJob, Priority, Repeat, Report, Status,
    lifecycle, limits, summary,
};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};

use super::fixture::{Fixture, at, job, stamp};
use crate::ClaimTerms;

on_both_stores!(
    jobs_and_payloads_round_trip,
    every_setting_is_kept_by_an_add_and_by_an_edit,
    every_guard_is_checked,
    a_batch_applies_in_order_and_each_change_alone,
    a_claim_returns_the_payload_and_obeys_the_pause,
    results_and_payloads_are_replaced_whole,
    a_log_is_trimmed_by_count_and_size,
    another_connection_sees_changes_in_its_feed,
    queues_come_and_go,
);

async fn jobs_and_payloads_round_trip(place: TestStore) {
    let f = Fixture::open(&place).await;
    let deep = "[".repeat(64) + &"]".repeat(64);
    let payloads = [
        "5",
        r#"{"data":5}"#,
        "null",
        "{}",
        "[1,[2,3]]",
        r#""a\u0000b ✅""#,
        r#"{"a\u0000":1,"":{"id":null}}"#,
        r#"{"__proto__":1,"id":7,"jobdeck":{"wrapped":true},"log":[],"q":2,"status":"gold","update":{},"x":0.1}"#,
        r#"[9007199254740992,-1000000000000000000,0.30000000000000004,2.2250738585072014e-308,1.7976931348623157e308]"#,
        &deep,
    ];
    for payload in payloads {
        let payload = Json::parse(payload).unwrap();
        f.store.check(&payload).unwrap();
        let new = NewJob::new(&payload)
            .unwrap()
            .name("Réservation\0")
            .priority(Priority::Low)
            .repeat(Repeat::Times(2));
        let stored = f.fresh(new, 1);
        let twice = Arc::new(vec![stored.clone(), stored.clone()]);
        assert_eq!(f.store.insert(&f.queue, twice.clone()).await.unwrap(), [true, false]);
        assert_eq!(f.store.insert(&f.queue, twice).await.unwrap(), [false, false]);
        let read = f.get(stored.id).await;
        assert_eq!(read.payload.to::<Value>(), payload.to::<Value>(), "{payload}");
        assert_eq!((read.state, read.log), (stored.state, stored.log));
    }
}

/// The compiler cannot tell that a store has left a new setting out, so this does.
async fn every_setting_is_kept_by_an_add_and_by_an_edit(place: TestStore) {
    // None of these values is a default.
    let settings = json!({
        "name": "Invoice", "priority": "low", "dateEnable": "2099-01-01T00:00:00Z", "timeout": 1, "retryMax": 2,
        "retryDelay": 3, "backoff": "exponential", "repeat": 4, "repeatDelay": 5, "group": "acme", "tags": ["a", "b"],
    });
    let mut with_payload = settings.clone();
    with_payload["payload"] = 1.into();

    let f = Fixture::open(&place).await;
    let (added, edited) =
        (f.add(NewJob::from_request(&with_payload.to_string()).unwrap(), 0).await, f.add(job(), 0).await);
    let edit = Edit::from_request(&settings.to_string()).unwrap();
    f.apply(lifecycle::edit(&edited, None, &edit, &stamp(1)).unwrap()).await.unwrap();
    for id in [added.id, edited.id] {
        let stored = json!(f.get(id).await.state);
        for key in Settings::keys().into_iter().filter(|key| *key != "delay") {
            assert!(!settings[key].is_null(), "give {key} a value in this test");
            assert_eq!(stored[key], settings[key], "{key}");
        }
    }
}

async fn every_guard_is_checked(place: TestStore) {
    let f = Fixture::open(&place).await;
    let waiting = f.add(job(), 0).await;
    let active = f.claim(&waiting, 1).await;
    let change = lifecycle::lease_ended(&active, &stamp(2));
    let spoilers: [fn(&mut lifecycle::Guard); 6] = [
        |guard| guard.status = Status::Failed,
        |guard| guard.attempt.number += 1,
        |guard| guard.attempt.started = Some(at(2)),
        |guard| guard.attempt.started = None,
        |guard| guard.date_enable = Some(at(2)),
        |guard| guard.revision = Some(1),
    ];
    for spoil in spoilers {
        for mut change in [change.clone(), lifecycle::remove(&active, &stamp(2))] {
            spoil(&mut change.guard);
            assert_eq!(f.apply(change).await, None);
        }
    }
    assert_eq!(f.get(active.id).await.state, active);

    // The same id, added again and claimed again, is not the same attempt.
    assert_eq!(f.apply(lifecycle::remove(&active, &stamp(3))).await, Some(active.clone()));
    assert_eq!(f.apply(change).await, None);
    let again = f.add(job().id(active.id), 4).await;
    f.claim(&again, 5).await;
    assert_eq!(f.apply(lifecycle::complete(&active, Json::default(), &stamp(6))).await, None);
}

async fn a_batch_applies_in_order_and_each_change_alone(place: TestStore) {
    let f = Fixture::open(&place).await;
    let (one, other) = (f.add(job(), 0).await, f.add(job(), 0).await);
    let claim = lifecycle::claim(&one, &stamp(1)).unwrap();
    let failure = lifecycle::fail(&claim.applied_to(&one).unwrap(), &Fault::new("no"), &stamp(2));
    let cancel = lifecycle::cancel(&other, None, &stamp(2)).unwrap();
    let batch = f.batch(vec![claim.clone(), claim, cancel, failure], None);
    let applied = f.store.apply(batch.clone()).await.unwrap();
    let statuses: Vec<_> =
        applied.iter().map(|applied| applied.as_ref().map(|job| job.state.status)).collect();
    assert_eq!(statuses, [Some(Status::Active), None, Some(Status::Cancelled), Some(Status::Failed)]);

    let failed = f.get(one.id).await;
    assert_eq!(failed.state, *applied[3].as_ref().unwrap().state);
    assert_eq!(failed.error.as_deref(), Some("no"));
    f.store.apply(batch).await.unwrap();
    assert_eq!(f.get(one.id).await, failed, "a batch that is sent twice happens once");
}

async fn a_claim_returns_the_payload_and_obeys_the_pause(place: TestStore) {
    let f = Fixture::open(&place).await;
    let waiting = f.add(NewJob::new(&json!({"name": "Ana"})).unwrap(), 0).await;
    let pause = summary::pause(at(0), Some(at(1)), Some("deploy".into()), None);
    f.set_pause(Some(&pause)).await;
    let claim = |pause| {
        f.store.apply(f.batch(
            vec![lifecycle::claim(&waiting, &stamp(2)).unwrap()],
            Some(ClaimTerms { pause, rules_version: 0 }),
        ))
    };
    assert!(claim(None).await.unwrap()[0].is_none());
    let claimed = claim(Some(pause)).await.unwrap().remove(0).unwrap();
    assert_eq!(claimed.payload.unwrap().as_str(), r#"{"name":"Ana"}"#);
    assert_eq!(claimed.state.worker, Some(stamp(0).writer));
}

async fn results_and_payloads_are_replaced_whole(place: TestStore) {
    let f = Fixture::open(&place).await;
    let old = Json::new(&json!({"a": {"gone": 1}, "b": 2, "name": {"gone": 1}})).unwrap();
    let mut state =
        f.add(NewJob::new(&old).unwrap().repeat(Repeat::Forever).repeat_delay(Duration::ZERO), 0).await;
    let big = |key: &str| json!({key: "x".repeat(20_000)});
    for result in [big("first"), big("second"), json!({"small": true}), Value::Null] {
        let active = f.claim(&state, 1).await;
        state = f.apply(lifecycle::complete(&active, Json::new(&result).unwrap(), &stamp(1))).await.unwrap();
        let job = f.get(state.id).await;
        assert_eq!(job.result.map_or(Value::Null, |json| json.to().unwrap()), result);
        assert!(job.log.iter().all(|entry| json!(entry).to_string().len() < 1000));
    }
    for new in [json!({"a": {"new": null}, "name": {"new": 1}}), json!(5), json!({"data": 5})] {
        let new = Json::new(&new).unwrap();
        let edit = lifecycle::edit(&state, Some(&old), &Edit::new().payload(new.clone()), &stamp(2));
        state = f.apply(edit.unwrap()).await.unwrap();
        assert_eq!(f.get(state.id).await.payload, new);
    }
}

async fn a_log_is_trimmed_by_count_and_size(place: TestStore) {
    let mut f = Fixture::open(&place).await;
    f.log_limit = 6;
    let first = f.claim(&f.add(job(), 0).await, 1).await;
    let failed = f.apply(lifecycle::fail(&first, &Fault::new("no"), &stamp(2))).await.unwrap();
    let active = f.claim(&failed, 3).await;
    let say = |lines: Vec<String>| {
        let lines = lines.into_iter().map(|line| (at(4), LogLine::from(line))).collect();
        lifecycle::report(&active, Report { lines, ..Report::default() }, &stamp(4))
    };
    let messages = |log: Vec<jobdeck_model::LogEntry>| {
        log.into_iter().map(|entry| entry.message.unwrap()).collect::<Vec<_>>()
    };
    for numbers in [0..3, 3..4, 4..20, 20..21] {
        f.apply(say(numbers.map(|n| n.to_string()).collect())).await.unwrap();
        assert_eq!(f.get(active.id).await.log.len(), 6);
    }
    let job = f.get(active.id).await;
    assert_eq!(job.log[0].data.as_ref().unwrap().as_str(), r#""20 older entries were removed""#);
    assert_eq!(job.revision, 25);
    assert_eq!(
        messages(job.log),
        ["Job logs have been truncated", "Job retrieved and active", "17", "18", "19", "20"]
    );
    let since = |revision| f.store.log_since(&f.queue, active.id, revision);
    assert_eq!(messages(since(23).await.unwrap().unwrap().entries), ["19", "20"]);
    assert_eq!(since(25).await.unwrap().unwrap().entries, []);
    assert_eq!(since(99).await.unwrap().unwrap().entries, []);
    assert_eq!(since(0).await.unwrap().unwrap().entries.len(), 6);

    f.log_limit = 1000;
    for round in 0..3 {
        f.apply(say((0..100).map(|n| format!("{round}.{n} {}", "é".repeat(9000))).collect())).await.unwrap();
    }
    let log = f.get(active.id).await.log;
    let bytes = json!(log).to_string().len();
    assert!((limits::LOG_BYTES * 9 / 10..=limits::LOG_BYTES).contains(&bytes), "{bytes}");
    assert!(log[1].is_claim());
    let newest = messages(log).pop().unwrap();
    assert!(
        newest.starts_with("2.99 ") && newest.ends_with("[cut]") && newest.len() <= limits::LOG_MESSAGE_BYTES
    );
}

async fn another_connection_sees_changes_in_its_feed(place: TestStore) {
    let (f, other) = (Fixture::open(&place).await, Fixture::open(&place).await);
    let mut events = other.store.feed(&f.queue).subscribe();
    other.store.follow(&f.queue).await;

    let added = f.add(job(), 0).await;
    assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Added, job)) if *job == added));
    let active = f.claim(&added, 1).await;
    assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Active, job)) if *job == active));
    f.apply(lifecycle::report(&active, Report { progress: Some(33.5), ..Report::default() }, &stamp(2)))
        .await;
    assert!(matches!(events.next().await, Some(Event::Job(JobEvent::Progress, job)) if job.progress == 33.5));
    f.apply(lifecycle::remove(&active, &stamp(3))).await;
    assert!(matches!(events.next().await, Some(Event::Removed(id)) if id == added.id));
    f.set_pause(Some(&summary::pause(at(0), None, None, None))).await;
    assert!(matches!(events.next().await, Some(Event::Paused)));
    f.set_pause(None).await;
    assert!(matches!(events.next().await, Some(Event::Resumed)));
}

async fn queues_come_and_go(place: TestStore) {
    let f = Fixture::open(&place).await;
    let missing = "missing".parse().unwrap();
    assert!(!f.store.open_queue(&missing).await.unwrap());
    assert_eq!(f.store.due(&missing, at(0), 1).await.unwrap_err().kind(), ErrorKind::NotFound);
    f.store.create_queue(&f.queue).await.unwrap();
    assert_eq!(f.store.queue_names().await.unwrap(), std::slice::from_ref(&f.queue));

    f.store.update_settings(&f.queue, |settings| settings.limit_job_logs = Some(7)).await.unwrap();
    let settings = f.store.settings(&f.queue).await.unwrap();
    assert!(settings.created && settings.limit_job_logs == Some(7));

    f.add(job(), 0).await;
    assert_eq!(f.store.counts(&f.queue, at(0)).await.unwrap().total, 1);
    assert_eq!(f.store.clear(&f.queue).await.unwrap(), 1);
    assert_eq!(f.store.counts(&f.queue, at(0)).await.unwrap().total, 0);

    f.add(job(), 0).await;
    f.store.drop_queue(&f.queue).await.unwrap();
    assert_eq!(f.store.queue_names().await.unwrap(), []);
    f.store.create_queue(&f.queue).await.unwrap();
    assert_eq!(f.store.counts(&f.queue, at(0)).await.unwrap().total, 0);
    assert_eq!(f.store.settings(&f.queue).await.unwrap().limit_job_logs, None);
}
