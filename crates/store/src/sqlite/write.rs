//! Writes. Each runs on the writer thread, inside a transaction.

use std::sync::Arc;

use jobdeck_model::{
    Change, Effect, Event, Job, JobEvent, JobId, Json, QueueName, Time, feed, job, json, lifecycle,
    log_format, names, text,
};
use rusqlite::{Connection, params};

use super::commits::Happened;
use super::entries::{LANES, NO_LANES};
use super::error::DbResult;
use super::hints::KeyHints;
use super::recent_rows::RecentRows;
use super::row::now;
use super::statement::Statement;
use super::table::{PARTS, Table};
use super::{folding, kv, lanes, lists, log};
use crate::kv::QUEUE_SETTINGS;
use crate::{Applied, Batch, ClaimTerms};

pub(super) fn create_queue(db: &Connection, queue: &QueueName) -> DbResult<()> {
    if db.execute("INSERT INTO queues (name) VALUES (?) ON CONFLICT DO NOTHING", [queue.as_str()])? == 1 {
        kv::mark_created(db, queue)?;
    }
    Ok(())
}

pub(super) fn drop_queue(table: &Table<'_>, news: &mut Happened) -> DbResult<()> {
    clear(table, news)?;
    table.db.execute("DELETE FROM queues WHERE key = ?", [table.key])?;
    kv::set(table.db, &QUEUE_SETTINGS.key(&table.name), None)
}

pub(super) fn clear(table: &Table<'_>, news: &mut Happened) -> DbResult<u64> {
    news.events.push(Event::Resync);
    // The journal holds only states of the jobs that are being removed, so it is deleted with no fold.
    table.journal.borrow_mut().take(table.db)?;
    table
        .db
        .execute("DELETE FROM counts WHERE list BETWEEN ? AND ?", lists::of_queue(table.key).into_inner())?;
    for entries in ["links", "lanes"] {
        table.db.execute(&format!("DELETE FROM {entries} WHERE queue = ?"), [table.key])?;
    }
    let mut removed = 0;
    for (part, column) in PARTS {
        let delete = format!("DELETE FROM {part} WHERE {column} IN (SELECT key FROM jobs WHERE queue = ?)");
        removed = table.db.execute(&delete, [table.key])?;
    }
    Ok(removed as u64)
}

/// For each job that is left out, this gives the job in its way.
pub(super) fn insert(table: &Table<'_>, jobs: &[Job], news: &mut Happened) -> DbResult<Vec<Option<JobId>>> {
    if jobs.iter().any(|job| job.details.group.is_some()) {
        lanes::keep(table, LANES)?;
    }
    // The index of unique keys must be up to date. With the lanes off, a job in the journal may have been deleted by
    // hand, and could be added again under its old key.
    if table.lanes.get() == NO_LANES || jobs.iter().any(|job| job::held_key(job).is_some()) {
        folding::fold(table)?;
    }
    let now = now();
    let mut insert_one = |job: &Job| -> DbResult<Option<JobId>> {
        if let Some(key) = job::held_key(job)
            && let Some(holder) = table.key_holder(key)?
            && lifecycle::followed(job) != Some(holder)
        {
            return Ok(Some(table.get_readable(job.id)?.map_or(holder, |_| job.id)));
        }
        let (summary, add, entries) = log::of_new(job)?;
        let (writer, actor) = add.map_or((None, None), |add| (Some(add.queue_id), add.by));
        let (id, created) = (names::id_bytes(&job.id), job.date_created.timestamp_millis());
        let (preview, payload, native) = payload_columns(&job.payload);
        let columns = params![table.key, id, created, writer, actor, preview, payload, native];
        if table.prepared(Statement::InsertJob)?.execute(columns)? == 0 {
            return Ok(Some(job.id));
        }
        let key = table.db.last_insert_rowid();
        table.insert_state(key, job, &summary, now)?;
        if let Some(result) = job::result_beside(job) {
            save_result(table.db, key, Some(result))?;
        }
        entries.write(table, key)?;
        news.events.push(Event::Job(JobEvent::Added, Arc::new(job.state.clone())));
        Ok(None)
    };
    jobs.iter().map(&mut insert_one).collect()
}

