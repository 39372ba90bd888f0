//! Writes. Each runs on the writer thread, inside a transaction.

use std::sync::Arc;

use jobdeck_model::{
    Change, Effect, ErrorKind, Event, Job, JobEvent, JobId, Json, QueueName, Status, Time, feed, job, json,
    log_format, text,
};
use rusqlite::{Connection, params};

use super::error::DbResult;
use super::row::now;
use super::statement::Statement;
use super::table::{PARTS, Table};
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
    table.db.execute("DELETE FROM queues WHERE key = ?", [table.key])?;
    kv::set(table.db, &QUEUE_SETTINGS.key(&table.name), None)
}

pub(super) fn clear(table: &Table<'_>, events: &mut Vec<Event>) -> DbResult<u64> {
    events.push(Event::Resync);
    for part in PARTS {
        let delete = format!("DELETE FROM {part} WHERE job IN (SELECT key FROM jobs WHERE queue = ?)");
        table.db.execute(&delete, [table.key])?;
    }
    table.db.execute("DELETE FROM counts WHERE queue = ?", [table.key])?;
    Ok(table.db.execute("DELETE FROM jobs WHERE queue = ?", [table.key])? as u64)
}

/// For each job that is left out, this gives the job in its way.
pub(super) fn insert(
    table: &Table<'_>,
    jobs: &[Job],
    events: &mut Vec<Event>,
) -> DbResult<Vec<Option<JobId>>> {
    let now = now();
    let mut insert_one = |job: &Job| -> DbResult<Option<JobId>> {
        if let Some(key) = job::held_key(job)
            && let Some(holder) = table.key_holder(key)?
        {
            return Ok(Some(table.get_readable(job.id)?.map_or(holder, |_| job.id)));
        }
        let (summary, add, entries) = log::of_new(job)?;
        let Some(key) = table.insert(job, &summary, now)? else { return Ok(Some(job.id)) };
        let (writer, actor) = add.map_or((None, None), |add| (Some(add.queue_id), add.by));
        let (start, text, native) = payload_columns(&job.payload);
        table
            .prepared(Statement::InsertPayload)?
            .execute(params![key, writer, actor, start, text, native])?;
        if let Some(result) = job::result_beside(job) {
            save_result(table.db, key, Some(result))?;
        }
        entries.write(table, key)?;
        events.push(Event::Job(JobEvent::Added, Arc::new(job.state.clone())));
        Ok(None)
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
        table.remove(&row)?;
        events.push(Event::Removed(change.id));
        return Ok(Some(Applied { state: Arc::new(row.state), payload: None }));
    };
    if let (None, Some(key)) = (job::held_key(&row.state), job::held_key(&after))
        && table.key_holder(key)?.is_some()
    {
        return Ok(None);
    }
    if let Some((payload, _)) = &update.payload {
        let (start, text, native) = payload_columns(payload);
        table
            .db
            .prepare_cached("UPDATE payloads SET start = ?, json = ?, native = ? WHERE job = ?")?
            .execute(params![start, text, native, row.key])?;
    }
    if let Some(result) = &update.result_beside {
        save_result(table.db, row.key, result.as_ref())?;
    }
    let entries = logged.iter().map(log_format::render);
    table.update(
        &row,
        &after,
        &log::append(table, &row, &after, entries, *skipped_lines, batch.log_limit)?,
        now,
    )?;
    // A payload that was damaged by hand fails its own attempt, not the batch.
    let payload = match batch.claim.as_ref().map(|_| read::payload(table, row.key)) {
        Some(Err(error)) if error.0.kind() == ErrorKind::Unavailable => return Err(error),
        read => read.and_then(Result::ok),
    };
    let state = Arc::new(after);
    events.push(Event::Job(feed::job_event(Some(&row.state), &state), state.clone()));
    Ok(Some(Applied { state, payload }))
}

/// The values of the columns `start`, `json` and `native`.
fn payload_columns(payload: &Json) -> (Option<String>, &str, Option<&str>) {
    let start = (payload.as_str().len() > text::PREVIEW_BYTES).then(|| text::preview(payload.as_str()));
    (start, payload.as_str(), json::native(payload))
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
    let marked = table.db.execute(
        "UPDATE jobs SET early = 0 WHERE key IN (SELECT key FROM jobs INDEXED BY jobs_early
         WHERE queue = ? AND early = 1 AND date_enable <= ? AND status = ? LIMIT 10000)",
        params![table.key, now.timestamp_millis(), Status::Waiting.as_str()],
    )? as i64;
    table.count(Status::Waiting, true, -marked);
    table.count(Status::Waiting, false, marked);
    Ok(())
}
