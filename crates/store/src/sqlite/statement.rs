//! The statements that are run for each job of a batch.

use jobdeck_model::status;

/// The columns that an update may set. `row.rs` reads and writes them in this order, so a new one goes at the end.
const CHANGING: &str = "name, status, priority, date_enable, date_started, date_finished, timeout, retry_max, \
    retry_delay, retry_count, repeat, repeat_delay, process_count, pass_backs, progress, writer, worker, error, \
    log_length, log_bytes, log_dropped, early, exponential, derived, result, failing";

/// The start of a query whose rows `Row::decode` can read. More columns may follow.
pub(super) fn select() -> String {
    format!("SELECT key, id, date_created, unique_key, {CHANGING}")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statement {
    Get,
    KeyHolder,
    Insert,
    /// Has a bit for each of [`CHANGING`] that it sets.
    Update(u32),
    /// Deletes a job's rows from this table, by this column.
    Delete(&'static str, &'static str),
    InsertPayload,
    ReadPayload,
    Log,
}

impl Statement {
    /// `OR FAIL` spares SQLite a journal for the statement. An error undoes the whole commit anyway.
    pub(super) fn sql(self) -> String {
        match self {
            Self::Get => format!("{} FROM jobs WHERE queue = ? AND id = ?", select()),
            Self::KeyHolder => {
                // SQLite uses a partial index only for a query that repeats its condition.
                let unfinished = status::ALL.into_iter().filter(|status| !status.is_finished());
                format!(
                    "SELECT id FROM jobs INDEXED BY jobs_by_unique_key
                     WHERE queue = ? AND unique_key = ? AND status IN ({})",
                    unfinished.map(|status| format!("'{status}'")).collect::<Vec<String>>().join(", ")
                )
            }
            Self::Insert => format!(
                "INSERT OR FAIL INTO jobs ({CHANGING}, queue, id, date_created, unique_key) VALUES ({}?, ?, ?, ?)
                 ON CONFLICT (queue, id) DO NOTHING",
                "?, ".repeat(CHANGING.split(", ").count())
            ),
            Self::Update(columns) => {
                let named = CHANGING.split(", ").enumerate().filter(|(at, _)| columns >> at & 1 == 1);
                let names: Vec<&str> = named.map(|(_, name)| name).collect();
                format!("UPDATE OR FAIL jobs SET {} = ? WHERE key = ?", names.join(" = ?, "))
            }
            Self::Delete(table, column) => format!("DELETE FROM {table} WHERE {column} = ?"),
            Self::InsertPayload => "INSERT OR REPLACE INTO payloads VALUES (?, ?, ?, ?, ?, ?)".to_owned(),
            Self::ReadPayload => "SELECT json, native FROM payloads WHERE job = ?".to_owned(),
            Self::Log => "INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?)".to_owned(),
        }
    }
}
