//! A workflow as a graph that is small enough to draw, however many jobs it has.
//!
//! It depends only on which jobs there are and what they wait for, so no change of status moves a node.

mod folding;
mod layout;
mod links;
mod shape;

use jobdeck_model::JobState;

pub use self::layout::{Drawing, NODE_WIDTH, height_of};
use self::links::Links;
pub use self::shape::{Edge, Fold, Graph, Node};

/// A node's predecessors are the bits of a `u128`, so this must stay below 128.
const MOST_NODES: usize = 80;
/// How many gaps between columns all the edges may cross. The time that the layout takes grows with this.
const MOST_CROSSED_GAPS: usize = 240;

impl Graph {
    /// Folds as little as will do: first fan-outs and long chains, then each stage's jobs by queue, then whole stages.
    pub fn of(jobs: &[JobState]) -> Self {
        let links = Links::of(jobs);
        let fitting = |nodes: Vec<Node>| {
            (nodes.len() <= MOST_NODES)
                .then(|| Self::joining(nodes, &links))
                .filter(|graph| graph.crossed_gaps() <= MOST_CROSSED_GAPS)
        };
        fitting(folding::fans_and_chains(jobs, &links))
            .or_else(|| fitting(folding::stages_by_queue(jobs, &links)))
            .unwrap_or_else(|| Self::joining(folding::bands(&links), &links))
    }

    fn joining(nodes: Vec<Node>, links: &Links) -> Self {
        // For each vertex, the nodes that something which waits for it gets an edge from.
        let mut sources: Vec<u128> = vec![0; links.before.len()];
        for (at, node) in nodes.iter().enumerate() {
            node.jobs.iter().for_each(|job| sources[*job] = 1 << at);
        }
        let all_of = |sources: &[u128], vertex: usize| -> u128 {
            links.before[vertex].iter().fold(0, |all, other| all | sources[*other])
        };
        for end in links.order.iter().filter(|vertex| !links.is_job(**vertex)) {
            sources[*end] = all_of(&sources, *end);
        }
        let mut edges: Vec<Edge> = Vec::new();
        for (to, node) in nodes.iter().enumerate() {
            let before = node.jobs.iter().fold(0, |all, job| all | all_of(&sources, *job));
            let parents = node.jobs.iter().filter_map(|job| links.parents[*job]);
            let adders = parents.fold(0, |all, parent| all | sources[parent]);
            let earlier = (0..to).filter(|from| before >> from & 1 == 1);
            edges.extend(earlier.map(|from| Edge { from, to, is_added: adders >> from & 1 == 1 }));
        }
        Self { nodes, edges }
    }

    fn crossed_gaps(&self) -> usize {
        let mut columns: Vec<usize> = vec![0; self.nodes.len()];
        for edge in &self.edges {
            columns[edge.to] = columns[edge.to].max(columns[edge.from] + 1);
        }
        self.edges.iter().map(|edge| columns[edge.to] - columns[edge.from]).sum()
    }

    /// The nodes that have an edge to this one.
    pub fn before(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges.iter().filter(move |edge| edge.to == node).map(|edge| edge.from)
    }
}
