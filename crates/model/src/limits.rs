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
/// The timeout of a job that has none. It is a number like any other, so that every reader can take it: 100 years of the
/// calendar. That is a day less than `"100y"`, which stays an ordinary timeout.
pub const NO_TIMEOUT: Duration = Duration::from_secs(36_524 * 86_400);
/// Jobs in one workflow, with those that its jobs add.
pub const JOBS_PER_WORKFLOW: u64 = 100_000;
/// The results that one job gets from those that it waited for.
pub const INPUT_BYTES: usize = 32 * 1024 * 1024;
/// A checkpoint.
pub const CHECKPOINT_BYTES: usize = 64 * 1024;
/// A group's name.
pub const GROUP_BYTES: usize = 256;
/// One job's tags.
pub const TAGS: usize = 20;
/// One tag.
pub const TAG_BYTES: usize = 128;
/// A wait for jobs to claim, or for a job or a workflow to finish.
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);
