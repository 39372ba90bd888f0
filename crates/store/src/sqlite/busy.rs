//! What a connection does when another has the lock that it needs.

use std::time::Duration;

use rusqlite::Connection;

const BUSY_TRIES: i32 = 10_000;

/// The busy handler, which tries again every millisecond. SQLite's own waits grow to 100 ms, which starves a process
/// that shares the file with a busy one.
pub(super) fn wait_while_busy(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    tries < BUSY_TRIES
}

/// `work` fails at once if another connection has a lock that it needs.
pub(super) fn without_waiting<T>(
    db: &mut Connection,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    db.busy_handler(Some(|_| false))?;
    let done = work(db);
    db.busy_handler(Some(wait_while_busy))?;
    done
}
