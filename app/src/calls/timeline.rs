//! Words a job's log for people. The stored messages are those of rethinkdb-job-queue, and say much less.

mod edits;

use jobdeck::{JobState, LogEntry, Status};

use self::edits::Settings;
use crate::protocol::{Line, LineKind, Outcome};
use crate::words;

/// `entries` are the last of `job`'s log.
pub(super) fn lines(entries: &[LogEntry], job: &JobState) -> Vec<Line> {
    // From the end, since an edit stores only the old values: the new ones are the next edit's old ones, or the job's.
    let mut settings = Settings::of(job);
    let line_at = |index: usize| {
        let (entry, previous) = (&entries[index], entries[..index].last());
        let line = plain_line(entry, job.revision as i64 - (entries.len() - index) as i64);
        if entry.is_edit() { settings.undo(entry, previous, line) } else { worded(entry, previous, line) }
    };
    let mut lines: Vec<Line> = (0..entries.len()).rev().filter_map(line_at).collect();
    lines.reverse();
    lines
}

/// The entry as it is stored.
fn plain_line(entry: &LogEntry, seq: i64) -> Line {
    let data = entry.data.as_ref().filter(|data| !data.is_null() && data.as_str() != "{}");
    let signature = match (&entry.by, &entry.reason) {
        (Some(by), Some(reason)) => Some(format!("by {by}: {reason}")),
        (by, reason) => by.as_ref().map(|by| format!("by {by}")).or_else(|| reason.clone()),
    };
    Line {
        seq,
        date: entry.date,
        level: entry.level,
        kind: LineKind::Other,
        text: entry.message.clone().unwrap_or_default(),
        due: (None, None),
        detail: data.map(|data| data.to::<String>().unwrap_or_else(|_| data.pretty())),
        signature,
    }
}

fn worded(entry: &LogEntry, previous: Option<&LogEntry>, mut line: Line) -> Option<Line> {
    let is_cancelled = |entry: &LogEntry| entry.status == Some(Status::Cancelled);
    (line.kind, line.text) = if let Some(error) = entry.error() {
        line.detail = entry.stack().map(str::to_owned);
        let gave_up = entry.status == Some(Status::Terminated);
        (LineKind::End(if gave_up { Outcome::GaveUp } else { Outcome::Failed }), error)
    } else if entry.is_claim() {
        let attempt = entry.process_count.unwrap_or(0).saturating_add(1);
        (LineKind::Start(attempt), format!("Started by {}", words::process(&entry.queue_id)))
    } else if entry.is_progress() {
        let before = entry.data.as_ref()?.to::<f64>().ok().filter(|percent| *percent > 0.0)?;
        line.detail = None;
        (LineKind::Progress, format!("Progress passed {before:.0}%"))
    } else if entry.is_completion() {
        (LineKind::End(Outcome::Completed), "Completed".to_owned())
    } else if entry.is_pass_back() {
        let worker = words::process(&entry.queue_id);
        (
            LineKind::End(Outcome::PassedBack),
            format!("Passed back to the queue by {worker}, with no retry used"),
        )
    } else if entry.is_retry() {
        (LineKind::Other, "Retried".to_owned())
    } else if is_cancelled(entry) && !previous.is_some_and(is_cancelled) {
        // A cancel's reason is its message.
        let text = match line.text.as_str() {
            "" | "Job cancelled" => "Cancelled".to_owned(),
            reason => format!("Cancelled: {reason}"),
        };
        (LineKind::End(Outcome::Cancelled), text)
    } else {
        return Some(line);
    };
    Some(line)
}
