//! The entries that each transition logs. The states are checked against a model in the store suite.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::{Edit, ErrorKind, EventKind, Fault, JobId, JobState, Json, NewJob, Priority, log_format, time};

fn stamp(ms: i64) -> Stamp {
    Stamp::new("w", time::from_ms(ms))
}

fn waiting() -> JobState {
    add(NewJob::new(&1).unwrap(), JobId::random(), &"q".parse().unwrap(), &Default::default(), &stamp(0))
        .state
}

fn active() -> JobState {
    let job = waiting();
    claim(&job, &stamp(1000)).unwrap().applied_to(&job).unwrap()
}

/// Returns the change's log entries without the date and writer, which every entry has.
fn logged(change: Change) -> Value {
    let mut log = json!(change.events().iter().map(log_format::render).collect::<Vec<_>>());
    for entry in log.as_array_mut().unwrap() {
        entry.as_object_mut().unwrap().retain(|key, _| key != "date" && key != "queueId");
    }
    log
}

#[test]
fn a_claim_logs_the_count_from_before() {
    assert_eq!(
        logged(claim(&waiting(), &stamp(0)).unwrap()),
        json!([{"message": "Job retrieved and active", "type": "information", "status": "active",
                "retryCount": 0, "processCount": 0}])
    );
}

#[test]
fn a_completion_logs_its_result_and_duration() {
    assert_eq!(
        logged(complete(&active(), Json::new("sent").unwrap(), &stamp(1039))),
        json!([{"message": "completed", "type": "information", "status": "completed",
                "retryCount": 0, "processCount": 1, "data": "sent", "duration": 39}])
    );
}

#[test]
fn a_failure_logs_its_error_and_the_retry_that_it_used() {
    let fault = Fault { stack: Some("trace".into()), ..Fault::new("no") };
    assert_eq!(
        logged(fail(&active(), &fault, &stamp(1040))),
        json!([{"message": "Job processing failed", "type": "warning", "status": "failed",
                "retryCount": 1, "processCount": 1, "duration": 40, "errorMessage": "no", "errorStack": "trace",
                "data": {"name": "Error", "message": "no", "stack": "trace"}}])
    );
    let last = logged(fail(&JobState { retry_max: 0, ..active() }, &fault, &stamp(1040)));
    assert_eq!((&last[0]["type"], &last[0]["status"]), (&json!("error"), &json!("terminated")));
}

#[test]
fn an_ended_lease_logs_the_count_from_before_and_no_error() {
    assert_eq!(
        logged(lease_ended(&active(), &stamp(999_000))),
        json!([{"message": "Master: Job processing failed", "type": "warning", "status": "failed",
                "retryCount": 0, "processCount": 1, "dateEnable": "1970-01-01T00:05:01Z"}])
    );
}

#[test]
fn an_edit_logs_only_the_old_values_of_what_changed() {
    let (job, old) = (waiting(), Json::parse("1970670598291982290").unwrap());
    let change = Edit::new().priority(Priority::High).retry_max(3).payload(Json::default());
    let log = logged(edit(&job, Some(&old), &change, &stamp(0)).unwrap());
    assert_eq!(log[0]["data"], json!({"priority": 40, "payload": 1_970_670_598_291_982_290_u64}));

    let huge = Json::new(&"x".repeat(99_999)).unwrap();
    let log = logged(edit(&job, Some(&huge), &change, &stamp(0)).unwrap());
    assert_eq!(log[0]["data"].as_str().unwrap().len(), 16 * 1024);
    assert_eq!(logged(edit(&job, None, &Edit::new().retry_max(3), &stamp(0)).unwrap()), json!([]));
}

#[test]
fn a_conflict_names_the_status() {
    let error = delay(&active(), time::from_ms(5), &stamp(0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert!(
        error.to_string().ends_with("is active; only waiting, blocked or failed jobs can be delayed"),
        "{error}"
    );
}

#[test]
fn an_enormous_back_off_stays_a_date() {
    let job = JobState { retry_delay: Duration::MAX, retry_count: 2, ..active() };
    let failed = fail(&job, &Fault::new("no"), &stamp(0)).applied_to(&job).unwrap();
    assert_eq!(failed.date_enable.to_rfc3339(), "9999-12-31T23:59:59.999+00:00");
}

#[test]
fn every_kind_of_event_is_read_back_from_its_entry() {
    let (job, now) = (active(), stamp(2000));
    let fault = Fault { stack: Some("trace".into()), ..Fault::new("no") };
    let lines = [(now.now, "a line".into())].into();
    let changes = [
        claim(&waiting(), &now).unwrap(),
        report(
            &job,
            crate::attempt::Report { log_progress_from: Some(12.5), lines, ..Default::default() },
            &now,
        ),
        complete(&job, Json::new("sent").unwrap(), &now),
        fail(&job, &fault, &now),
        lease_ended(&job, &now),
        pass_back(&job, None, &Edit::new().retry_max(9), &now),
        cancel(&job, Some("unwanted"), &now).unwrap(),
        cancel(&job, None, &now).unwrap(),
        retry(&JobState { status: crate::Status::Completed, ..job }, now.now, &now).unwrap(),
    ];
    for event in changes.iter().flat_map(Change::events) {
        let decoded: EventKind = log_format::decode(&log_format::render(event), None);
        assert_eq!(format!("{decoded:?}"), format!("{:?}", event.kind));
    }
}

#[test]
fn a_line_that_reads_like_a_failure_is_no_failure() {
    let job = waiting();
    let line = log(&job, log_format::message::FAILED.into(), &stamp(0));
    assert_eq!(line.applied_to(&job).unwrap().error, None);
}
