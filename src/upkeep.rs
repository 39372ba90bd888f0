//! What a server does in the background for the whole store. Any number may do it at once.

use std::time::Duration;

use tokio::time::sleep;

use crate::background::unless_it_panics;
use crate::{ErrorKind, Jobdeck, Result};

const TEND_EVERY: Duration = Duration::from_secs(2);
/// A queue in which something happens is counted often, so that its chart shows short peaks too.
const BUSY_BACKLOG_EVERY: Duration = Duration::from_millis(200);
const BACKLOG_EVERY: Duration = Duration::from_secs(5);
const TRIM_EVERY: Duration = Duration::from_secs(3600);

impl Jobdeck {
    /// Runs until it is dropped.
    #[doc(hidden)]
    pub async fn keep_up(self) {
        tokio::join!(
            every(TEND_EVERY, "carry on operations", || self.tend_operations()),
            every(BACKLOG_EVERY, "record backlogs", || self.note_backlogs(true)),
            every(BUSY_BACKLOG_EVERY, "record busy queues' backlogs", || self.note_backlogs(false)),
            every(TRIM_EVERY, "trim the audit trail", || self.trim_audit_trail()),
            self.keep_schedules(),
        );
    }

    async fn note_backlogs(&self, of_all: bool) -> Result<()> {
        // One queue that cannot be counted must not cost the others their figures.
        let queues = self.open_queues();
        futures::future::join_all(queues.iter().map(|queue| queue.note_backlog(of_all)))
            .await
            .into_iter()
            .collect()
    }
}

pub(crate) async fn every<F: Future<Output = Result<()>>>(
    period: Duration,
    doing: &str,
    work: impl Fn() -> F,
) {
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
