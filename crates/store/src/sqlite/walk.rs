//! Pages of a list, read along an index from where the last page ended.

use jobdeck_model::{Priority, Status, list, text};

use super::error::DbResult;
use super::lists;
use super::row::{COLUMNS, Row};
use super::table::Table;
use crate::{Listed, Position, Span};

/// A position's tie is one number: the job's key, plus this times the column `tie` if the job is pending.
const KEYS_PER_TIE: i128 = 10_i128.pow(19);

/// A query that walks several pending lists side by side, and merges them in order without sorting. Each of `walks` is
/// the condition of one. `more_columns` are put before `listed` and `tie`, and each ends in a comma.
pub(super) fn merged(more_columns: &str, walks: impl Iterator<Item = impl std::fmt::Display>) -> String {
    let select =
        format!("SELECT {COLUMNS}, {more_columns} listed, tie FROM states INDEXED BY states_by_list");
    let walks: Vec<String> = walks.map(|walk| format!("{select} WHERE {walk}")).collect();
    walks.join(" UNION ALL ") + " ORDER BY listed, tie, key"
}

/// The query takes the queue or its first list, the span's last key, and the key, tie and job to start after.
fn query(span: &Span) -> String {
    let preview = match span.preview_bytes {
        0 => "NULL AS start,".to_owned(),
        bytes => format!(
            "(SELECT iif({bytes} > {} AND octet_length(payload) <= {bytes}, payload, coalesce(preview, payload))
              FROM jobs WHERE jobs.key = states.key) AS start,",
            text::PREVIEW_BYTES
        ),
    };
    let backwards = |from: &str, date: &str, tie: &str, last_tie: &str| {
        format!(
            "SELECT {COLUMNS}, {preview} -{date}, 0 FROM {from} = ?1 AND {date} BETWEEN -?2 AND -?3
             AND ({date} < -?3 OR {tie} < {last_tie}) ORDER BY {date} DESC, {tie} DESC"
        )
    };
    match span.status {
        None => backwards(
            "jobs INDEXED BY jobs_by_age CROSS JOIN states USING (key) WHERE jobs.queue",
            "date_created",
            "key",
            "?5",
        ),
        Some(status) if status.is_pending() => {
            let after_first = |priority: &Priority| lists::list(0, status, *priority) - first_list(0, status);
            let walk = |offset: i64| {
                format!("list = ?1 + {offset} AND listed <= ?2 AND (listed, tie, key) > (?3, ?4, ?5)")
            };
            merged(&preview, Priority::ALL.iter().map(after_first).map(walk))
        }
        Some(_) => backwards("states INDEXED BY states_by_list WHERE list", "listed", "tie", "-?5"),
    }
}

fn first_list(queue: i64, status: Status) -> i64 {
    lists::list(queue, status, Priority::Highest)
}

pub(super) fn list(table: &Table<'_>, span: &Span, limit: usize) -> DbResult<Vec<Listed>> {
    let (after, tie): (i64, i128) = match span.after.as_ref().filter(|after| after.key >= *span.keys.start())
    {
        // The released cursors of the list of all jobs have a minus here.
        Some(after) => (after.key, after.tie.trim_start_matches('-').parse().unwrap_or(0)),
        // This is past every job that has the key before the first. The list of all jobs has its ties in reverse.
        None => {
            (span.keys.start() - 1, span.status.map_or(0, |_| i128::from(Span::FAR) * (KEYS_PER_TIE + 1)))
        }
    };
    let walked = span.status.map_or(table.key, |status| first_list(table.key, status));
    let mut select = table.db.prepare_cached(&query(span))?;
    let mut rows = select.query([
        walked,
        *span.keys.end(),
        after,
        (tie / KEYS_PER_TIE) as i64,
        (tie % KEYS_PER_TIE) as i64,
    ])?;
    let mut page = Vec::new();
    while page.len() < limit
        && let Some(row) = rows.next()?
    {
        let Ok(job) = Row::decode(row, &table.name) else { continue };
        let (start, key, tie): (Option<String>, i64, i64) = (row.get(5)?, row.get(6)?, row.get(7)?);
        let tie = format!("{:034}", i128::from(tie) * KEYS_PER_TIE + i128::from(job.key));
        page.push((Position { key, tie }, list::summary(job.state, start.unwrap_or_default())));
    }
    Ok(page)
}