pub(super) fn apply(
    table: &Table<'_>,
    hints: &KeyHints,
    recent: &mut RecentRows,
    batch: &Batch,
    news: &mut Happened,
) -> DbResult<Vec<Option<Applied>>> {
    if let Some(terms) = &batch.claim
        && ClaimTerms::of(&kv::settings(table.db, &table.name)?) != *terms
    {
        return Ok(vec![None; batch.changes.len()]);
    }
    if let Some(put) = &batch.only_if
        && !kv::put(table.db, put)?
    {
        return Ok(vec![None; batch.changes.len()]);
    }
    folding::begin(table, batch)?;
    let (now, mut bytes, mut answers) = (now(), 0, Vec::with_capacity(batch.changes.len()));
    for change in &batch.changes {
        let applied = apply_one(table, hints, recent, batch, change, now, news)?;
        bytes +=
            applied.as_ref().and_then(|job| job.payload.as_ref()).map_or(0, |payload| payload.as_str().len());
        answers.push(applied);
        if batch.enough_bytes.is_some_and(|enough| bytes >= enough) {
            break;
        }
    }
    Ok(answers)
}

fn apply_one(
    table: &Table<'_>,
    hints: &KeyHints,
    recent: &mut RecentRows,
    batch: &Batch,
    change: &Change,
    now: Time,
    news: &mut Happened,
) -> DbResult<Option<Applied>> {
    let found = match recent.take(&table.name, change.id) {
        Some(row) => {
            let payload = batch.claim.is_some().then(|| table.payload(row.key)).transpose()?;
            Some((row, payload))
        }
        None => table.get_hinted(hints, change.id, batch.claim.is_some())?,
    };
    let Some((row, payload)) = found.filter(|(row, _)| change.guard.holds(&row.state)) else {
        return Ok(None);
    };
    let (Effect::Update { update, events: logged, skipped_lines }, Some(after)) =
        (&change.effect, change.applied_to(&row.state))
    else {
        table.remove(&row)?;
        news.events.push(Event::Removed(change.id));
        return Ok(Some(Applied { state: Arc::new(row.state), payload: None }));
    };
    if let (None, Some(key)) = (job::held_key(&row.state), job::held_key(&after))
        && table.key_holder(key)?.is_some()
    {
        return Ok(None);
    }
    if let Some((payload, _)) = &update.payload {
        let (preview, text, native) = payload_columns(payload);
        table
            .db
            .prepare_cached("UPDATE jobs SET preview = ?, payload = ?, native = ? WHERE key = ?")?
            .execute(params![preview, text, native, row.key])?;
    }
    if let Some(result) = &update.result_beside {
        save_result(table.db, row.key, result.as_ref())?;
    }
    let entries = logged.iter().map(log_format::render);
    let log = log::append(table, &row, &after, entries, *skipped_lines, batch.log_limit)?;
    table.update(&row, &after, &log, now)?;
    news.waits.count_change(&row.state, &after);
    let state = Arc::new(after);
    recent.note(&row, &state, log, now);
    news.events.push(Event::Job(feed::job_event(Some(&row.state), &state), state.clone()));
    // A payload that was damaged by hand fails its own attempt, not the batch.
    Ok(Some(Applied { state, payload: payload.and_then(Result::ok) }))
}

/// The values of the columns `preview`, `payload` and `native`.
fn payload_columns(payload: &Json) -> (Option<String>, &str, Option<&str>) {
    let preview = (payload.as_str().len() > text::PREVIEW_BYTES).then(|| text::preview(payload.as_str()));
    (preview, payload.as_str(), json::native(payload))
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
    let mut mark = table.db.prepare_cached(
        "UPDATE states SET early = NULL WHERE key IN
         (SELECT key FROM states INDEXED BY states_early WHERE queue = ? AND early <= ? LIMIT 10000) RETURNING list",
    )?;
    for list in mark.query_map([table.key, now.timestamp_millis()], |row| row.get(0))? {
        table.count(list?, 0, -1);
    }
    Ok(())
}
