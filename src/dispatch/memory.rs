//! The default dispatch, which keeps each queue's window in this process's memory.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use jobdeck_model::{BoxError, JobId, QueueName, Result};
use parking_lot::Mutex;

use super::contract::{Dispatch, Entry, Rank, WINDOW};

/// A dispatch for the workers of one process. The default.
#[derive(Debug, Default)]
pub struct MemoryDispatch(Mutex<HashMap<QueueName, Window>>);

/// A rank, and the turn that orders equals: pushes count up from zero, requeues down.
type Place = (Rank, i64);

#[derive(Debug, Default)]
struct Window {
    entries: BTreeMap<Place, Entry>,
    places: HashMap<JobId, Place>,
    turns: i64,
}

impl Window {
    /// Adds an entry, and returns the last one if the window had to drop it.
    fn add(&mut self, entry: Entry, direction: i64) -> Option<Entry> {
        self.turns += 1;
        let place = (entry.rank(), self.turns * direction);
        if let Some(old) = self.places.insert(entry.id(), place) {
            self.entries.remove(&old);
        }
        self.entries.insert(place, entry);
        let (_, last) = (self.entries.len() > WINDOW).then(|| self.entries.pop_last())??;
        self.places.remove(&last.id());
        Some(last)
    }

    fn take(&mut self) -> Option<Entry> {
        let (_, first) = self.entries.pop_first()?;
        self.places.remove(&first.id());
        Some(first)
    }
}

impl MemoryDispatch {
    fn add_all(&self, entries: impl Iterator<Item = Entry>, direction: i64) -> Vec<Entry> {
        let mut windows = self.0.lock();
        entries
            .filter_map(|entry| windows.entry(entry.queue().clone()).or_default().add(entry, direction))
            .collect()
    }
}

#[async_trait]
impl Dispatch for MemoryDispatch {
    async fn push(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        Ok(self.add_all(entries.into_iter(), 1))
    }

    async fn each(&self, queue: &QueueName, count: usize) -> Result<Vec<Entry>, BoxError> {
        let mut windows = self.0.lock();
        Ok(std::iter::from_fn(|| windows.get_mut(queue)?.take()).take(count).collect())
    }

    async fn requeue(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        Ok(self.add_all(entries.into_iter().rev(), -1))
    }

    async fn empty(&self, queue: &QueueName) -> Result<(), BoxError> {
        self.0.lock().remove(queue);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn it_conforms() {
        crate::dispatch::conformance::check(&super::MemoryDispatch::default()).await.unwrap();
    }
}
