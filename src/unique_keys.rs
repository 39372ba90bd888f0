//! Unique keys: of the jobs with one key, at most one is unfinished at any time.
//!
//! A store can refuse a second job with the same id, and nothing else. So each key has a reservation in the key-value
//! store, which names the one job id that may be unfinished under it. An add first reserves the key, and then stores
//! its job under the reserved id. Two adds that race end up with the same id, and the store lets one of them in.
//!
//! A process may die between those two writes, so nobody waits long for a reserved job. The next add stores its own job
//! under that id. If it brings an id of its own, it stores a cancelled job there, which keeps a late add out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use futures::{StreamExt, TryStreamExt, stream};
use jobdeck_model::limits::PAGE_ROWS;
use jobdeck_model::names::digest;
use jobdeck_model::text::quoted;
use jobdeck_model::{Change, Error, ErrorKind, Job, JobId, JobState, Result, Stamp, Time, lifecycle};
use jobdeck_store::{Keyspace, Values};
use serde::{Deserialize, Serialize};

use crate::context::QueueContext;

/// The reservations, keyed by the digests of the queue's name and of the unique key.
const RESERVATIONS: Keyspace<Reservation> = Keyspace::new("unique/");

const TRIES: usize = 100;
/// How many reservations are written concurrently, so that they share commits.
const AT_ONCE: usize = 64;
/// A job that brings its own id waits this long for the job that its key is reserved for.
const ARRIVES_WITHIN: TimeDelta = TimeDelta::seconds(5);
const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A reservation whose job never arrived is swept away after this long.
const ABANDONED_AFTER: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Reservation {
    job: JobId,
    date: Time,
    /// Until the job is known to be stored, whoever comes next adds theirs under the same id.
    is_stored: bool,
    /// The job's revision when a retry of it began, which may yet land.
    retry_of: Option<u64>,
}

impl Reservation {
    fn awaits_retry_of(&self, job: &JobState) -> bool {
        self.retry_of == Some(job.revision)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Keyless,
    Reserved,
    /// Its id is taken by the cancelled job that stands for an abandoned add.
    Abandoned,
    /// Another job holds its key or its id.
    Held,
    /// Its key is reserved for a job that is not stored yet, whose id it cannot take because it brings its own.
    Awaited,
}

impl Verdict {
    pub(crate) fn lets_in(self) -> bool {
        matches!(self, Self::Keyless | Self::Reserved)
    }
}

enum Holder {
    Nobody,
    Arriving(JobId),
    Unfinished(JobId),
}

fn name_of(key: &str) -> String {
    digest(key).to_string()
}

/// The key that the job holds. A finished job holds none.
fn live_key(job: &JobState) -> Option<&str> {
    job.unique_key.as_deref().filter(|_| !job.status.is_finished())
}

fn contested(key: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the unique key {} keeps changing hands", quoted(key)))
}

/// Reserves and frees a queue's unique keys.
pub struct UniqueKeys<'a> {
    /// The queue.
    pub queue: &'a QueueContext,
}

