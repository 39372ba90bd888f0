//! A workflow as its page shows it. The size of all this is bounded, however many jobs there are.

use jobdeck_model::{JobId, QueueName, Status, Time, WorkflowSummary};
use serde::{Deserialize, Serialize};

/// A link to a job's page.
#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct JobLink {
    pub(crate) queue: QueueName,
    pub(crate) id: JobId,
    pub(crate) label: String,
    /// `None` if the job has been removed.
    pub(crate) status: Option<Status>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkflowView {
    pub(crate) headline: Headline,
    pub(crate) layout: Layout,
    pub(crate) nodes: Vec<Node>,
}

/// The parts of a [`WorkflowView`] that have changed.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkflowChanges {
    pub(crate) headline: Option<Headline>,
    pub(crate) layout: Option<Layout>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) is_deleted: bool,
}

/// How the workflow stands, and one sentence on why: `opening`, then a link to `job`, then `closing`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Headline {
    pub(crate) summary: WorkflowSummary,
    pub(crate) opening: String,
    pub(crate) job: Option<JobLink>,
    pub(crate) closing: String,
    /// The job's error.
    pub(crate) error: Option<String>,
    /// How many jobs gave up or were cancelled, not counting those that were cancelled because of another of them.
    pub(crate) causes: u64,
}

/// Where the nodes and edges are, in CSS pixels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) width: u32,
    pub(crate) height: u32,
    /// Each node's id, with its left, top, width and height. A node comes after those that it waits for.
    pub(crate) frames: Vec<(JobId, [u32; 4])>,
    pub(crate) edges: Vec<Edge>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edge {
    /// Indexes into the frames.
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// As SVG.
    pub(crate) path: String,
    /// Whether an attempt in `from` added the jobs in `to`.
    pub(crate) is_added: bool,
}

/// One job, or many that are folded together.
#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Node {
    /// That of its first job.
    pub(crate) id: JobId,
    pub(crate) label: String,
    /// The job, or of many the one that most needs a look.
    pub(crate) lead: JobLink,
    /// The lead's progress, in percent.
    pub(crate) progress: u8,
    /// When the lead is due, if it is waiting.
    pub(crate) due: Option<Time>,
    /// Of many jobs: how many have each status, and the queue of the first that has it. The most urgent come first.
    pub(crate) tallies: Vec<(Status, u64, QueueName)>,
    /// Whether some of its jobs wait for others of them.
    pub(crate) has_stages: bool,
    pub(crate) times: Times,
    /// Whether it is on the chain that decided the total time.
    pub(crate) is_critical: bool,
}

/// In milliseconds since the workflow was added. Each is `None` until it has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Times {
    /// When what it waited for had ended.
    pub(crate) unblocked: Option<i64>,
    /// When its latest attempt started. Of many jobs, the earliest.
    pub(crate) started: Option<i64>,
    pub(crate) ended: Option<i64>,
}

/// Something that an operator does to a whole workflow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum WorkflowAction {
    Cancel { reason: String },
    Retry,
    Delete,
}

/// The jobs that a job is linked to in one way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    pub(crate) title: String,
    pub(crate) total: u64,
    pub(crate) completed: u64,
    /// Those that most need a look.
    pub(crate) first: Vec<JobLink>,
}
