//! Keeps a log within its limits.
//!
//! A trimmed log is a marker that says how many entries went, then the entry that started the latest
//! attempt if it is older than the rest, then the newest entries.

use crate::model::{limits, message};
use crate::{Job, Json, Level, LogEntry};

/// The marker, an attempt's start and one more.
pub(crate) const FEWEST_ENTRIES: usize = 3;
pub(crate) const DEFAULT_ENTRIES: usize = 1000;
/// Room for the marker and a claim, which are small.
const RESERVED_BYTES: usize = 2048;

pub(crate) fn fits(entries: usize, bytes: usize, limit: usize) -> bool {
    entries <= limit && bytes <= limits::LOG_BYTES
}

/// How many entries were ever logged. The marker is not one of them.
pub(crate) fn revision(entries: u64, dropped: u64) -> u64 {
    entries + dropped.saturating_sub(1)
}

/// How many entries a whole job's marker stands for.
pub(crate) fn dropped(job: &Job) -> u64 {
    let has_marker = job.log.first().is_some_and(|entry| entry.says(message::TRUNCATED));
    match job.revision.saturating_sub(job.log.len() as u64) {
        beyond if has_marker && beyond > 0 => beyond + 1,
        _ => 0,
    }
}

#[derive(Debug)]
pub(crate) struct Trim {
    pub(crate) marker: LogEntry,
    /// The index of an entry before `keep_from` that stays.
    pub(crate) pinned: Option<usize>,
    pub(crate) keep_from: usize,
    /// Over the job's whole life.
    pub(crate) dropped: u64,
}

/// `log` holds each entry with its stored size, the new ones included. `None` if it fits as it is.
/// `skipped` more entries were logged before the new ones, and never stored.
pub(crate) fn trim(
    log: &[(LogEntry, usize)],
    dropped_before: u64,
    skipped: u64,
    limit: usize,
) -> Option<Trim> {
    if fits(log.len(), log.iter().map(|(_, bytes)| bytes).sum(), limit) {
        return None;
    }
    let mut bytes = RESERVED_BYTES;
    let within_limits = |(kept, (_, size)): &(usize, &(LogEntry, usize))| {
        bytes += size;
        fits(kept + 2, bytes, limit)
    };
    let mut keep_from = log.len() - log.iter().rev().enumerate().take_while(within_limits).count();
    let pinned = log.iter().rposition(|(entry, _)| entry.is_claim()).filter(|claim| *claim < keep_from);
    if pinned.is_some() && log.len() - keep_from + 2 > limit {
        keep_from += 1;
    }
    let old_marker =
        dropped_before > 0 && log.first().is_some_and(|(entry, _)| entry.says(message::TRUNCATED));
    let gone = keep_from.saturating_sub(usize::from(old_marker) + usize::from(pinned.is_some()));
    let dropped = dropped_before + skipped + gone as u64;
    let (oldest_kept, _) = log.get(pinned.unwrap_or(keep_from)).or(log.last())?;
    let marker = LogEntry {
        date: oldest_kept.date,
        queue_id: log.last()?.0.queue_id.clone(),
        message: Some(message::TRUNCATED.to_owned()),
        level: Level::Information,
        status: oldest_kept.status,
        retry_count: oldest_kept.retry_count,
        process_count: oldest_kept.process_count,
        data: Some(Json::from_value(&format!("{dropped} older entries were removed").into())),
        ..LogEntry::default()
    };
    Some(Trim { marker, pinned, keep_from, dropped })
}
