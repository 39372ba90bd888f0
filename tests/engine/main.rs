//! The library as its users see it, on real stores. Tests wait for events, not for time.

#![allow(clippy::unwrap_used, reason = "helpers fail their test as the test itself would")]

mod bulk;
mod claiming;
mod formats;
mod handlers;
mod history;
mod incidents;
mod odd_rows;
mod operators;
mod outages;
mod pacing;
mod recovery;
#[rustfmt::skip]
mod released_api;
mod stores;
mod support;
mod unique;