impl UniqueKeys<'_> {
    fn reservations(&self) -> Values<'_, Reservation> {
        RESERVATIONS.of(self.queue.store().kv()).under(digest(self.queue.name().as_str()))
    }

    /// Gives each job that has a key the id that the key is reserved for.
    pub(crate) async fn reserve_keys(&self, jobs: &mut [Job], chose_id: &[bool]) -> Result<Vec<Verdict>> {
        // A job whose id is known adds nothing, so it must not take its key from the others.
        let chosen =
            jobs.iter().zip(chose_id).filter(|(job, chose_id)| **chose_id && live_key(job).is_some());
        let chosen: Vec<JobId> = chosen.map(|(job, _)| job.id).collect();
        let stored: Vec<JobState> = if chosen.is_empty() {
            Vec::new()
        } else {
            self.queue.store().states(self.queue.name(), &chosen).await?
        };
        let verdict_on =
            |job: &JobState| if lifecycle::is_abandoned(job) { Verdict::Abandoned } else { Verdict::Held };
        let known: HashMap<JobId, Verdict> = stored.iter().map(|job| (job.id, verdict_on(job))).collect();
        let mut firsts: HashMap<String, usize> = HashMap::new();
        for (index, job) in jobs.iter().enumerate().filter(|(_, job)| !known.contains_key(&job.id)) {
            if let Some(key) = live_key(job) {
                firsts.entry(key.to_owned()).or_insert(index);
            }
        }
        let wanted = &*jobs;
        let reserve = |(key, index): (String, usize)| async move {
            let reserved = self.reserve(&key, wanted[index].id, chose_id[index]).await;
            reserved.map(|reserved| (key, reserved))
        };
        let mut reserved: HashMap<String, (JobId, Verdict)> =
            stream::iter(firsts).map(reserve).buffer_unordered(AT_ONCE).try_collect().await?;
        let judge = |job: &mut Job| {
            if let Some(verdict) = known.get(&job.id) {
                return *verdict;
            }
            let Some((id, verdict)) = live_key(job).and_then(|key| reserved.get_mut(key)) else {
                return Verdict::Keyless;
            };
            if *verdict == Verdict::Awaited {
                return Verdict::Awaited;
            }
            if job.name == job.id.to_string() {
                job.state.name = id.to_string();
            }
            job.state.id = *id;
            std::mem::replace(verdict, Verdict::Held)
        };
        Ok(jobs.iter_mut().map(judge).collect())
    }

    async fn reserve(&self, key: &str, id: JobId, chose_id: bool) -> Result<(JobId, Verdict)> {
        let (reservations, name) = (self.reservations(), name_of(key));
        for _ in 0..TRIES {
            let old: Option<Reservation> = reservations.get(&name).await?;
            match self.holder(key, old.as_ref()).await? {
                Holder::Unfinished(holder) => return Ok((holder, Verdict::Held)),
                Holder::Arriving(holder) if chose_id && holder != id => return Ok((id, Verdict::Awaited)),
                Holder::Arriving(holder) => return Ok((holder, Verdict::Reserved)),
                Holder::Nobody => {}
            }
            let new =
                Reservation { job: id, date: self.queue.store().now(), is_stored: false, retry_of: None };
            if reservations.replace(&name, old.as_ref(), Some(&new)).await? {
                return Ok((id, Verdict::Reserved));
            }
        }
        Err(contested(key))
    }

    async fn holder(&self, key: &str, reservation: Option<&Reservation>) -> Result<Holder> {
        let Some(reservation) = reservation else { return Ok(Holder::Nobody) };
        for _ in 0..TRIES {
            match self.queue.store().states(self.queue.name(), &[reservation.job]).await?.pop() {
                None if !reservation.is_stored => return Ok(Holder::Arriving(reservation.job)),
                Some(job) if live_key(&job) == Some(key) => return Ok(Holder::Unfinished(job.id)),
                // Logging an entry raises the revision, so the retry's guard fails if the retry has not landed yet.
                Some(job) if reservation.awaits_retry_of(&job) => {
                    let stamp = Stamp { actor: None, ..self.queue.stamp() };
                    let entry = lifecycle::log(&job, "Another job asked for its unique key".into(), &stamp);
                    self.queue.apply(vec![entry]).await?;
                }
                _ => return Ok(Holder::Nobody),
            }
        }
        Err(contested(key))
    }

    /// Clears the way for a job that was not stored, if an add that was cut short is the cause. Returns whether the
    /// insert should be tried again.
    pub(crate) async fn make_way_for(&self, job: &JobState, verdict: Verdict) -> Result<bool> {
        match verdict {
            Verdict::Keyless | Verdict::Held => Ok(false),
            Verdict::Awaited => self.await_holder(job).await.map(|()| true),
            // The add that was taken for abandoned has come after all, and must not pass for one that is done.
            Verdict::Abandoned | Verdict::Reserved => {
                let stored = self.queue.store().states(self.queue.name(), &[job.id]).await?.pop();
                let Some(abandoned) = stored.filter(lifecycle::is_abandoned) else { return Ok(false) };
                self.queue.apply(vec![lifecycle::remove(&abandoned, &self.queue.stamp())]).await.map(|_| true)
            }
        }
    }

    /// Returns once the job that `waiting`'s key is reserved for is stored. If it does not come, a cancelled job is
    /// stored under its id, so that a process which is only slow cannot add a second job with the key.
    async fn await_holder(&self, waiting: &JobState) -> Result<()> {
        let Some(key) = live_key(waiting) else { return Ok(()) };
        while let Some(reservation) = self.reservations().get(&name_of(key)).await?
            && let Holder::Arriving(id) = self.holder(key, Some(&reservation)).await?
        {
            if (self.queue.store().now() - reservation.date).abs() > ARRIVES_WITHIN {
                let abandoned =
                    lifecycle::abandoned(id, self.queue.name(), &Stamp { actor: None, ..self.queue.stamp() });
                return self
                    .queue
                    .store()
                    .insert(self.queue.name(), Arc::new(vec![abandoned]))
                    .await
                    .map(drop);
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(())
    }

    /// Marks the reservations of these jobs as stored. If that fails, the only harm is that a key's next job may get
    /// the id of one that was removed.
    pub(crate) async fn confirm_keys(&self, stored: &[Job]) {
        let keyed: Vec<(String, JobId)> =
            stored.iter().filter_map(|job| Some((name_of(live_key(job)?), job.id))).collect();
        let confirm = |(name, id): (String, JobId)| async move {
            let mark = |reservation: &mut Option<Reservation>| {
                reservation.iter_mut().for_each(|reservation| reservation.is_stored |= reservation.job == id);
                Ok(())
            };
            if let Err(error) = self.reservations().update(&name, mark).await {
                self.queue.report("confirm a unique key", error);
            }
        };
        stream::iter(keyed).for_each_concurrent(AT_ONCE, confirm).await;
    }

    /// Takes the job's key back if `change` revives it. It is a conflict if another job holds the key.
    pub async fn keep_key(&self, job: &JobState, change: &Change) -> Result<()> {
        let Some(key) = job.unique_key.as_deref().filter(|_| job.status.is_finished()) else { return Ok(()) };
        if change.applied_to(job).is_none_or(|after| after.status.is_finished()) {
            return Ok(());
        }
        let (reservations, name) = (self.reservations(), name_of(key));
        for _ in 0..TRIES {
            let old: Option<Reservation> = reservations.get(&name).await?;
            let own = old.as_ref().filter(|old| old.job == job.id);
            if own.is_none()
                && let Holder::Unfinished(other) | Holder::Arriving(other) =
                    self.holder(key, old.as_ref()).await?
            {
                let cause =
                    format!("job {other} now holds the unique key {}, and is not finished", quoted(key));
                return Err(Error::new(ErrorKind::Conflict, cause));
            }
            let retry_of = own.and_then(|own| own.retry_of).max(Some(job.revision));
            let new = Reservation { job: job.id, date: self.queue.store().now(), is_stored: true, retry_of };
            if reservations.replace(&name, old.as_ref(), Some(&new)).await? {
                return Ok(());
            }
        }
        Err(contested(key))
    }

    /// Removes spent reservations from `cursor` on, for as long as it finds any and has time. Says how many.
    pub(crate) async fn sweep_keys(&self, cursor: &mut String, time: Duration) -> Result<usize> {
        let (began, mut swept) = (Instant::now(), 0);
        loop {
            let spent = self.sweep_page(cursor).await?;
            swept += spent;
            if spent == 0 || cursor.is_empty() || began.elapsed() >= time {
                return Ok(swept);
            }
        }
    }

    /// Removes the spent reservations in one page, and returns how many. It moves `cursor` past the page, or back to
    /// the start after the last one.
    async fn sweep_page(&self, cursor: &mut String) -> Result<usize> {
        let (reservations, now) = (&self.reservations(), self.queue.store().now());
        let mut page: Vec<(String, Reservation)> = reservations.list(cursor, PAGE_ROWS).await?;
        *cursor = page.get(PAGE_ROWS - 1).map(|(last, _)| last.clone()).unwrap_or_default();
        if page.is_empty() {
            return Ok(0);
        }
        let ids: Vec<JobId> = page.iter().map(|(_, reservation)| reservation.job).collect();
        let jobs: HashMap<JobId, JobState> = self
            .queue
            .store()
            .states(self.queue.name(), &ids)
            .await?
            .into_iter()
            .map(|job| (job.id, job))
            .collect();
        page.retain(|(_, reservation)| match jobs.get(&reservation.job) {
            Some(job) => job.status.is_finished() && !reservation.awaits_retry_of(job),
            None => reservation.is_stored || now - reservation.date > ABANDONED_AFTER,
        });
        let remove = |(rest, spent): (String, Reservation)| async move {
            reservations.replace(&rest, Some(&spent), None).await.map(drop)
        };
        let spent = page.len();
        stream::iter(page).map(remove).buffer_unordered(AT_ONCE).try_collect().await.map(|()| spent)
    }
}

#[cfg(test)]
mod tests {
    use jobdeck_testkit::{TestStore, on_both_stores};

    use super::*;
    use crate::{Jobdeck, NewJob, Options};

    on_both_stores!(one_sweep_goes_on_through_every_page_of_spent_reservations);

    async fn one_sweep_goes_on_through_every_page_of_spent_reservations(store: TestStore) {
        let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
        let keyed = |key: usize| NewJob::new(&()).unwrap().unique_key(key.to_string());
        let queue = client.queue("jobs").await.unwrap();
        queue.add_all((0..PAGE_ROWS + 20).map(keyed)).await.unwrap();
        queue.reset().await.unwrap();
        queue.add(keyed(0)).await.unwrap();
        assert_eq!(
            UniqueKeys { queue: &queue.context }.sweep_keys(&mut String::new(), Duration::MAX).await,
            Ok(PAGE_ROWS + 19)
        );
        assert!(!queue.add(keyed(0)).await.unwrap().is_new);
    }
}
