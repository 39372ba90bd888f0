//! Reads the jobs that others wait for: those that they name, and any that those added.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use jobdeck_model::lifecycle::{self, Predecessor, Standing};
use jobdeck_model::{ErrorKind, JobId, JobRef, JobState, QueueName, Result, Status, details};
use jobdeck_store::Store;

use crate::context::QueueContext;
use crate::staging;

const IDS_PER_READ: usize = 500;
/// A wide join waits for these reads, so they overlap.
pub(super) const READS_AT_ONCE: usize = 3;

pub(super) type Key = (QueueName, JobId);

pub(super) fn key(job: &JobRef) -> Key {
    (job.queue.clone(), job.id)
}

pub(super) fn key_of(job: &JobState) -> Key {
    (job.queue.clone(), job.id)
}

/// Takes a queue that is gone for one that is empty.
pub(crate) fn or_empty<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

pub(super) fn by_queue<T>(items: impl IntoIterator<Item = (QueueName, T)>) -> HashMap<QueueName, Vec<T>> {
    let mut queues: HashMap<QueueName, Vec<T>> = HashMap::new();
    items.into_iter().for_each(|(queue, item)| queues.entry(queue).or_default().push(item));
    queues
}

/// A job's predecessors, and whether any that are missing may yet be stored.
pub(super) struct Predecessors {
    pub(super) jobs: Vec<Predecessor>,
    pub(super) are_arriving: bool,
}

/// Jobs in any queue, each read once. `None` stands for one that is not there.
#[derive(Default)]
pub(super) struct Known(HashMap<Key, Option<Arc<JobState>>>);

impl Known {
    pub(super) fn set(&mut self, key: Key, state: Option<Arc<JobState>>) {
        self.0.insert(key, state);
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<JobState>> {
        self.0.get(key).cloned().flatten()
    }

    /// Reads those of the jobs that have not been read.
    pub(super) async fn load(&mut self, store: &dyn Store, keys: Vec<Key>) -> Result<()> {
        // The keys keep their order, since jobs that were added together lie together in a store.
        let mut unread: Vec<Key> = Vec::new();
        for key in keys {
            if let Entry::Vacant(missing) = self.0.entry(key) {
                unread.push(missing.insert_entry(None).key().clone());
            }
        }
        for (queue, ids) in by_queue(unread) {
            let reads: Vec<_> = ids.chunks(IDS_PER_READ).map(|ids| store.states(&queue, ids)).collect();
            let mut reads = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
            while let Some(found) = reads.next().await {
                self.0.extend(or_empty(found)?.into_iter().map(|job| (key_of(&job), Some(Arc::new(job)))));
            }
        }
        Ok(())
    }

    /// The jobs that added these, and those that added them in turn, each once.
    pub(super) async fn ancestors(
        &mut self,
        store: &dyn Store,
        jobs: &[Arc<JobState>],
    ) -> Result<Vec<Arc<JobState>>> {
        let (mut all, mut latest, mut seen) = (Vec::new(), jobs.to_vec(), HashSet::<Key>::new());
        while !latest.is_empty() {
            let parents = latest.iter().filter_map(|job| job.details.added_by.as_ref().map(key));
            let parents: Vec<Key> = parents.filter(|parent| seen.insert(parent.clone())).collect();
            self.load(store, parents.clone()).await?;
            latest = parents.iter().filter_map(|key| self.get(key)).collect();
            all.extend(latest.iter().cloned());
        }
        Ok(all)
    }

    pub(super) async fn predecessors(
        &mut self,
        store: &dyn Store,
        jobs: &[Arc<JobState>],
    ) -> Result<Vec<Predecessors>> {
        let mut all = self.follow_added(store, jobs).await?;
        let mut batches: Vec<(usize, JobId)> = Vec::new();
        for (at, (job, found)) in jobs.iter().zip(&all).enumerate() {
            if found.jobs.iter().any(|other| other.state.is_none()) {
                let parents =
                    found.jobs.iter().filter_map(|other| other.state.as_deref().and_then(staging::added_by));
                batches.extend(parents.chain(details::marks(job).batch).map(|batch| (at, batch)));
            }
        }
        if batches.is_empty() {
            return Ok(all);
        }
        // A batch is forgotten only once all its jobs are stored, so the missing jobs are read again after this.
        let staged = staging::still_staged(store, batches.iter().map(|(_, batch)| *batch).collect()).await?;
        self.0.retain(|_, job| job.is_some());
        all = self.follow_added(store, jobs).await?;
        batches.into_iter().for_each(|(at, batch)| all[at].are_arriving |= staged.contains(&batch));
        Ok(all)
    }

    async fn follow_added(&mut self, store: &dyn Store, jobs: &[Arc<JobState>]) -> Result<Vec<Predecessors>> {
        let mut all: Vec<Predecessors> =
            jobs.iter().map(|_| Predecessors { jobs: Vec::new(), are_arriving: false }).collect();
        let named = jobs
            .iter()
            .enumerate()
            .flat_map(|(at, job)| job.details.after.iter().map(move |other| (at, other.clone())));
        let mut next: Vec<(usize, JobRef)> = named.collect();
        let mut parents: HashSet<(usize, Key)> = HashSet::new();
        while !next.is_empty() {
            self.load(store, next.iter().map(|(_, other)| key(other)).collect()).await?;
            for (at, other) in std::mem::take(&mut next) {
                let state = self.get(&key(&other));
                // A job that waits for the one that added it does not also wait for its siblings, and so for itself.
                if let Some(parent) = state
                    .as_ref()
                    .filter(|job| job.status == Status::Completed && !job.details.added.is_empty())
                    && jobs[at].details.added_by.as_ref().map(key) != Some(key(&other))
                    && parents.insert((at, key(&other)))
                {
                    next.extend(parent.details.added.iter().map(|added| (at, added.clone())));
                }
                all[at].jobs.push(Predecessor { job: other, state });
            }
        }
        Ok(all)
    }

    pub(super) async fn predecessors_of(store: &dyn Store, job: &JobState) -> Result<Predecessors> {
        let found = Self::default().predecessors(store, &[Arc::new(job.clone())]).await?.pop();
        Ok(found.unwrap_or(Predecessors { jobs: Vec::new(), are_arriving: false }))
    }
}

/// All that the job waits for, and what each means for it.
pub async fn standings(queue: &QueueContext, job: &JobState) -> Result<Vec<(Predecessor, Standing)>> {
    let Predecessors { jobs, are_arriving } = Known::predecessors_of(queue.store(), job).await?;
    let standings = lifecycle::standings(job, &jobs, are_arriving);
    Ok(jobs.into_iter().zip(standings).collect())
}
