//! Random operations on workflows, and on jobs with predecessors, groups, debounce keys and jobs of their own to add,
//! against a plain model that shares no code with the engine. A failure is shrunk to the shortest run that still fails.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use jobdeck::{JobId, Jobdeck, NewJob, NewWorkflow, OnDuplicate, Queue, QueueOptions, RunIf, Status};
use jobdeck_model::RoutedJob;
use jobdeck_model::api::{ClaimRequest, CompleteReport, FailReport, HeartbeatReport, SnoozeReport};
use jobdeck_testkit::{TestStore, on_both_stores};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::*;

on_both_stores!(random_links_groups_and_debounces_match_the_model);

/// A number names a job by counting back from the latest of those that the operation suits.
#[derive(Debug, Clone)]
enum Op {
    Add(Links),
    AddWorkflow(Vec<Links>),
    CancelWorkflow(usize),
    RetryWorkflow(usize),
    Debounce,
    Claim,
    /// With how many jobs the attempt adds.
    Complete(usize, usize),
    Fail(usize),
    Snooze(usize),
    Cancel(usize),
    Retry(usize),
    Remove(usize),
}

#[derive(Debug, Clone)]
struct Links {
    after: Vec<usize>,
    takes_any_end: bool,
    group: Option<u8>,
}

impl Links {
    fn put_on(&self, job: NewJob) -> NewJob {
        job.group(self.group.map(|group| group.to_string()).unwrap_or_default())
            .run_if(if self.takes_any_end { RunIf::Finished } else { RunIf::Completed })
    }
}

fn links() -> impl Strategy<Value = Links> {
    (prop::collection::vec(0..5usize, 0..3), prop::bool::weighted(0.25), prop::option::of(0..2u8))
        .prop_map(|(after, takes_any_end, group)| Links { after, takes_any_end, group })
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        4 => links().prop_map(Op::Add),
        1 => prop::collection::vec(links(), 2..6).prop_map(Op::AddWorkflow),
        1 => (0..2usize).prop_map(Op::CancelWorkflow),
        1 => (0..2usize).prop_map(Op::RetryWorkflow),
        2 => Just(Op::Debounce),
        8 => Just(Op::Claim),
        4 => (0..2usize, prop::sample::select(&[0, 0, 0, 1, 2][..])).prop_map(|(back, added)| Op::Complete(back, added)),
        3 => (0..2usize).prop_map(Op::Fail),
        1 => (0..2usize).prop_map(Op::Snooze),
        1 => (0..5usize).prop_map(Op::Cancel),
        2 => (0..5usize).prop_map(Op::Retry),
        1 => (0..6usize).prop_map(Op::Remove),
    ]
}

#[derive(Debug)]
struct Modelled {
    id: JobId,
    status: Status,
    is_removed: bool,
    after: Vec<usize>,
    /// By its latest successful attempt.
    added: Vec<usize>,
    takes_any_end: bool,
    group: Option<u8>,
    is_keyed: bool,
    payload: usize,
    has_retry_left: bool,
    is_cancelled_by_another: bool,
    /// The steps at which it last ended, and was last retried.
    ended: usize,
    retried: usize,
    attempt: String,
}

#[derive(Default)]
struct World {
    jobs: Vec<Modelled>,
    /// Each with the places of its jobs.
    workflows: Vec<(JobId, Vec<usize>)>,
    step: usize,
}

impl World {
    fn nth(&self, back: usize, suits: impl Fn(&Modelled) -> bool) -> Option<usize> {
        (0..self.jobs.len()).rev().filter(|at| !self.jobs[*at].is_removed && suits(&self.jobs[*at])).nth(back)
    }

    /// Counts back among the workflows that have any job which suits, and gives those jobs.
    fn nth_workflow(&self, back: usize, suits: impl Fn(Status) -> bool) -> Option<(JobId, Vec<usize>)> {
        let suits = |at: &usize| !self.jobs[*at].is_removed && suits(self.jobs[*at].status);
        let all = self
            .workflows
            .iter()
            .rev()
            .map(|(id, jobs)| (*id, Vec::from_iter(jobs.iter().copied().filter(suits))));
        all.filter(|(_, jobs)| !jobs.is_empty()).nth(back)
    }

