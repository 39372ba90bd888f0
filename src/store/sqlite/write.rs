//! Writes. Each runs on the writer thread, inside a transaction.

use std::sync::Arc;

use rusqlite::{Connection, params};
use serde_json::{Map, Value, json};

use super::log::{self, Encoded};
use super::row::{LogSize, Table};
use super::statement::Statement;
use super::{Done, now, read, record};
use crate::lifecycle::{Change, Effect, Field, log_limit};
use crate::model::time::Time;
use crate::store::{Applied, Batch, QueueRecord, RecordKind, records};
use crate::{Event, Job, JobEvent, Json, QueueName, limits};

pub(super) fn create_queue(db: &Connection, queue: &QueueName) -> Done<()> {
    if db.execute("INSERT INTO queues (name) VALUES (?) ON CONFLICT DO NOTHING", [queue.as_str()])? == 1 {
        set_fields(db, RecordKind::Queues, queue.as_str(), records::fields(json!({"created": true})))?;
    }
    Ok(())
}

pub(super) fn drop_queue(table: &Table<'_>, events: &mut Vec<Event>) -> Done<()> {
    clear(table, events)?;
    table.db.execute("DELETE FROM counts WHERE queue = ?", [table.key])?;
    table.db.execute("DELETE FROM queues WHERE key = ?", [table.key])?;
    remove_record(table.db, RecordKind::Queues, table.name.as_str())
}

pub(super) fn clear(table: &Table<'_>, events: &mut Vec<Event>) -> Done<u64> {
    events.push(Event::Resync);
    Ok(table.db.execute("DELETE FROM jobs WHERE queue = ?", [table.key])? as u64)
}

pub(super) fn insert(table: &Table<'_>, jobs: &[Job], events: &mut Vec<Event>) -> Done<Vec<bool>> {
    let now = now();
    let mut insert_one = |job: &Job| -> Done<bool> {
        let log = Encoded::new(&job.log)?;
        let dropped = u32::try_from(log_limit::dropped(job)).unwrap_or(u32::MAX);
        let Some(key) = table.insert(job, log.added_to(LogSize { dropped, ..LogSize::default() }), now)?
        else {
            return Ok(false);
        };
        save_payload(table, key, &job.payload)?;
        if let Some(result) = job.result_beside() {
            save_result(table.db, key, Some(result))?;
        }
        log.write_whole(table, key, dropped)?;
        events.push(Event::Job(JobEvent::Added, Arc::new(job.state.clone())));
        Ok(true)
    };
    jobs.iter().map(&mut insert_one).collect()
}

pub(super) fn apply(table: &Table<'_>, batch: &Batch, events: &mut Vec<Event>) -> Done<Vec<Option<Applied>>> {
    if let Some(terms) = &batch.claim {
        let stored = record(table.db, RecordKind::Queues, table.name.as_str())?.unwrap_or_else(|| json!({}));
        if records::decode::<QueueRecord>(RecordKind::Queues, stored)?.pause != terms.pause {
            return Ok(vec![None; batch.changes.len()]);
        }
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
) -> Done<Option<Applied>> {
    let Some(row) = table.get_readable(change.id)?.filter(|row| change.guard.holds(&row.state)) else {
        return Ok(None);
    };
    let (Effect::Update { set, log }, Some(after)) = (&change.effect, change.applied_to(&row.state)) else {
        table.db.prepare_cached("DELETE FROM jobs WHERE key = ?")?.execute([row.key])?;
        events.push(Event::Removed(change.id));
        return Ok(Some(Applied { state: Arc::new(row.state), payload: None }));
    };
    for field in set {
        match field {
            Field::Payload { new, .. } => save_payload(table, row.key, new)?,
            Field::ResultBeside(result) => save_result(table.db, row.key, result.as_ref())?,
            _ => {}
        }
    }
    let log_size = log::append(table, row.key, row.log, log, change.skipped_lines, batch.log_limit)?;
    table.update(&row, &after, log_size, now)?;
    // A payload that was damaged by hand fails its own attempt, not the batch.
    let payload = batch.claim.as_ref().and_then(|_| read::payload(table, row.key).ok());
    let state = Arc::new(after);
    events.push(Event::Job(JobEvent::between(Some(&row.state), &state), state.clone()));
    Ok(Some(Applied { state, payload }))
}

fn save_payload(table: &Table<'_>, job: i64, payload: &Json) -> Done<()> {
    let mut insert = table.prepared(Statement::SavePayload)?;
    let start = (payload.as_str().len() > limits::PREVIEW_BYTES).then(|| limits::preview(payload.as_str()));
    insert.execute(params![job, start, payload.as_str(), payload.native()])?;
    Ok(())
}

fn save_result(db: &Connection, job: i64, result: Option<&Json>) -> Done<()> {
    match result {
        Some(json) => db
            .prepare_cached("INSERT OR REPLACE INTO results VALUES (?, ?)")?
            .execute(params![job, json.as_str()])?,
        None => db.prepare_cached("DELETE FROM results WHERE job = ?")?.execute([job])?,
    };
    Ok(())
}

pub(super) fn mark_due(table: &Table<'_>, now: Time) -> Done<()> {
    // In steps, so that workers never wait long for it.
    table.db.execute(
        "UPDATE jobs SET early = 0 WHERE key IN
            (SELECT key FROM jobs WHERE queue = ? AND early = 1 AND date_enable <= ? LIMIT 10000)",
        [table.key, now.timestamp_millis()],
    )?;
    Ok(())
}

pub(super) fn set_fields(
    db: &Connection,
    kind: RecordKind,
    id: &str,
    fields: Map<String, Value>,
) -> Done<()> {
    let mut merged = record(db, kind, id)?.map(records::fields).unwrap_or_default();
    merged.extend(fields);
    let mut save = db.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, ?)")?;
    save.execute([kind.as_str(), id, &Value::Object(merged).to_string()])?;
    Ok(())
}

pub(super) fn remove_record(db: &Connection, kind: RecordKind, id: &str) -> Done<()> {
    db.execute("DELETE FROM records WHERE kind = ? AND id = ?", [kind.as_str(), id])?;
    Ok(())
}
