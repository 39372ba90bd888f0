mod add;
mod job;
mod overview;
mod queue;

pub(crate) use add::AddPage;
pub(crate) use job::JobPage;
pub(crate) use overview::OverviewPage;
pub(crate) use queue::QueuePage;
