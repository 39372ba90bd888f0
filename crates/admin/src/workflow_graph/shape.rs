//! The nodes and edges of a workflow's graph.

/// What a node stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Single,
    /// Jobs that can run side by side.
    Parallel,
    /// Jobs of which some wait for others.
    Stages,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub fold: Fold,
    /// Indexes into the workflow's jobs, in the order in which they can run. There is at least one.
    pub jobs: Vec<usize>,
}

/// Between two indexes into the nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// Whether an attempt in `from` added the jobs in `to`.
    pub is_added: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph {
    /// Each comes after those that it waits for.
    pub nodes: Vec<Node>,
    /// In the order of their ends.
    pub edges: Vec<Edge>,
}
