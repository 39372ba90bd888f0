//! What a handler gets, and what comes of what it does.

use std::sync::Arc;
use std::time::Duration;

use jobdeck::{
    Attempt, BoxError, Cancel, Edit, ErrorKind, Event, JobEvent, Json, Level, LogLine, NewJob, PassBack,
    Priority, Repeat, Status,
};
use jobdeck_testkit::{TestStore, on_both_stores};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::support::*;

on_both_stores!(
    a_typed_handler_reports_logs_and_returns,
    failures_back_off_and_then_give_up,
    a_panic_fails_only_its_own_job,
    a_timeout_stops_the_handler_before_the_retry,
    progress_restarts_the_timeout,
    a_handler_can_cancel_or_pass_back_its_job,
    layers_wrap_the_handler,
    a_job_that_repeats_2000_times_keeps_its_newest_log,
    a_repeating_job_keeps_its_result_when_a_later_run_fills_the_log,
    a_job_that_logs_5000_lines_keeps_the_newest,
    a_payload_never_touches_the_jobs_own_fields,
    a_large_integer_is_exact_or_refused,
);

#[derive(serde::Serialize, serde::Deserialize)]
struct Email {
    to: String,
}

async fn a_typed_handler_reports_logs_and_returns(store: TestStore) {
    let queue = open(&store).await;
    let mut events = queue.events().await;
    let id = add(&queue, NewJob::new(&Email { to: "zoë@example.com".into() }).unwrap()).await;
    let misfit = add(&queue, NewJob::new(&5).unwrap().retry_max(0)).await;
    let handler = |job: Attempt<Email>| async move {
        job.log(LogLine::new(Level::Warning, "slow server").data(Json::new(&[1, 2])?)).await?;
        for percent in 1..=50 {
            job.progress(f64::from(percent)).await?;
        }
        Ok(format!("sent to {}", job.payload().to))
    };
    let _worker = queue.worker().start(handler).await.unwrap();

    let done = until_status(&queue, id, Status::Completed).await;
    assert_eq!(
        (done.result.as_ref().unwrap().as_str(), done.progress),
        ("\"sent to zoë@example.com\"", 100.0)
    );
    let progress = "Job progress updated. Old value in log data";
    assert_eq!(
        messages(&done),
        ["Job added to the queue", "Job retrieved and active", "slow server", progress, "completed"]
    );
    assert_eq!((done.log[2].level, done.log[2].data.as_ref().unwrap().as_str()), (Level::Warning, "[1,2]"));
    let failed = until_status(&queue, misfit, Status::Terminated).await;
    assert!(failed.error.as_ref().unwrap().contains("expected struct Email"), "{:?}", failed.error);

    let mut seen = Vec::new();
    while seen.last() != Some(&JobEvent::Completed) {
        match events.next().await.unwrap() {
            Event::Job(event, job) if job.id == id && event != JobEvent::Log => seen.push(event),
            _ => {}
        }
    }
    seen.dedup();
    assert_eq!(seen, [JobEvent::Added, JobEvent::Active, JobEvent::Progress, JobEvent::Completed]);
}

async fn failures_back_off_and_then_give_up(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().retry_max(2).retry_delay(ms(300))).await;
    let _worker = queue
        .worker()
        .start(|_: Attempt<Json>| async { Err::<(), BoxError>("no route".into()) })
        .await
        .unwrap();
    let job = until_status(&queue, id, Status::Terminated).await;
    assert_eq!((job.process_count, job.retry_count, job.error.as_deref()), (3, 2, Some("no route")));
    let levels: Vec<Level> =
        job.log.iter().filter(|entry| entry.error().is_some()).map(|entry| entry.level).collect();
    assert_eq!(levels, [Level::Warning, Level::Warning, Level::Error]);
    assert!((job.log[5].date - job.log[4].date).num_milliseconds() >= 300);
}

async fn a_panic_fails_only_its_own_job(store: TestStore) {
    let queue = open(&store).await;
    let added = queue.add_all((0..3).map(|n| NewJob::new(&n).unwrap().retry_max(0))).await.unwrap();
    let handler = |job: Attempt<u8>| {
        assert_ne!(*job.payload(), 0, "the first one");
        async { Ok(()) }
    };
    let _worker = queue.worker().concurrency(3).start(handler).await.unwrap();
    let failed = until_status(&queue, added[0].id, Status::Terminated).await;
    assert!(
        failed.error.as_ref().unwrap().contains("panicked: assertion `left != right` failed: the first one")
    );
    until_completed(&queue, 2).await;
}

