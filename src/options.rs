//! How one process works with its store.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{Error, Result, limits};

use crate::dispatch::{Dispatch, MemoryDispatch};
use crate::tracer::Tracer;

/// How one process works with its store.
#[derive(Clone)]
pub struct Options {
    pub(crate) heartbeat_limit: Duration,
    pub(crate) lease_grace: Duration,
    pub(crate) review_every: Option<Duration>,
    pub(crate) rescan_every: Option<Duration>,
    pub(crate) dispatch: Arc<dyn Dispatch>,
    pub(crate) tracer: Option<Arc<dyn Tracer>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            heartbeat_limit: Duration::from_secs(30),
            lease_grace: Duration::from_secs(10),
            review_every: Some(Duration::from_secs(3)),
            rescan_every: Some(Duration::from_secs(30)),
            dispatch: Arc::new(MemoryDispatch::default()),
            tracer: None,
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// After this long without a heartbeat a worker counts as dead, and its attempts fail. The default is 30 s.
    #[must_use]
    pub fn heartbeat_limit(self, heartbeat_limit: Duration) -> Self {
        Self { heartbeat_limit, ..self }
    }

    /// How long after its lease has ended the review fails an attempt. The default is 10 s.
    #[must_use]
    pub fn lease_grace(self, lease_grace: Duration) -> Self {
        Self { lease_grace, ..self }
    }

    /// How often this process reviews its open queues, or `None` for never. The default is 3 s.
    #[must_use]
    pub fn review_every(self, review_every: Option<Duration>) -> Self {
        Self { review_every, ..self }
    }

    /// How often an idle worker looks for jobs that the change feed missed, or `None`. The default is 30 s.
    #[must_use]
    pub fn rescan_every(self, rescan_every: Option<Duration>) -> Self {
        Self { rescan_every, ..self }
    }

    /// Where due jobs wait for a worker. The default is a [`MemoryDispatch`].
    #[must_use]
    pub fn dispatch(self, dispatch: Arc<dyn Dispatch>) -> Self {
        Self { dispatch, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let periods = [
            ("heartbeat_limit", Some(self.heartbeat_limit)),
            ("review_every", self.review_every),
            ("rescan_every", self.rescan_every),
        ];
        let allowed = Duration::from_millis(10)..=limits::LONGEST_DURATION;
        match periods.into_iter().find(|(_, period)| period.is_some_and(|period| !allowed.contains(&period)))
        {
            Some((name, _)) => Err(Error::invalid("must be between 10 ms and 100 years").within(name)),
            None => Ok(()),
        }
    }
}
