//! A worker's main loop: it hears the feed, claims for its free slots, and keeps track of its attempts.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::attempt::StopCause;
use super::feeder::Feeder;
use super::handler::Handler;
use super::heartbeat::Heartbeat;
use super::recorder::Recorder;
use super::slots::Slots;
use super::supervise::Supervisor;
use super::{Control, Plan, Running};
use crate::background::unless_it_panics;
use crate::backoff::Backoff;
use crate::dispatch::Entry;
use crate::lifecycle::{self, Change, Guard};
use crate::model::time::{self, Time};
use crate::store::{Applied, ClaimTerms};
use crate::{
    Edit, ErrorKind, Event, Events, JobEvent, JobId, JobState, Json, Pause, Queue, Result, Status,
    WorkerEvent,
};

/// So that a flood of events cannot keep the loop from claiming.
const EVENTS_PER_TURN: usize = 10_000;
const MOST_PER_CLAIM: usize = 1000;
/// A rate limit may be raised or lifted while a worker waits for it.
const LIMIT_LOOKED_AT_EVERY: Duration = Duration::from_secs(3);

pub(super) async fn start(queue: Queue, plan: Plan, handler: Handler) -> Result<Arc<Control>> {
    let control = Arc::new(Control::new(queue.clone(), plan));
    queue.enlist(&control);
    let mut events = queue.events().await;
    let heartbeat = Heartbeat::start(control.clone()).await?;
    let mut crew = Crew {
        supervisor: Arc::new(Supervisor {
            control: control.clone(),
            handler,
            recorder: Recorder::start(queue.clone()),
        }),
        control: control.clone(),
        feeder: Feeder::new(queue.clone()),
        slots: Arc::default(),
        tasks: JoinSet::new(),
        attempts: HashMap::new(),
        to_verify: HashSet::new(),
        claims_in_doubt: HashSet::new(),
        unheard_claims: HashSet::new(),
        pause: None,
        reread_pause_at: None,
        limited_until: None,
        may_review: false,
        has_rivals: false,
        idle: true,
    };
    control.announce(WorkerEvent::Started);
    let handle = control.clone();
    tokio::spawn(async move {
        let _stopped = control.stopped.clone().drop_guard();
        while unless_it_panics("a worker", crew.work(&mut events)).await.is_none() {
            crew.hear(Event::Resync);
        }
        drop((crew, events));
        heartbeat.finish().await;
        control.announce(WorkerEvent::Stopped);
    });
    Ok(handle)
}

struct Crew {
    control: Arc<Control>,
    supervisor: Arc<Supervisor>,
    feeder: Feeder,
    slots: Arc<Slots>,
    /// One per attempt, until its outcome is recorded.
    tasks: JoinSet<Arc<Running>>,
    /// Each job's latest attempt here.
    attempts: HashMap<JobId, Arc<Running>>,
    /// Jobs about which the feed hinted at something. It can be out of date, so the store has the last word.
    to_verify: HashSet<JobId>,
    /// Jobs whose claim got no answer, and may have happened.
    claims_in_doubt: HashSet<JobId>,
    /// Attempts whose claim the feed has yet to show. Any other that it shows as ours was made unawares.
    unheard_claims: HashSet<(JobId, u32)>,
    /// The queue's record of a pause. The outer `None` means that it must be read.
    pause: Option<Option<Pause>>,
    /// In case the word of a pause's end is lost.
    reread_pause_at: Option<Time>,
    /// The rate limit allows nothing before this.
    limited_until: Option<Time>,
    may_review: bool,
    /// Whether another worker has been seen to claim from the queue.
    has_rivals: bool,
    idle: bool,
}

impl Crew {
    fn queue(&self) -> &Queue {
        &self.control.queue
    }

