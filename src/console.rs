//! What the `jobdeck` binary needs beyond the library's API. It is hidden from the documentation, as are the
//! methods that use it, and may change in any release.

pub use crate::model::audit::{Actor, AuditEntry, AuditPage};
pub use crate::model::error_group::{ErrorGroup, ErrorSample};
pub use crate::model::explanation::{Circumstances, Explanation, NodeWorker, Reason};
pub use crate::model::history::{History, Period, Point};
pub use crate::model::operation::{BulkAction, Operation, OperationState, Selection, Terms};
pub use crate::model::schedule::{Missed, Overlap, Run, RunKind, Schedule, ScheduleReport};
pub use crate::model::summary::REMOTE;
pub use crate::model::words;
#[cfg(feature = "engine")]
pub use crate::{
    background::keep_alive,
    ledger::Ledger,
    meter::traffic::EventCounts,
    remote::{Claim, Claimed, RemoteJob, RemoteReport},
    schedules::Calendar,
    search::check as check_search,
    transfer::Imported,
};
