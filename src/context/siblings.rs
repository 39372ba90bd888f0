//! Opens the other queues that one queue's work needs, as when a job waits for a job elsewhere.

use std::time::{Duration, Instant};

use jobdeck_model::{ErrorKind, QueueName, Result};
use jobdeck_store::no_queue;

use super::{QueueContext, WeakContext};

const SETTINGS_KEEP_FOR: Duration = Duration::from_secs(3);

impl QueueContext {
    /// Another queue of the same store, for work that spans queues. It is not reviewed unless the program has opened it.
    pub(crate) async fn sibling(&self, name: &QueueName) -> Result<Self> {
        if !self.scope().has(name) {
            return Err(no_queue(name));
        }
        let open = self.shared.open_queues.0.lock().get(name).and_then(WeakContext::upgrade);
        if let Some(open) = open.or_else(|| (name == self.name()).then(|| self.clone())) {
            return Ok(open.acting_as(self.actor.clone()));
        }
        let known = self.shared.siblings.lock().get(name).cloned();
        let sibling = match known {
            Some((sibling, read_at)) if read_at.elapsed() < SETTINGS_KEEP_FOR => {
                return Ok(sibling.acting_as(self.actor.clone()));
            }
            Some((sibling, _)) => sibling.read_settings().await.map(|_| sibling)?,
            None if !self.store().open_queue(name).await? => return Err(no_queue(name)),
            None => {
                Self::open(self.shared.connection.clone(), self.shared.open_queues.clone(), name.clone())
                    .await?
            }
        };
        self.shared.siblings.lock().insert(name.clone(), (sibling.clone(), Instant::now()));
        Ok(sibling.acting_as(self.actor.clone()))
    }

    /// Like [`sibling`](Self::sibling), and creates the queue if it is missing.
    pub(crate) async fn sibling_or_new(&self, name: &QueueName) -> Result<Self> {
        match self.sibling(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound && self.scope().has(name) => {
                self.store().create_queue(name).await?;
                self.sibling(name).await
            }
            found => found,
        }
    }
}
