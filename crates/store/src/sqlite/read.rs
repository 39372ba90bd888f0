//! Reads. Each names its index, so that none can come to scan the table unnoticed.

use std::collections::HashMap;

use jobdeck_model::failing_job::Causes;
use jobdeck_model::{
    Counts, FailingJob, Job, JobId, JobState, Json, LogTail, Priority, QueueName, Result, Status, Time,
    Unreadable, job, json, list, names, status, summary, text,
};
use rusqlite::{Connection, OptionalExtension, params};

use super::error::{DbError, DbResult};
use super::row::Row;
use super::statement::Statement;
use super::table::Table;
use super::{log, statement};
use crate::contract::unreadable_job;
use crate::{Due, Listed, Position, Span};

/// A position's tie is one number: the column `tie` times this, plus the job's key.
const KEYS_PER_TIE: i128 = 10_i128.pow(19);

pub(super) fn queue_names(db: &Connection) -> DbResult<Vec<QueueName>> {
    let mut select = db.prepare_cached("SELECT name FROM queues")?;
    let names = select.query_map([], |row| row.get::<_, String>(0))?;
    names.map(|name| Ok(name?.parse()?)).collect()
}

pub(super) fn payload(table: &Table<'_>, job: i64) -> DbResult<Json> {
    let mut select = table.prepared(Statement::ReadPayload)?;
    let (text, native) = select.query_row([job], |row| row.try_into())?;
    Ok(json::with_native(json::stored(text)?, native))
}

pub(super) fn job(table: &Table<'_>, id: JobId) -> DbResult<Option<Job>> {
    let Some(row) = table.get(id)? else { return Ok(None) };
    let payload =
        payload(table, row.key).map_err(|DbError(cause)| unreadable_job(id, &cause.within("payload")))?;
    let mut select = table.db.prepare_cached("SELECT json FROM results WHERE job = ?")?;
    let beside = select.query_row([row.key], |row| row.get(0)).optional()?.map(json::stored).transpose()?;
    let log = log::read(table, &row, log::MARKER_SEQ)?;
    Ok(Some(job::assemble(row.state, payload, beside, log)))
}

pub(super) fn log_since(table: &Table<'_>, id: JobId, revision: u64) -> DbResult<Option<LogTail>> {
    let Some(row) = table.get(id)? else { return Ok(None) };
    let first_seq = if revision == 0 { log::MARKER_SEQ } else { i64::try_from(revision).unwrap_or(i64::MAX) };
    let entries = log::read(table, &row, first_seq)?;
    Ok(Some(job::log_tail(row.state, entries)))
}

/// A query that walks several stretches of `jobs_by_status` side by side, and merges them in order without sorting.
/// `columns` ends with those that it is ordered by. Each of `lanes` says which status and lane one stretch is in.
fn merged(columns: &str, lanes: impl Iterator<Item = String>, bounds: &str) -> String {
    let select = statement::select();
    let walk = |lane: String| {
        format!(
            "{select}, {columns} FROM jobs INDEXED BY jobs_by_status WHERE queue = ?1 AND {lane} AND {bounds}"
        )
    };
    lanes.map(walk).collect::<Vec<String>>().join(" UNION ALL ") + " ORDER BY listed, tie, key"
}

pub(super) fn due(table: &Table<'_>, now: Time, limit: usize) -> DbResult<Due> {
    // Each priority has its own walk, so that jobs which are not due never have to be stepped over.
    let lanes = status::PENDING.iter().map(|status| format!("status = '{status}'"));
    let mut select = table.db.prepare_cached(&merged("listed, tie", lanes, "lane = ?2"))?;
    let mut due = Due::default();
    for priority in Priority::ALL {
        let mut rows = select.query([table.key, *priority as i64])?;
        while due.jobs.len() < limit
            && let Some(row) = rows.next()?
        {
            let Ok(Row { state, .. }) = Row::decode(row, &table.name) else { continue };
            if !state.is_due(now) {
                due.stop_reading_at(state.date_enable);
                break;
            }
            due.jobs.push(state);
        }
    }
    Ok(due)
}

