//! The figures behind the charts and metrics, as they are counted in memory.

mod meter;
mod sample;
mod traffic;

pub use self::meter::{FEED_SECONDS, Meter};
pub use self::sample::{Sample, StoredStep};
pub use self::traffic::{Backlog, EventCounts, Traffic};
