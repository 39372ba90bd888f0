//! A job's log: the rows of `log`, with the [derived](super::derived) entries in their places.

use jobdeck_model::{Job, JobState, LogEntry, json, log_limit};
use rusqlite::{OptionalExtension, params};

use super::derived::{self, Derived, Numbered};
use super::error::DbResult;
use super::packed::LogSummary;
use super::row::Row;
use super::statement::Statement;
use super::table::Table;

pub(super) const MARKER_SEQ: i64 = -1;

/// Reads the columns `seq`, `entry` and `native`, with each entry's size. An entry that cannot be read is left out.
pub(super) fn decode(mut rows: rusqlite::Rows<'_>) -> DbResult<Vec<(Numbered, usize)>> {
    let mut log = Vec::new();
    while let Some(row) = rows.next()? {
        let (seq, text, native): (i64, String, _) = row.try_into()?;
        if let Ok(mut entry) = serde_json::from_str::<LogEntry>(&text) {
            entry.data = entry.data.map(|data| json::with_native(data, native));
            log.push(((seq, entry), text.len()));
        }
    }
    Ok(log)
}

fn stored(table: &Table<'_>, job: i64, first_seq: i64) -> DbResult<Vec<(Numbered, usize)>> {
    let mut select = table
        .db
        .prepare_cached("SELECT seq, entry, native FROM log WHERE job = ? AND seq >= ? ORDER BY seq")?;
    decode(select.query([job, first_seq])?)
}

fn derived_add(table: &Table<'_>, row: &Row) -> DbResult<Option<Numbered>> {
    let Some(status) = row.log.derived.add else { return Ok(None) };
    let mut select = table.db.prepare_cached("SELECT writer, actor FROM jobs WHERE key = ?")?;
    let signed = select.query_row([row.key], |row| row.try_into()).optional()?;
    Ok(signed.map(|(writer, actor)| (0, derived::add(row.state.date_created, status, writer, actor))))
}

/// The entries from `first_seq` on.
pub(super) fn read(table: &Table<'_>, row: &Row, first_seq: i64) -> DbResult<Vec<LogEntry>> {
    let add = if first_seq <= 0 { derived_add(table, row)? } else { None };
    let stored = stored(table, row.key, first_seq)?.into_iter().map(|(entry, _)| entry);
    let all = add
        .into_iter()
        .chain(row.log.derived.unblocked())
        .chain(stored)
        .chain(row.log.derived.last_entries(&row.state));
    Ok(all.filter(|(seq, _)| *seq >= first_seq).map(|(_, entry)| entry).collect())
}

/// Entries with their stored text, which a job's row must know the size of before they are written.
pub(super) struct Encoded(Vec<(Numbered, String)>);

impl Encoded {
    fn new(entries: Vec<Numbered>) -> DbResult<Self> {
        let encode = |entry: Numbered| Ok(serde_json::to_string(&entry.1).map(|text| (entry, text))?);
        entries.into_iter().map(encode).collect::<DbResult<_>>().map(Self)
    }

    fn bytes(&self) -> u32 {
        self.0.iter().map(|(_, text)| text.len() as u32).fold(0, u32::saturating_add)
    }

    pub(super) fn write(&self, table: &Table<'_>, job: i64) -> DbResult<()> {
        for ((seq, entry), text) in &self.0 {
            let native = entry.data.as_ref().and_then(json::native);
            table.prepared(Statement::Log)?.execute(params![job, seq, text, native])?;
        }
        Ok(())
    }
}

/// Splits the log of a job that is being inserted: what its row says, its add if that is derived, and what is stored.
pub(super) fn of_new(job: &Job) -> DbResult<(LogSummary, Option<LogEntry>, Encoded)> {
    let dropped = u32::try_from(log_limit::dropped(job)).unwrap_or(u32::MAX);
    let seqs = (dropped > 0).then_some(MARKER_SEQ).into_iter().chain(i64::from(dropped)..);
    let (length, mut log): (u32, Vec<Numbered>) =
        (job.log.len() as u32, seqs.zip(job.log.iter().cloned()).collect());
    let add = derived::take_add(&mut log, job);
    let added_as = add.as_ref().and_then(|add| add.status);
    // The row's revision comes from the log. An imported job may state another, which would misplace derived entries.
    let derived = if job.revision == log_limit::revision(length.into(), dropped.into()) {
        Derived::only_add(added_as).take_last_entries(&mut log, job)
    } else {
        Derived::only_add(added_as)
    };
    let stored = Encoded::new(log)?;
    Ok((LogSummary { length, bytes: stored.bytes(), dropped, derived }, add, stored))
}

/// Appends within the limits, and returns what the row must now say. `after` is the job as the change leaves it, and
/// `skipped` counts the entries before these that are not to be stored.
pub(super) fn append(
    table: &Table<'_>,
    row: &Row,
    after: &JobState,
    entries: impl ExactSizeIterator<Item = LogEntry>,
    skipped: u64,
    limit: usize,
) -> DbResult<LogSummary> {
    let (appended, mut last) = (entries.len(), row.log.derived.last_entries(&row.state));
    last.extend(((row.state.revision + skipped) as i64..).zip(entries));
    let derived = row.log.derived.take_last_entries(&mut last, after);
    let stored = Encoded::new(last)?;
    stored.write(table, row.key)?;
    let (length, bytes) = (row.log.length + appended as u32, row.log.bytes.saturating_add(stored.bytes()));
    let summary = LogSummary { length, bytes, dropped: row.log.dropped, derived };
    // Only the marker can account for skipped entries, so the log is trimmed even if its limit has just been raised.
    let limit = if skipped > 0 { limit.min(appended) } else { limit };
    if appended == 0 || log_limit::fits(length as usize, bytes as usize, limit) {
        return Ok(summary);
    }
    // Trimming works on rows, so the derived entries get theirs.
    let first = derived_add(table, row)?.into_iter().chain(summary.derived.unblocked());
    let derived = Encoded::new(first.chain(summary.derived.last_entries(after)).collect())?;
    derived.write(table, row.key)?;
    let whole =
        LogSummary { bytes: bytes.saturating_add(derived.bytes()), derived: Derived::default(), ..summary };
    trim(table, row.key, whole, skipped, limit)
}

fn trim(table: &Table<'_>, job: i64, whole: LogSummary, skipped: u64, limit: usize) -> DbResult<LogSummary> {
    let (seqs, log): (Vec<i64>, Vec<(LogEntry, usize)>) = stored(table, job, MARKER_SEQ)?
        .into_iter()
        .map(|((seq, entry), bytes)| (seq, (entry, bytes)))
        .unzip();
    let Some(trim) = log_limit::trim(&log, whole.dropped.into(), skipped, limit) else { return Ok(whole) };
    table.db.prepare_cached("DELETE FROM log WHERE job = ? AND seq < ? AND seq IS NOT ?")?.execute(
        params![job, seqs.get(trim.keep_from).unwrap_or(&i64::MAX), trim.pinned.map(|index| seqs[index])],
    )?;
    let kept: Vec<usize> =
        trim.pinned.into_iter().chain(trim.keep_from..log.len()).map(|at| log[at].1).collect();
    let marker = Encoded::new(vec![(MARKER_SEQ, trim.marker)])?;
    marker.write(table, job)?;
    Ok(LogSummary {
        length: kept.len() as u32 + 1,
        bytes: kept.iter().sum::<usize>() as u32 + marker.bytes(),
        dropped: u32::try_from(trim.dropped).unwrap_or(u32::MAX),
        ..whole
    })
}