pub(super) fn ahead(table: &Table<'_>, job: &JobState, now: Time, most: usize) -> DbResult<u64> {
    let mut select = table.db.prepare_cached(
        "SELECT count(*) FROM (SELECT 1 FROM jobs INDEXED BY jobs_by_status
         WHERE queue = ? AND status = ? AND lane = ? AND (listed, tie, key) < (?, ?, ?) LIMIT ?)",
    )?;
    let key = table.get_readable(job.id)?.map_or(0, |row| row.key);
    let mut ahead: i64 = 0;
    for priority in Priority::ALL.iter().filter(|priority| **priority <= job.priority) {
        let (due, created) = if *priority == job.priority {
            (job.date_enable.timestamp_millis(), job.date_created.timestamp_millis())
        } else {
            (now.timestamp_millis(), i64::MAX)
        };
        for status in status::PENDING.map(Status::as_str) {
            let terms = params![table.key, status, *priority as i64, due, created, key, most as i64 - ahead];
            ahead += select.query_row(terms, |row| row.get::<_, i64>(0))?;
        }
    }
    Ok(ahead.unsigned_abs())
}

pub(super) fn failures(table: &Table<'_>, only_repeating: bool) -> DbResult<Vec<FailingJob>> {
    let columns = statement::select();
    let mut select = table.db.prepare_cached(&format!(
        "{columns} FROM jobs INDEXED BY jobs_failing WHERE queue = ? AND failing > ?"
    ))?;
    let mut rows = select.query(params![table.key, only_repeating])?;
    let (mut causes, mut failures) = (Causes::default(), Vec::new());
    while let Some(row) = rows.next()? {
        failures.extend(Row::decode(row, &table.name).ok().and_then(|row| causes.failure(&row.state)));
    }
    Ok(failures)
}

fn list_query(span: &Span) -> String {
    let preview = match span.preview_bytes {
        0 => "NULL".to_owned(),
        bytes => format!(
            "(SELECT iif({bytes} > {} AND octet_length(json) <= {bytes}, json, coalesce(start, json))
              FROM payloads WHERE job = key)",
            text::PREVIEW_BYTES
        ),
    };
    let Some(status) = span.status else {
        return format!(
            "{}, {preview} AS preview, -date_created AS listed, 0 AS tie FROM jobs INDEXED BY jobs_by_age
             WHERE queue = ?1 AND date_created BETWEEN -?2 AND -?3 AND (date_created < -?3 OR key < ?5)
             ORDER BY date_created DESC, key DESC",
            statement::select()
        );
    };
    let lanes: Vec<i64> = if status.is_pending() {
        Priority::ALL.iter().map(|priority| *priority as i64).collect()
    } else {
        vec![0]
    };
    merged(
        &format!("{preview} AS preview, listed, tie"),
        lanes.iter().map(|lane| format!("status = '{status}' AND lane = {lane}")),
        "listed <= ?2 AND (listed, tie, key) > (?3, ?4, ?5)",
    )
}

pub(super) fn list(table: &Table<'_>, span: &Span, limit: usize) -> DbResult<Vec<Listed>> {
    let (after, tie): (i64, i128) = match span.after.as_ref().filter(|after| after.key >= *span.keys.start())
    {
        Some(after) => (after.key, after.tie.trim_start_matches('-').parse().unwrap_or(0)),
        // This is past every job that has the key before the first.
        None if span.status.is_some() => (span.keys.start() - 1, i128::from(Span::FAR) * KEYS_PER_TIE),
        None => (span.keys.start() - 1, 0),
    };
    let mut select = table.db.prepare_cached(&list_query(span))?;
    let mut rows = select.query([
        table.key,
        *span.keys.end(),
        after,
        (tie / KEYS_PER_TIE) as i64,
        (tie % KEYS_PER_TIE) as i64,
    ])?;
    // The released cursors of the list of all jobs have a minus here.
    let sign = if span.status.is_some() { "" } else { "-" };
    let mut page = Vec::new();
    while page.len() < limit
        && let Some(row) = rows.next()?
    {
        let Ok(job) = Row::decode(row, &table.name) else { continue };
        let tie = i128::from(row.get::<_, i64>("tie")?) * KEYS_PER_TIE + i128::from(job.key);
        let position = Position { key: row.get("listed")?, tie: format!("{sign}{tie:034}") };
        let start: Option<String> = row.get("preview")?;
        page.push((position, list::summary(job.state, start.unwrap_or_default())));
    }
    Ok(page)
}

