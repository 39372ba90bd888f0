//! Reads. Each names its index, so that none can come to scan the table unnoticed.

use std::collections::HashMap;

use jobdeck_model::failing_job::Causes;
use jobdeck_model::{
    Counts, FailingJob, Job, JobId, JobState, Json, LogTail, Priority, QueueName, Result, Status, Time,
    Unreadable, job, json, list, status, summary, text, time,
};
use rusqlite::{Connection, OptionalExtension, params};

use super::error::{DbError, DbResult};
use super::row::Table;
use super::statement::Statement;
use super::{log, statement};
use crate::contract::unreadable_job;
use crate::{Due, Listed, Position, Span};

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
    let log = log::read_all(table.db, row.key)?.into_iter().map(|stored| stored.entry).collect();
    Ok(Some(job::assemble(row.state, payload, beside, log)))
}

pub(super) fn log_since(table: &Table<'_>, id: JobId, revision: u64) -> DbResult<Option<LogTail>> {
    let Some(row) = table.get(id)? else { return Ok(None) };
    let entries = match revision {
        0 => log::read_all(table.db, row.key)?,
        _ => log::read(table.db, row.key, i64::try_from(revision).unwrap_or(i64::MAX))?,
    };
    Ok(Some(job::log_tail(row.state, entries.into_iter().map(|stored| stored.entry).collect())))
}

/// The condition of the index `jobs_in_claim_order`, which SQLite uses only for a query that repeats it.
fn is_pending() -> String {
    status::PENDING.map(|status| format!("status = '{status}'")).join(" OR ")
}

pub(super) fn due(table: &Table<'_>, now: Time, limit: usize) -> DbResult<Due> {
    let (columns, pending) = (statement::select(), is_pending());
    // Each priority has its own walk, so that jobs which are not due never have to be stepped over.
    let mut select = table.db.prepare_cached(&format!(
        "{columns} FROM jobs INDEXED BY jobs_in_claim_order
         WHERE queue = ? AND priority = ? AND ({pending})
         ORDER BY date_enable, date_created, key"
    ))?;
    let mut due = Due::default();
    for priority in Priority::ALL {
        let mut rows = select.query([table.key, *priority as i64])?;
        while due.jobs.len() < limit
            && let Some(row) = rows.next()?
        {
            let date = time::from_ms(row.get("date_enable")?);
            if date > now {
                due.stop_reading_at(date);
                break;
            }
            due.jobs.extend(table.decode(row).ok().map(|row| row.state));
        }
    }
    Ok(due)
}

pub(super) fn ahead(table: &Table<'_>, job: &JobState, now: Time, most: usize) -> DbResult<u64> {
    let pending = is_pending();
    let mut select = table.db.prepare_cached(&format!(
        "SELECT count(*) FROM (SELECT 1 FROM jobs INDEXED BY jobs_in_claim_order
         WHERE queue = ? AND priority = ? AND ({pending})
         AND (date_enable, date_created, key) < (?, ?, ?) LIMIT ?)",
    ))?;
    let key = table.get_readable(job.id)?.map_or(0, |row| row.key);
    let mut ahead: i64 = 0;
    for priority in Priority::ALL.iter().filter(|priority| **priority <= job.priority) {
        let (due, created) = if *priority == job.priority {
            (job.date_enable.timestamp_millis(), job.date_created.timestamp_millis())
        } else {
            (now.timestamp_millis(), i64::MAX)
        };
        let terms = [table.key, *priority as i64, due, created, key, most as i64 - ahead];
        ahead += select.query_row(terms, |row| row.get::<_, i64>(0))?;
    }
    Ok(ahead.unsigned_abs())
}

