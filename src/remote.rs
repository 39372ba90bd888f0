//! Workers that claim and report over HTTP. They use the same [claim protocol](crate::claim) and lifecycle rules as
//! local ones. Nothing about them lasts in memory beyond a call, other than to save reads, so each call may reach another
//! server.

mod claim;
mod delivery;
mod long_polls;
mod presence;
mod read_ahead;
mod report;
mod workers;

pub use self::delivery::{Delivery, RemoteJob};
pub use self::report::RemoteReport;
pub(crate) use self::workers::RemoteState;
pub use self::workers::RemoteWorkers;
