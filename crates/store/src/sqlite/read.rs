//! Reads. Each names its index, so that none can come to scan a table unnoticed.

use jobdeck_model::failing_job::Causes;
use jobdeck_model::{
    Counts, FailingJob, Job, JobId, JobState, Json, LogTail, Priority, QueueName, Status, Time, Unreadable,
    job, json, list, names, summary,
};
use rusqlite::{Connection, OptionalExtension, params};

use super::error::{DbError, DbResult};
use super::hints::KeyHints;
use super::packed_values::pack_id;
use super::row::{COLUMNS, Row};
use super::statement::Statement;
use super::table::Table;
use super::{lists, log, walk};
use crate::Due;
use crate::contract::unreadable_job;

pub(super) fn queue_names(db: &Connection) -> DbResult<Vec<QueueName>> {
    names_from(db, "SELECT name FROM queues")
}

pub(super) fn queues_with_journals(db: &Connection) -> DbResult<Vec<QueueName>> {
    names_from(db, "SELECT name FROM queues WHERE journal > 0")
}

fn names_from(db: &Connection, query: &str) -> DbResult<Vec<QueueName>> {
    let mut select = db.prepare_cached(query)?;
    let names = select.query_map([], |row| row.get::<_, String>(0))?;
    names.map(|name| Ok(name?.parse()?)).collect()
}

pub(super) fn job(table: &Table<'_>, id: JobId) -> DbResult<Option<Job>> {
    let Some((row, Some(payload))) = table.get_with(id, true)? else { return Ok(None) };
    let payload = payload.map_err(|cause| unreadable_job(id, &cause.within("payload")))?;
    assemble(table, row, payload).map(Some)
}

fn assemble(table: &Table<'_>, row: Row, payload: Json) -> DbResult<Job> {
    let mut select = table.db.prepare_cached("SELECT json FROM results WHERE job = ?")?;
    let beside = select.query_row([row.key], |row| row.get(0)).optional()?.map(json::stored).transpose()?;
    let log = log::read(table, &row, log::MARKER_SEQ)?;
    Ok(job::assemble(row.state, payload, beside, log))
}

pub(super) fn result(table: &Table<'_>, hints: &KeyHints, id: JobId) -> DbResult<Option<(JobId, Json)>> {
    if let Some(result) = derived_result(table, hints.guess(id), id)? {
        return Ok(result.map(|result| (id, result)));
    }
    let Some((row, _)) = table.get_hinted(hints, id, false)? else { return Ok(None) };
    let result = match row.log.derived.completed_with() {
        Some(result) => result.cloned(),
        None => assemble(table, row, Json::default())?.result,
    };
    Ok(result.map(|result| (id, result)))
}

/// The job's result if it has this key and its completion is derived. A wide join asks for so many that it pays to
/// unpack nothing else.
fn derived_result(table: &Table<'_>, key: i64, id: JobId) -> DbResult<Option<Option<Json>>> {
    if table.journal.borrow().has(key) {
        return Ok(None);
    }
    let mut select = table.prepared(Statement::Get { by_key: true, with_payload: false })?;
    let mut rows = select.query([table.key, key])?;
    let packed =
        rows.next()?.and_then(|row| Row::packed(row).ok()).filter(|(packed, _)| packed.id == pack_id(id));
    let derived = packed.and_then(|(packed, _)| packed.unpack_derived().ok());
    Ok(derived.and_then(|derived| derived.completed_with().map(Option::<&Json>::cloned)))
}

pub(super) fn log_since(table: &Table<'_>, id: JobId, revision: u64) -> DbResult<Option<LogTail>> {
    let Some(row) = table.get(id)? else { return Ok(None) };
    let first_seq = if revision == 0 { log::MARKER_SEQ } else { i64::try_from(revision).unwrap_or(i64::MAX) };
    let entries = log::read(table, &row, first_seq)?;
    Ok(Some(job::log_tail(row.state, entries)))
}

pub(super) fn due(table: &Table<'_>, hints: &KeyHints, now: Time, limit: usize) -> DbResult<Due> {
    // Each priority has its own walk, so that jobs which are not due never have to be stepped over.
    let mut select = table.db.prepare_cached(&walk::merged("", ["list = ?1", "list = ?2"].into_iter()))?;
    let mut due = Due::default();
    for priority in Priority::ALL {
        let mut rows = select.query(lists::pending(table.key, *priority))?;
        while due.jobs.len() < limit
            && let Some(row) = rows.next()?
        {
            let Ok(Row { key, state, .. }) = Row::decode(row, &table.name) else { continue };
            if !state.is_due(now) {
                due.stop_reading_at(state.date_enable);
                break;
            }
            hints.note(state.id, key);
            due.jobs.push(state);
        }
    }
    Ok(due)
}

