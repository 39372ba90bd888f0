//! Actions from outside an attempt.

use std::time::Duration;

use jobdeck::{
    Edit, ErrorKind, Event, JobId, Jobdeck, Json, ListQuery, NewJob, Priority, QueueOptions, Retention,
    Status, StatusFilter,
};
use jobdeck_testkit::{TestStore, on_both_stores};

use crate::support::*;

on_both_stores!(
    cancelling_a_running_job_is_final_and_frees_its_slot_once,
    a_retry_waits_for_the_cancelled_attempt_to_stop,
    removing_a_running_job_drops_its_handler,
    a_stale_edit_is_a_conflict_and_runs_nothing,
    of_simultaneous_edits_of_one_version_one_is_saved,
    a_retry_runs_a_finished_job_again,
    adding_is_all_or_nothing_and_safe_to_repeat,
    lists_split_waiting_and_page,
    an_unreadable_row_is_listed_and_stops_nothing,
    finished_jobs_are_removed_as_the_queue_says,
    a_queue_can_be_deleted_and_made_again,
);

async fn cancelling_a_running_job_is_final_and_frees_its_slot_once(store: TestStore) {
    let (queue, elsewhere) = (open(&store).await, open(&store).await);
    let added = queue.add_all([job(), job(), job()]).await.unwrap();
    let mut puppet = Puppet::start(queue.worker().concurrency(1).stop_grace(DAY)).await;
    let held = puppet.next().await;
    let told_to_stop = held.attempt.stopped();
    held.attempt.progress(30.0).await.unwrap();
    until(&queue, added[0].id, |job| job.progress == 30.0).await;

    elsewhere.cancel(added[0].id, Some("wrong recipient")).await.unwrap();
    told_to_stop.await;
    assert_eq!(held.attempt.progress(60.0).await.unwrap_err().kind(), ErrorKind::Conflict);
    held.succeed();
    let second = puppet.next().await;
    puppet.assert_starts_nothing().await;
    assert_eq!((second.attempt.id(), puppet.worker.running()), (added[1].id, 1));
    let job = queue.job(added[0].id).await.unwrap();
    assert_eq!(
        (job.status, job.progress, messages(&job).pop()),
        (Status::Cancelled, 30.0, Some("wrong recipient"))
    );
}

async fn a_retry_waits_for_the_cancelled_attempt_to_stop(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job()).await;
    let mut puppet = Puppet::start(queue.worker().concurrency(2).stop_grace(DAY)).await;
    let cleaning_up = puppet.next().await;
    let told_to_stop = cleaning_up.attempt.stopped();
    queue.cancel(id, None).await.unwrap();
    queue.retry(id, None).await.unwrap();
    told_to_stop.await;
    puppet.assert_starts_nothing().await;
    cleaning_up.succeed();
    assert_eq!(puppet.next().await.attempt.state().process_count, 2);
}

async fn removing_a_running_job_drops_its_handler(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job()).await;
    let mut puppet = Puppet::start(queue.worker()).await;
    let held = puppet.next().await;
    assert_eq!(queue.remove(id).await.unwrap().status, Status::Active);
    held.dropped().await;
    assert_eq!(queue.get(id).await.unwrap(), None);
    assert_eq!(queue.remove(id).await.unwrap_err().kind(), ErrorKind::NotFound);
}

async fn a_stale_edit_is_a_conflict_and_runs_nothing(store: TestStore) {
    let queue = open(&store).await;
    let loaded = queue.add(job()).await.unwrap();
    let edit = Edit::new().payload(Json::new(&"edited").unwrap()).delay(Duration::ZERO);
    let mut puppet = Puppet::start(queue.worker()).await;
    let held = puppet.next().await;
    assert!(queue.edit(loaded.id, edit.clone()).await.unwrap_err().to_string().contains("is active"));
    held.succeed();
    let done = until_status(&queue, loaded.id, Status::Completed).await;

    let error = queue.edit(loaded.id, edit.clone().if_version(loaded.version())).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Stale && error.to_string().contains("completed"), "{error}");
    assert_eq!(queue.job(loaded.id).await.unwrap(), done);
    assert_eq!(
        queue.edit(loaded.id, edit.if_version(done.version())).await.unwrap().status,
        Status::Completed
    );
    puppet.assert_starts_nothing().await;
}

async fn of_simultaneous_edits_of_one_version_one_is_saved(store: TestStore) {
    let queue = open(&store).await;
    let loaded = queue.add(job()).await.unwrap();
    let edit = |n: u32| queue.edit(loaded.id, Edit::new().retry_max(n).if_version(loaded.version()));
    let saved: Vec<_> = futures::future::join_all((10..30).map(edit)).await.into_iter().flatten().collect();
    assert_eq!(saved, [queue.job(loaded.id).await.unwrap().state]);
}

async fn a_retry_runs_a_finished_job_again(store: TestStore) {
    let queue = open(&store).await;
    let id = add(&queue, job().retry_max(1)).await;
    assert_eq!(queue.retry(id, None).await.unwrap_err().kind(), ErrorKind::Conflict);
    let mut puppet = Puppet::start(queue.worker()).await;
    puppet.next().await.fail("one");
    puppet.next().await.fail("two");
    until_status(&queue, id, Status::Terminated).await;
    assert!(queue.cancel(id, None).await.unwrap_err().to_string().contains("is terminated"));
    queue.log(id, "looked into it").await.unwrap();
    assert_eq!(queue.retry(id, None).await.unwrap().retry_count, 0);
    puppet.next().await.succeed();
    let done = until_status(&queue, id, Status::Completed).await;
    assert_eq!(messages(&done)[5..7], ["looked into it", "Job has been reanimated"]);
    assert_eq!(done.error, None);
}