    /// `retried` is the step up to which it overlooks its predecessors' failures.
    fn retry(&mut self, at: usize, retried: usize) {
        let job = &mut self.jobs[at];
        job.status = if job.after.is_empty() { Status::Waiting } else { Status::Blocked };
        (job.has_retry_left, job.is_cancelled_by_another, job.retried) = (true, false, retried);
    }

    fn push(&mut self, id: JobId, after: Vec<usize>, takes_any_end: bool, group: Option<u8>, is_keyed: bool) {
        let (status, payload) = (if after.is_empty() { Status::Waiting } else { Status::Blocked }, self.step);
        let (is_removed, has_retry_left, is_cancelled_by_another, attempt) =
            (false, true, false, String::new());
        self.jobs.push(Modelled {
            id,
            status,
            is_removed,
            after,
            added: Vec::new(),
            takes_any_end,
            group,
            is_keyed,
            payload,
            has_retry_left,
            is_cancelled_by_another,
            ended: 0,
            retried: 0,
            attempt,
        });
    }

    fn set(&mut self, at: usize, status: Status) {
        (self.jobs[at].status, self.jobs[at].ended) = (status, self.step);
    }

    /// These jobs, and any that the completed ones among them added.
    fn with_added(&self, jobs: &[usize]) -> Vec<&Modelled> {
        let each = jobs.iter().map(|at| &self.jobs[*at]).flat_map(|job| {
            let added =
                if job.status == Status::Completed { self.with_added(&job.added) } else { Vec::new() };
            added.into_iter().chain([job])
        });
        each.collect()
    }

    /// Named predecessors come earlier in the list, and added ones wait for nothing. So one pass settles every job, but
    /// for a holder that a follow-up ends.
    fn settle(&mut self) {
        for at in 0..self.jobs.len() {
            let job = &self.jobs[at];
            if job.is_removed || !(job.status == Status::Blocked || job.is_cancelled_by_another) {
                continue;
            }
            if job.is_keyed
                && self.jobs[job.after[0]].status == Status::Failed
                && !self.jobs[job.after[0]].is_removed
            {
                self.set(job.after[0], Status::Terminated);
                return self.settle();
            }
            let before = || self.with_added(&job.after).into_iter();
            let is_over = |other: &Modelled| other.is_removed || other.status.is_finished();
            let is_met =
                |other: &Modelled| other.status == Status::Completed || (job.takes_any_end && is_over(other));
            let breaks = |other: &&Modelled| {
                is_over(other) && !is_met(other) && (other.is_removed || other.ended > job.retried)
            };
            let is_broken = before().any(|other| breaks(&other));
            // A retried job that is at once cancelled again has blocked its dependants in between.
            let ends_anew = is_broken && before().filter(breaks).all(|other| other.ended == self.step);
            let status = if is_broken {
                Status::Cancelled
            } else if before().all(is_met) {
                Status::Waiting
            } else {
                Status::Blocked
            };
            if status != job.status || ends_anew {
                self.set(at, status);
            }
            self.jobs[at].is_cancelled_by_another = is_broken;
        }
    }

    fn may_start(&self, job: &Modelled) -> bool {
        let is_full = job.group.is_some()
            && self.nth(0, |other| other.status == Status::Active && other.group == job.group).is_some();
        !job.is_removed && job.status.is_pending() && !is_full
    }

