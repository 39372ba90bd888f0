//! The statements that are run for each job of a batch.

/// The columns that an update may set. `row.rs` reads and writes them in this order, so a new one goes at the end.
const CHANGING: &str = "name, status, priority, date_enable, date_started, date_finished, timeout, retry_max, \
    retry_delay, retry_count, repeat, repeat_delay, process_count, pass_backs, progress, writer, worker, error, \
    log_length, log_bytes, log_dropped, early, exponential";

/// The start of a query whose rows `Table::decode` can read. More columns may follow.
pub(super) fn select() -> String {
    format!("SELECT key, id, date_created, unique_key, {CHANGING}")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statement {
    Get,
    Insert,
    /// Has a bit for each of [`CHANGING`] that it sets.
    Update(u32),
    SavePayload,
    ReadPayload,
    Log,
}

impl Statement {
    pub(super) fn sql(self) -> String {
        match self {
            Self::Get => format!("{} FROM jobs WHERE queue = ? AND id = ?", select()),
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
            Self::SavePayload => "INSERT OR REPLACE INTO payloads VALUES (?, ?, ?, ?)".to_owned(),
            Self::ReadPayload => "SELECT json, native FROM payloads WHERE job = ?".to_owned(),
            Self::Log => "INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?)".to_owned(),
        }
    }
}
