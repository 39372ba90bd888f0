//! Keeps background work alive. A task that panics would otherwise end with nobody to notice.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use jobdeck_model::{ErrorKind, Result};
use tokio::time::sleep;

/// The wait before a restart, so that a task which panics at once does not fill the log.
const REST: Duration = Duration::from_secs(1);

/// Runs `task` until it returns, and starts it again whenever it panics. `name` is for the log.
pub async fn keep_alive<F: Future<Output = ()>>(name: &str, mut task: impl FnMut() -> F) {
    while unless_it_panics(name, task()).await.is_none() {}
}

/// Runs `work`. If it panics, this logs that, waits a moment and returns `None`, so that the caller can try again.
pub async fn unless_it_panics<T>(name: &str, work: impl Future<Output = T>) -> Option<T> {
    let returned = AssertUnwindSafe(work).catch_unwind().await.ok();
    if returned.is_none() {
        tracing::error!("{name} panicked, and will start again");
        sleep(REST).await;
    }
    returned
}

/// Runs `work` with a rest between, until it is dropped. `doing` is for the log.
pub async fn every<F: Future<Output = Result<()>>>(period: Duration, doing: &str, work: impl Fn() -> F) {
    loop {
        // The server already says when the store is away.
        if let Some(Err(error)) = unless_it_panics(&format!("the task to {doing}"), work()).await
            && !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::NotFound)
        {
            tracing::warn!(%error, "could not {doing}");
        }
        sleep(period).await;
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn a_task_that_panics_is_started_again_until_it_returns() {
        let mut starts = 0;
        super::keep_alive("the task", || {
            starts += 1;
            let start = starts;
            async move { assert!(start > 1, "its first start panics") }
        })
        .await;
        assert_eq!(starts, 2);
    }
}
