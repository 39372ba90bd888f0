//! A job queue on embedded SQLite or on RethinkDB, with typed async handlers and a change feed.
//!
//! ```no_run
//! # #[cfg(feature = "engine")]
//! # async fn example() -> Result<(), jobdeck::BoxError> {
//! use jobdeck::{Attempt, Jobdeck, NewJob, Priority};
//!
//! let client = Jobdeck::connect("sqlite://jobdeck.db").await?;
//! let greetings = client.queue("Greetings").await?;
//! greetings.add(NewJob::new(&"Ana")?.priority(Priority::High)).await?;
//! greetings.worker().concurrency(8).run(|job: Attempt<String>| async move {
//!     job.progress(50.0).await?;
//!     Ok(format!("Hello, {}", job.payload()))
//! }).await?;
//! # Ok(()) }
//! ```
//!
//! Delivery is at least once, and each attempt has exactly one recorded outcome.
//!
//! | Feature | Brings |
//! |---|---|
//! | `engine`, the default | Queues and workers, with both stores |
//! | `sqlite`, `rethinkdb` | The same, with one store |
//! | `redis` | A dispatch that worker processes share |
//! | `schema` | JSON Schemas of the job model |
//! | None of them | Only the job model, which compiles to wasm |

#![warn(missing_docs)]
// Some of the engine serves only the binary.
#![cfg_attr(not(feature = "internals"), allow(dead_code, unused_imports))]

pub use jobdeck_model::{
    After, BoxError, Counts, DetailFields, Details, Edit, Error, ErrorKind, Group, GroupCounts, GroupPage,
    Input, Inputs, Job, JobId, JobRef, JobState, JobSummary, Json, Level, ListQuery, LogEntry, LogLine,
    LogTail, Membership, NewJob, NewWorkflow, OnDuplicate, Page, Pause, Priority, QueueName, QueueSummary,
    RateLimit, Repeat, Result, RetryBackoff, RunIf, Searched, Status, StatusFilter, Token, Traceparent,
    Unreadable, WorkerInfo, Workflow, WorkflowId, WorkflowJob, WorkflowPage, WorkflowState, WorkflowSummary,
    input, limits,
};

#[cfg(feature = "runtime")]
pub mod dispatch;
#[cfg(feature = "internals")]
pub mod internals;
#[cfg(feature = "runtime")]
pub mod testing;

#[cfg(feature = "runtime")]
pub use self::runtime::*;

/// Has the examples in the library's guide compiled.
#[cfg(all(doctest, feature = "engine"))]
#[doc = include_str!("../docs/library.md")]
struct Guide;

/// Everything that needs a store, under one `cfg`. Its files lie beside this one, and are reached as `crate::NAME`.
#[cfg(feature = "runtime")]
#[path = ""]
mod runtime {
    pub(crate) mod actions;
    pub(crate) mod audit;
    pub(crate) mod batcher;
    pub(crate) mod claim;
    pub(crate) mod client;
    pub(crate) mod client_workflows;
    pub(crate) mod connection;
    pub(crate) mod context;
    pub(crate) mod cursor;
    pub(crate) mod debounce;
    pub(crate) mod dependencies;
    pub(crate) mod groups;
    pub(crate) mod handover;
    pub(crate) mod heartbeats;
    pub(crate) mod insertion;
    pub(crate) mod lister;
    pub(crate) mod node_tables;
    pub(crate) mod options;
    pub(crate) mod presets;
    pub(crate) mod producer;
    pub(crate) mod queue;
    pub(crate) mod rate_limiter;
    pub(crate) mod reader;
    pub(crate) mod remote;
    pub(crate) mod reservations;
    pub(crate) mod review;
    pub(crate) mod scan;
    #[cfg(feature = "internals")]
    pub(crate) mod schedules;
    pub(crate) mod staging;
    pub(crate) mod stats;
    pub(crate) mod tracer;
    pub(crate) mod unique_keys;
    pub(crate) mod waiting;
    pub(crate) mod worker;
    pub(crate) mod workflows;
    pub(crate) mod writer;

    pub use jobdeck_model::{Event, JobEvent, QueueOptions, Retention, Reviewed, WorkerEvent};
    pub use jobdeck_store::Events;

    pub use self::client::Jobdeck;
    pub use self::client_workflows::{AddedWorkflow, Workflows};
    pub use self::options::Options;
    pub use self::producer::Added;
    pub use self::queue::Queue;
    pub use self::worker::{
        Attempt, Cancel, Failure, GiveUp, HandlerService, PassBack, Snooze, Worker, WorkerBuilder,
    };
}