/// For each status, how many jobs it has, and how many of those are marked `early`: waiting, and not due when written.
fn stored_counts(table: &Table<'_>) -> DbResult<HashMap<String, (u64, u64)>> {
    let mut select = table.db.prepare_cached(
        "SELECT status, sum(jobs), sum(jobs * early) FROM counts WHERE queue = ? AND jobs > 0 GROUP BY status",
    )?;
    let rows = select.query_map([table.key], |row| <(String, i64, i64)>::try_from(row))?;
    rows.map(|row| Ok(row.map(|(status, all, early)| (status, (all.unsigned_abs(), early.unsigned_abs())))?))
        .collect()
}

/// The counts, and how many jobs that are marked early have fallen due.
pub(super) fn counts(table: &Table<'_>, now: Time) -> DbResult<(Counts, u64)> {
    let stored_counts = stored_counts(table)?;
    let mut select = table.db.prepare_cached(
        "SELECT count(*) FROM jobs INDEXED BY jobs_early WHERE queue = ? AND early = 1 AND date_enable <= ?",
    )?;
    let fell_due =
        select.query_row([table.key, now.timestamp_millis()], |row| row.get::<_, i64>(0))?.unsigned_abs();
    let of = |status: Status| stored_counts.get(status.as_str()).copied().unwrap_or_default();
    let unknown = stored_counts.iter().filter(|(status, _)| status::from_stored(status).is_err());
    let unreadable = unknown.map(|(_, (all, _))| all).sum();
    let scheduled = of(Status::Waiting).1.saturating_sub(fell_due);
    Ok((summary::counts(|status| of(status).0, scheduled, unreadable), fell_due))
}

pub(super) fn unreadable(table: &Table<'_>, after: &str, limit: usize) -> DbResult<Vec<Unreadable>> {
    let mut select = table.db.prepare_cached(
        "SELECT id FROM jobs INDEXED BY jobs_by_status WHERE queue = ? AND status = ? AND id > ? ORDER BY id LIMIT ?",
    )?;
    let after: Vec<u8> = after.parse().map(|id| names::id_bytes(&id).to_vec()).unwrap_or_default();
    let mut found = Vec::new();
    for status in stored_counts(table)?.keys() {
        let Err(cause) = status::from_stored(status).map_err(|error| error.within("status")) else {
            continue;
        };
        for id in select.query_map(params![table.key, status, after, limit as i64], |row| row.get(0))? {
            found.push(list::unreadable(names::id_of(id?).to_string(), cause.to_string()));
        }
    }
    found.sort_by(|one, other| one.id.cmp(&other.id));
    found.truncate(limit);
    Ok(found)
}

pub(super) fn named(table: &Table<'_>, name: &str, limit: usize) -> DbResult<Vec<JobId>> {
    let mut select = table.db.prepare_cached(
        "SELECT id, key FROM jobs INDEXED BY jobs_by_name WHERE queue = ?1 AND name = ?2
         UNION ALL SELECT id, key FROM jobs INDEXED BY jobs_by_id WHERE queue = ?1 AND id = ?4 AND name IS NULL
         ORDER BY key LIMIT ?3",
    )?;
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    let id: Option<JobId> = name.parse().ok().filter(|id: &JobId| id.to_string() == name);
    let terms = params![table.key, name, limit, id.as_ref().map(names::id_bytes)];
    Ok(select.query_map(terms, |row| row.get(0).map(names::id_of))?.collect::<Result<_, _>>()?)
}
