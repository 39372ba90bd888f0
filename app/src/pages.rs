mod add;
mod errors;
mod job;
mod operation;
mod operations;
mod overview;
mod queue;
mod workers;

pub(crate) use add::AddPage;
pub(crate) use errors::ErrorsPage;
pub(crate) use job::JobPage;
pub(crate) use operation::OperationPage;
pub(crate) use operations::OperationsPage;
pub(crate) use overview::OverviewPage;
pub(crate) use queue::{ChartView, QueuePage};
pub(crate) use workers::WorkersPage;
