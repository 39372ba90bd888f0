//! What all the queues of one [`Jobdeck`](crate::Jobdeck) share.

use std::sync::Arc;

use jobdeck_model::{ErrorKind, Result};
use jobdeck_store::{Location, Store};
use tokio::sync::Semaphore;

use crate::options::Options;

/// An open store, and how this process works with it.
pub struct Connection {
    /// The store itself.
    pub store: Arc<dyn Store>,
    /// Where it is.
    pub location: Location,
    pub(crate) options: Options,
    /// Reads of many jobs take turns at this semaphore, so that the store always has room for the workers' queries.
    pub scans: Semaphore,
}

impl Connection {
    pub(crate) async fn open(url: &str, options: Options) -> Result<Self> {
        options.check()?;
        let location: Location = url.parse()?;
        Ok(Self { store: jobdeck_store::open(&location).await?, location, options, scans: Semaphore::new(1) })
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
