//! A worker's main loop: it reads the feed, claims for its free slots, and stops attempts that have lost their job.
//!
//! One task does all of this, so feed events and claims are seen in one order and need no lock. The feed can run behind
//! the worker's own writes, though: an event may show a job as waiting that has since been claimed here. So an event
//! never stops a handler by itself. It marks the job as suspect, and the store has the last word.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use jobdeck_model::{
    AttemptId, ErrorKind, Event, JobEvent, JobId, JobState, QueueSettings, Result, Time, WorkerEvent, time,
};
use jobdeck_store::background::unless_it_panics;
use jobdeck_store::{ClaimTerms, Events, retry};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::attempt::{Running, StopCause};
use super::completer::Completer;
use super::executor::Executor;
use super::fetcher::Fetcher;
use super::handler::Handler;
use super::heartbeat;
use super::slots::Slots;
use super::state::WorkerState;
use crate::claim::{self, Claimant, Claimed};
use crate::context::QueueContext;
use crate::dispatch::Entry;
use crate::groups::Turns;
use crate::handover::{Handed, Offer};

/// The most events that one turn reads, so that a flood of them cannot keep the loop from claiming.
const EVENTS_PER_TURN: usize = 10_000;
const MOST_PER_CLAIM: usize = 1000;
const LONGEST_WAIT_AFTER_ERROR: Duration = Duration::from_secs(1);

/// Returns once the worker has a heartbeat and follows the feed.
///
/// An `async fn` is compiled in the crate that polls it. The box keeps the loop in this crate, so that it is optimised
/// even where the program around it is not.
pub(super) fn start(worker: Arc<WorkerState>, handler: Handler) -> BoxFuture<'static, Result<()>> {
    Box::pin(spawn(worker, handler))
}

async fn spawn(worker: Arc<WorkerState>, handler: Handler) -> Result<()> {
    // A worker that fails to start counts as stopped too, or whoever is stopping it would wait for ever.
    let stopped = worker.stopped.clone().drop_guard();
    let (mut events, done) = (worker.queue.events().await, CancellationToken::new());
    let heartbeat = heartbeat::start(worker.clone(), done.clone()).await?;
    let mut main_loop = MainLoop::new(worker.clone(), handler);
    worker.announce(WorkerEvent::Started);
    tokio::spawn(async move {
        let _stopped = stopped;
        while unless_it_panics("a worker", main_loop.run(&mut events)).await.is_none() {
            main_loop.on_event(Event::Resync);
        }
        drop((main_loop, events));
        done.cancel();
        // The task has no result, and does not panic.
        let _ = heartbeat.await;
        worker.announce(WorkerEvent::Stopped);
    });
    Ok(())
}

struct MainLoop {
    worker: Arc<WorkerState>,
    executor: Arc<Executor>,
    fetcher: Fetcher,
    /// It takes the fetcher's place for good, once the queue is seen to have groups or a limit on its active jobs.
    turns: Option<Turns>,
    slots: Arc<Slots>,
    /// Each attempt has a task here until its outcome is recorded.
    tasks: JoinSet<Arc<Running>>,
    /// Each job's latest attempt here.
    attempts: HashMap<JobId, Arc<Running>>,
    /// Jobs that, going by the feed, their attempt may have lost. The store is asked before a handler is stopped.
    suspects: HashSet<JobId>,
    /// The queue's settings, for their pause. `None` when they must be read again.
    settings: Option<Arc<QueueSettings>>,
    /// During a pause the settings are read again at this time, in case the feed misses the resume.
    reread_settings_at: Option<Time>,
    /// The rate limit allows nothing before this.
    limited_until: Option<Time>,
    /// Whether another worker has been seen to claim from the queue.
    has_rivals: bool,
    is_idle: bool,
    /// Whether the last turn had a free slot and found no job for it.
    has_room: bool,
    /// Blocked jobs from the handover, which the next turn claims if it finds no other job.
    offer: Option<Offer>,
}

impl MainLoop {
    fn new(worker: Arc<WorkerState>, handler: Handler) -> Self {
        let completer = Completer::start(worker.queue.clone());
        Self {
            executor: Arc::new(Executor { worker: worker.clone(), handler, completer }),
            fetcher: Fetcher::new(worker.queue.clone()),
            turns: None,
            worker,
            slots: Arc::default(),
            tasks: JoinSet::new(),
            attempts: HashMap::new(),
            suspects: HashSet::new(),
            settings: None,
            reread_settings_at: None,
            limited_until: None,
            has_rivals: false,
            is_idle: true,
            has_room: false,
            offer: None,
        }
    }

