//! Words a refused action as the pages do: with the job's name, and the screen's words for its status.

use jobdeck::Queue;
use jobdeck_model::{Error, ErrorKind, JobId, JobState, Result, Status, StatusFilter};

use crate::words;

/// What an action does to a job, and the statuses that allow it.
pub(super) type Deed = (&'static str, fn(Status) -> bool);

pub(super) const EDIT: Deed = ("edited", Status::can_edit);

pub(super) async fn reworded<T>(
    queue: &Queue,
    id: JobId,
    (done, allows): Deed,
    answer: Result<T>,
) -> Result<T> {
    let Err(error) = answer else { return answer };
    if !matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Stale) {
        return Err(error);
    }
    let job: JobState = queue.log_since(id, u64::MAX).await?.state;
    let (name, status) = (&job.name, words::status(StatusFilter::Only(job.status)).to_lowercase());
    let stands = if matches!(job.status, Status::Failed | Status::Terminated) {
        status
    } else {
        format!("is now {status}")
    };
    let cause = match error.kind() {
        ErrorKind::Stale => format!("“{name}” has changed since it was read, and {stands}"),
        _ if allows(job.status) => format!("“{name}” cannot be {done}: {error}"),
        _ => format!("“{name}” {stands}, so it cannot be {done}"),
    };
    Err(Error::new(error.kind(), cause))
}
