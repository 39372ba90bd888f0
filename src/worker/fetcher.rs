//! Keeps the dispatch supplied with a queue's first due jobs, so that a worker seldom has to read the store.
//!
//! With a short queue, jobs go straight from the change feed into the dispatch. With a backlog the dispatch cannot hold
//! them all, and the *horizon* is the rank from which it may lack some. The invariant is that every due job before the
//! horizon has been offered. So a job from the feed is offered only if it is before the horizon, or it would jump ahead
//! of jobs that have not been loaded. When the dispatch runs dry it is loaded again, at one indexed read per few
//! hundred jobs.
//!
//! All of this is only a hint. The claim in the store decides, so a stale entry costs a lost claim and nothing more.

use std::collections::HashSet;
use std::sync::Arc;

use jobdeck_model::{BoxError, JobId, JobState, Result, Time, time};
use jobdeck_store::Due;
use tokio::task::JoinHandle;

use super::upcoming::Upcoming;
use crate::context::QueueContext;
use crate::dispatch::{Dispatch, Entry, Rank, WINDOW};

const WIDEST_SPREAD: usize = 16;
const FEWEST_LOADED: usize = 100;
/// A smaller claim is answered sooner than the read beside it, so reading ahead would gain nothing.
const FEWEST_READ_AHEAD_FOR: usize = 20;

/// The first due jobs at one moment.
pub(super) struct Read {
    due: Due,
    limit: usize,
    now: Time,
}

/// Reads the due jobs for a claim of `count` and for a few more.
async fn read(queue: QueueContext, count: usize) -> Result<Read> {
    let (limit, now) = (count + (4 * count).clamp(FEWEST_LOADED, WINDOW), queue.store().now());
    Ok(Read { due: queue.store().due(queue.name(), now, limit).await?, limit, now })
}

pub(super) struct Fetcher {
    queue: QueueContext,
    /// Due jobs from the feed that have not been pushed to the dispatch yet.
    arrivals: Vec<Entry>,
    /// The jobs that this fetcher has offered to the dispatch, and believes to be still there.
    offered: HashSet<JobId>,
    /// Offered jobs that have since changed or been claimed. A dispatch cannot remove one entry, so they are skipped
    /// when they come out.
    withdrawn: HashSet<JobId>,
    /// Due jobs of this rank or later may be missing from the dispatch.
    horizon: Option<Rank>,
    upcoming: Upcoming,
    next_rescan: Option<Time>,
    must_load: bool,
    /// How many times more jobs than it needs the fetcher picks from. It grows as claims are lost to other workers.
    spread: usize,
}

impl Fetcher {
    pub(super) fn new(queue: QueueContext) -> Self {
        Self {
            queue,
            arrivals: Vec::new(),
            offered: HashSet::new(),
            withdrawn: HashSet::new(),
            horizon: None,
            upcoming: Upcoming::default(),
            next_rescan: None,
            must_load: true,
            spread: 1,
        }
    }

    fn dispatch(&self) -> &dyn Dispatch {
        &*self.queue.connection().options.dispatch
    }

    /// Makes the next [`take`](Self::take) read the store, because what the fetcher knows may be wrong.
    pub(super) fn reload_next(&mut self) {
        self.must_load = true;
        self.arrivals.clear();
    }

    /// Notes that an entry was out of date, so that the store is read again once the others are used up.
    pub(super) fn lost_a_claim(&mut self, has_rivals: bool) {
        if has_rivals {
            self.spread = (self.spread * 2).min(WIDEST_SPREAD);
        }
        self.horizon.get_or_insert([i64::MAX; 3]);
    }

    pub(super) fn withdraw(&mut self, id: JobId) {
        self.upcoming.forget(id);
        if self.offered.remove(&id) {
            self.withdrawn.insert(id);
        }
    }

    pub(super) fn notice(&mut self, job: &Arc<JobState>, now: Time) {
        self.withdraw(job.id);
        if self.must_load || !job.status.is_pending() {
            return;
        }
        if job.is_due(now) { self.offer(Entry(job.clone())) } else { self.upcoming.note(job.clone()) }
    }

    fn offer(&mut self, entry: Entry) {
        if self.horizon.is_none_or(|horizon| entry.rank() < horizon) {
            self.withdrawn.remove(&entry.id());
            self.offered.insert(entry.id());
            self.arrivals.push(entry);
            // While nothing is taken, as in a pause, these collections would grow without end.
            if self.arrivals.len() + self.withdrawn.len() > 4 * WINDOW {
                self.reload_next();
            }
        }
    }

    /// When to call [`take`](Self::take) again if the feed stays silent.
    pub(super) fn wake_at(&self) -> Option<Time> {
        self.upcoming.next_date().into_iter().chain(self.next_rescan).min()
    }

    pub(super) fn won_every_claim(&mut self) {
        self.spread = self.spread.saturating_sub(1).max(1);
    }

