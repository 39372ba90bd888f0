//! What a server does in the background for the whole store. Any number of servers may do it at once.

use std::time::Duration;

use jobdeck::Jobdeck;
use jobdeck::internals::{Schedules, open_queues};
use jobdeck_model::Result;
use jobdeck_store::background::every;

use crate::operations::Operations;
use crate::{audit_trail, history};

const TEND_EVERY: Duration = Duration::from_secs(2);
/// A queue in which something happens is counted often, so that its chart shows short peaks too.
const BUSY_BACKLOG_EVERY: Duration = Duration::from_millis(200);
const BACKLOG_EVERY: Duration = Duration::from_secs(5);
const TRIM_EVERY: Duration = Duration::from_secs(3600);

/// Runs the background tasks until the future is dropped.
pub async fn run(client: Jobdeck) {
    let (operations, schedules) = (Operations { client: &client }, Schedules { client: &client });
    tokio::join!(
        every(TEND_EVERY, "carry on operations", || operations.tend()),
        every(BACKLOG_EVERY, "record backlogs", || count_backlogs(&client, true)),
        every(BUSY_BACKLOG_EVERY, "record busy queues' backlogs", || count_backlogs(&client, false)),
        every(TRIM_EVERY, "trim the audit trail", || audit_trail::trim(&client)),
        schedules.keep_running(),
    );
}

async fn count_backlogs(client: &Jobdeck, by_time: bool) -> Result<()> {
    // One queue that cannot be counted must not cost the others their figures.
    let queues = open_queues(client, |queue| history::needs_count(queue, by_time));
    let counts = queues.iter().map(|queue| history::count_backlog(queue.context()));
    futures::future::join_all(counts).await.into_iter().collect()
}