async fn adding_is_all_or_nothing_and_safe_to_repeat(store: TestStore) {
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let error = client.add_all("jobs", vec![job(), job().timeout(Duration::ZERO)]).await.unwrap_err();
    assert_eq!(error.field(), Some("[1].timeout"));
    assert_eq!(client.add_all("jobs", vec![job(); 10_001]).await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(client.queue_names().await.unwrap(), []);

    let queue =
        client.queue_with("jobs", QueueOptions::new().priority(Priority::Low).retry_max(9)).await.unwrap();
    let id = JobId::random();
    let first =
        client.add("jobs", NewJob::new(&"first").unwrap().id(id).name("a").retry_max(1)).await.unwrap();
    assert_eq!((first.is_new, first.priority, first.retry_max), (true, Priority::Low, 1));
    let again = queue.add(NewJob::new(&"second").unwrap().id(id)).await.unwrap();
    assert_eq!((again.is_new, &again.job), (false, &first.job));
    assert_eq!(queue.find_by_name("a").await.unwrap(), [first.job]);
    assert!(queue.contains_name("a").await.unwrap() && !queue.contains_name("b").await.unwrap());
}

async fn lists_split_waiting_and_page(store: TestStore) {
    let queue = open(&store).await;
    let ready = queue.add_all((0..5).map(|_| job())).await.unwrap();
    let scheduled = add(&queue, job().delay(DAY)).await;
    let counts = queue.summary().await.unwrap().counts;
    assert_eq!((counts.waiting, counts.ready, counts.scheduled), (6, 5, 1));
    assert_eq!(queue.list(&ListQuery::new(StatusFilter::Scheduled)).await.unwrap().jobs[0].id, scheduled);

    let (mut listed, mut cursor) = (Vec::new(), None);
    for _ in 0..3 {
        let page = queue.list(&ListQuery::new(StatusFilter::Ready).limit(2).after(cursor)).await.unwrap();
        listed.extend(page.jobs.iter().map(|job| job.id));
        cursor = page.next;
    }
    assert_eq!((listed, cursor), (ready.iter().map(|job| job.id).collect(), None));
    let all = ListQuery::new(StatusFilter::All);
    assert_eq!(queue.list(&all.clone().limit(501)).await.unwrap_err().field(), Some("limit"));
    assert_eq!(queue.list(&all.after(Some("x".into()))).await.unwrap_err().field(), Some("cursor"));
}

async fn an_unreadable_row_is_listed_and_stops_nothing(store: TestStore) {
    let queue = open(&store).await;
    let spoilt = add(&queue, job().delay(DAY)).await;
    let _worker = queue.worker().start(succeed).await.unwrap();
    store.spoil("jobs", &spoilt.to_string()).await;
    until_status(&queue, add(&queue, job()).await, Status::Completed).await;

    let counts = queue.summary().await.unwrap().counts;
    assert_eq!((counts.total, counts.unreadable), (1, 1));
    for (filter, jobs) in [(StatusFilter::All, 1), (StatusFilter::Unreadable, 0)] {
        let page = queue.list(&ListQuery::new(filter)).await.unwrap();
        assert_eq!(
            (page.jobs.len(), page.unreadable.len(), &page.unreadable[0].id),
            (jobs, 1, &spoilt.to_string())
        );
        assert_eq!(page.unreadable[0].cause, "status: \"gold\" is not a status");
    }
    assert_eq!(queue.cancel(spoilt, None).await.unwrap_err().kind(), ErrorKind::Unreadable);
    queue.review().await.unwrap();
}

async fn finished_jobs_are_removed_as_the_queue_says(store: TestStore) {
    let client = Jobdeck::connect_with(&store.url, unaided()).await.unwrap();
    let keep = async |retention| {
        client.queue_with("jobs", QueueOptions::new().remove_finished_jobs(retention)).await.unwrap()
    };
    let queue = client.queue("jobs").await.unwrap();
    let (finished, waiting) = (add(&queue, job()).await, add(&queue, job()).await);
    queue.cancel(finished, None).await.unwrap();
    assert_eq!(queue.review().await.unwrap().removed, 0);
    assert_eq!(keep(Retention::Forever).await.review().await.unwrap().removed, 0);
    assert_eq!(keep(Retention::For(DAY)).await.review().await.unwrap().removed, 0);

    // The rule is the queue's, so it stays when it is not mentioned, and another process applies it too.
    keep(Retention::For(ms(1))).await;
    client.queue_with("jobs", QueueOptions::new().retry_max(1)).await.unwrap();
    assert_eq!(open(&store).await.review().await.unwrap().removed, 1);
    assert_eq!(queue.get(finished).await.unwrap(), None);

    let mut events = keep(Retention::AT_ONCE).await.events().await;
    let _worker = queue.worker().start(succeed).await.unwrap();
    while !matches!(events.next().await, Some(Event::Removed(id)) if id == waiting) {}
}

async fn a_queue_can_be_deleted_and_made_again(store: TestStore) {
    let client = Jobdeck::connect(&store.url).await.unwrap();
    let elsewhere = open(&store).await;
    let queue = client.existing_queue("jobs").await.unwrap();
    add(&queue, job().delay(DAY)).await;
    let running = tokio::spawn(queue.worker().run(succeed));
    while client.workers().await.unwrap().is_empty() {}
    let worker = queue.worker().start(succeed).await.unwrap();
    queue.delete().await.unwrap();
    running.await.unwrap().unwrap();
    assert_eq!((client.workers().await.unwrap(), worker.running()), (vec![], 0));
    assert_eq!(client.existing_queue("jobs").await.unwrap_err().kind(), ErrorKind::NotFound);

    add(&elsewhere, job()).await;
    assert_eq!(client.existing_queue("jobs").await.unwrap().summary().await.unwrap().counts.total, 1);
}
