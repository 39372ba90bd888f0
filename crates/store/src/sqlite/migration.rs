//! Brings a file of a released format up to date.
//!
//! The migration is one transaction, so a kill at any moment leaves the file as it was. A released Jobdeck checks the
//! format only when it starts, and would go on writing the old one. So the migration needs the file to itself. In WAL
//! mode each open connection holds a shared lock, and leaving that mode takes the exclusive one, which shows whether
//! anyone else has the file open. The rollback journal also needs less disk than a write-ahead log of the whole change.
//!
//! Processes of this version that start together take turns at a lock on a file beside the store, and do not have the
//! store open while they wait.

mod copy_jobs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jobdeck_model::{Error, ErrorKind};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::busy::without_waiting;
use super::error::DbResult;
use super::file::{self, FORMAT};
use super::shrink::use_incremental_vacuum;

/// How long others get to close the file, since one that is starting has it open for a moment.
const OTHERS_CLOSE_WITHIN: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Opens the writer's connection. It creates or migrates the file if need be.
pub(super) fn open(path: &Path) -> DbResult<Connection> {
    file::check_folder(path, ErrorKind::Store)?;
    // Every process must lock the same file, by whichever link it reaches the store.
    let turn_path: PathBuf = path.canonicalize().as_deref().unwrap_or(path).with_added_extension("migrating");
    if !turn_path.exists() {
        let db = file::connect(path)?;
        match file::version(&db) {
            Ok(found @ (0 | FORMAT)) => return file::prepare(db, found),
            // A migration that began just now would have locked this connection out.
            Err(error) if !turn_path.exists() => return Err(error),
            _ => {}
        }
    }
    let failed =
        |error| Error::new(ErrorKind::Store, format!("cannot lock {}: {error}", turn_path.display()));
    // A killed process of another user may have left the file, and locking it takes no right to write.
    let turn = File::open(&turn_path).or_else(|_| File::create(&turn_path)).map_err(failed)?;
    if turn.try_lock().is_err() {
        tracing::warn!(store = %path.display(), "waiting for another process to migrate the store");
        turn.lock().map_err(failed)?;
    }
    let migrated = migrate(path);
    // A process that had its turn earlier may have removed it already.
    let _ = fs::remove_file(&turn_path);
    drop(turn);
    migrated?;
    let db = file::connect(path)?;
    let found = file::version(&db)?;
    file::prepare(db, found)
}

fn migrate(path: &Path) -> DbResult<()> {
    let Some((mut db, found)) = open_alone(path)? else { return Ok(()) };
    tracing::warn!(store = %path.display(), "migrating the store from format {found} to {FORMAT}");
    db.execute_batch("PRAGMA cache_size = -65536; PRAGMA temp_store = FILE")?;
    file::turn_triggers_off(&db)?;
    let migration = db.transaction_with_behavior(TransactionBehavior::Exclusive)?;
    if found == 1 {
        migration.execute_batch(include_str!("migration/v2.sql"))?;
    }
    migration.execute_batch(include_str!("migration/v3.sql"))?;
    migration.execute_batch(file::SCHEMA)?;
    copy_jobs::run(&migration)?;
    migration.execute_batch(include_str!("migration/v3-end.sql"))?;
    file::mark_format(&migration)?;
    migration.commit()?;

    tracing::warn!("migrated the store; giving the old format's space back to the disk");
    if let Err(error) = use_incremental_vacuum(&db).and_then(|()| db.execute_batch("VACUUM")) {
        tracing::warn!(%error, "the file keeps its size, and new jobs will use the free space in it");
    }
    Ok(())
}

/// Returns a connection that has the file to itself, and the file's format. `None` if there is nothing to migrate.
fn open_alone(path: &Path) -> DbResult<Option<(Connection, usize)>> {
    let give_up_at = Instant::now() + OTHERS_CLOSE_WITHIN;
    loop {
        let mut db = file::connect(path)?;
        let found = file::version(&db)?;
        if matches!(found, 0 | FORMAT) {
            return Ok(None);
        }
        let lock = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE; COMMIT";
        match without_waiting(&mut db, |db| db.execute_batch(lock)) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => drop(db),
            locked => return Ok(Some(locked.map(|()| (db, found))?)),
        }
        if Instant::now() > give_up_at {
            let cause = format!(
                "it must be migrated from format {found} to {FORMAT}, and another process has it open. Stop every \
                 older Jobdeck and whatever else uses the file, and try again. Nothing was changed"
            );
            return Err(Error::new(ErrorKind::Conflict, cause).into());
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