    async fn work(&mut self, events: &mut Events) {
        let mut orders = self.control.orders.subscribe();
        let mut backoff = Backoff::up_to(Duration::from_secs(1));
        let mut retry_at: Option<Instant> = None;
        loop {
            for event in std::iter::from_fn(|| events.try_next()).take(EVENTS_PER_TURN) {
                self.hear(event);
            }
            while let Some(finished) = self.tasks.try_join_next() {
                self.release(finished.ok());
            }
            let drain_until = orders.borrow_and_update().drain_until;
            if drain_until.is_some() && self.tasks.is_empty() {
                return;
            }
            let drain_until = drain_until.filter(|until| self.drain(*until));
            let mut wake_at = retry_at.filter(|at| Instant::now() < *at);
            if wake_at.is_none() {
                match self.turn().await {
                    Ok(next) => {
                        (wake_at, retry_at) = (next.map(|at| self.instant_of(at)), None);
                        backoff.reset();
                    }
                    Err(error) => {
                        if retry_at.is_none() {
                            self.queue().report("claim jobs, and will keep trying", error);
                        }
                        self.feeder.distrust();
                        retry_at = Some(Instant::now() + backoff.step());
                        wake_at = retry_at;
                    }
                }
            }
            let wake_at = wake_at.into_iter().chain(drain_until).min();
            if wake_at.is_some_and(|at| at <= Instant::now()) {
                continue;
            }
            tokio::select! {
                Some(event) = events.next() => self.hear(event),
                Some(finished) = self.tasks.join_next() => self.release(finished.ok()),
                () = self.slots.freed() => {}
                _ = orders.changed() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
        }
    }

    /// At most a minute ahead, since the store's clock may be set in the meantime.
    fn instant_of(&self, time: Time) -> Instant {
        Instant::now() + time::between(self.queue().store().now(), time).min(Duration::from_secs(60))
    }

    /// Whether there is time left. If not, it stops the attempts.
    fn drain(&self, until: Instant) -> bool {
        let has_time = Instant::now() < until;
        if !has_time {
            self.attempts.values().for_each(|running| running.tell_to_stop(StopCause::Shutdown));
        }
        has_time
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Job(event, job) => {
                let is_own_claim = event == JobEvent::Active && job.worker.as_ref() == Some(&self.control.id);
                self.has_rivals |= event == JobEvent::Active && !is_own_claim;
                if is_own_claim && !self.unheard_claims.remove(&(job.id, job.process_count)) {
                    self.claims_in_doubt.insert(job.id);
                }
                let looks_lost = self.attempts.get(&job.id).is_some_and(|running| {
                    let is_earlier =
                        job.date_created == running.job.date_created && job.revision < running.job.revision;
                    !is_earlier && !running.over.is_cancelled() && !holds(running, &job)
                });
                if looks_lost || self.claims_in_doubt.contains(&job.id) {
                    self.to_verify.insert(job.id);
                }
                self.feeder.notice(&job, self.control.queue.store().now());
            }
            Event::Removed(id) => {
                self.to_verify.extend(self.attempts.contains_key(&id).then_some(id));
                self.feeder.withdraw(id);
            }
            Event::Paused | Event::Resumed => self.pause = None,
            Event::Resync => {
                self.unheard_claims.clear();
                self.pause = None;
                self.to_verify.extend(self.attempts.keys().chain(&self.claims_in_doubt));
                self.feeder.distrust();
            }
            _ => {}
        }
    }

    fn release(&mut self, finished: Option<Arc<Running>>) {
        if let Some(finished) = finished
            && self.attempts.get(&finished.job.id).is_some_and(|latest| Arc::ptr_eq(latest, &finished))
        {
            self.attempts.remove(&finished.job.id);
        }
        self.count_running();
    }

    /// Never more than the slots, and none only once every outcome is recorded.
    fn count_running(&self) {
        self.control.running.send_replace(self.slots.in_use().max(self.tasks.len().min(1)));
    }

    /// Does what there is to do with the store, and says when there will be more.
    async fn turn(&mut self) -> Result<Option<Time>> {
        self.verify().await?;
        let control = self.control.clone();
        let _claiming = control.claiming.lock().await;
        let orders = *control.orders.borrow();
        let free = orders.slots().saturating_sub(self.slots.in_use());
        if free == 0 || orders.paused || orders.drain_until.is_some() {
            return Ok(None);
        }
        if self.pause.is_none() || self.reread_pause_at.is_some_and(|at| at <= self.queue().store().now()) {
            self.read_pause().await?;
        }
        let (pause, now) = (self.pause.clone().flatten(), self.queue().store().now());
        if let Some(pause) = pause.as_ref().filter(|pause| pause.holds_at(now)) {
            return Ok(pause.until.into_iter().chain(self.reread_pause_at).min());
        }
        if let Some(until) = self.limited_until.filter(|until| now < *until) {
            return Ok(Some(until));
        }
        let mut entries = self.feeder.take(free.min(MOST_PER_CLAIM)).await?;
        if entries.is_empty() {
            if self.tasks.is_empty() && !std::mem::replace(&mut self.idle, true) {
                control.announce(WorkerEvent::Idle);
            }
            return Ok(self.feeder.wake_at());
        }
        let allowance = self.queue().allowance(entries.len()).await?;
        if let Some(more_at) = allowance.more_at {
            self.limited_until = Some(more_at.min(time::after(now, LIMIT_LOOKED_AT_EVERY)));
            self.feeder.give_back(entries.split_off(allowance.jobs)).await;
        }
        if allowance.jobs > 0 {
            let claimed = self.claim(entries, pause).await;
            self.queue().return_allowance(allowance, *claimed.as_ref().unwrap_or(&0)).await;
            claimed?;
        }
        Ok(Some(now))
    }