    fn now(&self) -> Time {
        self.worker.queue.store().now()
    }

    /// Returns once the worker has been asked to stop, and every outcome is recorded.
    async fn run(&mut self, events: &mut Events) {
        let (mut controls, mut settings) =
            (self.worker.controls.subscribe(), self.worker.queue.settings_changes());
        let mut waits = retry::waits(LONGEST_WAIT_AFTER_ERROR);
        let mut retry_at: Option<Instant> = None;
        loop {
            for event in std::iter::from_fn(|| events.try_next()).take(EVENTS_PER_TURN) {
                self.on_event(event);
            }
            while let Some(finished) = self.tasks.try_join_next() {
                self.on_finished(finished.ok());
            }
            self.turns.iter_mut().for_each(Turns::catch_up);
            if settings.borrow_and_update().groups.version
                != self.settings.as_ref().map_or(0, |known| known.groups.version)
            {
                self.settings = None;
            }
            self.count_running();
            let drain_until = controls.borrow_and_update().drain_until;
            if drain_until.is_some() && self.tasks.is_empty() {
                return;
            }
            let drain_until = drain_until.filter(|until| self.drain(*until));

            let mut wake_at = retry_at.filter(|at| Instant::now() < *at);
            if wake_at.is_none() {
                match self.turn().await {
                    Ok(next) => {
                        (wake_at, retry_at) = (next.map(|at| self.instant_of(at)), None);
                        waits = retry::waits(LONGEST_WAIT_AFTER_ERROR);
                    }
                    Err(error) => {
                        if retry_at.is_none() {
                            self.worker.queue.report("claim jobs, and will keep trying", error);
                        }
                        self.fetcher.reload_next();
                        retry_at = waits.next().map(|wait| Instant::now() + wait);
                        wake_at = retry_at;
                    }
                }
            }
            let wake_at = wake_at.into_iter().chain(drain_until).min();
            if wake_at.is_some_and(|at| at <= Instant::now()) {
                continue;
            }
            let handed_over =
                OptionFuture::from(self.has_room.then(|| self.worker.queue.shared.handover.wait()));
            tokio::select! {
                biased;
                Some(Ok(handed)) = handed_over => self.on_handed(handed),
                Some(event) = events.next() => self.on_event(event),
                Some(finished) = self.tasks.join_next() => self.on_finished(finished.ok()),
                // Waking ends the wait for a handover, and one may follow the outcome. So a worker with room sleeps on.
                () = self.slots.freed(), if !self.has_room => {}
                _ = controls.changed() => {}
                _ = settings.changed() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
    }

    /// Converts a store time to an instant, at most a minute ahead, since the store's clock may be set in the meantime.
    fn instant_of(&self, time: Time) -> Instant {
        Instant::now() + time::between(self.now(), time).min(Duration::from_secs(60))
    }

    /// Returns whether the drain has time left. If it has none, the running attempts are told to stop.
    fn drain(&self, until: Instant) -> bool {
        let has_time = Instant::now() < until;
        if !has_time {
            self.attempts.values().for_each(|running| running.tell_to_stop(StopCause::Shutdown));
        }
        has_time
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Job(event, job) => {
                self.has_rivals |= event == JobEvent::Active && job.worker.as_ref() != Some(&self.worker.id);
                if let Some(running) = self.attempts.get(&job.id) {
                    let is_from_before_claim =
                        job.date_created == running.job.date_created && job.revision < running.job.revision;
                    if !is_from_before_claim && has_lost(running, Some(&job)) {
                        self.suspects.insert(job.id);
                    }
                }
                self.fetcher.notice(&job, self.now());
            }
            Event::Removed(id) => {
                self.suspects.extend(self.attempts.contains_key(&id).then_some(id));
                self.fetcher.withdraw(id);
            }
            Event::Paused | Event::Resumed => self.settings = None,
            Event::Resync => {
                self.settings = None;
                self.suspects.extend(self.attempts.keys());
                self.fetcher.reload_next();
            }
            _ => {}
        }
    }

    fn on_handed(&mut self, handed: Handed) {
        match handed {
            Handed::Due(jobs) => jobs.iter().for_each(|job| self.fetcher.notice(job, job.date_enable)),
            Handed::Offer(offer) => self.offer = Some(offer),
        }
    }

    fn on_finished(&mut self, finished: Option<Arc<Running>>) {
        if let Some(finished) = finished
            && self.attempts.get(&finished.job.id).is_some_and(|latest| Arc::ptr_eq(latest, &finished))
        {
            self.attempts.remove(&finished.job.id);
        }
    }

    /// Publishes the number of running jobs. It never exceeds the slots, and is 0 only once every outcome is recorded.
    fn count_running(&self) {
        self.worker.running.send_replace(self.slots.in_use().max(self.tasks.len().min(1)));
    }

    /// Stops lost attempts and claims for the free slots. Returns when to take the next turn if the feed stays silent.
    async fn turn(&mut self) -> Result<Option<Time>> {
        self.has_room = false;
        let offer: Option<Offer> = self.offer.take();
        self.stop_lost_attempts().await?;
        let worker = self.worker.clone();
        let _claiming = worker.claiming.lock().await;
        // The copy ends the borrow. A second borrow during it would deadlock with a thread that changes the controls.
        let controls = *worker.controls.borrow();
        let free = worker.slots().saturating_sub(self.slots.in_use());
        // RethinkDB does more in a few large writes than in many that overlap. So the claim is put off if outcomes are about
        // to free many more slots, which wakes the loop.
        if free == 0 || (!worker.queue.store().keeps_write_order() && self.slots.will_double(free)) {
            return Ok(None);
        }
        self.slots.set_wanted(false);
        if controls.paused || controls.drain_until.is_some() {
            return Ok(None);
        }
        let settings = match self.settings.clone() {
            Some(known) if self.reread_settings_at.is_none_or(|at| self.now() < at) => known,
            _ => self.read_settings().await?,
        };
        let now = self.now();
        if let Some(pause) = settings.pause_at(now) {
            return Ok(pause.until.into_iter().chain(self.reread_settings_at).min());
        }
        if self.turns.is_some() || settings.groups.needs_turns() {
            return self.claim_in_turns(free, &settings).await;
        }
        if let Some(until) = self.limited_until.filter(|until| now < *until) {
            return Ok(Some(until));
        }
        let entries = self.fetcher.take(free.min(MOST_PER_CLAIM)).await?;
        if let Some(offer) = offer.filter(|offer| entries.is_empty() && offer.jobs.len() <= free) {
            let claimed =
                claim::claim_offer(&worker.queue, &worker.id, offer, &ClaimTerms::of(&settings)).await?;
            self.execute_all(claimed);
            return Ok(Some(now));
        }
        if entries.iter().any(|entry| entry.0.details.group.is_some()) {
            let settings = self.read_settings().await?;
            return self.claim_in_turns(free, &settings).await;
        }
        if entries.is_empty() {
            self.has_room = true;
            self.note_no_work();
            return Ok(self.fetcher.wake_at());
        }
        self.claim(entries, &settings).await.map(|()| Some(now))
    }

    fn note_no_work(&mut self) {
        if self.tasks.is_empty() && !std::mem::replace(&mut self.is_idle, true) {
            self.worker.announce(WorkerEvent::Idle);
        }
    }

    async fn claim_in_turns(&mut self, free: usize, settings: &QueueSettings) -> Result<Option<Time>> {
        let (worker, terms) = (self.worker.clone(), ClaimTerms::of(settings));
        if settings.pause_at(self.now()).is_some() {
            return Ok(Some(self.now()));
        }
        let turns = match self.turns.take() {
            Some(turns) => self.turns.insert(turns),
            None => {
                self.fetcher.reload_next();
                self.turns.insert(Turns::new(&worker.queue).await)
            }
        };
        let claimants = [Claimant { worker: &worker.id, count: free }];
        let claimed: Vec<Claimed> =
            turns.claim(&worker.queue, &claimants, settings, None).await?.won.pop().unwrap_or_default();
        let (now, has_claimed) = (worker.queue.store().now(), !claimed.is_empty());
        let wake_at = turns.wake_at(now);
        self.slots.set_wanted(has_claimed && wake_at == Some(now));
        self.execute_all(claimed);
        if ClaimTerms::of(&worker.queue.settings()) != terms {
            self.settings = None;
            return Ok(Some(now));
        }
        if !has_claimed && wake_at != Some(now) {
            self.note_no_work();
        }
        Ok(wake_at)
    }

    async fn read_settings(&mut self) -> Result<Arc<QueueSettings>> {
        let settings = self.worker.queue.read_settings().await?;
        let period = settings.pause.as_ref().and(self.worker.queue.connection().options.rescan_every);
        self.reread_settings_at = period.map(|period| time::after(self.now(), period));
        Ok(self.settings.insert(settings).clone())
    }

    async fn claim(&mut self, mut entries: Vec<Entry>, settings: &QueueSettings) -> Result<()> {
        let due: Vec<Arc<JobState>> = entries.iter().map(|entry| entry.0.clone()).collect();
        let claimants = [Claimant { worker: &self.worker.id, count: due.len() }];
        self.slots.set_wanted(!self.fetcher.is_exhausted());
        let terms = ClaimTerms::of(settings);
        let reading = self.fetcher.read_ahead(due.len());
        let mut claims = claim::claim(&self.worker.queue, &claimants, &due, &terms, None, None).await?;
        let claimed: Vec<Claimed> = claims.won.pop().unwrap_or_default();
        let (won, tried) = (claimed.len(), claims.tried);
        self.execute_all(claimed);
        // After an error, the next `take` reads again and reports it.
        if let Some(reading) = reading
            && let Ok(Ok(read)) = reading.await
        {
            self.fetcher.load_except(read, &entries).await;
        }
        if let Some(until) = claims.try_again_at(self.now()) {
            self.limited_until = Some(until);
            self.fetcher.give_back(entries.split_off(tried)).await;
        }
        if won == tried {
            self.fetcher.won_every_claim();
        } else if won == 0 && ClaimTerms::of(&*self.read_settings().await?) != terms {
            // The claims met a pause or a limit that the worker had not heard of, so the entries are still good.
            self.fetcher.give_back(entries).await;
        } else {
            self.fetcher.lost_a_claim(self.has_rivals);
        }
        Ok(())
    }

    /// The count is published before the claim ends, so that whoever has paused the worker sees these jobs running.
    fn execute_all(&mut self, claimed: Vec<Claimed>) {
        claimed.into_iter().for_each(|claimed| self.execute(claimed));
        self.count_running();
    }

    fn execute(&mut self, claimed: Claimed) {
        let running = Arc::new(Running::new(claimed.state, Some(self.worker.queue.clone())));
        let earlier = self.attempts.insert(running.job.id, running.clone());
        let (executor, slot) = (self.executor.clone(), self.slots.take());
        self.tasks.spawn(async move {
            // A job that is cancelled and retried at once must not run beside its own clean-up.
            if let Some(earlier) = earlier {
                earlier.tell_to_stop(StopCause::Lost);
                earlier.over.cancelled().await;
                running.restart_timeout();
            }
            executor.run(&running, claimed.payload, slot).await;
            running
        });
        self.is_idle = false;
    }

    async fn stop_lost_attempts(&mut self) -> Result<()> {
        self.suspects.retain(|id| self.attempts.get(id).is_some_and(|running| !running.over.is_cancelled()));
        if self.suspects.is_empty() {
            return Ok(());
        }
        let (queue, ids): (&QueueContext, Vec<JobId>) =
            (&self.worker.queue, self.suspects.iter().copied().collect());
        let jobs: HashMap<JobId, JobState> = match queue.store().states(queue.name(), &ids).await {
            Err(error) if error.kind() == ErrorKind::NotFound => HashMap::new(),
            jobs => jobs?.into_iter().map(|job| (job.id, job)).collect(),
        };
        let attempts = self.suspects.drain().filter_map(|id| self.attempts.get(&id));
        (attempts.filter(|running| has_lost(running, jobs.get(&running.job.id))))
            .for_each(|running| running.tell_to_stop(StopCause::Lost));
        Ok(())
    }
}

/// Whether a handler is still running though its attempt no longer holds the job. `job` is `None` if it is gone.
fn has_lost(running: &Running, job: Option<&JobState>) -> bool {
    !running.over.is_cancelled() && !job.is_some_and(|job| AttemptId::latest_of(&running.job).holds(job))
}
