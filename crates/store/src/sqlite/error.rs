//! SQLite's errors, as Jobdeck's.

use jobdeck_model::{Error, ErrorKind, Result};

/// An error inside a read or write, which `?` makes from either kind.
pub(super) struct DbError(pub(super) Error);

pub(super) type DbResult<T> = Result<T, DbError>;

impl From<Error> for DbError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for DbError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::*;
        let kind = match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure | CannotOpen | ReadOnly) => {
                ErrorKind::Unavailable
            }
            _ => ErrorKind::Store,
        };
        let hint = match error.sqlite_error_code() {
            Some(DiskFull | SystemIoFailure) => {
                ". If the disk is full, free some space; Jobdeck then carries on by itself"
            }
            Some(DatabaseBusy) => {
                ". Another process has held the file's write lock for over 10 s. If it is frozen, resume or end it"
            }
            _ => "",
        };
        Self(Error::new(kind, format!("SQLite: {error}{hint}")))
    }
}

impl From<serde_json::Error> for DbError {
    fn from(error: serde_json::Error) -> Self {
        Self(Error::new(ErrorKind::Store, format!("SQLite holds damaged JSON: {error}")))
    }
}
