//! Carries a change to one job on to the jobs that wait for it, and to those that wait for them.
//!
//! A completion wakes only the jobs that *watch* the completed one, so a job that waits for 10,000 is not read 10,000
//! times. Any other end, a retry or a removal concerns every job that waits for it.
//!
//! The invariant is that a blocked job watches a predecessor that is unfinished and marked, or else someone is about to
//! look at it. The watched job may end just as the watch is written, so each such write is followed by another read.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use jobdeck_model::lifecycle::{self, Predecessor, Standing};
use jobdeck_model::{Change, Detail, ErrorKind, JobId, JobState, Result, RunIf, Stamp, Status, details};
use jobdeck_store::{Applied, Link, Store};

use super::commit::commit;
use super::dependants::{ReadAhead, dependants};
use super::predecessors::{Key, Known, Predecessors, by_queue, key, key_of};
use crate::context::QueueContext;
use crate::unique_keys::UniqueKeys;

/// A cancel or a retry is followed down a chain in memory, until this many changes are ready to share their writes.
const MOST_PLANNED: usize = 1000;
/// A larger write would outlast the handlers of the jobs that the one before it unblocked, and so hold up their outcomes.
const MOST_PER_WRITE: usize = 80;
/// The next write is sent before the last is answered, so that the store can work on it while those workers run.
const WRITES_AT_ONCE: usize = 2;

/// A job that others may wait for, and that has ended, been retried or been removed.
struct Moved {
    job: Arc<JobState>,
    link: Link,
    is_removed: bool,
}

struct Planned {
    job: Arc<JobState>,
    change: Change,
    then: Then,
}

/// What is left to do for a job once its change is written.
enum Then {
    /// Read the job that it now watches.
    ReadWatched(Predecessor),
    Check,
    /// It watches a staged job, which is stored only after this.
    Nothing,
}

pub(crate) struct Resolver {
    queue: QueueContext,
    moved: Vec<Moved>,
    to_check: Vec<Arc<JobState>>,
    read_ahead: Option<ReadAhead>,
}

impl Resolver {
    pub(crate) fn new(queue: &QueueContext) -> Self {
        Self { queue: queue.acting_as(None), moved: Vec::new(), to_check: Vec::new(), read_ahead: None }
    }

    /// Starts to look for what waits for these jobs, whose ends are about to be written.
    pub(crate) fn read_ahead(&mut self, ending: Vec<Arc<JobState>>) {
        self.read_ahead = ReadAhead::start(&self.queue, ending);
    }

    /// Has a job looked at, if its status depends on others.
    pub(crate) fn check(&mut self, job: Arc<JobState>) {
        self.to_check.extend(lifecycle::is_waiting_on_others(&job).then_some(job));
    }

    /// Has every job looked at that waits for this one.
    pub(crate) fn check_dependants(&mut self, job: Arc<JobState>) {
        self.moved.extend(details::may_be_awaited(&job).then_some(Moved {
            job,
            link: Link::After,
            is_removed: false,
        }));
    }

