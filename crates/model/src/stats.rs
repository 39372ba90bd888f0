//! Counts the figures behind the charts and metrics in memory. The engine saves the charts' figures to the store.
//!
//! Samples add up, with durations kept as histograms, so those of many seconds and processes merge into one step of a
//! chart. A stored step says up to which second it is filled. So once a [`Meter`] has handed a second out for saving,
//! it adds nothing more to it: a late event counts in a later second, where it is neither lost nor saved twice.

mod meter;
mod sample;
mod traffic;
mod waits;

pub use self::meter::{FEED_SECONDS, Meter};
pub use self::sample::{Sample, StoredStep};
pub use self::traffic::{Backlog, EventCounts, Traffic};
pub use self::waits::Waits;
