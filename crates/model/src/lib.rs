//! Jobs, attempts and events, the rules of their lifecycle, and the reading of input. There is no I/O here, so the
//! browser shares this crate with the server.
//!
//! The `jobdeck` crate re-exports some of these types, and their public methods are then part of its API.
//! So what only Jobdeck's own crates need of such a type is a function in the type's module, not a method.

#[macro_use]
mod choice;

pub mod api;
pub mod attempt;
pub mod audit;
pub mod backoff;
pub mod edit;
pub mod error;
pub mod error_cause;
pub mod error_group;
pub mod event;
pub mod explanation;
pub mod export_line;
pub mod failing_job;
pub mod feed;
pub mod history;
pub mod input;
pub mod job;
pub mod json;
pub mod lifecycle;
pub mod limits;
pub mod list;
pub mod log_entry;
pub mod log_format;
pub mod log_limit;
pub mod names;
pub mod new_job;
pub mod node_notices;
pub mod operation;
pub mod overview;
pub mod priority;
pub mod queue_options;
pub mod queue_settings;
pub mod rate_limit;
pub mod redaction;
pub mod repeat;
pub mod request;
pub mod schedule;
pub mod search;
pub mod settings;
pub mod stats;
pub mod status;
pub mod summary;
pub mod text;
pub mod time;
pub mod words;

pub use attempt::{AttemptId, Fault, Outcome, Report};
pub use audit::{Actor, AuditEntry, AuditPage};
pub use backoff::RetryBackoff;
pub use edit::Edit;
pub use error::{BoxError, Error, ErrorKind, Result};
pub use error_group::{ErrorGroup, ErrorSample};
pub use event::{EventKind, LogEvent};
pub use explanation::{Circumstances, Explanation, Reason};
pub use failing_job::FailingJob;
pub use feed::{Event, JobEvent, Reviewed, Watch, WorkerEvent};
pub use history::{History, Period, Point};
pub use job::{Job, JobState, LogTail};
pub use json::{Json, Token};
pub use lifecycle::{Change, Effect, Guard, Stamp, Update};
pub use list::{JobSummary, ListQuery, Page, Searched, Unreadable};
pub use log_entry::{Level, LogEntry, LogLine};
pub use names::{JobId, QueueName, RESERVED_ID, RESERVED_PREFIX};
pub use new_job::NewJob;
pub use node_notices::{NodeNotices, NodeWorker};
pub use operation::{BulkAction, Operation, OperationState, Selection, Terms};
pub use overview::{Overview, QueueOverview};
pub use priority::Priority;
pub use queue_options::QueueOptions;
pub use queue_settings::{QueueSettings, Retention};
pub use rate_limit::RateLimit;
pub use redaction::Redaction;
pub use repeat::Repeat;
pub use schedule::{Missed, Overlap, Run, RunKind, Schedule, ScheduleReport};
pub use search::Search;
pub use settings::Settings;
pub use stats::{EventCounts, Meter, Sample, StoredStep, Traffic};
pub use status::{Status, StatusFilter};
pub use summary::{Counts, Pause, QueueSummary, WorkerInfo};
pub use time::{Start, Time};
