//! Trying again while the store is away.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use jobdeck_model::{Error, ErrorKind, Result};

/// Waits that double from 50 ms up to `longest`, and never run out.
pub fn waits(longest: Duration) -> impl Iterator<Item = Duration> + Send + Sync + Unpin {
    let first = Duration::from_millis(50);
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times().build()
}

/// Tries `operation` until the store gives an answer, however long it is away.
pub async fn until_answered<T, F: Future<Output = Result<T>>>(operation: impl FnMut() -> F) -> Result<T> {
    let mut has_warned = false;
    let warn_once = |error: &Error, _: Duration| {
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!(%error, "holding a write until the store is back");
        }
    };
    let is_away = |error: &Error| error.kind() == ErrorKind::Unavailable;
    operation.retry(waits(Duration::from_secs(1))).when(is_away).notify(warn_once).await
}
