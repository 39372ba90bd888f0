//! The sizes past which input is refused or cut.

use std::time::Duration;

/// A payload or result, as compact UTF-8 JSON.
pub const JSON_BYTES: usize = 8 * 1024 * 1024;
/// How deep a payload or result may nest.
pub const JSON_DEPTH: usize = 64;
/// Jobs added in one call.
pub const JOBS_PER_ADD: usize = 10_000;
/// One log message, or the data beside it. Longer ones are cut with a mark.
pub const LOG_MESSAGE_BYTES: usize = 16 * 1024;
/// One job's whole log.
pub const LOG_BYTES: usize = 4 * 1024 * 1024;
/// A job's name, or its unique key.
pub const NAME_BYTES: usize = 1024;
/// A queue's name.
pub const QUEUE_NAME_BYTES: usize = 100;
/// Rows in one page of a list.
pub const PAGE_ROWS: usize = 500;
/// A search.
pub const SEARCH_BYTES: usize = 1000;
/// Jobs in one bulk operation.
pub const JOBS_PER_OPERATION: u64 = 1_000_000;
/// Any delay or timeout: 100 years.
pub const LONGEST_DURATION: Duration = Duration::from_secs(100 * 31_557_600);
