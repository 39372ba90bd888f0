//! The messages of the automatic entries.

pub const ADDED: &str = "Job added to the queue";
pub const CLAIMED: &str = "Job retrieved and active";
pub const PROGRESS: &str = "Job progress updated. Old value in log data";
pub const COMPLETED: &str = "completed";
pub const FAILED: &str = "Job processing failed";
pub const LEASE_ENDED: &str = "Master: Job processing failed";
pub const RETRIED: &str = "Job has been reanimated";
pub const EDITED: &str = "Job updated. Old values in log data";
pub const PASSED_BACK: &str =
    "Job has not been processed to completion and is being placed back into the queue";
pub const TRUNCATED: &str = "Job logs have been truncated";
pub const NO_ERROR_MESSAGE: &str = "The error has no message";
pub const NO_ERROR_STACK: &str = "The error has no stack detail";
pub const CANCELLED: &str = "Job cancelled";
pub const UNBLOCKED: &str = "Job is no longer blocked";
