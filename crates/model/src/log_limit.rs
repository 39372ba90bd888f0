//! Decides which entries to drop when a job's log passes its limit of entries or bytes.
//!
//! A trimmed log holds a marker that says how many entries were dropped, then the claim of the latest attempt if that
//! is older than the rest, then the newest entries. Keeping the claim means that a handler which logs a lot cannot push
//! out the start of its own attempt.
//!
//! Trimming never lowers the job's revision, because dropped entries still count towards it. Otherwise a full log would
//! stop the revision from rising, and guards and readers of the log would miss changes.

use crate::{Job, LogEntry, limits, log_format};

/// The lowest limit on entries leaves room for the marker, a claim and one more entry.
pub const FEWEST_ENTRIES: usize = 3;
pub const DEFAULT_ENTRIES: usize = 1000;
/// Room for the marker and a claim, which are small.
const RESERVED_BYTES: usize = 2048;

pub fn fits(entries: usize, bytes: usize, limit: usize) -> bool {
    entries <= limit && bytes <= limits::LOG_BYTES
}

/// Returns how many entries were ever logged, from those stored and those dropped. The marker does not count.
pub fn revision(entries: u64, dropped: u64) -> u64 {
    entries + dropped.saturating_sub(1)
}

/// Returns how many dropped entries the job's marker stands for, or 0 if its log has no marker.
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
    /// The index of the latest claim, if it lies before `keep_from` and is kept all the same.
    pub pinned: Option<usize>,
    pub keep_from: usize,
    /// How many entries have been dropped over the job's whole life.
    pub dropped: u64,
}

/// Plans how to trim `log`, or returns `None` if it fits. `log` holds each entry with its stored size, the new ones
/// included. `skipped` counts entries that were logged before the new ones and never stored.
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