    /// Takes in what a write did.
    pub(crate) fn note_all<'a>(
        &mut self,
        written: impl IntoIterator<Item = (&'a Change, &'a Option<Applied>)>,
    ) {
        for (change, applied) in written {
            let Some(Applied { state, .. }) = applied else { continue };
            self.note_move(change, state);
            if change.update().is_some_and(|update| update.status == Some(Status::Blocked)) {
                self.check(state.clone());
            }
        }
    }

    fn note_move(&mut self, change: &Change, job: &Arc<JobState>) {
        let (is_removed, has_ended) = (change.update().is_none(), job.status.is_finished());
        let has_moved =
            is_removed || has_ended != change.guard.status.is_finished() || lifecycle::may_be_superseded(job);
        if has_moved && details::may_be_awaited(job) {
            let link = if job.status == Status::Completed && !is_removed { Link::Watch } else { Link::After };
            self.moved.push(Moved { job: job.clone(), link, is_removed });
        }
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.moved.is_empty() || !self.to_check.is_empty()
    }

    pub(crate) fn take_over(&mut self, other: Self) {
        self.moved.extend(other.moved);
        self.to_check.extend(other.to_check);
    }

    pub(crate) async fn run_or_report(&mut self) {
        let ran: Result<()> = self.run().await;
        self.report(ran);
    }

    /// Makes only the first writes, and says whether much is left to do, as after the start of a wide fan-out.
    pub(crate) async fn begin_or_report(&mut self) -> bool {
        let began: Result<usize> = self.take_a_step().await;
        let was_full: bool = began.as_ref().is_ok_and(|changes| *changes >= MOST_PLANNED);
        self.report(began.map(drop));
        was_full && self.has_work()
    }

    fn report(&self, ran: Result<()>) {
        if let Err(error) = ran {
            self.queue.report("see to the jobs that wait for others, which the review will do", error);
        }
    }

    pub(crate) async fn run(&mut self) -> Result<()> {
        while self.has_work() {
            self.take_a_step().await?;
        }
        Ok(())
    }

    /// Returns how many changes it tried.
    async fn take_a_step(&mut self) -> Result<usize> {
        // A wide join knows many jobs, and freeing them takes a while, so that is left until after the write.
        let mut known = Known::default();
        let planned = self.plan(&mut known).await?;
        let (changes, watching) = (planned.len(), self.write(planned).await?);
        self.look_again(watching).await.map(|()| changes)
    }

    fn store(&self) -> &dyn Store {
        self.queue.store()
    }

    async fn plan(&mut self, known: &mut Known) -> Result<Vec<Planned>> {
        let (mut planned, mut seen): (Vec<Planned>, HashSet<Key>) = Default::default();
        let (mut moved, mut jobs) = (Vec::new(), self.early_watchers(known).await);
        if jobs.is_empty() {
            moved = std::mem::take(&mut self.moved);
            jobs.extend(self.to_check.drain(..self.to_check.len().min(MOST_PLANNED)));
        }
        let (mut is_stored, has_removals) = (true, moved.iter().any(|moved| moved.is_removed));
        while (!moved.is_empty() || !jobs.is_empty()) && planned.len() < MOST_PLANNED {
            jobs.extend(self.waiting_for(std::mem::take(&mut moved), known, &mut planned).await?);
            jobs.retain(|job| lifecycle::is_waiting_on_others(job) && seen.insert(key_of(job)));
            jobs.sort_by_key(|job| (details::marks(job).position, job.date_created));
            // The first jobs of a wide fan-out can start while the rest are looked at. A removed job is known only now.
            if !has_removals {
                self.to_check.extend(jobs.split_off(jobs.len().min(MOST_PLANNED)));
            }
            let (predecessors, stamp) = (known.predecessors(self.store(), &jobs).await?, self.queue.stamp());
            for (job, predecessors) in jobs.drain(..).zip(predecessors) {
                let Some(step) = step(job, predecessors, &stamp) else { continue };
                let status = step.change.update().and_then(|update| update.status);
                // Only stored states may let a job run. This one is looked at again once the cancels are written.
                if status == Some(Status::Waiting) && !is_stored {
                    continue;
                }
                if matches!(status, Some(Status::Cancelled | Status::Blocked))
                    && details::may_be_awaited(&step.job)
                {
                    let after = step.change.applied_to(&step.job).map(Arc::new);
                    moved.extend(after.map(|job| Moved { job, link: Link::After, is_removed: false }));
                }
                planned.push(step);
            }
            is_stored = false;
        }
        Ok(planned)
    }

    /// The jobs that were read ahead, of those whose watched job has completed and added none.
    async fn early_watchers(&mut self, known: &mut Known) -> Vec<Arc<JobState>> {
        let Some(read) = self.read_ahead.take() else { return Vec::new() };
        let mut watchers = read.watchers().await;
        watchers.truncate(MOST_PLANNED);
        watchers.retain(|job| {
            let watched = self.moved.iter().find(|moved| Some(moved.job.id) == details::marks(job).watch);
            let completed =
                watched.filter(|moved| moved.link == Link::Watch && moved.job.details.added.is_empty());
            completed.inspect(|moved| known.set(key_of(&moved.job), Some(moved.job.clone()))).is_some()
        });
        watchers
    }

    /// Finds the jobs to look at because of these moves. Those whose next step is plain go straight to `planned`.
    async fn waiting_for(
        &self,
        moved: Vec<Moved>,
        known: &mut Known,
        planned: &mut Vec<Planned>,
    ) -> Result<Vec<Arc<JobState>>> {
        let (mut completed, mut others): (Vec<Arc<JobState>>, Vec<Arc<JobState>>) = Default::default();
        let (mut are_all_failures, stamp) = (true, self.queue.stamp());
        for Moved { job, link, is_removed } in moved {
            known.set(key_of(&job), if is_removed { last_sight_of(&job) } else { Some(job.clone()) });
            are_all_failures &= link == Link::Watch
                || (!is_removed && matches!(job.status, Status::Terminated | Status::Cancelled));
            if link == Link::Watch { completed.push(job) } else { others.push(job) }
        }
        let parents: HashMap<JobId, &Arc<JobState>> =
            completed.iter().filter(|job| !job.details.added.is_empty()).map(|job| (job.id, job)).collect();
        let mut found: Vec<Arc<JobState>> = Vec::new();
        for job in dependants(self.store(), Link::Watch, &completed).await? {
            match details::marks(&job)
                .watch
                .and_then(|id| lifecycle::watch_added(&job, parents.get(&id)?, &stamp))
            {
                Some(change) => planned.push(Planned { job, change, then: Then::Nothing }),
                None => found.push(job),
            }
        }
        // One more failure means nothing to a job that is cancelled already, or that takes any end and watches another.
        let failed: HashSet<JobId> = others.iter().map(|job| job.id).collect();
        let is_concerned = |job: &Arc<JobState>| {
            let minds_failure = job.details.run_if != Some(RunIf::Finished)
                || details::marks(job).watch.is_some_and(|id| failed.contains(&id));
            !are_all_failures || (job.status == Status::Blocked && minds_failure)
        };
        // Whatever waits for a job also waits for those that it added.
        others.extend(known.ancestors(self.store(), &others).await?);
        found.extend(dependants(self.store(), Link::After, &others).await?.into_iter().filter(is_concerned));
        Ok(found)
    }

    /// Returns the jobs that still wait, each with the one that it now watches.
    async fn write(&mut self, planned: Vec<Planned>) -> Result<Vec<(Arc<JobState>, Predecessor)>> {
        let mut watching: Vec<(Arc<JobState>, Predecessor)> = Vec::new();
        let mut refused: Vec<Arc<JobState>> = Vec::new();
        for (name, steps) in by_queue(planned.into_iter().map(|step| (step.job.queue.clone(), step))) {
            let queue = self.queue.sibling(&name).await?;
            let mut possible: Vec<Planned> = Vec::with_capacity(steps.len());
            for step in steps {
                match (UniqueKeys { queue: &queue }).keep_key(&step.job, &step.change).await {
                    Err(error) if error.kind() == ErrorKind::Conflict => {}
                    kept => possible.push(kept.map(|()| step)?),
                }
            }
            let (parts, is_bulk) = (possible.chunks(MOST_PER_WRITE), possible.len() > MOST_PER_WRITE);
            let writes: Vec<_> = parts
                .clone()
                .map(|steps| {
                    commit(&queue, steps.iter().map(|step| (&step.job, &step.change)).collect(), is_bulk)
                })
                .collect();
            let mut writes = stream::iter(writes).buffered(WRITES_AT_ONCE);
            for steps in parts {
                for (step, applied) in steps.iter().zip(writes.try_next().await?.unwrap_or_default()) {
                    let Some(Applied { state, .. }) = applied else {
                        refused.push(step.job.clone());
                        continue;
                    };
                    self.note_move(&step.change, &state);
                    match &step.then {
                        Then::ReadWatched(watched) => watching.push((state, watched.clone())),
                        Then::Check => self.check(state),
                        Then::Nothing => {}
                    }
                }
            }
        }
        let mut known = Known::default();
        known.load(self.store(), refused.iter().map(|job| key_of(job)).collect()).await?;
        for job in refused.iter().filter_map(|before| known.get(&key_of(before)).filter(|now| now != before))
        {
            self.check_dependants(job.clone());
            self.check(job);
        }
        Ok(watching)
    }

    /// Checks that each watched job still holds its watcher back, and will say so when it ends.
    async fn look_again(&mut self, watching: Vec<(Arc<JobState>, Predecessor)>) -> Result<()> {
        let mut known = Known::default();
        known.load(self.store(), watching.iter().map(|(_, watched)| key(&watched.job)).collect()).await?;
        for (job, before) in watching {
            let watched = Predecessor { state: known.get(&key(&before.job)), ..before };
            let standing = lifecycle::standings(&job, std::slice::from_ref(&watched), false).pop();
            let holds_it_back = match job.status {
                Status::Blocked => standing == Some(Standing::Open),
                _ => matches!(standing, Some(Standing::Broken(_))),
            };
            if !holds_it_back || lacks_mark(&watched, &job).is_some() {
                self.check(job);
            }
        }
        Ok(())
    }
}

