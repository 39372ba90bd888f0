//! Where jobs are kept. [`Store`] is the contract, and the conformance suite holds each store to it.
//!
//! To add a store, implement [`Store`] and [`KeyValueStore`] in a module of its own, read its URL in
//! [`Location`], and open it in [`open()`].

// With one store left out, some of what the two share has no user.
#![cfg_attr(
    not(all(feature = "sqlite", feature = "rethinkdb")),
    allow(dead_code, unused_imports, unused_variables)
)]

pub mod background;
#[cfg(test)]
mod conformance;
mod contract;
mod feed;
pub mod kv;
mod location;
mod lookups;
mod open;
#[cfg(feature = "rethinkdb")]
pub mod rethinkdb;
pub mod retry;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use contract::{
    Applied, Batch, ClaimTerms, Due, Listed, Position, Span, Store, UniqueKeyIndex, no_queue,
};
pub use feed::{Events, Feed};
pub use kv::{KeyValueStore, Keyspace, Values};
pub use location::{Location, writer_id};
pub use lookups::{GroupIndex, Lane, Link, LinkIndex};
pub use open::{back_up, open};
