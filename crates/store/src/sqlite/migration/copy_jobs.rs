//! Copies the jobs of format 2 into the tables of format 3, a part at a time.
//!
//! Every value is copied by SQL as it is, so a row that cannot be read arrives whole too. Only the log entries that can
//! be [derived](crate::sqlite::derived) are left behind.

use std::time::{Duration, Instant};

use jobdeck_model::{LogEntry, QueueName};
use rusqlite::{Connection, params};

use crate::sqlite::derived::{self, Derived, Numbered};
use crate::sqlite::error::DbResult;
use crate::sqlite::row::{self, Row};
use crate::sqlite::{log, statement};

const JOBS_PER_PART: i64 = 5000;
const SAY_EVERY: Duration = Duration::from_secs(2);

/// Copies the rows that follow the key `?1`. Nothing is derived yet.
const COPY_ROWS: &str = "INSERT INTO jobs SELECT key, queue, unhex(id, '-'), date_created, unique_key, name, status,
    priority, date_enable, date_started, date_finished, timeout, retry_max, retry_delay, retry_count, repeat,
    repeat_delay, process_count, pass_backs, progress, nullif(writer, worker), worker, error, log_length, log_bytes,
    log_dropped, early, exponential, 0, NULL, NULL FROM old_jobs WHERE key > ?1 ORDER BY key LIMIT ?2";

pub(super) fn run(db: &Connection) -> DbResult<()> {
    let total: i64 = db.query_row("SELECT count(*) FROM old_jobs", [], |row| row.get(0))?;
    // No derived entry depends on the queue.
    let any_queue: QueueName = "any".parse()?;
    let mut select = db.prepare(&format!("{} FROM jobs WHERE key > ? ORDER BY key", statement::select()))?;
    let (mut last_key, mut copied, mut said) = (i64::MIN, 0, Instant::now());
    while db.execute(COPY_ROWS, [last_key, JOBS_PER_PART])? > 0 {
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, Row::decode(row, &any_queue).ok()));
        let part: Vec<(i64, Option<Row>)> = select.query_map([last_key], read)?.collect::<Result<_, _>>()?;
        for (key, row) in part {
            let (add, first_derived) = row.map_or(Ok((None, i64::MAX)), |row| derive_entries(db, &row))?;
            copy_payload_and_log(db, key, add, first_derived)?;
            (last_key, copied) = (key, copied + 1);
        }
        if said.elapsed() >= SAY_EVERY {
            tracing::warn!("migrated {copied} of {total} jobs");
            said = Instant::now();
        }
    }
    Ok(())
}

/// Notes in the job's row which entries are derived. Returns its add if that is, and the number of the first of the
/// last entries that are.
fn derive_entries(db: &Connection, row: &Row) -> DbResult<(Option<LogEntry>, i64)> {
    let mut select = db.prepare_cached(
        "SELECT seq, entry, native FROM old_log WHERE job = ?1 AND seq IN (0, ?2 - 2, ?2 - 1) ORDER BY seq",
    )?;
    let (mut ends, sizes): (Vec<Numbered>, Vec<usize>) =
        log::decode(select.query([row.key, row.state.revision as i64])?)?.into_iter().unzip();
    let add = derived::take_add(&mut ends, &row.state);
    let before = ends.len();
    let derived = Derived::take_last_entries(&mut ends, &row.state, add.is_some());
    let kept_bytes: usize = sizes.iter().skip(add.is_some().into()).take(ends.len()).sum();
    let freed_bytes = (sizes.iter().sum::<usize>() - kept_bytes) as i64;
    db.prepare_cached(
        "UPDATE OR FAIL jobs SET derived = ?, result = ?, failing = ?, log_bytes = max(log_bytes - ?, 0) WHERE key = ?",
    )?
    .execute(params![derived.bits(), derived.result(), row::failing(&row.state), freed_bytes, row.key])?;
    Ok((add, row.state.revision as i64 - (before - ends.len()) as i64))
}

fn copy_payload_and_log(
    db: &Connection,
    job: i64,
    add: Option<LogEntry>,
    first_derived: i64,
) -> DbResult<()> {
    let (writer, actor) = add.map_or((None, None), |add| (Some(add.queue_id), add.by));
    db.prepare_cached("INSERT OR FAIL INTO payloads SELECT job, ?2, ?3, start, json, native FROM old_payloads WHERE job = ?1")?
        .execute(params![job, writer, actor])?;
    db.prepare_cached(
        "INSERT OR FAIL INTO log SELECT * FROM old_log WHERE job = ? AND seq < ? AND seq IS NOT ?",
    )?
    .execute(params![job, first_derived, writer.map(|_| 0)])?;
    Ok(())
}