    async fn read_pause(&mut self) -> Result<()> {
        let record = self.queue().read_record().await?;
        let period = record.pause.as_ref().and(self.queue().context().options.rescan_every);
        self.reread_pause_at = period.map(|period| time::after(self.queue().store().now(), period));
        self.may_review = record.may_review();
        self.pause = Some(record.pause);
        Ok(())
    }

    /// Says how many it got.
    async fn claim(&mut self, entries: Vec<Entry>, pause: Option<Pause>) -> Result<usize> {
        let queue = self.queue().clone();
        if !self.may_review {
            queue.store().mark_claimed(queue.name()).await?;
            self.may_review = true;
        }
        let stamp = self.control.stamp();
        let changes: Vec<Change> =
            entries.iter().filter_map(|entry| lifecycle::claim(&entry.0, &stamp)).collect();
        let claimed = match queue.write(queue.batch(changes, Some(ClaimTerms { pause }))).await {
            Ok(claimed) => claimed.into_iter().flatten().collect::<Vec<Applied>>(),
            Err(error) => {
                self.claims_in_doubt.extend(entries.iter().map(Entry::id));
                self.to_verify.extend(&self.claims_in_doubt);
                return Err(error);
            }
        };
        if claimed.is_empty() {
            // That is what a pause looks like, before the feed has told of it.
            let assumed = self.pause.clone();
            self.read_pause().await?;
            if self.pause != assumed {
                self.feeder.give_back(entries).await;
                return Ok(0);
            }
        }
        if claimed.len() < entries.len() {
            self.feeder.lost_a_claim(self.has_rivals);
        } else {
            self.feeder.won_every_claim();
        }
        Ok(claimed.into_iter().map(|claimed| self.begin(claimed)).count())
    }

    fn begin(&mut self, claimed: Applied) {
        let running = Arc::new(Running::new(claimed.state, Some(self.queue().clone())));
        self.claims_in_doubt.remove(&running.job.id);
        self.unheard_claims.insert((running.job.id, running.job.process_count));
        let earlier = self.attempts.insert(running.job.id, running.clone());
        let (supervisor, slot) = (self.supervisor.clone(), self.slots.take());
        self.tasks.spawn(async move {
            // A job that is cancelled and retried at once must not run beside its own clean-up.
            if let Some(earlier) = earlier {
                earlier.tell_to_stop(StopCause::Lost);
                earlier.over.cancelled().await;
                running.restart_timeout();
            }
            supervisor.run(&running, claimed.payload, slot).await;
            running
        });
        self.count_running();
        self.idle = false;
    }

    /// Stops attempts that have lost their job, and passes back jobs that were claimed without our knowing.
    async fn verify(&mut self) -> Result<()> {
        for id in self.to_verify.clone() {
            let running = self.attempts.get(&id).filter(|running| !running.over.is_cancelled());
            if running.is_some() || self.claims_in_doubt.contains(&id) {
                let job = match self.queue().store().state(self.queue().name(), id).await {
                    Err(error) if matches!(error.kind(), ErrorKind::Unreadable | ErrorKind::NotFound) => None,
                    job => job?,
                };
                if let Some(running) =
                    running.filter(|running| !job.as_ref().is_some_and(|job| holds(running, job)))
                {
                    running.tell_to_stop(StopCause::Lost);
                }
                self.settle_doubt(id, job).await?;
            }
            self.to_verify.remove(&id);
        }
        Ok(())
    }

    async fn settle_doubt(&mut self, id: JobId, job: Option<JobState>) -> Result<()> {
        // The claim of a job that is still pending may yet arrive.
        if !self.claims_in_doubt.contains(&id) || job.as_ref().is_some_and(|job| job.status.is_pending()) {
            return Ok(());
        }
        let is_orphan = |job: &JobState| {
            job.status == Status::Active
                && job.worker.as_ref() == Some(&self.control.id)
                && !self.attempts.get(&id).is_some_and(|running| holds(running, job))
        };
        if let Some(job) = job.filter(is_orphan) {
            let back = lifecycle::pass_back(&job, &Json::default(), &Edit::new(), &self.control.stamp());
            self.queue().write(self.queue().batch(vec![back], None)).await?;
        }
        self.claims_in_doubt.remove(&id);
        Ok(())
    }
}

fn holds(running: &Running, job: &JobState) -> bool {
    Guard::same_attempt(&running.job).holds(job)
}
