//! The rules of a job's life, as pure functions from a job and a time to a guarded [`Change`].
//!
//! Any number of processes act on a job with no lock between them. Each reads the job, works out a change here, and
//! asks the store to apply it only if its [`Guard`] still holds. So of two changes that race, such as a completion and
//! a cancel, exactly one applies. Stores know none of these rules: they only check guards and apply changes.

mod add;
mod attempt;
mod change;
mod operator;
#[cfg(test)]
mod tests;

pub use self::add::{abandoned, add, is_abandoned};
pub use self::attempt::{claim, complete, end, extend_lease, fail, lease_ended, pass_back, report, time_out};
pub use self::change::{Change, Effect, Guard, Stamp, Update};
pub use self::operator::{cancel, check_version, delay, edit, log, remove, retry};
