//! Workers that claim and report over HTTP. They use the same [claim protocol](crate::claim) and lifecycle rules as
//! local ones. Nothing about them is kept in memory, so each call may reach another server.

mod claim;
mod presence;
mod report;

pub use self::claim::{Delivery, RemoteJob};
pub use self::presence::RemoteWorkers;
pub use self::report::RemoteReport;
