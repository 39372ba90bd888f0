//! Opens, sets up or copies the file.

use std::io;
use std::path::Path;

use jobdeck_model::{Error, ErrorKind, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use tempfile::NamedTempFile;

use super::busy::{wait_while_busy, without_waiting};
use super::error::DbResult;
use super::shrink::use_incremental_vacuum;
use crate::contract::check_format;

/// "JDCK", in the file's header.
const APPLICATION_ID: i32 = 0x4A44_434B;
/// The format that this version writes. It is the file's `user_version`.
pub(super) const FORMAT: usize = 3;
pub(super) const SCHEMA: &str = include_str!("schema.sql");

pub(super) fn connect(path: &Path) -> DbResult<Connection> {
    connect_with(path, OpenFlags::default())
}

/// Fails if the file has been removed.
pub(super) fn connect_to_existing(path: &Path) -> DbResult<Connection> {
    connect_with(path, OpenFlags::default().difference(OpenFlags::SQLITE_OPEN_CREATE))
}

fn connect_with(path: &Path, flags: OpenFlags) -> DbResult<Connection> {
    let mut db = Connection::open_with_flags(path, flags.difference(OpenFlags::SQLITE_OPEN_URI))?;
    db.busy_handler(Some(wait_while_busy))?;
    // Without this, SQLite plans some statements anew for each value that is bound to them.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")?;
    Ok(db)
}

/// Makes `db` the writer's connection. The file is empty or has this version's format, as its `version` says.
pub(super) fn prepare(mut db: Connection, found: usize) -> DbResult<Connection> {
    if found == 0 {
        use_incremental_vacuum(&db)?;
    }
    use_wal(&db)?;
    // The cache is small, since most commits walk all of it. Checkpoints within a commit are rare, since they hold up
    // every write.
    db.execute_batch(
        "PRAGMA cache_size = -4000; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 8000",
    )?;
    let set_up = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    match version(&set_up)? {
        0 => set_up.execute_batch(SCHEMA)?,
        FORMAT => {}
        _ => return Err(Error::new(ErrorKind::Store, "an older Jobdeck has just created it").into()),
    }
    // This is written even if nothing changed, which shows at once whether the file can be written.
    mark_format(&set_up)?;
    set_up.commit()?;
    turn_triggers_off(&db)?;
    Ok(db)
}

pub(super) fn mark_format(db: &Connection) -> rusqlite::Result<()> {
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    db.pragma_update(None, "user_version", FORMAT as i64)
}

/// The schema's triggers are for changes by hand. Jobdeck does their work itself.
pub(super) fn turn_triggers_off(db: &Connection) -> rusqlite::Result<()> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).map(drop)
}

/// Copies the store as it is at one instant, without changing its format.
pub(super) fn copy(path: &Path, to: &Path) -> DbResult<()> {
    if !path.exists() {
        return Err(
            Error::new(ErrorKind::NotFound, format!("there is no store at {}", path.display())).into()
        );
    }
    if to.exists() {
        let cause = format!("{} exists; choose a new name", to.display());
        return Err(Error::new(ErrorKind::Conflict, cause).into());
    }
    check_folder(to, ErrorKind::Invalid)?;
    let mut db = connect(path)?;
    version(&db)?;
    let failed =
        |error: io::Error| Error::new(ErrorKind::Store, format!("cannot write {}: {error}", to.display()));
    // The path is made absolute, so that SQLite reads no name as a URI.
    let to = std::path::absolute(to).map_err(Error::invalid)?;
    // Only its owner can read this file, and it is removed unless it is whole.
    let copy =
        NamedTempFile::with_prefix_in(".jobdeck-backup-", to.parent().unwrap_or(&to)).map_err(failed)?;
    // The copy gets incremental vacuum even if this fails because the original is locked or cannot be written.
    let _ = without_waiting(&mut db, use_incremental_vacuum);
    db.execute("VACUUM INTO ?", [copy.path().to_string_lossy()])?;
    copy.as_file().sync_all().map_err(failed)?;
    Ok(copy.persist_noclobber(&to).map(drop).map_err(|error| failed(error.error))?)
}

/// Names a missing folder, where SQLite itself would only say that it cannot open the file.
pub(super) fn check_folder(file: &Path, kind: ErrorKind) -> Result<()> {
    let missing = file.parent().filter(|folder| *folder != "" && !folder.is_dir());
    missing.map_or(Ok(()), |folder| Err(Error::new(kind, format!("there is no folder {}", folder.display()))))
}

/// Switches to WAL mode. It has its own retries, since SQLite skips the busy handler when two processes switch at once.
fn use_wal(db: &Connection) -> rusqlite::Result<()> {
    let mut tries = 0;
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && wait_while_busy(tries) =>
            {
                tries += 10;
            }
            switched => return switched,
        }
    }
}

/// The file's format, or 0 if it is empty. It only reads, so a file that is refused stays untouched.
pub(super) fn version(db: &Connection) -> DbResult<usize> {
    let (application, version, objects): (i32, u32, i64) = db.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    if application != APPLICATION_ID && (objects > 0 || version > 0) {
        return Err(Error::new(ErrorKind::Store, "the file is another program's database").into());
    }
    check_format(version as usize, FORMAT)?;
    Ok(version as usize)
}
