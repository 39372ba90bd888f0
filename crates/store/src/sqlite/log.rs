//! A job's log as rows of `log`.

use jobdeck_model::{LogEntry, json, log_limit};
use rusqlite::{Connection, params};

use super::error::DbResult;
use super::row::{LogSize, Table};
use super::statement::Statement;

const MARKER_SEQ: i64 = -1;

pub(super) struct Stored {
    seq: i64,
    bytes: usize,
    pub(super) entry: LogEntry,
}

/// The entries from `first_seq` on. An entry that cannot be read is left out.
pub(super) fn read(db: &Connection, job: i64, first_seq: i64) -> DbResult<Vec<Stored>> {
    let mut select =
        db.prepare_cached("SELECT seq, entry, native FROM log WHERE job = ? AND seq >= ? ORDER BY seq")?;
    let mut rows = select.query([job, first_seq])?;
    let mut log = Vec::new();
    while let Some(row) = rows.next()? {
        let (seq, text, native): (i64, String, _) = row.try_into()?;
        if let Ok(mut entry) = serde_json::from_str::<LogEntry>(&text) {
            entry.data = entry.data.map(|data| json::with_native(data, native));
            log.push(Stored { seq, bytes: text.len(), entry });
        }
    }
    Ok(log)
}

pub(super) fn read_all(db: &Connection, job: i64) -> DbResult<Vec<Stored>> {
    read(db, job, MARKER_SEQ)
}

/// Entries with their stored text, which a job's row must know the size of before they are written.
pub(super) struct Encoded<'a>(Vec<(&'a LogEntry, String)>);

impl<'a> Encoded<'a> {
    pub(super) fn new(entries: &'a [LogEntry]) -> DbResult<Self> {
        let encode = |entry: &'a LogEntry| Ok((entry, serde_json::to_string(entry)?));
        entries.iter().map(encode).collect::<DbResult<_>>().map(Self)
    }

    pub(super) fn added_to(&self, size: LogSize) -> LogSize {
        let bytes: usize = self.0.iter().map(|(_, text)| text.len()).sum();
        LogSize {
            length: size.length + self.0.len() as u32,
            bytes: size.bytes.saturating_add(bytes as u32),
            ..size
        }
    }

    /// A job's whole log, which starts with the marker if any entries were dropped.
    pub(super) fn write_whole(&self, table: &Table<'_>, job: i64, dropped: u32) -> DbResult<()> {
        let marker = (dropped > 0).then_some(MARKER_SEQ);
        self.write(table, job, marker.into_iter().chain(i64::from(dropped)..))
    }

    fn write(&self, table: &Table<'_>, job: i64, seqs: impl IntoIterator<Item = i64>) -> DbResult<()> {
        let mut insert = table.prepared(Statement::Log)?;
        for ((entry, text), seq) in self.0.iter().zip(seqs) {
            insert.execute(params![job, seq, text, entry.data.as_ref().and_then(json::native)])?;
        }
        Ok(())
    }
}

/// Appends within the limits, and returns the log's new size.
pub(super) fn append(
    table: &Table<'_>,
    job: i64,
    size: LogSize,
    entries: &[LogEntry],
    skipped: u64,
    limit: usize,
) -> DbResult<LogSize> {
    let encoded = Encoded::new(entries)?;
    let first_seq = log_limit::revision(size.length.into(), size.dropped.into()) + skipped;
    encoded.write(table, job, first_seq as i64..)?;
    // Only the marker can account for skipped entries, so the log is trimmed even if its limit has just been raised.
    let limit = if skipped > 0 { limit.min(entries.len()) } else { limit };
    let size = encoded.added_to(size);
    if entries.is_empty() || log_limit::fits(size.length as usize, size.bytes as usize, limit) {
        return Ok(size);
    }
    let (seqs, log): (Vec<i64>, Vec<(LogEntry, usize)>) =
        read_all(table.db, job)?.into_iter().map(|stored| (stored.seq, (stored.entry, stored.bytes))).unzip();
    let Some(trim) = log_limit::trim(&log, size.dropped.into(), skipped, limit) else { return Ok(size) };
    table.db.prepare_cached("DELETE FROM log WHERE job = ? AND seq < ? AND seq IS NOT ?")?.execute(
        params![job, seqs.get(trim.keep_from).unwrap_or(&i64::MAX), trim.pinned.map(|index| seqs[index]),],
    )?;
    let kept: Vec<usize> =
        trim.pinned.into_iter().chain(trim.keep_from..log.len()).map(|at| log[at].1).collect();
    let marker = Encoded::new(std::slice::from_ref(&trim.marker))?;
    marker.write(table, job, [MARKER_SEQ])?;
    Ok(marker.added_to(LogSize {
        length: kept.len() as u32,
        bytes: kept.iter().sum::<usize>() as u32,
        dropped: u32::try_from(trim.dropped).unwrap_or(u32::MAX),
    }))
}
