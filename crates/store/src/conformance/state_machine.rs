//! Random operations against a plain model of the lifecycle, which shares no code with the real one.
//!
//! A failure is shrunk to the shortest run of operations that still fails, and printed with it.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use jobdeck_model::{
    Edit, Fault, JobState, Json, NewJob, Priority, Repeat, Report, Status, lifecycle, status,
};
use jobdeck_testkit::{TestStore, on_both_stores};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::fixture::{EPOCH_MS, Fixture, at, job, stamp};

on_both_stores!(random_operations_match_the_model);

const TIMEOUT: i64 = 100;
const RETRY_DELAY: i64 = 30;
const REPEAT_DELAY: i64 = 20;
const LOG_LIMIT: usize = 12;
/// One job in so many has a payload that is large enough for RethinkDB to keep its lines in a side row.
const LARGE_EVERY: usize = 12;
const LARGE_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Copy)]
enum Op {
    Add {
        high: bool,
        delay: i64,
        retry_max: u32,
        repeat: u32,
    },
    ClaimNext,
    /// By any of the latest attempts, so often by one that has lost its job.
    ByAttempt(usize, Step),
    ByOperator(usize, Action),
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Progress,
    Log,
    Complete,
    Fail,
    PassBack,
    LeaseEnds,
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Cancel,
    Retry,
    Delay,
    Lower,
    Remove,
}

fn op() -> impl Strategy<Value = Op> {
    use Action::*;
    use Step::*;
    let step = prop::sample::select(vec![
        Progress, Log, Log, Complete, Complete, Fail, Fail, Fail, PassBack, LeaseEnds,
    ]);
    let action = prop::sample::select(vec![Cancel, Cancel, Retry, Retry, Retry, Delay, Lower, Remove]);
    prop_oneof![
        1 => (any::<bool>(), 0..40i64, 0..3u32, 0..3u32)
            .prop_map(|(high, delay, retry_max, repeat)| Op::Add { high, delay, retry_max, repeat }),
        4 => Just(Op::ClaimNext),
        6 => (0..3usize, step).prop_map(|(attempt, step)| Op::ByAttempt(attempt, step)),
        3 => (0..5usize, action).prop_map(|(job, action)| Op::ByOperator(job, action)),
    ]
}

#[derive(Debug, Clone, PartialEq)]
struct Modelled {
    status: Status,
    priority: Priority,
    due: i64,
    retries: u32,
    attempts: u32,
    progress: f64,
    logged: u64,
}

struct ModelJob {
    now: Modelled,
    added: JobState,
    retry_max: u32,
    repeat: u32,
    passed_back: u32,
    removed: bool,
}

impl ModelJob {
    fn lease(&mut self, now: i64) {
        self.now.due = now + TIMEOUT + RETRY_DELAY * i64::from(self.now.retries);
    }

    fn step(&mut self, step: Step, now: i64) {
        let repeats = self.now.attempts - self.passed_back <= self.repeat;
        let job = &mut self.now;
        let ends = !matches!(step, Step::Progress);
        job.logged += u64::from(ends);
        if matches!(step, Step::Complete | Step::Fail | Step::PassBack) {
            job.progress = 0.0;
        }
        match step {
            Step::Progress => {
                job.progress = 50.0;
                self.lease(now);
            }
            Step::Log => {}
            Step::PassBack => {
                (job.status, job.due) = (Status::Waiting, now);
                job.logged += 1;
                self.passed_back += 1;
            }
            Step::Fail | Step::LeaseEnds if job.retries < self.retry_max => {
                if matches!(step, Step::Fail) {
                    job.due = now + RETRY_DELAY * i64::from(job.retries);
                }
                (job.status, job.retries) = (Status::Failed, job.retries + 1);
            }
            _ if repeats => (job.status, job.due, job.retries) = (Status::Waiting, now + REPEAT_DELAY, 0),
            Step::Complete => (job.status, job.progress) = (Status::Completed, 100.0),
            Step::Fail => (job.status, job.due) = (Status::Terminated, now),
            Step::LeaseEnds => job.status = Status::Terminated,
        }
    }