/// A job that was removed after its end is shown to its dependants once more, so that they note that end. It is shown with
/// no date, since a dependant that was retried after that date would go on waiting for its retry.
fn last_sight_of(removed: &JobState) -> Option<Arc<JobState>> {
    let mut job: JobState = removed.status.is_finished().then(|| removed.clone())?;
    job.date_finished = None;
    Some(Arc::new(job))
}

fn lacks_mark<'a>(watched: &'a Predecessor, watcher: &JobState) -> Option<&'a Arc<JobState>> {
    let is_marked = |job: &JobState| details::marks(job).needed_in.contains(&watcher.queue);
    watched.state.as_ref().filter(|job| watcher.status == Status::Blocked && !is_marked(job))
}

/// The next write that a waiting job calls for: to itself, or else to the job that it watches.
fn step(
    job: Arc<JobState>,
    Predecessors { jobs: others, are_arriving }: Predecessors,
    stamp: &Stamp,
) -> Option<Planned> {
    let with_id = |id: Option<JobId>| others.iter().find(|other| Some(other.job.id) == id);
    if let Some(change) = lifecycle::resolve(&job, &others, are_arriving, stamp) {
        let mut set = change.update().into_iter().flat_map(|update| &update.details);
        let watch = set.find_map(|detail| if let Detail::Watch(id) = detail { Some(*id) } else { None });
        let watch = watch.unwrap_or(details::marks(&job).watch);
        return Some(Planned {
            then: with_id(watch).cloned().map_or(Then::Check, Then::ReadWatched),
            job,
            change,
        });
    }
    let watched = with_id(details::marks(&job).watch)?;
    let failed_holder = watched.state.as_ref().filter(|holder| {
        job.status == Status::Blocked
            && lifecycle::followed(&job) == Some(holder.id)
            && lifecycle::may_be_superseded(holder)
    });
    let (other, change) = match failed_holder {
        Some(holder) => (holder, lifecycle::supersede(holder, &job, stamp)),
        None => lacks_mark(watched, &job)
            .and_then(|other| Some((other, lifecycle::mark_needed(other, &job.queue, None, stamp)?)))?,
    };
    Some(Planned { job: other.clone(), change, then: Then::Check })
}
