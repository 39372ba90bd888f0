//! Keeps unique keys unique in a store that has no [index](jobdeck_store::UniqueKeyIndex) of them.
//!
//! Such a store can refuse a second job with the same id, and nothing else. So each key has a reservation in the key-value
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
use jobdeck_model::job::held_key;
use jobdeck_model::limits::PAGE_ROWS;
use jobdeck_model::names::digest;
use jobdeck_model::text::quoted;
use jobdeck_model::{Error, ErrorKind, Job, JobId, JobState, Result, Stamp, Time, lifecycle};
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
    /// If the job is a follow-up, the one that it follows. That holds the key for as long as the follow-up does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    followed: Option<JobId>,
}

impl Reservation {
    fn new(job: JobId, date: Time) -> Self {
        Self { job, date, is_stored: false, retry_of: None, followed: None }
    }

    fn awaits_retry_of(&self, job: &JobState) -> bool {
        self.retry_of == Some(job.revision)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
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
    fn lets_in(self) -> bool {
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

fn contested(key: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the unique key {} keeps changing hands", quoted(key)))
}

/// Reserves and frees a queue's unique keys.
pub(crate) struct Reservations<'a> {
    pub(crate) queue: &'a QueueContext,
}

impl Reservations<'_> {
    fn reservations(&self) -> Values<'_, Reservation> {
        RESERVATIONS.of(self.queue.store().kv()).under(digest(self.queue.name().as_str()))
    }

    /// Stores the jobs whose id and key are free, and says of each whether it is new. A job may get the id that its key
    /// is reserved for, and one that is not new has the id of the job in its way.
    pub(crate) async fn insert(&self, jobs: Vec<Job>, chose_id: &[bool]) -> Result<Vec<(Job, bool)>> {
        let mut outcomes: Vec<(Job, bool, Verdict)> = self.try_inserting(jobs, chose_id).await?;
        // Waiting for a key comes after the other jobs are stored, or two batches could each wait for the other.
        for (outcome, chose_id) in outcomes.iter_mut().zip(chose_id) {
            while !outcome.1
                && self.make_way_for(&outcome.0, outcome.2).await?
                && let Some(again) = self.try_inserting(vec![outcome.0.clone()], &[*chose_id]).await?.pop()
            {
                *outcome = again;
            }
        }
        Ok(outcomes.into_iter().map(|(job, is_new, _)| (job, is_new)).collect())
    }

    async fn try_inserting(
        &self,
        mut jobs: Vec<Job>,
        chose_id: &[bool],
    ) -> Result<Vec<(Job, bool, Verdict)>> {
        let date = self.queue.store().now();
        let verdicts = self.reserve_keys(&mut jobs, chose_id, date).await?;
        let (mut free, mut held): (Vec<Job>, Vec<Job>) = (Vec::with_capacity(jobs.len()), Vec::new());
        for (job, verdict) in jobs.into_iter().zip(&verdicts) {
            if verdict.lets_in() { free.push(job) } else { held.push(job) }
        }
        let (free, queue) = (Arc::new(free), self.queue);
        let stored = queue.creating_if_gone(|| queue.store().insert(queue.name(), free.clone())).await?;
        if let Err(error) = self.confirm_keys(&free, date).await {
            queue.report("confirm unique keys", error);
        }

        let (mut free, mut held) = (Arc::unwrap_or_clone(free).into_iter().zip(stored), held.into_iter());
        let outcome = |verdict: Verdict| {
            let (job, is_new) = if verdict.lets_in() { free.next()? } else { (held.next()?, false) };
            Some((job, is_new, verdict))
        };
        Ok(verdicts.into_iter().filter_map(outcome).collect())
    }