async fn a_timeout_stops_the_handler_before_the_retry(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().timeout(ms(200)).retry_max(2)).await;
    let one_at_a_time = Arc::new(Semaphore::new(1));
    let handler = move |job: Attempt<Json>| {
        let alone = one_at_a_time.clone().try_acquire_owned();
        async move {
            let _alone = alone?;
            if job.state().process_count == 2 {
                job.stopped().await;
                tokio::time::sleep(ms(300)).await;
                return Ok(job.log("cleaned up").await?);
            }
            std::future::pending().await
        }
    };
    let _worker = queue.worker().concurrency(4).start(handler).await.unwrap();
    until(&queue, id, |job| job.retry_count == 2).await;
    queue.delay(id, Duration::ZERO).await.unwrap();
    let job = until_status(&queue, id, Status::Terminated).await;
    let errors: Vec<String> = job.log.iter().filter_map(|entry| entry.error()).collect();
    assert_eq!(errors, ["Job timed out (run time > 200 ms)"; 3]);
    assert!(messages(&job).contains(&"cleaned up"));
}

async fn progress_restarts_the_timeout(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().timeout(ms(2000)).retry_max(0)).await;
    let handler = |job: Attempt<Json>| async move {
        for step in 0..30 {
            tokio::time::sleep(ms(100)).await;
            job.progress(f64::from(step)).await?;
        }
        Ok(())
    };
    let _worker = queue.worker().start(handler).await.unwrap();
    let job = until(&queue, id, |job| job.status.is_finished()).await;
    assert_eq!(job.status, Status::Completed);
    assert!(job.date_enable > job.date_finished.unwrap(), "the lease was renewed");
    let logged: Vec<_> = job.log.iter().filter(|entry| entry.is_progress()).map(|entry| entry.date).collect();
    assert!(logged.len() > 1 && logged.is_sorted_by(|one, next| (*next - *one).num_milliseconds() >= 900));
}

async fn a_handler_can_cancel_or_pass_back_its_job(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().retry_max(0).repeat(Repeat::Times(1)).repeat_delay(Duration::ZERO)).await;
    let mut puppet = Puppet::start(queue.worker()).await;
    puppet.next().await.fail(PassBack::new());
    let edit = Edit::new().payload(Json::new(&"later").unwrap()).priority(Priority::Low).delay(DAY);
    puppet.next().await.fail(PassBack::with(edit));
    let back = until(&queue, id, |job| job.pass_backs == 2).await;
    assert_eq!((back.status, back.priority, back.retry_count), (Status::Waiting, Priority::Low, 0));
    puppet.assert_starts_nothing().await;

    queue.delay(id, Duration::ZERO).await.unwrap();
    let third = puppet.next().await;
    assert_eq!(third.attempt.payload().as_str(), "\"later\"");
    third.succeed();
    // Its one repeat is still to come.
    puppet.next().await.fail(Cancel::because("Recipient unsubscribed"));
    let cancelled = until_status(&queue, id, Status::Cancelled).await;
    assert_eq!(messages(&cancelled).pop(), Some("Recipient unsubscribed"));
}

