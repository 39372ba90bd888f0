//! `/readyz`: whether a load balancer should send requests here.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use jobdeck::Jobdeck;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::Problem;

/// Anyone may ask, so a success is remembered for this long and each question does not cost a write.
const WRITE_EVERY: Duration = Duration::from_secs(1);
const WRITE_WITHIN: Duration = Duration::from_secs(5);

pub struct Readiness {
    client: Jobdeck,
    draining: CancellationToken,
    last_write: Mutex<Option<Instant>>,
}

impl Readiness {
    pub fn new(client: Jobdeck, draining: CancellationToken) -> Arc<Self> {
        Arc::new(Self { client, draining, last_write: Mutex::default() })
    }

    async fn check_writes(&self) -> jobdeck::Result<()> {
        let mut last_write = self.last_write.lock().await;
        if last_write.is_none_or(|last| last.elapsed() >= WRITE_EVERY) {
            jobdeck::internals::check_writes(&*self.client.connection().store).await?;
            *last_write = Some(Instant::now());
        }
        Ok(())
    }
}

/// The causes leave out the store's own error, which would tell a stranger where the store is.
pub async fn answer(State(readiness): State<Arc<Readiness>>) -> Result<&'static str, Problem> {
    let cause = if readiness.draining.is_cancelled() {
        "the server is shutting down"
    } else if readiness.client.ping().await.is_err() {
        "the store is unavailable"
    } else {
        match timeout(WRITE_WITHIN, readiness.check_writes()).await {
            Ok(Ok(())) => return Ok("ready\n"),
            Ok(Err(_)) => "the store cannot be written; its disk may be full",
            Err(_) => "the store does not finish writes; a frozen process may hold its lock",
        }
    };
    Err(Problem::new(503, cause))
}