    async fn play(&mut self, client: &Jobdeck, queue: &Queue, op: Op) -> Option<()> {
        let new = NewJob::new(&self.step).unwrap().retry_max(1);
        let active = |back| {
            self.nth(back, |job| job.status == Status::Active)
                .map(|at| (at, HeartbeatReport { attempt: self.jobs[at].attempt.clone() }))
        };
        let report = async |id, report| queue.remote_workers().report(id, report).await.unwrap();
        match op {
            Op::Add(links) => {
                let after = Vec::from_iter(links.after.iter().filter_map(|back| self.nth(*back, |_| true)));
                let id = add(queue, links.put_on(new.after(after.iter().map(|at| self.jobs[*at].id)))).await;
                self.push(id, after, links.takes_any_end, links.group, false);
            }
            Op::AddWorkflow(steps) => {
                let (first, mut workflow) = (self.jobs.len(), NewWorkflow::new());
                let after = |step: usize| {
                    let earlier = steps[step].after.iter().filter_map(|back| step.checked_sub(back % 3 + 1));
                    BTreeSet::from_iter(earlier.map(|earlier| first + earlier))
                };
                for (step, links) in steps.iter().enumerate() {
                    let keys = Vec::from_iter(after(step).iter().map(usize::to_string));
                    let job = links.put_on(new.clone().after(keys.iter().map(String::as_str)));
                    workflow = workflow.job((first + step).to_string(), "jobs", job).unwrap();
                }
                let added = client.workflows().add(workflow).await.unwrap();
                for (step, links) in steps.iter().enumerate() {
                    self.push(
                        added.jobs[step].id,
                        Vec::from_iter(after(step)),
                        links.takes_any_end,
                        links.group,
                        false,
                    );
                }
                self.workflows.push((added.id, Vec::from_iter(first..self.jobs.len())));
            }
            Op::CancelWorkflow(back) => {
                let (id, unfinished) = self.nth_workflow(back, |status| !status.is_finished())?;
                client.workflows().cancel(id, None).await.unwrap();
                unfinished.into_iter().for_each(|at| self.set(at, Status::Cancelled));
            }
            Op::RetryWorkflow(back) => {
                let has_failed =
                    |status| matches!(status, Status::Failed | Status::Terminated | Status::Cancelled);
                let (id, failed) = self.nth_workflow(back, has_failed)?;
                client.workflows().retry(id).await.unwrap();
                failed.into_iter().for_each(|at| self.retry(at, 0));
            }
            Op::Debounce => {
                let id = add(queue, new.unique_key("key").on_duplicate(OnDuplicate::Replace)).await;
                match self.nth(0, |job| job.is_keyed && !job.status.is_finished()) {
                    Some(at) if self.jobs[at].status != Status::Active => {
                        let holder = &mut self.jobs[at];
                        assert_eq!(id, holder.id);
                        (holder.payload, holder.has_retry_left) = (self.step, true);
                        holder.status =
                            if holder.status == Status::Blocked { Status::Blocked } else { Status::Waiting };
                    }
                    running => self.push(id, Vec::from_iter(running), true, None, true),
                }
            }
            Op::Claim => {
                let delivery = queue
                    .remote_workers()
                    .claim(&ClaimRequest { worker: "w".into(), count: None, wait: None })
                    .await
                    .unwrap();
                let claimed = delivery
                    .jobs()
                    .first()
                    .map(|job| (job.state.id, job.attempt.clone(), job.payload.to::<usize>().unwrap()));
                delivery.delivered();
                assert_eq!(claimed.is_some(), self.jobs.iter().any(|job| self.may_start(job)));
                let (id, attempt, payload) = claimed?;
                let at = self.nth(0, |job| job.id == id).unwrap();
                assert!(self.may_start(&self.jobs[at]) && self.jobs[at].payload == payload);
                (self.jobs[at].status, self.jobs[at].attempt) = (Status::Active, attempt);
            }
            Op::Complete(back, count) => {
                let (at, of) = active(back)?;
                let add = Some(vec![RoutedJob { queue: None, job: new }; count]);
                report(self.jobs[at].id, CompleteReport { result: None, add, of }.into()).await;
                self.set(at, Status::Completed);
                let added = Vec::from_iter(self.jobs.len()..self.jobs.len() + count);
                let stored = queue.get(self.jobs[at].id).await.unwrap().unwrap();
                assert_eq!(stored.details.added.len(), count);
                stored.details.added.iter().for_each(|job| self.push(job.id, Vec::new(), false, None, false));
                let workflow = self.workflows.iter_mut().find(|(_, jobs)| jobs.contains(&at));
                workflow.into_iter().for_each(|(_, jobs)| jobs.extend(&added));
                self.jobs[at].added = added;
            }
            Op::Fail(back) => {
                let (at, of) = active(back)?;
                report(
                    self.jobs[at].id,
                    FailReport { error: None, stack: None, retry_after: None, of }.into(),
                )
                .await;
                let had_retry = std::mem::take(&mut self.jobs[at].has_retry_left);
                self.set(at, if had_retry { Status::Failed } else { Status::Terminated });
            }
            Op::Snooze(back) => {
                let (at, of) = active(back)?;
                report(self.jobs[at].id, SnoozeReport { delay: ms(0), of }.into()).await;
                self.set(at, Status::Waiting);
            }
            Op::Cancel(back) => {
                let at = self.nth(back, |job| !job.status.is_finished())?;
                queue.cancel(self.jobs[at].id, None).await.unwrap();
                self.set(at, Status::Cancelled);
            }
            Op::Retry(back) => {
                let at = self.nth(back, |job| job.status.is_finished() && !job.is_keyed)?;
                // Times are in whole milliseconds, and the rules compare the retry's with the ends around it.
                tokio::time::sleep(ms(2)).await;
                queue.retry(self.jobs[at].id, None).await.unwrap();
                self.retry(at, self.step);
                tokio::time::sleep(ms(2)).await;
            }
            Op::Remove(back) => {
                // What such a removal means depends on when a dependant last looked, which the model does not know.
                let is_added =
                    |id: JobId| self.jobs.iter().flat_map(|job| &job.added).any(|at| self.jobs[*at].id == id);
                let at = self.nth(back, |job| job.added.is_empty() && !is_added(job.id))?;
                queue.remove(self.jobs[at].id).await.unwrap();
                self.jobs[at].is_removed = true;
            }
        }
        Some(())
    }
}

