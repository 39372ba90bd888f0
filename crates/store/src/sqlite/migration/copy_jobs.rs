//! Copies the jobs of format 2 into the tables of format 3, one at a time.
//!
//! Payloads and log entries are copied by SQL as they are, so a job that cannot be read arrives whole too. Only the log
//! entries that can be [derived](crate::sqlite::derived) are left behind.

use std::time::{Duration, Instant};

use jobdeck_model::{JobState, LogEntry, QueueName, status};
use rusqlite::{Connection, params};
use uuid::Uuid;

use crate::sqlite::derived::{self, Derived, Numbered};
use crate::sqlite::error::DbResult;
use crate::sqlite::packed::{LogSummary, Packed};
use crate::sqlite::row::now;
use crate::sqlite::statement::Statement;
use crate::sqlite::table::Table;
use crate::sqlite::{lists, log};

const SAY_EVERY: Duration = Duration::from_secs(2);

const OLD_JOBS: &str = "SELECT key, status, unhex(id, '-'), name, unique_key, priority, date_created, date_enable,
    date_started, date_finished, timeout, retry_max, retry_delay, exponential, retry_count, repeat, repeat_delay,
    process_count, pass_backs, progress, writer, worker, error, log_length, log_bytes, log_dropped, queue FROM old_jobs";

fn packed<'a>(old: &'a rusqlite::Row<'_>) -> rusqlite::Result<Packed<'a>> {
    let text = |at: usize| Ok::<_, rusqlite::Error>(old.get_ref(at)?.as_str_or_null()?);
    Ok(Packed {
        id: Uuid::from_bytes(old.get(2)?),
        name: text(3)?,
        unique_key: text(4)?,
        priority: old.get(5)?,
        date_created: old.get(6)?,
        date_enable: old.get(7)?,
        date_started: old.get(8)?,
        date_finished: old.get(9)?,
        timeout: old.get(10)?,
        retry_max: old.get(11)?,
        retry_delay: old.get(12)?,
        is_exponential: old.get(13)?,
        retry_count: old.get(14)?,
        repeat: old.get(15)?,
        repeat_delay: old.get(16)?,
        process_count: old.get(17)?,
        pass_backs: old.get(18)?,
        progress: old.get(19)?,
        writer: text(20)?,
        worker: text(21)?,
        error: text(22)?,
        log_length: old.get(23)?,
        log_bytes: old.get(24)?,
        log_dropped: old.get(25)?,
        derived: 0,
        result: None,
        unblocking: None,
        details: &[],
    })
}

pub(super) fn run(db: &Connection) -> DbResult<()> {
    let total: i64 = db.query_row("SELECT count(*) FROM old_jobs", [], |row| row.get(0))?;
    // Nothing that is stored here depends on the queue's name.
    let mut table = Table::new(db, 0, "any".parse::<QueueName>()?);
    let mut select = db.prepare(OLD_JOBS)?;
    let (mut old_jobs, mut copied, mut said) = (select.query([])?, 0, Instant::now());
    while let Some(old) = old_jobs.next()? {
        table.key = old.get(26)?;
        copy(&table, old.get(0)?, &old.get::<_, String>(1)?, packed(old)?)?;
        copied += 1;
        if said.elapsed() >= SAY_EVERY {
            tracing::warn!("migrated {copied} of {total} jobs");
            said = Instant::now();
        }
    }
    table.finish()
}

fn copy(table: &Table<'_>, key: i64, status: &str, packed: Packed<'_>) -> DbResult<()> {
    let (id, created, mut add, mut first_derived) =
        (packed.id.into_bytes(), packed.date_created, None, i64::MAX);
    if let Ok((job, mut log)) =
        status::from_stored(status).and_then(|status| packed.unpack(&table.name, status))
    {
        (add, first_derived) = derive_entries(table.db, key, &job, &mut log)?;
        table.insert_state(key, &job, &log, now())?;
    } else {
        let (list, none) = (lists::unreadable(table.key), None::<i64>);
        let columns =
            params![key, table.key, status, packed.into_bytes()?, list, 0, 0, none, none, none, none];
        table.prepared(Statement::InsertState)?.execute(columns)?;
        table.count(list, 1, 0);
    }
    let (writer, actor) = add.map_or((None, None), |add| (Some(add.queue_id), add.by));
    // A payload that was deleted by hand becomes one that is damaged.
    let mut copy_job = table.db.prepare_cached(
        "INSERT OR FAIL INTO jobs SELECT ?1, ?2, ?3, ?4, ?5, ?6, start, coalesce(json, ''), native
         FROM (SELECT 1) LEFT JOIN old_payloads ON job = ?1",
    )?;
    copy_job.execute(params![key, table.key, id, created, writer, actor])?;
    let mut copy_log = table.db.prepare_cached(
        "INSERT OR FAIL INTO log SELECT * FROM old_log WHERE job = ? AND seq < ? AND seq IS NOT ?",
    )?;
    copy_log.execute(params![key, first_derived, writer.map(|_| 0)])?;
    Ok(())
}

/// Notes in `summary` which entries are derived. Returns the job's add if that is, and the number from which on its last
/// entries are.
fn derive_entries(
    db: &Connection,
    key: i64,
    job: &JobState,
    summary: &mut LogSummary,
) -> DbResult<(Option<LogEntry>, i64)> {
    let mut select = db.prepare_cached(
        "SELECT seq, entry, native FROM old_log WHERE job = ?1 AND seq IN (0, ?2 - 2, ?2 - 1) ORDER BY seq",
    )?;
    let (mut ends, sizes): (Vec<Numbered>, Vec<usize>) =
        log::decode(select.query([key, job.revision as i64])?)?.into_iter().unzip();
    let add = derived::take_add(&mut ends, job);
    let before = ends.len();
    summary.derived =
        Derived::only_add(add.as_ref().and_then(|add| add.status)).take_last_entries(&mut ends, job);
    let kept_bytes: usize = sizes.iter().skip(add.is_some().into()).take(ends.len()).sum();
    summary.bytes = summary.bytes.saturating_sub((sizes.iter().sum::<usize>() - kept_bytes) as u32);
    let taken = (before - ends.len()) as i64;
    Ok((add, if taken == 0 { i64::MAX } else { job.revision as i64 - taken }))
}