async fn layers_wrap_the_handler(store: TestStore) {
    let queue = open(&store).await;
    let (quick, slow) = (
        add(&queue, NewJob::new(&0).unwrap()).await,
        add(&queue, NewJob::new(&1).unwrap().retry_max(0)).await,
    );
    let worker = queue
        .worker()
        .layer(tower::util::MapResponseLayer::new(|result: Json| Json::new(&[result]).unwrap()))
        .layer(tower::timeout::TimeoutLayer::new(ms(200)));
    let handler = |job: Attempt<u32>| async move {
        if *job.payload() == 1 {
            std::future::pending::<()>().await;
        }
        Ok("done")
    };
    let _worker = worker.start(handler).await.unwrap();
    assert_eq!(until_status(&queue, quick, Status::Completed).await.result.unwrap().as_str(), r#"["done"]"#);
    assert_eq!(
        until_status(&queue, slow, Status::Terminated).await.error.as_deref(),
        Some("request timed out")
    );
}

async fn a_job_that_repeats_2000_times_keeps_its_newest_log(store: TestStore) {
    let client = jobdeck::Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    let queue = client.queue_with("jobs", jobdeck::QueueOptions::new().limit_job_logs(20)).await.unwrap();
    let mut events = queue.events().await;
    let id = add(&queue, job().repeat(Repeat::Times(2000)).repeat_delay(Duration::ZERO)).await;
    let _worker = queue
        .worker()
        .start(|job: Attempt<Json>| async move { Ok(job.state().process_count) })
        .await
        .unwrap();
    while !matches!(events.next().await, Some(Event::Job(_, job)) if job.status == Status::Completed) {}
    let job = queue.job(id).await.unwrap();
    assert_eq!((job.process_count, job.log.len(), job.result.as_ref().unwrap().as_str()), (2001, 20, "2001"));
    assert_eq!(messages(&job)[0], "Job logs have been truncated");
    assert_eq!(job.log[0].data.as_ref().unwrap().as_str(), "\"3984 older entries were removed\"");
}

async fn a_repeating_job_keeps_its_result_when_a_later_run_fills_the_log(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().repeat(jobdeck::Repeat::Times(1)).repeat_delay(ms(0)).retry_max(0)).await;
    let handler = async |job: Attempt<Json>| {
        if job.state().process_count == 1 {
            return Ok(7);
        }
        for _ in 0..1100 {
            job.log("again").await?;
        }
        Err("no luck".into())
    };
    let _worker = queue.worker().start(handler).await.unwrap();
    assert_eq!(until_status(&queue, id, Status::Terminated).await.result, Json::new(&7).ok());
}

async fn a_job_that_logs_5000_lines_keeps_the_newest(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job()).await;
    let handler = |job: Attempt<Json>| async move {
        for line in 1..=5000 {
            job.log(line.to_string()).await?;
        }
        Ok(())
    };
    let _worker = queue.worker().start(handler).await.unwrap();
    let job = until(&queue, id, |job| {
        assert!(job.log.len() <= 1000);
        job.status == Status::Completed
    })
    .await;
    let newest: Vec<String> = (4004..=5000).map(|line| line.to_string()).collect();
    assert_eq!(messages(&job)[..2], ["Job logs have been truncated", "Job retrieved and active"]);
    assert_eq!(messages(&job)[2..999], newest);
}

async fn a_payload_never_touches_the_jobs_own_fields(store: TestStore) {
    let queue = open(&store).await;
    let payload = json!({"id": 7, "name": "Ana", "status": "gold", "priority": 1});
    let id = add(&queue, NewJob::new(&payload).unwrap()).await;
    let mut puppet = Puppet::start(queue.worker()).await;
    assert_eq!(puppet.next().await.attempt.payload().to::<Value>().unwrap(), payload);
    let job = until(&queue, id, |job| job.process_count > 0).await;
    assert_eq!((job.id, &job.name, job.priority), (id, &id.to_string(), Priority::Normal));
    assert_eq!(job.payload.to::<Value>().unwrap(), payload);
}

async fn a_large_integer_is_exact_or_refused(store: TestStore) {
    const ORDER: u64 = 1_970_670_598_291_982_290;
    let queue = open(&store).await;
    let payload = Json::new(&json!({"order": ORDER})).unwrap();
    let edited = add(&queue, NewJob::new(&json!({"order": 1})).unwrap().retry_max(0)).await;
    let results = [
        queue.add(NewJob::new(&payload).unwrap()).await.map(|added| added.id),
        queue.edit(edited, Edit::new().payload(payload)).await.map(|job| job.id),
    ];
    let handler = |job: Attempt<Value>| async move { Ok([job.payload()["order"].as_u64(), Some(ORDER)]) };
    let _worker = queue.worker().start(handler).await.unwrap();
    for result in results {
        if store.is_sqlite() {
            let job = until_status(&queue, result.unwrap(), Status::Completed).await;
            assert_eq!(job.result.unwrap().to::<[u64; 2]>(), Ok([ORDER; 2]));
        } else {
            let error = result.unwrap_err();
            assert_eq!((error.kind(), error.field()), (ErrorKind::Invalid, Some("payload.order")));
            let job = until_status(&queue, edited, Status::Terminated).await;
            assert!(
                job.error.as_ref().unwrap().starts_with("result[1]: RethinkDB stores numbers as doubles")
            );
        }
    }
}