/// Finds the failing jobs. The query repeats the condition of its index, which holds those and a few more, and the
/// model then decides which count.
pub(super) fn failures(table: &Table<'_>, only_repeating: bool) -> DbResult<Vec<FailingJob>> {
    let columns = statement::select();
    let mut select = table.db.prepare_cached(&format!(
        "{columns} FROM jobs INDEXED BY jobs_failing WHERE queue = ? AND error IS NOT NULL
         AND (status = 'failed' OR status = 'terminated' OR repeat IS NOT NULL) {}",
        if only_repeating { "AND repeat >= -1 AND repeat <> 0" } else { "" }
    ))?;
    let (mut rows, mut causes, mut failures) = (select.query([table.key])?, Causes::default(), Vec::new());
    while let Some(row) = rows.next()? {
        failures.extend(table.decode(row).ok().and_then(|row| causes.failure(&row.state)));
    }
    Ok(failures)
}

pub(super) fn list(table: &Table<'_>, span: &Span, limit: usize) -> DbResult<Vec<Listed>> {
    let (key, walk) = match span.status {
        Some(_) => (
            "listed",
            "jobs_by_status WHERE queue = ?1 AND status = ?2 AND listed BETWEEN max(?3, ?5) AND ?4
                AND (listed > ?5 OR key > ?6) ORDER BY listed, key",
        ),
        None => (
            "-date_created",
            "jobs_by_age WHERE queue = ?1 AND date_created BETWEEN -?4 AND -max(?3, ?5)
                AND (date_created < -?5 OR key < ?6) ORDER BY date_created DESC, key DESC",
        ),
    };
    let preview = match span.preview_bytes {
        0 => "NULL".to_owned(),
        bytes => format!(
            "(SELECT iif({bytes} > {} AND octet_length(json) <= {bytes}, json, coalesce(start, json))
              FROM payloads WHERE job = key)",
            text::PREVIEW_BYTES
        ),
    };
    let columns = statement::select();
    let mut select = table.db.prepare_cached(&format!(
        "{columns}, {key} AS position, {preview} AS preview FROM jobs INDEXED BY {walk}"
    ))?;
    let (after_key, after_tie): (i64, i64) = span.after.as_ref().map_or((-Span::FAR - 1, 0), |after| {
        (after.key, after.tie.trim_start_matches('-').parse().unwrap_or(0))
    });
    let status = span.status.map(Status::as_str);
    let mut rows =
        select.query(params![table.key, status, span.keys.start(), span.keys.end(), after_key, after_tie])?;
    // The released cursors of the list of all jobs have a minus here, and may be sent to a server of either release.
    let sign = if span.status.is_some() { "" } else { "-" };
    let mut page = Vec::new();
    while page.len() < limit
        && let Some(row) = rows.next()?
    {
        let Ok(job) = table.decode(row) else { continue };
        let position = Position { key: row.get("position")?, tie: format!("{sign}{:019}", job.key) };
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
    let mut found = Vec::new();
    for status in stored_counts(table)?.keys() {
        let Err(cause) = status::from_stored(status).map_err(|error| error.within("status")) else {
            continue;
        };
        for id in select.query_map(params![table.key, status, after, limit as i64], |row| row.get(0))? {
            found.push(list::unreadable(id?, cause.to_string()));
        }
    }
    found.sort_by(|one, other| one.id.cmp(&other.id));
    found.truncate(limit);
    Ok(found)
}

pub(super) fn named(table: &Table<'_>, name: &str, limit: usize) -> DbResult<Vec<JobId>> {
    let mut select = table.db.prepare_cached(
        "SELECT id, key FROM jobs INDEXED BY jobs_by_name WHERE queue = ?1 AND name = ?2
         UNION ALL SELECT id, key FROM jobs INDEXED BY jobs_by_id WHERE queue = ?1 AND id = ?2 AND name IS NULL
         ORDER BY key LIMIT ?3",
    )?;
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    let ids = select.query_map(params![table.key, name, limit], |row| row.get::<_, String>(0))?;
    Ok(ids.collect::<Result<Vec<String>, _>>()?.iter().filter_map(|id| id.parse().ok()).collect())
}
