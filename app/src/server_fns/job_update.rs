//! Reads as little of a job as its page needs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jobdeck::Queue;
use jobdeck_model::{JobId, JobState, Json, LogTail, Result, Status, Traceparent, details};

use super::relations;
use super::timeline::lines;
use crate::protocol::{Content, Contents, JobUpdate, Line, without_links};

/// Larger JSON, and earlier lines, load on demand.
const INLINE_JSON_BYTES: usize = 16 * 1024;
const INLINE_LOG_BYTES: usize = 200 * 1024;
/// What a line costs besides its text.
const LINE_BYTES: usize = 100;

pub(super) async fn read(queue: &Queue, id: JobId, since: u64, whole_log: bool) -> Result<JobUpdate> {
    if since > 0 {
        let LogTail { state, entries, .. } = queue.log_since(id, since).await?;
        let follows_on = since + entries.len() as u64 == state.revision;
        // Only an edit changes the payload, and only a completion the result.
        if follows_on && entries.iter().all(|entry| entry.status == Some(Status::Active)) {
            let lines = lines(&entries, &state);
            // Only a whole job has its checkpoint masked.
            let checkpoint = match details::marks(&state).checkpoint {
                Some(_) => queue.job(id).await?.checkpoint.as_ref().map(content),
                None => None,
            };
            let (has_links, state) = (relations::may_have_any(&state), without_links(state));
            return Ok(JobUpdate {
                attempt_span: attempt_span(queue, &state),
                state,
                contents: None,
                checkpoint,
                has_links,
                lines,
                earlier_lines: None,
            });
        }
    }
    let job = queue.job(id).await?;
    let mut lines = lines(&job.log, &job);
    let mut bytes = 0;
    let fits = |line: &&Line| {
        bytes += LINE_BYTES + line.text.len() + line.detail.as_ref().map_or(0, String::len);
        whole_log || bytes <= INLINE_LOG_BYTES
    };
    let earlier = lines.len() - lines.iter().rev().take_while(fits).count();
    lines.drain(..earlier);
    let contents = Contents { payload: content(&job.payload), result: job.result.as_ref().map(content) };
    Ok(JobUpdate {
        has_links: relations::may_have_any(&job),
        attempt_span: attempt_span(queue, &job),
        checkpoint: job.checkpoint.as_ref().map(content),
        state: without_links(job.state),
        contents: Some(contents),
        lines,
        earlier_lines: Some(earlier),
    })
}

/// A job with no `worker` has not started, or was started by Node, which makes no spans.
fn attempt_span(queue: &Queue, job: &JobState) -> Option<Traceparent> {
    queue.context().attempt_traceparent(job).filter(|span| job.worker.is_some() && span.is_sampled())
}

fn content(json: &Json) -> Content {
    let bytes = json.as_str().len();
    let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(json.as_str());
    Content { bytes, digest, text: (bytes <= INLINE_JSON_BYTES).then(|| json.to_string()) }
}
