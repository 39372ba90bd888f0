//! Local workers. A worker's [`main_loop`] takes due jobs from its [`fetcher`] and claims them for its free slots. The
//! [`executor`] runs the handler on each, and the [`completer`] writes their reports and outcomes in batches.

mod attempt;
mod builder;
mod completer;
mod executor;
mod fetcher;
mod handle;
mod handler;
mod heartbeat;
mod main_loop;
mod outcome;
mod report_buffer;
mod slots;
mod state;
mod upcoming;

pub use self::attempt::Attempt;
pub(crate) use self::attempt::Running;
pub use self::builder::WorkerBuilder;
pub use self::handle::Worker;
#[cfg(feature = "internals")]
pub(crate) use self::handle::has_stopped;
pub use self::handler::HandlerService;
pub(crate) use self::outcome::outcome_of;
pub use self::outcome::{Cancel, Failure, GiveUp, PassBack, Snooze};
pub(crate) use self::state::{Workers, check_concurrency};