    /// Takes up to `count` due jobs. The result is empty only if there are no more.
    ///
    /// They are the first in claim order, unless other workers have been taking those. Then they are one of the first
    /// few groups of `count` in the best priority, picked at random, so that the workers stop racing for the same jobs.
    pub(super) async fn take(&mut self, count: usize) -> Result<Vec<Entry>> {
        let mut entries = self.take_in_order((count * self.spread).min(WINDOW).max(count)).await?;
        if entries.len() <= count {
            return Ok(entries);
        }
        let equals = entries.iter().take_while(|entry| entry.0.priority == entries[0].0.priority).count();
        let first = count * (uuid::Uuid::new_v4().as_u128() as usize % (equals / count).max(1));
        let picked: Vec<Entry> = entries.drain(first..first + count).collect();
        self.give_back(entries).await;
        Ok(picked)
    }

    async fn take_in_order(&mut self, count: usize) -> Result<Vec<Entry>> {
        let now = self.queue.store().now();
        while let Some(job) = self.upcoming.pop_due(now) {
            self.offer(Entry(job));
        }
        if !self.must_load && self.wake_at().is_none_or(|wake| now < wake) {
            match self.take_offered(count).await {
                Ok(entries) if !entries.is_empty() || self.is_exhausted() => return Ok(entries),
                Ok(_) => {}
                Err(error) => tracing::debug!(queue = %self.queue.name(), %error, "the dispatch failed"),
            }
        }
        self.load(count).await
    }

    /// Starts to read the store if the dispatch holds too few jobs for another claim of `count`. The read then runs
    /// beside the present claim, and the worker need not wait for it.
    pub(super) fn read_ahead(&self, count: usize) -> Option<JoinHandle<Result<Read>>> {
        let is_low = self.horizon.is_some() && self.offered.len() < count;
        (is_low && count >= FEWEST_READ_AHEAD_FOR).then(|| tokio::spawn(read(self.queue.clone(), count)))
    }

    /// Loads the dispatch with what was read ahead, but for the jobs that were being claimed meanwhile.
    pub(super) async fn load_except(&mut self, read: Read, taken: &[Entry]) {
        let (taken, mut entries): (HashSet<JobId>, Vec<Entry>) =
            (taken.iter().map(Entry::id).collect(), self.learn(read));
        entries.retain(|entry| !taken.contains(&entry.id()));
        self.refill(entries).await;
    }

    /// Whether the store has no due job that was not handed out. False when someone has emptied the dispatch.
    pub(super) fn is_exhausted(&self) -> bool {
        !self.must_load && self.horizon.is_none() && self.offered.is_empty()
    }

    /// Puts entries that were taken and not used back in the dispatch.
    pub(super) async fn give_back(&mut self, entries: Vec<Entry>) {
        self.offered.extend(entries.iter().map(Entry::id));
        match self.dispatch().requeue(entries).await {
            Ok(dropped) => self.note_dropped(&dropped),
            Err(_) => self.reload_next(),
        }
    }

    async fn take_offered(&mut self, count: usize) -> Result<Vec<Entry>, BoxError> {
        let arrivals = std::mem::take(&mut self.arrivals);
        self.push(arrivals).await?;
        let mut entries = Vec::new();
        while entries.len() < count {
            let wanted = count - entries.len();
            let taken = self.dispatch().each(self.queue.name(), wanted).await?;
            let ran_dry = taken.len() < wanted;
            for entry in taken {
                self.offered.remove(&entry.id());
                if !self.withdrawn.remove(&entry.id()) {
                    entries.push(entry);
                }
            }
            if ran_dry {
                self.withdrawn.clear();
                break;
            }
        }
        Ok(entries)
    }

    async fn push(&mut self, entries: Vec<Entry>) -> Result<(), BoxError> {
        if !entries.is_empty() {
            let dropped = self.dispatch().push(entries).await?;
            self.note_dropped(&dropped);
        }
        Ok(())
    }

    fn note_dropped(&mut self, dropped: &[Entry]) {
        for entry in dropped {
            self.offered.remove(&entry.id());
        }
        self.horizon = dropped.iter().map(Entry::rank).chain(self.horizon).min();
    }

    /// Refills the dispatch from the store. The first `count` jobs go straight to the caller, so work goes on even if
    /// the dispatch is broken.
    async fn load(&mut self, count: usize) -> Result<Vec<Entry>> {
        self.reload_next();
        let read = read(self.queue.clone(), count).await?;
        let mut entries = self.learn(read);
        self.refill(entries.split_off(count.min(entries.len()))).await;
        Ok(entries)
    }

    /// Starts afresh from a read, and returns its due jobs.
    fn learn(&mut self, Read { due, limit, now }: Read) -> Vec<Entry> {
        self.arrivals.clear();
        let entries: Vec<Entry> = due.jobs.into_iter().map(|job| Entry(Arc::new(job))).collect();
        self.horizon = entries.get(limit - 1).map(Entry::rank);
        self.upcoming = Upcoming::new(due.upcoming, due.unread_from);
        self.next_rescan =
            self.queue.connection().options.rescan_every.map(|period| time::after(now, period));
        entries
    }

    async fn refill(&mut self, rest: Vec<Entry>) {
        self.offered = rest.iter().map(Entry::id).collect();
        self.withdrawn.clear();
        self.must_load = false;
        // The dispatch is emptied first, because old entries may lie past the new horizon and would jump the queue.
        let refilled = match self.dispatch().empty(self.queue.name()).await {
            Ok(()) => self.push(rest).await,
            failed => failed,
        };
        if let Err(error) = refilled {
            tracing::debug!(queue = %self.queue.name(), %error, "the dispatch could not be loaded");
        }
    }
}
