//! Small questions about one job that the pages and the command line ask.

use jobdeck::Queue;
use jobdeck::internals::Reader;
use jobdeck_model::{
    Edit, Job, JobId, JobState, JobSummary, Result, Search, StatusFilter, edit, lifecycle, list, text,
};

/// Returns the job as it is and as `edit` would leave it, both without their log. Nothing is written.
pub async fn preview_edit(queue: &Queue, id: JobId, edit: &Edit) -> Result<(Job, Job)> {
    edit::check(edit, |payload| queue.context().store().check(payload))?;
    let mut before = queue.job(id).await?;
    before.log.clear();
    let (change, mut after) =
        (lifecycle::edit(&before, Some(&before.payload), edit, &queue.context().stamp())?, before.clone());
    after.state = change.applied_to(&before).unwrap_or(after.state);
    after.payload = edit::payload(edit).cloned().unwrap_or(after.payload);
    Ok((before, after))
}

/// The job as a list would show it.
pub async fn summary_of(queue: &Queue, id: JobId) -> Result<Option<JobSummary>> {
    let job = Reader { queue: queue.context() }.readable(id).await?;
    Ok(job.map(|job| list::summary(job.state, text::preview(job.payload.as_str()))))
}

/// Whether the job, in this state, is under `filter` and matches `search`.
pub async fn matches(queue: &Queue, job: &JobState, filter: StatusFilter, search: &str) -> Result<bool> {
    let now = queue.context().store().now();
    Ok(job.is_under(filter, now)
        && Reader { queue: queue.context() }.matches(&Search::parse(search, now)?, job, None).await?)
}
