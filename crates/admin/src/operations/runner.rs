//! Carries out one operation, a step of jobs at a time, at the rate that its terms allow.
//!
//! Any process may start a runner, but only the one that holds the operation's lease can save progress. A runner that
//! stalls and loses its lease therefore cannot count a step twice. A step's jobs are changed before its progress is
//! saved, so a runner that takes over a lapsed lease treats the next step's jobs as possibly changed already.

use std::time::Duration;

use jobdeck::Jobdeck;
use jobdeck::internals::{QueueContext, Reader, living_workers};
use jobdeck_model::{BulkAction, ErrorKind, JobId, OperationState, Result, time};
use tokio::time::{Instant, sleep_until};

use super::chosen::Chosen;
use super::outcomes::{Outcomes, Retried};
use super::stored::{FollowUp, Stored, change};
use super::{chosen, follow_up, step};
use crate::node_notices;

const LEASE: Duration = Duration::from_secs(6);
/// A waiting runner checks this often for outcomes and for a request to stop.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const COUNT_EVERY: Duration = Duration::from_secs(1);
const MOST_PER_STEP: usize = 250;
const STEPS_PER_SECOND: f64 = 5.0;
const FIRST_JOBS: usize = 10;
/// A retry waits for outcomes after this many jobs. Otherwise it could finish before any job had failed again.
const PROBATION_JOBS: usize = 50;
/// A worker that sends no heartbeat is assumed to be there for this long after the runner starts or sees an outcome.
const STARTS_WITHIN: Duration = Duration::from_secs(15);

/// Runs the operation, or returns at once if another runner holds its lease. If the store becomes unavailable, the
/// lease lapses and a server takes the operation over later. Any other error halts the operation.
pub(super) async fn run(client: Jobdeck, id: JobId) {
    let Err(error) = claim_and_run(&client, id).await else { return };
    tracing::warn!(operation = %id, %error, "an operation could not go on");
    if error.kind() != ErrorKind::Unavailable {
        let halt = |stored: &mut Stored| {
            // It may have been finished or stopped meanwhile, by another runner or by an operator.
            if stored.operation.state == OperationState::Running {
                stored.end(
                    OperationState::Halted,
                    Some(format!("It could not go on: {error}.")),
                    client.now(),
                );
            }
            Ok(())
        };
        // If this fails too, the next runner meets the same error.
        let _ = change(client.kv(), id, halt).await;
    }
}

async fn claim_and_run(client: &Jobdeck, id: JobId) -> Result<()> {
    let runner = JobId::random();
    let claim = |stored: &mut Stored| {
        let is_own = stored.lease.is_some_and(|(holder, _)| holder == runner);
        if stored.operation.state != OperationState::Running || !(stored.is_free(client.now()) || is_own) {
            return Ok(None);
        }
        let was_cut_short = stored.lease.replace((runner, time::after(client.now(), LEASE))).is_some();
        Ok(Some((stored.clone(), was_cut_short)))
    };
    let Some((stored, was_cut_short)) = change(client.kv(), id, claim).await? else { return Ok(()) };
    Runner {
        queue: client.existing_queue(&stored.operation.queue).await?.context().clone(),
        id: runner,
        doubted_until: if was_cut_short { stored.position + MOST_PER_STEP as u64 } else { 0 },
        upcoming: Vec::new(),
        outcomes: Outcomes::new(),
        taken: 0,
        next_step: Instant::now(),
        waits_for_resume: false,
        stored,
    }
    .run()
    .await
}

struct Runner {
    queue: QueueContext,
    id: JobId,
    /// The operation as it was last saved.
    stored: Stored,
    /// An earlier runner may have changed the jobs before this position without counting them.
    doubted_until: u64,
    upcoming: Vec<Chosen>,
    outcomes: Outcomes,
    taken: usize,
    next_step: Instant,
    waits_for_resume: bool,
}

impl Runner {
    async fn run(mut self) -> Result<()> {
        let mut counted_at = Instant::now();
        loop {
            let (began, mut taken, mut done) = (Instant::now(), 0, Vec::new());
            if self.may_halt() {
                self.outcomes.look(&self.queue).await?;
            }
            let may_step = began >= self.next_step && self.objection().is_none();
            let room = if may_step { self.room().await? } else { 0 };
            if room > 0 {
                let jobs = self.next_jobs(room).await?;
                done =
                    step::take(&self.queue, &self.stored, &jobs, self.stored.position < self.doubted_until)
                        .await?;
                self.outcomes.watch(&done);
                taken = jobs.len();
                if self.stored.operation.action == BulkAction::Retry && taken > 0 {
                    follow_up::note_step(self.queue.store().kv(), &self.stored, taken as u64, &done).await?;
                }
                self.taken += taken;
                // The pause counts from when this step was due, so that the rate holds. That time is never taken as
                // more than `LOOK_EVERY` ago, so that a hold-up is not followed by a burst.
                self.next_step =
                    self.next_step.max(began - LOOK_EVERY) + self.stored.operation.terms.pause_after(taken);
            }
            // The runner counts outcomes itself, because there may be no server to do it, and because an operation that
            // halts must show the failures that halted it.
            if self.objection().is_some() || counted_at.elapsed() >= COUNT_EVERY {
                follow_up::count(&self.queue, self.stored.clone()).await?;
                counted_at = Instant::now();
            }
            if !self.save(taken as u64, &done).await? {
                break;
            }
            let look_at = Instant::now() + LOOK_EVERY;
            sleep_until(if taken == 0 && self.next_step <= began {
                look_at
            } else {
                self.next_step.min(look_at)
            })
            .await;
        }
        if self.stored.operation.state == OperationState::Finished {
            chosen::forget(self.queue.store().kv(), self.stored.operation.id).await?;
        }
        Ok(())
    }

