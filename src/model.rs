//! The job and what surrounds it, as plain data. No I/O, so the browser shares it.

pub(crate) mod audit;
mod backoff;
pub(crate) mod edit;
pub(crate) mod error_group;
pub(crate) mod explanation;
pub(crate) mod history;
pub mod input;
mod job;
mod json;
pub mod limits;
mod list;
mod log;
mod names;
mod new_job;
pub(crate) mod operation;
mod priority;
mod rate_limit;
pub(crate) mod redaction;
mod repeat;
mod request;
pub(crate) mod schedule;
#[cfg(feature = "schema")]
mod schema;
mod status;
pub(crate) mod summary;
pub(crate) mod time;
#[allow(missing_docs, reason = "not part of the API")]
pub mod words;

pub use backoff::RetryBackoff;
pub use edit::Edit;
pub use job::{Job, JobState};
pub use json::{Json, Token};
pub use list::{JobSummary, ListQuery, Page, Searched, Unreadable};
#[cfg(feature = "engine")]
pub(crate) use log::message;
pub use log::{Level, LogEntry, LogLine, LogTail};
pub use names::{JobId, QueueName};
pub use new_job::NewJob;
pub use priority::Priority;
pub use rate_limit::RateLimit;
pub use repeat::Repeat;
pub use status::{Status, StatusFilter};
pub use summary::{Counts, Pause, QueueSummary, WorkerInfo};
