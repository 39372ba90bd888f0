//! Makes a workflow's page out of the states of its jobs.

mod headline;
mod nodes;

use jobdeck::Jobdeck;
use jobdeck_admin::workflow_graph::{Drawing, Graph, NODE_WIDTH, height_of};
use jobdeck_model::{Error, ErrorKind, JobState, Result, Status, WorkflowId, job};

use crate::protocol::{Edge, JobLink, Layout, WorkflowChanges, WorkflowView};
use crate::words;

/// The part of a view that holds until jobs are added or removed.
pub struct WorkflowShape {
    graph: Graph,
    layout: Layout,
    labels: Vec<String>,
}

impl WorkflowShape {
    pub fn of(jobs: &[JobState]) -> Self {
        let graph = Graph::of(jobs);
        let Drawing { width, height, corners, paths } = Drawing::of(&graph);
        let frames = (graph.nodes.iter().zip(corners)).map(|(node, (left, top))| {
            (jobs[node.jobs[0]].id, [left, top, NODE_WIDTH, height_of(node.fold)])
        });
        let edges = (graph.edges.iter().zip(paths)).map(|(edge, path)| Edge {
            from: edge.from,
            to: edge.to,
            path,
            is_added: edge.is_added,
        });
        let layout = Layout { width, height, frames: frames.collect(), edges: edges.collect() };
        let labels = graph.nodes.iter().map(|node| nodes::label(jobs, &node.jobs)).collect();
        Self { graph, layout, labels }
    }

    /// `jobs` are the ones that the shape was made from, in the same order, and in any later state.
    pub fn view(&self, id: WorkflowId, jobs: &[JobState]) -> WorkflowView {
        let headline = headline::of(id, jobs);
        let nodes = nodes::of(self, jobs, headline.summary.date_created);
        WorkflowView { headline, layout: self.layout.clone(), nodes }
    }
}

/// Reads all of a workflow's jobs. One whose jobs have all been removed counts as missing.
pub async fn workflow_jobs(client: &Jobdeck, id: WorkflowId) -> Result<Vec<JobState>> {
    Some(client.workflows().jobs(id).await?)
        .filter(|jobs| !jobs.is_empty())
        .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("workflow {id} has no jobs")))
}

impl WorkflowView {
    /// What a page that has `sent` lacks, if anything.
    pub fn since(&self, sent: Option<&Self>) -> Option<WorkflowChanges> {
        let old_nodes = sent.map_or(&[][..], |sent| &sent.nodes);
        let changes = WorkflowChanges {
            headline: (sent.map(|sent| &sent.headline) != Some(&self.headline))
                .then(|| self.headline.clone()),
            layout: (sent.map(|sent| &sent.layout) != Some(&self.layout)).then(|| self.layout.clone()),
            nodes: self.nodes.iter().filter(|node| !old_nodes.contains(node)).cloned().collect(),
            is_deleted: false,
        };
        Some(changes).filter(|changes| *changes != WorkflowChanges::default())
    }
}

impl WorkflowChanges {
    pub fn deletion() -> Self {
        Self { is_deleted: true, ..Self::default() }
    }
}

/// The job's key in its workflow, or else its name, unless those are just its id.
fn given_label(job: &JobState) -> Option<&str> {
    let key = job.details.workflow.as_ref().filter(|_| job.details.added_by.is_none());
    key.map(|member| member.key.as_str()).or_else(|| job::given_name(job))
}

pub(crate) fn link_to(job: &JobState) -> JobLink {
    let label = given_label(job).map_or_else(|| words::short_id(job.id), str::to_owned);
    JobLink { queue: job.queue.clone(), id: job.id, label, status: Some(job.status) }
}

/// The lower it is, the more the job needs a look. A job that was cancelled because of another is only a consequence.
pub(crate) fn urgency(job: &JobState) -> u8 {
    match job.status {
        Status::Terminated => 0,
        Status::Cancelled if job.details.cancelled_by.is_none() => 1,
        Status::Failed => 2,
        Status::Active => 3,
        Status::Waiting => 4,
        Status::Blocked => 5,
        Status::Cancelled => 6,
        _ => 7,
    }
}