    fn may_halt(&self) -> bool {
        let operation = &self.stored.operation;
        operation.action == BulkAction::Retry && operation.terms.halt_on_failures != Some(false)
    }

    fn objection(&self) -> Option<String> {
        self.outcomes.objection().filter(|_| self.may_halt())
    }

    /// How many jobs the next step may take. A retry that ran ahead of its workers could no longer halt, and in a
    /// paused queue its jobs would all start at once on the resume, whatever its rate.
    async fn room(&mut self) -> Result<usize> {
        let (queue, operation) = (&self.queue, &self.stored.operation);
        let is_due_later = operation.terms.date_enable.is_some_and(|due| due > queue.store().now());
        self.waits_for_resume = false;
        if operation.action != BulkAction::Retry || is_due_later {
            return Ok(MOST_PER_STEP);
        }
        let room = match (self.may_halt(), PROBATION_JOBS.saturating_sub(self.taken)) {
            (false, _) => MOST_PER_STEP,
            (true, 0) if self.outcomes.is_awaited() => 0,
            (true, 0) => self.outcomes.room(),
            (true, first_jobs) => first_jobs,
        };
        if queue.store().settings(queue.name()).await?.pause_at(queue.store().now()).is_some() {
            self.waits_for_resume = room == 0 || operation.terms.per_second.is_some();
            return Ok(if self.waits_for_resume { 0 } else { room });
        }
        // With nobody to run the jobs, no outcome will come.
        Ok(if room == 0 && !self.has_worker().await? { MOST_PER_STEP } else { room })
    }

    async fn has_worker(&self) -> Result<bool> {
        let queue = &self.queue;
        Ok(!living_workers(queue).await?.is_empty()
            || Reader { queue }.has_active_jobs().await?
            || (self.outcomes.last_heard.elapsed() < STARTS_WITHIN
                && node_notices::last_seen(queue).await?.is_some()))
    }

    async fn next_jobs(&mut self, room: usize) -> Result<Vec<Chosen>> {
        let Stored { operation, position, stop_at, .. } = &self.stored;
        if self.upcoming.is_empty() {
            self.upcoming = chosen::from(self.queue.store().kv(), operation.id, *position).await?;
        }
        let limits = [
            operation.terms.per_second.map(|rate| (rate / STEPS_PER_SECOND).ceil() as usize),
            stop_at.map(|last| last.saturating_sub(operation.done) as usize),
        ];
        let count =
            limits.into_iter().flatten().fold(self.upcoming.len().min(MOST_PER_STEP).min(room), usize::min);
        Ok(self.upcoming.drain(..count).collect())
    }

    /// Saves a step's progress and renews the lease. Returns false if the runner must end, because the operation is no
    /// longer running or the runner has lost the lease.
    async fn save(&mut self, taken: u64, done: &[Retried]) -> Result<bool> {
        let (now, from, objection) = (self.queue.store().now(), self.stored.position, self.objection());
        let save = |stored: &mut Stored| {
            if stored.lease.is_none_or(|(holder, _)| holder != self.id) {
                return Ok(None);
            }
            let operation = &mut stored.operation;
            if stored.position == from {
                stored.position += taken;
                operation.done += done.len() as u64;
                operation.skipped += taken - done.len() as u64;
                if operation.action == BulkAction::Retry {
                    operation.pending += done.len() as u64;
                    stored.follow_up.get_or_insert_with(|| FollowUp::starting_at(from));
                }
                let room = FIRST_JOBS.saturating_sub(operation.first_jobs.len());
                operation.first_jobs.extend(done.iter().map(|(id, _)| *id).take(room));
            }
            if operation.left() == 0 {
                stored.end(OperationState::Finished, None, now);
            } else if operation.state == OperationState::Running {
                if stored.stop_at.is_some_and(|last| operation.done >= last) {
                    let cause = format!("It has tried {}.", operation.terms.try_first.unwrap_or_default());
                    stored.end(OperationState::Stopped, Some(cause), now);
                } else if objection.is_some() {
                    stored.end(OperationState::Halted, objection.clone(), now);
                } else {
                    operation.cause =
                        self.waits_for_resume.then(|| "It waits for the queue to be resumed.".to_owned());
                }
            }
            stored.lease = (stored.operation.state == OperationState::Running)
                .then(|| (self.id, time::after(now, LEASE)));
            Ok(Some(stored.clone()))
        };
        let Some(saved) = change(self.queue.store().kv(), self.stored.operation.id, save).await? else {
            return Ok(false);
        };
        // The operation was stopped and resumed at another rate since the last save, so the old pause is void.
        if saved.operation.terms.per_second != self.stored.operation.terms.per_second {
            self.next_step = Instant::now();
        }
        self.stored = saved;
        Ok(self.stored.lease.is_some())
    }
}
