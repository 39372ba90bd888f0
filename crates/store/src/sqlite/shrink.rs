//! Gives the space of removed jobs back to the disk.
//!
//! SQLite keeps free pages for reuse. In a file with incremental vacuum they can be released a few at a time, so
//! no write waits long. A file that was made without it needs one whole `VACUUM` first.

use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Result};

use super::busy::without_waiting;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const AFTER_AN_ERROR: Duration = Duration::from_secs(600);
const PAGES_PER_STEP: i64 = 256;
/// Less free space than this, or than a quarter of the file, is left for new jobs to use.
const LEAST_FREE_BYTES: i64 = 4 * 1024 * 1024;
/// A whole `VACUUM` copies what is in use through memory, and holds the write lock meanwhile.
const MOST_COPIED_BYTES: i64 = 64 * 1024 * 1024;

struct Space {
    is_incremental: bool,
    free_bytes: i64,
    used_bytes: i64,
}

impl Space {
    fn of(db: &Connection) -> Result<Self> {
        let mut select = db.prepare_cached(
            "SELECT auto_vacuum = 2, freelist_count * page_size, (page_count - freelist_count) * page_size
             FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count, pragma_page_size",
        )?;
        let (is_incremental, free_bytes, used_bytes) = select.query_row([], |row| row.try_into())?;
        Ok(Self { is_incremental, free_bytes, used_bytes })
    }

    fn can_shrink(&self) -> bool {
        self.free_bytes >= LEAST_FREE_BYTES.max(self.used_bytes / 3)
            && (self.is_incremental || self.used_bytes <= MOST_COPIED_BYTES)
    }
}

/// Turns incremental vacuum on. That takes effect on a file that is still empty, and on the copy that the next `VACUUM`
/// makes.
pub(super) fn use_incremental_vacuum(db: &Connection) -> Result<()> {
    db.pragma_update(None, "auto_vacuum", "INCREMENTAL")
}

/// Moves the write-ahead log into the file and empties it. Returns false if a reader or a writer was in the way.
pub(super) fn truncate(db: &Connection) -> Result<bool> {
    db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).map(|is_blocked: bool| !is_blocked)
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Look,
    Release,
    /// The file gets shorter only when the write-ahead log is moved into it.
    Truncate,
}

pub(super) struct Shrinker {
    next: Step,
    not_before: Instant,
}

impl Shrinker {
    /// The first step is delayed, so that a short command never starts to shrink the file.
    pub(super) fn new() -> Self {
        Self { next: Step::Look, not_before: Instant::now() + LOOK_EVERY }
    }

    /// Does a little of the work while the writer is idle. It never waits for another process.
    pub(super) fn take_a_step(&mut self, db: &mut Connection) {
        if Instant::now() < self.not_before {
            return;
        }
        let done = without_waiting(db, |db| self.step(db));
        let pause: Duration;
        (self.next, pause) = match done {
            Ok(Step::Release) => (Step::Release, Duration::ZERO),
            Ok(next) => (next, LOOK_EVERY),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                (self.next, LOOK_EVERY)
            }
            Err(error) => {
                tracing::warn!(%error, "could not give the store's free space back to the disk");
                // On a disk that is nearly full, the try itself may have filled it with the write-ahead log.
                let _ = without_waiting(db, truncate);
                (Step::Look, AFTER_AN_ERROR)
            }
        };
        self.not_before = Instant::now() + pause;
    }

    /// Carries out the current step, and returns the next one.
    fn step(&self, db: &Connection) -> Result<Step> {
        let space = Space::of(db)?;
        Ok(match self.next {
            Step::Look | Step::Truncate if space.can_shrink() => Step::Release,
            Step::Look => Step::Look,
            Step::Release if !space.is_incremental && !space.can_shrink() => Step::Look,
            Step::Release if !space.is_incremental => {
                use_incremental_vacuum(db)?;
                db.execute_batch("VACUUM")?;
                Step::Truncate
            }
            Step::Release if space.free_bytes == 0 => Step::Truncate,
            Step::Release => {
                db.pragma(None, "incremental_vacuum", PAGES_PER_STEP, |_| Ok(()))?;
                Step::Release
            }
            Step::Truncate if truncate(db)? => Step::Look,
            Step::Truncate => Step::Truncate,
        })
    }
}
