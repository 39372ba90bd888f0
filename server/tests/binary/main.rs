//! The real binary on real stores, over HTTP and with real signals.

#![allow(clippy::unwrap_used, reason = "helpers fail their test as the test itself would")]

mod api;
mod commands;
mod console;
mod faults;
mod fleet;
mod pages;
mod process;
mod support;