    /// False for a conflict.
    fn act(&mut self, action: Action, now: i64) -> bool {
        use Status::*;
        let (job, before) = (&mut self.now.clone(), self.now.clone());
        match (action, job.status) {
            (Action::Cancel, Waiting | Failed | Active) => job.status = Cancelled,
            (Action::Retry, Failed | Terminated | Cancelled | Completed) => {
                (job.status, job.due, job.retries, job.progress) = (Waiting, now, 0, 0.0);
            }
            (Action::Delay, Waiting | Failed) => job.due = now + 25,
            (Action::Lower, status) if status != Active => job.priority = Priority::Low,
            (Action::Remove, _) => self.removed = true,
            _ => return false,
        }
        job.logged += u64::from(*job != before);
        self.now = job.clone();
        true
    }
}

fn observed(job: &JobState) -> Modelled {
    Modelled {
        status: job.status,
        priority: job.priority,
        due: job.date_enable.timestamp_millis() - EPOCH_MS,
        retries: job.retry_count,
        attempts: job.process_count,
        progress: job.progress,
        logged: job.revision,
    }
}

struct World<'a> {
    f: &'a Fixture,
    jobs: Vec<ModelJob>,
    /// A job's index, and its state after the claim.
    attempts: Vec<(usize, JobState)>,
}

impl World<'_> {
    /// Returns the index of the job that it was about.
    async fn play(&mut self, op: Op, now: i64) -> Option<usize> {
        let ms = |ms: i64| Duration::from_millis(ms as u64);
        match op {
            Op::Add { high, delay, retry_max, repeat } => {
                let priority = if high { Priority::High } else { Priority::Normal };
                let is_large = self.jobs.len() % LARGE_EVERY == 1;
                let new = if is_large { NewJob::new(&"x".repeat(LARGE_BYTES)).unwrap() } else { job() };
                let new = new
                    .priority(priority)
                    .delay(ms(delay))
                    .retry_max(retry_max)
                    .repeat(Repeat::Times(repeat));
                let new =
                    new.timeout(ms(TIMEOUT)).retry_delay(ms(RETRY_DELAY)).repeat_delay(ms(REPEAT_DELAY));
                let (status, due) = (Status::Waiting, now + delay);
                let modelled =
                    Modelled { status, priority, due, retries: 0, attempts: 0, progress: 0.0, logged: 1 };
                let added = self.f.add(new, now).await;
                self.jobs.push(ModelJob {
                    now: modelled,
                    added,
                    retry_max,
                    repeat,
                    passed_back: 0,
                    removed: false,
                });
                Some(self.jobs.len() - 1)
            }
            Op::ClaimNext => self.claim_next(now).await,
            Op::ByAttempt(back, step) => {
                let (index, attempt) = self.attempts.iter().rev().nth(back)?.clone();
                let model = &mut self.jobs[index];
                let change = match step {
                    Step::Progress => lifecycle::report(
                        &attempt,
                        Report { progress: Some(50.0), ..Report::default() },
                        &stamp(now),
                    ),
                    Step::Log => lifecycle::log(&attempt, "line".into(), &stamp(now)),
                    Step::Complete => lifecycle::complete(&attempt, Json::default(), &stamp(now)),
                    Step::Fail => lifecycle::fail(&attempt, &Fault::new("no"), &stamp(now)),
                    Step::PassBack => lifecycle::pass_back(&attempt, None, &Edit::new(), &stamp(now)),
                    Step::LeaseEnds => lifecycle::lease_ended(&attempt, &stamp(now)),
                };
                let holds = !model.removed
                    && (model.now.status, model.now.attempts) == (Status::Active, attempt.process_count)
                    && !(matches!(step, Step::LeaseEnds) && at(model.now.due) != attempt.date_enable);
                assert_eq!(self.f.apply(change).await.is_some(), holds);
                if holds {
                    model.step(step, now);
                }
                Some(index)
            }
            Op::ByOperator(back, action) => {
                let (index, model) =
                    self.jobs.iter_mut().enumerate().rev().filter(|(_, job)| !job.removed).nth(back)?;
                let job = self.f.get(model.added.id).await.state;
                let change = match action {
                    Action::Cancel => lifecycle::cancel(&job, None, &stamp(now)),
                    Action::Retry => lifecycle::retry(&job, at(now), &stamp(now)),
                    Action::Delay => lifecycle::delay(&job, at(now + 25), &stamp(now)),
                    Action::Lower => {
                        lifecycle::edit(&job, None, &Edit::new().priority(Priority::Low), &stamp(now))
                    }
                    Action::Remove => Ok(lifecycle::remove(&job, &stamp(now))),
                };
                assert_eq!(change.is_ok(), model.act(action, now));
                if let Ok(change) = change {
                    assert!(self.f.apply(change).await.is_some());
                }
                Some(index)
            }
        }
    }

    async fn claim_next(&mut self, now: i64) -> Option<usize> {
        let is_due = |job: &ModelJob| {
            !job.removed && matches!(job.now.status, Status::Waiting | Status::Failed) && job.now.due <= now
        };
        let due = self.jobs.iter_mut().enumerate().filter(|(_, job)| is_due(job));
        let expected = due.min_by_key(|(index, job)| (job.now.priority, job.now.due, *index));
        let first = self.f.store.due(&self.f.queue, at(now), 1).await.unwrap().jobs.pop();
        assert_eq!(first.as_ref().map(|job| job.id), expected.as_ref().map(|(_, job)| job.added.id));
        let (index, model) = expected?;
        self.attempts.push((index, self.f.claim(&first?, now).await));
        (model.now.status, model.now.attempts) = (Status::Active, model.now.attempts + 1);
        model.now.logged += 1;
        model.lease(now);
        Some(index)
    }

    async fn compare(&self, index: usize, now: i64) {
        let model = &self.jobs[index];
        let stored = self.f.store.job(&self.f.queue, model.added.id).await.unwrap();
        assert_eq!(stored.as_ref().map(|job| observed(job)), (!model.removed).then(|| model.now.clone()));
        assert!(stored.is_none_or(|job| job.log.len() == LOG_LIMIT.min(job.revision as usize)));

        let counts = self.f.store.counts(&self.f.queue, at(now)).await.unwrap();
        let count = |test: &dyn Fn(&Modelled) -> bool| {
            self.jobs.iter().filter(|job| !job.removed && test(&job.now)).count() as u64
        };
        for status in status::ALL {
            assert_eq!(
                counts.of(jobdeck_model::StatusFilter::Only(status)),
                count(&|job| job.status == status),
                "{status}"
            );
        }
        assert_eq!(counts.scheduled, count(&|job| job.status == Status::Waiting && job.due > now));
    }
}

