//! The library as its users see it, on real stores. Tests wait for events, not for time.

#![allow(clippy::unwrap_used, reason = "helpers fail their test as the test itself would")]

mod claiming;
mod handlers;
mod operators;
mod outages;
mod recovery;
mod stores;
mod support;