pub(super) fn ahead(table: &Table<'_>, job: &JobState, now: Time, most: usize) -> DbResult<u64> {
    let mut select = table.db.prepare_cached(
        "SELECT count(*) FROM (SELECT 1 FROM states INDEXED BY states_by_list
         WHERE list = ? AND (listed, tie, key) < (?, ?, ?) LIMIT ?)",
    )?;
    let key = table.get_readable(job.id)?.map_or(0, |row| row.key);
    let mut ahead: i64 = 0;
    for priority in Priority::ALL.iter().filter(|priority| **priority <= job.priority) {
        let (due, created) = if *priority == job.priority {
            (job.date_enable.timestamp_millis(), job.date_created.timestamp_millis())
        } else {
            (now.timestamp_millis(), i64::MAX)
        };
        for list in lists::pending(table.key, *priority) {
            ahead += select
                .query_row([list, due, created, key, most as i64 - ahead], |row| row.get::<_, i64>(0))?;
        }
    }
    Ok(ahead.unsigned_abs())
}

pub(super) fn failures(table: &Table<'_>, only_repeating: bool) -> DbResult<Vec<FailingJob>> {
    let mut select = table.db.prepare_cached(&format!(
        "SELECT {COLUMNS} FROM states INDEXED BY states_failing WHERE queue = ? AND failing > ?"
    ))?;
    let mut rows = select.query(params![table.key, only_repeating])?;
    let (mut causes, mut failures) = (Causes::default(), Vec::new());
    while let Some(row) = rows.next()? {
        failures.extend(Row::decode(row, &table.name).ok().and_then(|row| causes.failure(&row.state)));
    }
    Ok(failures)
}

/// The counts, and how many jobs that are marked early have fallen due.
pub(super) fn counts(table: &Table<'_>, now: Time) -> DbResult<(Counts, u64)> {
    let mut select =
        table.db.prepare_cached("SELECT list, jobs, early FROM counts WHERE list BETWEEN ? AND ?")?;
    let stored: Vec<(i64, i64, i64)> = select
        .query_map(lists::of_queue(table.key).into_inner(), |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let mut select = table.db.prepare_cached(
        "SELECT count(*) FROM states INDEXED BY states_early WHERE queue = ? AND early <= ?",
    )?;
    let fell_due: i64 = select.query_row([table.key, now.timestamp_millis()], |row| row.get(0))?;
    let of = |status: Option<Status>| {
        stored
            .iter()
            .filter(|(list, ..)| lists::status_of(*list) == status)
            .map(|(_, jobs, _)| jobs.unsigned_abs())
            .sum()
    };
    let scheduled = stored.iter().map(|(.., early)| early).sum::<i64>() - fell_due;
    Ok((
        summary::counts(|status| of(Some(status)), scheduled.unsigned_abs(), of(None)),
        fell_due.unsigned_abs(),
    ))
}

pub(super) fn unreadable(table: &Table<'_>, after: &str, limit: usize) -> DbResult<Vec<Unreadable>> {
    let mut select = table.db.prepare_cached(&format!(
        "SELECT {COLUMNS}, id FROM states INDEXED BY states_by_list JOIN jobs USING (key)
         WHERE list = ? AND id > ? ORDER BY id LIMIT ?"
    ))?;
    let after: Vec<u8> = after.parse().map(|id| names::id_bytes(&id).to_vec()).unwrap_or_default();
    let rows = select.query_map(params![lists::unreadable(table.key), after, limit as i64], |row| {
        let cause = Row::decode(row, &table.name).err().map(|DbError(cause)| cause.to_string());
        Ok(list::unreadable(names::id_of(row.get("id")?).to_string(), cause.unwrap_or_default()))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(super) fn named(table: &Table<'_>, name: &str, limit: usize) -> DbResult<Vec<JobId>> {
    let mut select = table.db.prepare_cached(
        "SELECT id, key FROM states INDEXED BY states_by_name JOIN jobs USING (key) WHERE states.queue = ?1 AND name = ?2
         UNION ALL SELECT id, key FROM jobs INDEXED BY jobs_by_id JOIN states USING (key)
         WHERE jobs.queue = ?1 AND id = ?3 AND name IS NULL
         ORDER BY key LIMIT ?4",
    )?;
    let id: Option<JobId> = name.parse().ok().filter(|id: &JobId| id.to_string() == name);
    let terms =
        params![table.key, name, id.as_ref().map(names::id_bytes), i64::try_from(limit).unwrap_or(i64::MAX)];
    Ok(select.query_map(terms, |row| row.get(0).map(names::id_of))?.collect::<Result<_, _>>()?)
}
