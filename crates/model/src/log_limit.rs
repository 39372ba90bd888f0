//! Keeps a log within its limits.
//!
//! A trimmed log is a marker that says how many entries went, then the entry that started the latest
//! attempt if it is older than the rest, then the newest entries.

use crate::{Job, LogEntry, limits, log_format};

/// The marker, an attempt's start and one more.
pub const FEWEST_ENTRIES: usize = 3;
pub const DEFAULT_ENTRIES: usize = 1000;
/// Room for the marker and a claim, which are small.
const RESERVED_BYTES: usize = 2048;

pub fn fits(entries: usize, bytes: usize, limit: usize) -> bool {
    entries <= limit && bytes <= limits::LOG_BYTES
}

/// How many entries were ever logged. The marker is not one of them.
pub fn revision(entries: u64, dropped: u64) -> u64 {
    entries + dropped.saturating_sub(1)
}

/// How many entries a whole job's marker stands for.
pub fn dropped(job: &Job) -> u64 {
    let has_marker = job.log.first().is_some_and(|entry| entry.is_truncation());
    match job.revision.saturating_sub(job.log.len() as u64) {
        beyond if has_marker && beyond > 0 => beyond + 1,
        _ => 0,
    }
}

#[derive(Debug)]
pub struct Trim {
    pub marker: LogEntry,
    /// The index of an entry before `keep_from` that stays.
    pub pinned: Option<usize>,
    pub keep_from: usize,
    /// Over the job's whole life.
    pub dropped: u64,
}

/// `log` holds each entry with its stored size, the new ones included. `None` if it fits as it is.
/// `skipped` more entries were logged before the new ones, and never stored.
pub fn trim(log: &[(LogEntry, usize)], dropped_before: u64, skipped: u64, limit: usize) -> Option<Trim> {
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
    let old_marker = dropped_before > 0 && log.first().is_some_and(|(entry, _)| entry.is_truncation());
    let gone = keep_from.saturating_sub(usize::from(old_marker) + usize::from(pinned.is_some()));
    let dropped = dropped_before + skipped + gone as u64;
    let (oldest_kept, _) = log.get(pinned.unwrap_or(keep_from)).or(log.last())?;
    let marker = log_format::truncation(dropped, oldest_kept, log.last()?.0.queue_id.clone());
    Some(Trim { marker, pinned, keep_from, dropped })
}
