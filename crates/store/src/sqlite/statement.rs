//! The statements that are run for each job of a batch.

use super::row::COLUMNS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Statement {
    /// Finds a job by its queue and id, or with `by_key` by its queue and key.
    Get {
        by_key: bool,
        with_payload: bool,
    },
    Payload,
    KeyHolder,
    InsertJob,
    InsertState,
    UpdateState,
    /// These columns have a statement of their own, since SQLite rewrites every index on a column that is named.
    UpdateSparse,
    /// Deletes a job's rows from this table, by this column.
    Delete(&'static str, &'static str),
    Log,
    InsertLink,
    DeleteLink,
    InsertLane,
    DeleteLane,
}

impl Statement {
    /// `OR FAIL` spares SQLite a journal for the statement. An error undoes the whole commit anyway.
    pub(super) fn sql(self) -> String {
        match self {
            Self::Get { by_key: true, with_payload: false } => {
                format!("SELECT {COLUMNS} FROM states WHERE queue = ? AND key = ?")
            }
            Self::Get { by_key, with_payload } => format!(
                "SELECT {COLUMNS}{} FROM jobs JOIN states USING (key) WHERE jobs.queue = ? AND {} = ?",
                if with_payload { ", payload, native" } else { "" },
                if by_key { "key" } else { "id" }
            ),
            Self::Payload => "SELECT payload, native FROM jobs WHERE key = ?".to_owned(),
            Self::KeyHolder => "SELECT id FROM states INDEXED BY states_by_held_key JOIN jobs USING (key)
                 WHERE states.queue = ? AND held_key = ? ORDER BY states.key DESC".to_owned(),
            Self::InsertJob => {
                "INSERT OR FAIL INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (queue, id) DO NOTHING".to_owned()
            }
            Self::InsertState => "INSERT OR FAIL INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)".to_owned(),
            Self::UpdateState => {
                "UPDATE OR FAIL states SET status = ?, state = ?, list = ?, listed = ?, tie = ? WHERE key = ?".to_owned()
            }
            Self::UpdateSparse => {
                "UPDATE OR FAIL states SET name = ?, held_key = ?, failing = ?, early = ? WHERE key = ?".to_owned()
            }
            Self::Delete(table, column) => format!("DELETE FROM {table} WHERE {column} = ?"),
            Self::InsertLink => "INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?, ?)".to_owned(),
            Self::DeleteLink => "DELETE FROM links WHERE (queue, kind, target, position, job) = (?, ?, ?, ?, ?)".to_owned(),
            Self::InsertLane => "INSERT OR IGNORE INTO lanes VALUES (?, ?, ?, ?, ?, ?, ?)".to_owned(),
            Self::DeleteLane => {
                "DELETE FROM lanes WHERE (queue, lane, group_name, due, place, job, has_failed) = (?, ?, ?, ?, ?, ?, ?)".to_owned()
            }
            Self::Log => "INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?)".to_owned(),
        }
    }
}
