//! What all the queues of one [`Jobdeck`](crate::Jobdeck) share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use jobdeck_model::{ErrorKind, QueueName, QueueSettings, Result, WorkerInfo};
use jobdeck_store::kv::QUEUE_SETTINGS;
use jobdeck_store::{Location, Store};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep};

use crate::batcher::Batcher;
use crate::options::Options;
use crate::presets::Presets;

/// Queues do their background work in sets of this many, which are spread over this many moments of each period.
const QUEUES_PER_PHASE: u32 = 16;
const PHASES: u32 = 32;

/// When in each period a queue's background work is done.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Phase(u32);

/// Every queue's settings by its name, or why they could not be read.
type AllSettings = Result<HashMap<String, QueueSettings>>;

/// Work for the whole store, which the review of any one queue does for all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Chore {
    ForgetWorkers,
    RepairStaged,
}

/// An open store, and how this process works with it.
pub struct Connection {
    /// The store itself.
    pub store: Arc<dyn Store>,
    /// Where it is.
    pub location: Location,
    pub(crate) options: Options,
    pub(crate) presets: parking_lot::RwLock<Presets>,
    /// Reads of many jobs take turns at this semaphore, so that the store always has room for the workers' queries.
    pub scans: Semaphore,
    /// The heartbeats of all this process's workers share writes.
    pub(crate) heartbeats: Batcher<WorkerInfo, ()>,
    /// When each chore was last begun.
    chores: parking_lot::Mutex<HashMap<Chore, Instant>>,
    all_settings: Mutex<Option<(Instant, AllSettings)>>,
    opened: Instant,
    queues_opened: AtomicU32,
}

impl Connection {
    pub(crate) async fn open(url: &str, options: Options) -> Result<Self> {
        options.check()?;
        let location: Location = url.parse()?;
        Ok(Self {
            store: jobdeck_store::open(&location).await?,
            location,
            options,
            presets: parking_lot::RwLock::default(),
            scans: Semaphore::new(1),
            heartbeats: Batcher::default(),
            chores: parking_lot::Mutex::default(),
            all_settings: Mutex::default(),
            opened: Instant::now(),
            queues_opened: AtomicU32::new(0),
        })
    }

    /// Waits for the end of the current `period`. Periods count from the opening of the connection, so that the
    /// background work of its queues and workers wakes the process once, and can share reads and writes.
    pub(crate) fn tick(&self, period: Duration) -> impl Future<Output = ()> + use<> {
        self.tick_in(Phase::default(), period)
    }

    /// Like [`tick`](Self::tick), for work that takes reads of each queue's own. If hundreds of queues did that at one
    /// moment, pages and claims would wait behind them all.
    pub(crate) fn tick_in(&self, Phase(phase): Phase, period: Duration) -> impl Future<Output = ()> + use<> {
        let elapsed = self.opened.elapsed() + period / PHASES * phase;
        sleep(period - Duration::from_nanos_u128(elapsed.as_nanos() % period.as_nanos()))
    }

    /// The phase for a queue that is being opened.
    pub(crate) fn next_phase(&self) -> Phase {
        Phase(self.queues_opened.fetch_add(1, Ordering::Relaxed) / QUEUES_PER_PHASE % PHASES)
    }

    /// Whether the caller is to do a chore, because nobody in this process has begun it within `period`.
    pub(crate) fn is_turn_to(&self, chore: Chore, period: Duration) -> bool {
        let mut begun = self.chores.lock();
        let is_due = begun.get(&chore).is_none_or(|last| last.elapsed() >= period);
        begun.extend(is_due.then(|| (chore, Instant::now())));
        is_due
    }

    /// Whether the queue had these settings at most `age` ago. One read answers for every queue.
    pub(crate) async fn had_settings(
        &self,
        queue: &QueueName,
        settings: &QueueSettings,
        age: Duration,
    ) -> Result<bool> {
        let mut latest = self.all_settings.lock().await;
        let (_, all) = match latest.take().filter(|(read_at, _)| read_at.elapsed() <= age) {
            Some(recent) => latest.insert(recent),
            None => {
                let all = QUEUE_SETTINGS.of(self.store.kv()).named().await.map(HashMap::from_iter);
                latest.insert((Instant::now(), all))
            }
        };
        let stored = all.as_ref().map_err(Clone::clone)?.get(queue.as_str());
        Ok(stored.map_or_else(|| *settings == QueueSettings::default(), |stored| stored == settings))
    }

    /// Runs a read of one queue among many. It gives `None` if that queue is gone, or unavailable while the store
    /// itself answers, so that one queue cannot fail the whole listing.
    pub async fn unless_away<T>(&self, read: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        match read.await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == ErrorKind::Unavailable => self.store.ping().await.map(|()| None),
            read => read.map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use jobdeck_testkit::TestStore;

    use super::*;

    #[tokio::test]
    async fn the_background_work_of_many_queues_is_spread_over_the_period() {
        let (store, period) = (TestStore::sqlite(), Duration::from_secs(3200));
        let connection = Connection::open(&store.url, Options::new()).await.unwrap();
        tokio::time::pause();
        let began = Instant::now();
        let tick = async || {
            connection.tick_in(connection.next_phase(), period).await;
            began.elapsed().as_secs_f64() / 100.0
        };
        let mut queues_at: HashMap<u64, usize> = HashMap::new();
        for step in join_all((0..512).map(|_| tick())).await {
            *queues_at.entry(step.round() as u64).or_default() += 1;
        }
        assert_eq!(queues_at, (1..=32).map(|step| (step, 16)).collect());
    }
}
