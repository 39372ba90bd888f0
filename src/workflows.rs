//! Workflows, and the jobs that an attempt adds. Both are [staged](crate::staging), so that all of them run or none.
//!
//! A workflow has a small record, which names its queues. How it stands is counted from its jobs each time it is read.

mod actions;
mod added;
mod adding;
mod importing;
mod reading;
mod record;
mod release;
mod retention;

pub(crate) use self::actions::{Action, act};
pub(crate) use self::added::AddedJobs;
pub(crate) use self::adding::add;
pub use self::importing::record_workflows;
pub(crate) use self::reading::{jobs, list, page, summary};
pub(crate) use self::record::Record;
pub(crate) use self::release::repair;
pub(crate) use self::retention::{Pruned, prune};