    /// Gives each job that has a key the id that the key is reserved for.
    async fn reserve_keys(&self, jobs: &mut [Job], chose_id: &[bool], date: Time) -> Result<Vec<Verdict>> {
        // A job whose id is known adds nothing, so it must not take its key from the others.
        let chosen =
            jobs.iter().zip(chose_id).filter(|(job, chose_id)| **chose_id && held_key(job).is_some());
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
            if let Some(key) = held_key(job) {
                firsts.entry(key.to_owned()).or_insert(index);
            }
        }
        // Most keys have no reservation, so one write tries for them all. Only the rest are looked at one by one.
        let (firsts, wanted): (Vec<(String, usize)>, &[Job]) = (firsts.into_iter().collect(), jobs);
        let fresh = |(key, index): &(String, usize)| {
            let job = &wanted[*index];
            (
                name_of(key),
                None,
                Some(Reservation { followed: lifecycle::followed(job), ..Reservation::new(job.id, date) }),
            )
        };
        let were_free = self.reservations().replace_all(firsts.iter().map(fresh).collect()).await?;
        let reserve = |((key, index), was_free): ((String, usize), bool)| async move {
            let id = wanted[index].id;
            let reserved = if was_free {
                (id, Verdict::Reserved)
            } else {
                self.reserve(&key, &wanted[index], chose_id[index]).await?
            };
            Ok::<_, Error>((key, reserved))
        };
        let mut reserved: HashMap<String, (JobId, Verdict)> = stream::iter(firsts.into_iter().zip(were_free))
            .map(reserve)
            .buffer_unordered(AT_ONCE)
            .try_collect()
            .await?;
        let judge = |job: &mut Job| {
            if let Some(verdict) = known.get(&job.id) {
                return *verdict;
            }
            let Some((id, verdict)) = held_key(job).and_then(|key| reserved.get_mut(key)) else {
                return Verdict::Keyless;
            };
            if *verdict == Verdict::Awaited {
                return Verdict::Awaited;
            }
            jobdeck_model::job::set_id(&mut job.state, *id);
            std::mem::replace(verdict, Verdict::Held)
        };
        Ok(jobs.iter_mut().map(judge).collect())
    }

    async fn reserve(&self, key: &str, job: &JobState, chose_id: bool) -> Result<(JobId, Verdict)> {
        let (id, followed) = (job.id, lifecycle::followed(job));
        let (reservations, name) = (self.reservations(), name_of(key));
        for _ in 0..TRIES {
            let old: Option<Reservation> = reservations.get(&name).await?;
            match self.holder(key, old.as_ref()).await? {
                Holder::Unfinished(holder) if followed == Some(holder) => {}
                Holder::Unfinished(holder) => return Ok((holder, Verdict::Held)),
                Holder::Arriving(holder) if chose_id && holder != id => return Ok((id, Verdict::Awaited)),
                Holder::Arriving(holder) => return Ok((holder, Verdict::Reserved)),
                Holder::Nobody => {}
            }
            let new = Reservation { followed, ..Reservation::new(id, self.queue.store().now()) };
            if reservations.replace(&name, old.as_ref(), Some(&new)).await? {
                return Ok((id, Verdict::Reserved));
            }
        }
        Err(contested(key))
    }

    async fn holder(&self, key: &str, reservation: Option<&Reservation>) -> Result<Holder> {
        let Some(reservation) = reservation else { return Ok(Holder::Nobody) };
        let holder = self.reserved_job(key, reservation).await?;
        let Some(followed) = reservation.followed.filter(|_| !matches!(holder, Holder::Unfinished(_))) else {
            return Ok(holder);
        };
        let followed = self.queue.store().states(self.queue.name(), &[followed]).await?.pop();
        Ok(followed.filter(|job| held_key(job) == Some(key)).map_or(holder, |job| Holder::Unfinished(job.id)))
    }

    async fn reserved_job(&self, key: &str, reservation: &Reservation) -> Result<Holder> {
        for _ in 0..TRIES {
            match self.queue.store().states(self.queue.name(), &[reservation.job]).await?.pop() {
                None if !reservation.is_stored => return Ok(Holder::Arriving(reservation.job)),
                Some(job) if held_key(&job) == Some(key) => return Ok(Holder::Unfinished(job.id)),
                // Logging an entry raises the revision, so the retry's guard fails if the retry has not landed yet.
                Some(job) if reservation.awaits_retry_of(&job) => {
                    let stamp = Stamp { actor: None, ..self.queue.stamp() };
                    let entry = lifecycle::log(&job, "Another job asked for its unique key".into(), &stamp);
                    self.queue.commit_changes(vec![entry]).await?;
                }
                _ => return Ok(Holder::Nobody),
            }
        }
        Err(contested(key))
    }

    /// Clears the way for a job that was not stored, if an add that was cut short is the cause. Returns whether the
    /// insert should be tried again.
    async fn make_way_for(&self, job: &JobState, verdict: Verdict) -> Result<bool> {
        match verdict {
            Verdict::Keyless | Verdict::Held => Ok(false),
            Verdict::Awaited => self.await_holder(job).await.map(|()| true),
            // The add that was taken for abandoned has come after all, and must not pass for one that is done.
            Verdict::Abandoned | Verdict::Reserved => {
                let stored = self.queue.store().states(self.queue.name(), &[job.id]).await?.pop();
                let Some(abandoned) = stored.filter(lifecycle::is_abandoned) else { return Ok(false) };
                self.queue
                    .commit_changes(vec![lifecycle::remove(&abandoned, &self.queue.stamp())])
                    .await
                    .map(|_| true)
            }
        }
    }

    /// Returns once the job that `waiting`'s key is reserved for is stored. If it does not come, a cancelled job is
    /// stored under its id, so that a process which is only slow cannot add a second job with the key.
    async fn await_holder(&self, waiting: &JobState) -> Result<()> {
        let Some(key) = held_key(waiting) else { return Ok(()) };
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

    /// Marks the reservations of these jobs as stored. Most are still as they were made at `date`. If this fails, the
    /// only harm is that a key's next job may get the id of one that was removed.
    async fn confirm_keys(&self, stored: &[Job], date: Time) -> Result<()> {
        let keyed: Vec<(String, JobId)> =
            stored.iter().filter_map(|job| Some((name_of(held_key(job)?), job.id))).collect();
        let usual = |(name, id): &(String, JobId)| {
            let made = Reservation::new(*id, date);
            (name.clone(), Some(made.clone()), Some(Reservation { is_stored: true, ..made }))
        };
        let confirmed = self.reservations().replace_all(keyed.iter().map(usual).collect()).await?;
        let confirm = |(name, id): (String, JobId)| async move {
            let mark = |reservation: &mut Option<Reservation>| {
                reservation.iter_mut().for_each(|reservation| reservation.is_stored |= reservation.job == id);
                Ok(())
            };
            self.reservations().update(&name, mark).await
        };
        let others: Vec<(String, JobId)> = keyed
            .into_iter()
            .zip(confirmed)
            .filter(|(_, is_done)| !is_done)
            .map(|(other, _)| other)
            .collect();
        stream::iter(others).map(confirm).buffer_unordered(AT_ONCE).try_collect().await
    }

    /// Reserves the key again for a finished job that is about to be retried. Returns any other job that holds it.
    pub(crate) async fn take_back(&self, key: &str, job: &JobState) -> Result<Option<JobId>> {
        let (reservations, name) = (self.reservations(), name_of(key));
        for _ in 0..TRIES {
            let old: Option<Reservation> = reservations.get(&name).await?;
            let own = old.as_ref().filter(|old| old.job == job.id);
            if own.is_none()
                && let Holder::Unfinished(other) | Holder::Arriving(other) =
                    self.holder(key, old.as_ref()).await?
            {
                return Ok(Some(other));
            }
            let retry_of = own.and_then(|own| own.retry_of).max(Some(job.revision));
            let (date, followed) = (self.queue.store().now(), lifecycle::followed(job));
            let new = Reservation { job: job.id, date, is_stored: true, retry_of, followed };
            if reservations.replace(&name, old.as_ref(), Some(&new)).await? {
                return Ok(None);
            }
        }
        Err(contested(key))
    }

    /// Removes spent reservations from `cursor` on, for as long as it finds any and has time. Says how many.
    pub(crate) async fn sweep(&self, cursor: &mut String, time: Duration) -> Result<usize> {
        if self.queue.store().unique_key_index().is_some() {
            return Ok(0);
        }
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
        let ids: Vec<JobId> = page
            .iter()
            .flat_map(|(_, reservation)| reservation.followed.into_iter().chain([reservation.job]))
            .collect();
        let jobs: HashMap<JobId, JobState> = self
            .queue
            .store()
            .states(self.queue.name(), &ids)
            .await?
            .into_iter()
            .map(|job| (job.id, job))
            .collect();
        page.retain(|(_, reservation)| {
            reservation.followed.and_then(|id| jobs.get(&id)).and_then(held_key).is_none()
        });
        page.retain(|(_, reservation)| match jobs.get(&reservation.job) {
            Some(job) => job.status.is_finished() && !reservation.awaits_retry_of(job),
            None => reservation.is_stored || now - reservation.date > ABANDONED_AFTER,
        });
        let removals: Vec<_> = page.into_iter().map(|(name, spent)| (name, Some(spent), None)).collect();
        Ok(reservations.replace_all(removals).await?.len())
    }
}

#[cfg(test)]
mod tests {
    use jobdeck_testkit::{TestStore, on_rethinkdb};

    use super::*;
    use crate::{Jobdeck, NewJob, Options};

    on_rethinkdb!(one_sweep_goes_on_through_every_page_of_spent_reservations);

    async fn one_sweep_goes_on_through_every_page_of_spent_reservations(store: TestStore) {
        let client = Jobdeck::connect_with(&store.url, Options::new().review_every(None)).await.unwrap();
        let keyed = |key: usize| NewJob::new(&()).unwrap().unique_key(key.to_string());
        let queue = client.queue("jobs").await.unwrap();
        queue.add_all((0..PAGE_ROWS + 20).map(keyed)).await.unwrap();
        queue.reset().await.unwrap();
        queue.add(keyed(0)).await.unwrap();
        assert_eq!(
            Reservations { queue: &queue.context }.sweep(&mut String::new(), Duration::MAX).await,
            Ok(PAGE_ROWS + 19)
        );
        assert!(!queue.add(keyed(0)).await.unwrap().is_new);
    }
}
