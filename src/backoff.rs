use std::time::Duration;

use crate::{ErrorKind, Result};

const FIRST: Duration = Duration::from_millis(50);

/// Waits that double, for trying again while the store is away.
#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub(crate) fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    pub(crate) fn step(&mut self) -> Duration {
        let wait = self.next;
        self.next = (wait * 2).min(self.longest);
        wait
    }

    pub(crate) async fn wait(&mut self) {
        tokio::time::sleep(self.step()).await;
    }

    pub(crate) fn reset(&mut self) {
        self.next = FIRST;
    }
}

/// Tries `operation` until the store gives an answer, however long it is away.
pub(crate) async fn until_answered<T, F>(mut operation: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    let mut told = false;
    loop {
        match operation().await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                if !std::mem::replace(&mut told, true) {
                    tracing::warn!(%error, "holding a write until the store is back");
                }
                backoff.wait().await;
            }
            answer => return answer,
        }
    }
}
