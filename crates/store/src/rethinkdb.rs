//! The clustered store. A queue is a table that the Node library rethinkdb-job-queue can use at the same time, and
//! everything that Jobdeck does for that library's sake is in this module.
//!
//! A job is a row in Node's format (`document`, `decode`). Node's workers are told of pauses and woken through its
//! `state_row`, can be kept from claiming wrongly by a `fence`, and show in the dashboard through [`NodeLibrary`].

mod answer;
mod changefeed;
mod clock;
mod counter;
mod creation;
mod decode;
mod document;
mod echoes;
mod events;
mod fence;
mod format;
mod group_counts;
mod indexes;
mod insert;
mod kv;
mod lookups;
mod multiplexer;
mod node_library;
mod open_side_rows;
mod pool;
mod projection;
mod read;
mod round;
mod session;
mod side_feed;
mod side_row;
mod side_write;
mod sightings;
mod state_row;
mod store;
mod tables;
mod term;
mod term_type;
#[cfg(test)]
mod tests;
mod transition;
mod trim;
mod unseen_writes;
mod update;
mod values;
mod waker;
mod write;

pub use self::decode::exported_job;
pub use self::node_library::NodeLibrary;
pub(crate) use self::store::RethinkDb;
