//! Reads as little of a job as its page needs.

use jobdeck::{JobId, Json, LogEntry, LogTail, Queue, Result, Status};

use crate::protocol::{Content, Contents, JobUpdate, Line, LineKind, Outcome};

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
            return Ok(JobUpdate {
                lines: lines(&entries, state.revision),
                state,
                contents: None,
                earlier_lines: None,
            });
        }
    }
    let job = queue.job(id).await?;
    let mut lines = lines(&job.log, job.revision);
    let mut bytes = 0;
    let fits = |line: &&Line| {
        bytes += LINE_BYTES + line.text.len() + line.detail.as_ref().map_or(0, String::len);
        whole_log || bytes <= INLINE_LOG_BYTES
    };
    let earlier = lines.len() - lines.iter().rev().take_while(fits).count();
    lines.drain(..earlier);
    let contents = Contents { payload: content(&job.payload), result: job.result.as_ref().map(content) };
    Ok(JobUpdate { state: job.state, contents: Some(contents), lines, earlier_lines: Some(earlier) })
}

fn content(json: &Json) -> Content {
    let bytes = json.as_str().len();
    Content { bytes, text: (bytes <= INLINE_JSON_BYTES).then(|| json.to_string()) }
}

fn lines(entries: &[LogEntry], revision: u64) -> Vec<Line> {
    let first = revision as i64 - entries.len() as i64;
    entries.iter().zip(first..).filter_map(|(entry, seq)| line(entry, seq)).collect()
}

fn line(entry: &LogEntry, seq: i64) -> Option<Line> {
    let data = entry.data.as_ref().filter(|data| !data.is_null() && data.as_str() != "{}");
    let mut detail = data.map(|data| data.to::<String>().unwrap_or_else(|_| data.pretty()));
    let message = entry.message.clone();
    let (kind, text) = if let Some(error) = entry.error() {
        detail = entry.stack().map(str::to_owned);
        let gave_up = entry.status == Some(Status::Terminated);
        (LineKind::End(if gave_up { Outcome::GaveUp } else { Outcome::Failed }), error)
    } else if entry.is_claim() {
        (
            LineKind::Start(entry.process_count.unwrap_or(0).saturating_add(1)),
            format!("Started by {}", crate::words::process(&entry.queue_id)),
        )
    } else if entry.is_progress() {
        let before = data.and_then(|data| data.to::<f64>().ok()).filter(|percent| *percent > 0.0)?;
        detail = None;
        (LineKind::Progress, format!("Progress passed {before:.0}%"))
    } else if entry.is_completion() {
        (LineKind::End(Outcome::Completed), "Completed".to_owned())
    } else if entry.is_pass_back() {
        (LineKind::End(Outcome::PassedBack), "Passed back to the queue".to_owned())
    } else if entry.is_retry() {
        (LineKind::Other, "Retried".to_owned())
    } else if entry.status == Some(Status::Cancelled) {
        (LineKind::End(Outcome::Cancelled), message.unwrap_or_else(|| "Job cancelled".to_owned()))
    } else {
        (LineKind::Other, message.unwrap_or_default())
    };
    let signature = match (&entry.by, &entry.reason) {
        (Some(by), Some(reason)) => Some(format!("by {by}: {reason}")),
        (by, reason) => by.as_ref().map(|by| format!("by {by}")).or_else(|| reason.clone()),
    };
    Some(Line { seq, date: entry.date, level: entry.level, kind, text, detail, signature })
}
