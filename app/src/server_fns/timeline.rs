//! Words a job's log for people. The stored messages say much less.

mod edits;

use jobdeck_model::{EventKind, JobState, LogEntry, Status, log_format};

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
        match log_format::decode(entry, previous) {
            EventKind::Edited { .. } => settings.undo(entry, previous, line),
            event => worded(entry, &event, line),
        }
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

fn worded(entry: &LogEntry, event: &EventKind, mut line: Line) -> Option<Line> {
    let worker = words::process(&entry.queue_id);
    (line.kind, line.text) = match event {
        EventKind::Claimed => {
            let attempt = entry.process_count.unwrap_or(0).saturating_add(1);
            (LineKind::Start(attempt), format!("Started by {worker}"))
        }
        EventKind::Progressed { from } => {
            line.detail = None;
            (LineKind::Progress, (*from > 0.0).then(|| format!("Progress passed {from:.0}%"))?)
        }
        EventKind::Completed { .. } => (LineKind::End(Outcome::Completed), "Completed".to_owned()),
        EventKind::Failed { .. } | EventKind::LeaseEnded(_) => {
            line.detail = entry.stack().map(str::to_owned);
            let gave_up = entry.status == Some(Status::Terminated);
            let outcome = if gave_up { Outcome::GaveUp } else { Outcome::Failed };
            (LineKind::End(outcome), event.error()?.to_owned())
        }
        EventKind::PassedBack => (
            LineKind::End(Outcome::PassedBack),
            format!("Passed back to the queue by {worker}, with no retry used"),
        ),
        EventKind::Unblocked => (LineKind::Other, "No longer blocked".to_owned()),
        EventKind::Retried => (LineKind::Other, "Retried".to_owned()),
        EventKind::Cancelled { reason: None } => (LineKind::End(Outcome::Cancelled), "Cancelled".to_owned()),
        EventKind::Cancelled { reason: Some(reason) } => {
            (LineKind::End(Outcome::Cancelled), format!("Cancelled: {reason}"))
        }
        EventKind::Added | EventKind::Logged(_) | EventKind::Edited { .. } => return Some(line),
    };
    Some(line)
}
