//! Bulk operations: one action on up to a million jobs.
//!
//! The chosen jobs and the progress are in the store, so any process can carry an operation on. The invariant is that
//! each job is acted on once. One runner at a time holds a lease. If it dies between changing a step of jobs and saving
//! its progress, the next runner tells from the jobs' logs which of them the operation has already changed.

mod chosen;
mod control;
mod follow_up;
mod outcomes;
mod runner;
mod step;
mod stored;

pub use self::control::Operations;
