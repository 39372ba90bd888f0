//! The statements that are run for each job of a batch.

/// The columns that `Table::decode` reads, which a query may follow with its own.
pub(super) const COLUMNS: &str = "key, id, name, status, priority, date_created, date_enable, date_started, \
    date_finished, timeout, retry_max, retry_delay, retry_count, repeat, repeat_delay, process_count, pass_backs, \
    progress, writer, worker, error, log_length, log_bytes, log_dropped, unique_key, exponential, early";
pub(super) const COLUMN_COUNT: usize = 27;

/// The columns that a row's `values` gives, in its order.
pub(super) const CHANGING: [&str; 23] = [
    "name",
    "status",
    "priority",
    "date_enable",
    "date_started",
    "date_finished",
    "timeout",
    "retry_max",
    "retry_delay",
    "retry_count",
    "repeat",
    "repeat_delay",
    "process_count",
    "pass_backs",
    "progress",
    "writer",
    "worker",
    "error",
    "log_length",
    "log_bytes",
    "log_dropped",
    "early",
    "exponential",
];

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
            Self::Get => format!("SELECT {COLUMNS} FROM jobs WHERE queue = ? AND id = ?"),
            Self::Insert => format!(
                "INSERT OR FAIL INTO jobs ({}, queue, id, date_created, unique_key) VALUES ({}?, ?, ?, ?)
                 ON CONFLICT (queue, id) DO NOTHING",
                CHANGING.join(", "),
                "?, ".repeat(CHANGING.len())
            ),
            Self::Update(columns) => {
                let named = CHANGING.into_iter().enumerate().filter(|(at, _)| columns >> at & 1 == 1);
                let names: Vec<&str> = named.map(|(_, name)| name).collect();
                format!("UPDATE OR FAIL jobs SET {} = ? WHERE key = ?", names.join(" = ?, "))
            }
            Self::SavePayload => "INSERT OR REPLACE INTO payloads VALUES (?, ?, ?, ?)".to_owned(),
            Self::ReadPayload => "SELECT json, native FROM payloads WHERE job = ?".to_owned(),
            Self::Log => "INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?)".to_owned(),
        }
    }
}
