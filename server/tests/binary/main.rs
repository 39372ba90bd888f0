//! The real binary on real stores, over HTTP and with real signals.

#![allow(clippy::unwrap_used, reason = "helpers fail their test as the test itself would")]

mod access;
mod alerts;
mod api;
mod awaiting;
mod chains_in_bulk;
mod cli;
mod commands;
mod configuration;
mod connections;
mod console;
mod description;
mod faults;
mod fleet;
mod groups;
mod guides;
mod handler_outcomes;
mod monitoring;
mod outages;
mod pages;
mod process;
mod receiver;
mod redaction;
mod released;
mod remote;
mod schedules;
mod shortages;
mod support;
mod traces;
mod transfer;
mod webhooks;
mod workflows;
