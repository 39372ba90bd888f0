//! The rules of a job's life, as pure functions from a job and a time to a guarded [`Change`].
//!
//! Any number of processes act on a job with no lock between them. Each reads the job, works out a change here, and
//! asks the store to apply it only if its [`Guard`] still holds. So of two changes that race, such as a completion and
//! a cancel, exactly one applies. Stores know none of these rules: they only check guards and apply changes.

mod add;
mod attempt;
mod change;
mod debounce;
mod dependency;
mod operator;
#[cfg(test)]
mod tests;

pub use self::add::{abandoned, add, add_after, is_abandoned, join_batch, line_up};
pub use self::attempt::{
    claim, complete, end, extend_lease, fail, having_added, lease_ended, pass_back, report, time_out,
    unblock_and_claim,
};
pub use self::change::{Change, Effect, Guard, Stamp, Update, without_checkpoint};
pub use self::debounce::{follow_up, followed, may_be_superseded, replace, supersede};
pub use self::dependency::{
    Predecessor, Standing, is_waiting_on_others, keep_until, mark_needed, resolve, standings, statuses,
    watch_added,
};
pub use self::operator::{
    cancel, check_version, confirm_cancel, delay, edit, log, remove, reschedule, retry,
    retry_with_predecessors,
};