/// Starts from an empty queue, and returns every status that was met.
async fn play_all(client: &Jobdeck, queue: &Queue, ops: Vec<Op>) -> HashSet<Status> {
    queue.reset().await.unwrap();
    let (mut world, mut met) = (World::default(), HashSet::new());
    for op in ops {
        world.step += 1;
        if world.play(client, queue, op.clone()).await.is_none() {
            continue;
        }
        world.settle();
        let ids: Vec<JobId> = world.jobs.iter().map(|job| job.id).collect();
        let stored = queue.context().store().states(queue.name(), &ids).await.unwrap();
        for job in world.jobs.iter().filter(|job| !job.is_removed) {
            let status = stored.iter().find(|stored| stored.id == job.id).map(|stored| stored.status);
            assert_eq!(status, Some(job.status), "{job:?} after step {}, {op:?}", world.step);
            met.insert(job.status);
        }
    }
    met
}

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` give other and more runs.
async fn random_links_groups_and_debounces_match_the_model(store: TestStore) {
    let client = connect(&store).await;
    let queue = client.queue_with("jobs", QueueOptions::new().group_concurrency(Some(1))).await.unwrap();
    let cases = if store.is_sqlite() { 20 } else { 5 };
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        max_shrink_time: 30_000,
        failure_persistence: None,
        ..Config::default()
    };
    let met = RefCell::new(HashSet::new());
    let played = TestRunner::new(proptest::test_runner::contextualize_config(config)).run(
        &prop::collection::vec(op(), 0..150),
        |ops| {
            let runtime = tokio::runtime::Handle::current();
            let statuses = tokio::task::block_in_place(|| runtime.block_on(play_all(&client, &queue, ops)));
            met.borrow_mut().extend(statuses);
            Ok(())
        },
    );
    played.unwrap_or_else(|shrunk| panic!("{shrunk}"));
    assert_eq!(met.into_inner().len(), jobdeck_model::status::ALL.len());
}
