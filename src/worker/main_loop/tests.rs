//! The loop by itself, on a real store. The tests take its turns and give it its events, so nothing is left to timing.

use jobdeck_model::log_format::message;
use jobdeck_model::{JobState, NewJob, QueueOptions, RunIf, Status};
use jobdeck_testkit::{TestStore, on_rethinkdb};

use super::*;
use crate::client::Jobdeck;
use crate::options::Options;
use crate::queue::Queue;
use crate::worker::state::WorkerOptions;

/// A loop with two slots, whose handlers never return, on a queue with this many due jobs.
async fn loop_with(store: &TestStore, jobs: usize) -> (MainLoop, Queue, Vec<JobState>) {
    let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
    let queue = client.queue("jobs").await.unwrap();
    let added = queue.add_all((0..jobs).map(|number| NewJob::new(&number).unwrap())).await.unwrap();
    let options = WorkerOptions { concurrency: 2, drain_for: Duration::ZERO, stop_grace: Duration::ZERO };
    let worker = Arc::new(WorkerState::new(queue.context.clone(), options));
    let main_loop = MainLoop::new(worker, Arc::new(|_, _| Box::pin(std::future::pending())));
    (main_loop, queue, added.into_iter().map(|added| added.job.state).collect())
}

fn running(main_loop: &MainLoop, jobs: &[JobState]) -> Vec<bool> {
    let is_running = |job: &JobState| {
        main_loop.attempts.get(&job.id).is_some_and(|running| running.stop_cause().is_none())
    };
    jobs.iter().map(is_running).collect()
}

#[tokio::test]
async fn it_claims_the_first_jobs_for_its_free_slots_only() {
    let store = TestStore::sqlite();
    let (mut main_loop, queue, jobs) = loop_with(&store, 4).await;
    main_loop.turn().await.unwrap();
    assert_eq!(main_loop.turn().await, Ok(None));
    assert_eq!(running(&main_loop, &jobs), [true, true, false, false]);

    queue.set_concurrency(Some(3)).await.unwrap();
    main_loop.turn().await.unwrap();
    assert_eq!(running(&main_loop, &jobs), [true, true, true, false]);
}

#[tokio::test]
async fn only_the_store_can_say_that_an_attempt_has_lost_its_job() {
    let store = TestStore::sqlite();
    let (mut main_loop, queue, jobs) = loop_with(&store, 2).await;
    main_loop.turn().await.unwrap();
    queue.cancel(jobs[1].id, None).await.unwrap();
    for job in &jobs {
        main_loop.on_event(Event::Job(JobEvent::Added, Arc::new(job.clone())));
    }
    main_loop.turn().await.unwrap();
    assert_eq!(running(&main_loop, &jobs), [true, true], "events from before the claim say nothing");

    jobs.iter().for_each(|job| main_loop.on_event(Event::Removed(job.id)));
    main_loop.turn().await.unwrap();
    assert_eq!(running(&main_loop, &jobs), [true, false]);
}

#[tokio::test]
async fn a_pause_that_it_has_not_heard_of_stops_its_claims_and_loses_no_job() {
    let store = TestStore::sqlite();
    let (mut main_loop, queue, jobs) = loop_with(&store, 2).await;
    main_loop.read_settings().await.unwrap();
    queue.pause(None, None).await.unwrap();
    main_loop.turn().await.unwrap();
    assert_eq!(queue.job(jobs[0].id).await.unwrap().status, Status::Waiting);

    queue.resume().await.unwrap();
    main_loop.on_event(Event::Resumed);
    main_loop.turn().await.unwrap();
    assert_eq!(running(&main_loop, &jobs), [true, true]);
}

#[tokio::test]
async fn a_job_that_another_worker_got_first_is_passed_over() {
    let store = TestStore::sqlite();
    let (mut main_loop, queue, jobs) = loop_with(&store, 4).await;
    queue.set_concurrency(Some(1)).await.unwrap();
    main_loop.turn().await.unwrap();
    let rival = Claimant { worker: &"rival".into(), count: 1 };
    claim::claim(&queue.context, &[rival], &[Arc::new(jobs[1].clone())], &ClaimTerms::default(), None, None)
        .await
        .unwrap();
    queue.set_concurrency(None).await.unwrap();
    for _ in 0..2 {
        main_loop.turn().await.unwrap();
    }
    assert_eq!(running(&main_loop, &jobs), [true, false, true, false]);
}

#[tokio::test]
async fn at_the_rate_limit_it_says_when_to_look_again() {
    let store = TestStore::sqlite();
    let (mut main_loop, queue, jobs) = loop_with(&store, 2).await;
    queue.context.configure(&QueueOptions::new().rate_limit("1/h".parse().ok())).await.unwrap();
    main_loop.turn().await.unwrap();
    assert_eq!(running(&main_loop, &jobs), [true, false]);
    assert!(
        main_loop
            .limited_until
            .is_some_and(|until| until <= time::after(main_loop.now(), claim::LIMIT_LOOKED_AT_EVERY))
    );
}

#[tokio::test]
async fn the_end_of_a_drain_passes_running_jobs_back() {
    let store = TestStore::sqlite();
    let (mut main_loop, queue, jobs) = loop_with(&store, 1).await;
    main_loop.turn().await.unwrap();
    main_loop.worker.ask_to_stop(None);
    main_loop.run(&mut queue.events().await).await;
    let job = queue.job(jobs[0].id).await.unwrap();
    assert_eq!((job.status, job.pass_backs, job.retry_count), (Status::Waiting, 1, 0));
}

on_rethinkdb!(an_offered_job_is_unblocked_by_its_claim_or_else_as_usual);

async fn an_offered_job_is_unblocked_by_its_claim_or_else_as_usual(store: TestStore) {
    let (mut main_loop, queue, _) = loop_with(&store, 0).await;
    main_loop.turn().await.unwrap();
    for (is_paused, status, last_entry) in
        [(false, Status::Active, message::CLAIMED), (true, Status::Waiting, message::UNBLOCKED)]
    {
        let first = queue.add(NewJob::new(&1).unwrap().delay(Duration::from_secs(3600))).await.unwrap().id;
        let next =
            queue.add(NewJob::new(&2).unwrap().after([first]).run_if(RunIf::Finished)).await.unwrap().id;
        // The loop does not hear of the pause, so it tries the claim.
        if is_paused {
            queue.pause(None, None).await.unwrap();
        }
        let handed = queue.context.shared.handover.wait();
        let take_turn = async {
            main_loop.on_handed(handed.await.unwrap());
            assert_eq!(queue.job(next).await.unwrap().status, Status::Blocked);
            main_loop.turn().await.unwrap();
        };
        tokio::join!(queue.cancel(first, None), take_turn).0.unwrap();

        let job = queue.job(next).await.unwrap();
        let log: Vec<&str> = job.log.iter().map(|entry| entry.message.as_deref().unwrap()).collect();
        assert_eq!((job.status, log[1], log[log.len() - 1]), (status, message::UNBLOCKED, last_entry));
        assert_eq!(running(&main_loop, &[job.state]), [!is_paused]);
    }
}