/// Starts from an empty queue, and returns the statuses that its jobs end in.
async fn play_all(f: &Fixture, ops: Vec<(Op, i64)>, now: &Cell<i64>) -> Vec<Status> {
    f.store.clear(&f.queue).await.unwrap();
    let mut world = World { f, jobs: Vec::new(), attempts: Vec::new() };
    for (op, pause) in ops {
        // A store's time never goes back, so each run goes on from the last.
        now.set(now.get() + pause);
        if let Some(index) = world.play(op, now.get()).await {
            world.compare(index, now.get()).await;
        }
    }
    world.jobs.iter().map(|job| job.now.status).collect()
}

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` give other and more runs.
async fn random_operations_match_the_model(place: TestStore) {
    let f = Fixture { log_limit: LOG_LIMIT, ..Fixture::open(&place).await };
    let config =
        Config { cases: 6, rng_seed: RngSeed::Fixed(7), max_shrink_time: 120_000, ..Config::default() };
    let mut runner = TestRunner::new(proptest::test_runner::contextualize_config(Config {
        failure_persistence: None,
        ..config
    }));
    let (now, ends) = (Cell::new(0), RefCell::new(HashSet::new()));
    let played = runner.run(&prop::collection::vec((op(), 1..15i64), 0..600), |ops| {
        let runtime = tokio::runtime::Handle::current();
        let statuses = tokio::task::block_in_place(|| runtime.block_on(play_all(&f, ops, &now)));
        ends.borrow_mut().extend(statuses);
        Ok(())
    });
    played.unwrap_or_else(|shrunk| panic!("{shrunk}"));
    for status in [Status::Completed, Status::Terminated, Status::Cancelled, Status::Active] {
        assert!(ends.borrow().contains(&status), "no job ended as {status}");
    }
}
