//! A job queue on embedded SQLite or on RethinkDB, with typed async handlers and a change feed.
//!
//! ```no_run
//! # #[cfg(feature = "engine")]
//! # async fn example() -> Result<(), jobdeck::BoxError> {
//! use jobdeck::{Attempt, Jobdeck, NewJob, Priority};
//!
//! let deck = Jobdeck::connect("sqlite://jobdeck.db").await?;
//! let greetings = deck.queue("Greetings").await?;
//! greetings.add(NewJob::new(&"Ana")?.priority(Priority::High)).await?;
//! greetings.worker().concurrency(8).run(|job: Attempt<String>| async move {
//!     job.progress(50.0).await?;
//!     Ok(format!("Hello, {}", job.payload()))
//! }).await?;
//! # Ok(()) }
//! ```
//!
//! Delivery is at least once, and each attempt has exactly one recorded outcome.
//! With default features off only the job model is left, which compiles to wasm.

#![warn(missing_docs)]
// The model's constructors and rules are there for the engine.
#![cfg_attr(not(feature = "engine"), allow(dead_code))]

#[doc(hidden)]
pub mod console;
mod error;
#[cfg(feature = "engine")]
mod meter;
mod model;

pub use error::{BoxError, Error, ErrorKind, Result};
pub use model::{
    Counts, Edit, Job, JobId, JobState, JobSummary, Json, Level, ListQuery, LogEntry, LogLine, LogTail,
    NewJob, Page, Pause, Priority, QueueName, QueueSummary, RateLimit, Repeat, RetryBackoff, Searched,
    Status, StatusFilter, Token, Unreadable, WorkerInfo, input, limits,
};

#[cfg(feature = "engine")]
mod audit;
#[cfg(feature = "engine")]
mod background;
#[cfg(feature = "engine")]
mod backoff;
#[cfg(feature = "engine")]
mod bulk;
#[cfg(feature = "engine")]
mod deck;
#[cfg(feature = "engine")]
pub mod dispatch;
#[cfg(feature = "engine")]
mod event;
#[cfg(feature = "engine")]
mod failing;
#[cfg(feature = "engine")]
mod failures;
#[cfg(feature = "engine")]
mod history;
#[cfg(feature = "engine")]
mod ledger;
#[cfg(feature = "engine")]
mod lifecycle;
#[cfg(feature = "engine")]
mod queue;
#[cfg(feature = "engine")]
mod remote;
#[cfg(feature = "engine")]
mod review;
#[cfg(feature = "engine")]
mod schedules;
#[cfg(feature = "engine")]
mod search;
#[cfg(feature = "engine")]
mod store;
#[cfg(feature = "engine")]
pub mod testing;
#[cfg(feature = "engine")]
mod transfer;
#[cfg(feature = "engine")]
mod upkeep;
#[cfg(feature = "engine")]
mod worker;

#[cfg(feature = "engine")]
pub use {
    deck::{Jobdeck, Options},
    event::{Event, Events, JobEvent, WorkerEvent},
    queue::{Added, Queue, QueueOptions, Retention},
    review::Reviewed,
    worker::{Attempt, Cancel, Failure, HandlerService, PassBack, Worker, WorkerBuilder},
};
