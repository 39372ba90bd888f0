//! The rules of a job's life, as pure functions from a job and a time to a guarded [`Change`].
//! Stores know none of them: they only apply changes.

mod attempt;
mod change;
pub(crate) mod fresh;
pub(crate) mod log_limit;
mod operator;
#[cfg(test)]
mod tests;

pub(crate) use attempt::{
    Fault, Report, claim, complete, extend_lease, fail, lease_ended, pass_back, report, time_out,
};
pub(crate) use change::{Change, Effect, Field, Guard, Stamp};
pub(crate) use fresh::{abandoned, add, is_abandoned};
pub(crate) use operator::{cancel, check_version, delay, edit, log, remove, retry};
