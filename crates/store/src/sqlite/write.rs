//! Writes. Each runs on the writer thread, inside a transaction.

use std::sync::Arc;

use jobdeck_model::{
    Change, Effect, ErrorKind, Event, Job, JobEvent, Json, LogEntry, QueueName, Time, feed, job, json,
    log_format, log_limit, text,
};
use rusqlite::{Connection, params};

use super::error::DbResult;
use super::log::Encoded;
use super::row::{LogSize, Table, now};
use super::statement::Statement;
use super::{kv, log, read};
use crate::kv::QUEUE_SETTINGS;
use crate::{Applied, Batch};

pub(super) fn create_queue(db: &Connection, queue: &QueueName) -> DbResult<()> {
    if db.execute("INSERT INTO queues (name) VALUES (?) ON CONFLICT DO NOTHING", [queue.as_str()])? == 1 {
        kv::mark_created(db, queue)?;
    }
    Ok(())
}

pub(super) fn drop_queue(table: &Table<'_>, events: &mut Vec<Event>) -> DbResult<()> {
    clear(table, events)?;
    table.db.execute("DELETE FROM counts WHERE queue = ?", [table.key])?;
    table.db.execute("DELETE FROM queues WHERE key = ?", [table.key])?;
    kv::set(table.db, &QUEUE_SETTINGS.key(&table.name), None)
}

pub(super) fn clear(table: &Table<'_>, events: &mut Vec<Event>) -> DbResult<u64> {
    events.push(Event::Resync);
    Ok(table.db.execute("DELETE FROM jobs WHERE queue = ?", [table.key])? as u64)
}

pub(super) fn insert(table: &Table<'_>, jobs: &[Job], events: &mut Vec<Event>) -> DbResult<Vec<bool>> {
    let now = now();
    let mut insert_one = |job: &Job| -> DbResult<bool> {
        let log = Encoded::new(&job.log)?;
        let dropped = u32::try_from(log_limit::dropped(job)).unwrap_or(u32::MAX);
        let Some(key) = table.insert(job, log.added_to(LogSize { dropped, ..LogSize::default() }), now)?
        else {
            return Ok(false);
        };
        save_payload(table, key, &job.payload)?;
        if let Some(result) = job::result_beside(job) {
            save_result(table.db, key, Some(result))?;
        }
        log.write_whole(table, key, dropped)?;
        events.push(Event::Job(JobEvent::Added, Arc::new(job.state.clone())));
        Ok(true)
    };
    jobs.iter().map(&mut insert_one).collect()
}

pub(super) fn apply(
    table: &Table<'_>,
    batch: &Batch,
    events: &mut Vec<Event>,
) -> DbResult<Vec<Option<Applied>>> {
    if let Some(terms) = &batch.claim
        && kv::settings(table.db, &table.name)?.pause != terms.pause
    {
        return Ok(vec![None; batch.changes.len()]);
    }
    let now = now();
    batch.changes.iter().map(|change| apply_one(table, batch, change, now, events)).collect()
}

fn apply_one(
    table: &Table<'_>,
    batch: &Batch,
    change: &Change,
    now: Time,
    events: &mut Vec<Event>,
) -> DbResult<Option<Applied>> {
    let Some(row) = table.get_readable(change.id)?.filter(|row| change.guard.holds(&row.state)) else {
        return Ok(None);
    };
    let (Effect::Update { update, events: logged, skipped_lines }, Some(after)) =
        (&change.effect, change.applied_to(&row.state))
    else {
        table.db.prepare_cached("DELETE FROM jobs WHERE key = ?")?.execute([row.key])?;
        events.push(Event::Removed(change.id));
        return Ok(Some(Applied { state: Arc::new(row.state), payload: None }));
    };
    if let Some((payload, _)) = &update.payload {
        save_payload(table, row.key, payload)?;
    }
    if let Some(result) = &update.result_beside {
        save_result(table.db, row.key, result.as_ref())?;
    }
    let entries: Vec<LogEntry> = logged.iter().map(log_format::render).collect();
    let log_size = log::append(table, row.key, row.log, &entries, *skipped_lines, batch.log_limit)?;
    table.update(&row, &after, log_size, now)?;
    // A payload that was damaged by hand fails its own attempt, not the batch.
    let payload = match batch.claim.as_ref().map(|_| read::payload(table, row.key)) {
        Some(Err(error)) if error.0.kind() == ErrorKind::Unavailable => return Err(error),
        read => read.and_then(Result::ok),
    };
    let state = Arc::new(after);
    events.push(Event::Job(feed::job_event(Some(&row.state), &state), state.clone()));
    Ok(Some(Applied { state, payload }))
}

fn save_payload(table: &Table<'_>, job: i64, payload: &Json) -> DbResult<()> {
    let mut insert = table.prepared(Statement::SavePayload)?;
    let start = (payload.as_str().len() > text::PREVIEW_BYTES).then(|| text::preview(payload.as_str()));
    insert.execute(params![job, start, payload.as_str(), json::native(payload)])?;
    Ok(())
}

fn save_result(db: &Connection, job: i64, result: Option<&Json>) -> DbResult<()> {
    match result {
        Some(json) => db
            .prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?)")?
            .execute(params![job, json.as_str()])?,
        None => db.prepare_cached("DELETE FROM results WHERE job = ?")?.execute([job])?,
    };
    Ok(())
}

pub(super) fn mark_due(table: &Table<'_>, now: Time) -> DbResult<()> {
    // One call marks a limited number, so that workers never wait long for the writer.
    table.db.execute(
        "UPDATE jobs SET early = 0 WHERE key IN
            (SELECT key FROM jobs WHERE queue = ? AND early = 1 AND date_enable <= ? LIMIT 10000)",
        [table.key, now.timestamp_millis()],
    )?;
    Ok(())
}
