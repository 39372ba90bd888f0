//! What passes over a page's WebSocket.
//!
//! The page sends the numbered list of the [`Topic`]s that it follows, and sends it again whenever it changes. For each
//! new number the server sends how the topic stands, and from then on only what changes. So a page that has
//! reconnected needs no request of its own to catch up.

use std::time::Duration;

use chrono::{DateTime, Utc};
use jobdeck_model::{JobId, JobState, ListQuery, QueueName, ScheduleReport, WorkflowId};
use serde::{Deserialize, Serialize};

use super::{ListExtras, ListedJob, Paging, Scope};

/// The server sends a frame at least this often.
pub const KEEP_ALIVE: Duration = Duration::from_millis(1500);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    /// Answered with [`Board`](super::Board)s.
    Board(Scope),
    /// One page of a list. Answered with [`RowChanges`].
    List(QueueName, ListQuery),
    /// Answered with [`JobChanges`]. The first has the previews of the jobs in `previews`.
    Jobs { queue: QueueName, ids: Vec<JobId>, previews: Vec<JobId> },
    /// The page of schedules with this number. Answered with [`ScheduleChanges`].
    Schedules(usize),
    /// Answered with [`WorkflowChanges`](super::WorkflowChanges).
    Workflow(WorkflowId),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Frame<T> {
    /// The time by the store's clock.
    pub now: DateTime<Utc>,
    /// The number of a topic, and what is new about it. A frame without it is only a sign of life.
    pub news: Option<(u32, T)>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobChanges {
    pub states: Vec<JobState>,
    pub previews: Vec<(JobId, String)>,
    pub removed: Vec<JobId>,
    /// Whether one of the `states` has a checkpoint. Saving one raises no revision.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_checkpoint: bool,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowChanges {
    /// Whether all earlier rows have left.
    pub starts_afresh: bool,
    /// A row that has moved both leaves and enters.
    pub left: Vec<JobId>,
    /// Each with its place in the new list, in ascending order.
    pub entered: Vec<(usize, ListedJob)>,
    /// About the rows that stayed.
    pub changed: JobChanges,
    pub extras: Option<ListExtras>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleChanges {
    /// The names on the page, if they or the number of schedules have changed.
    pub listed: Option<(Vec<String>, Paging)>,
    pub reports: Vec<ScheduleReport>,
}
