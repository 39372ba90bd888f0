//! What operators do, on real stores. Tests wait for events, not for time.

#![allow(clippy::unwrap_used, reason = "helpers fail their test as the test itself would")]

mod alerts;
mod bulk;
mod graphs;
mod history;
mod incidents;
#[path = "../../../../tests/engine/support.rs"]
#[allow(dead_code, reason = "the engine's tests use the rest")]
mod support;
