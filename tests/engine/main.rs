//! The library as its users see it, on real stores. Tests wait for events, not for time.

#![allow(clippy::unwrap_used, reason = "helpers fail their test as the test itself would")]

mod claiming;
mod crashes;
mod debounce;
mod dependencies;
mod formats;
#[cfg(feature = "internals")]
mod groups;
mod handlers;
mod layout;
#[cfg(feature = "internals")]
mod model;
mod odd_rows;
mod operators;
mod outages;
mod pacing;
mod recovery;
#[rustfmt::skip]
mod released_api;
#[cfg(feature = "internals")]
mod remote;
mod sharing;
mod stores;
#[allow(dead_code, reason = "the admin crate's tests use the rest")]
mod support;
mod unique;
mod workflows;
