//! Places a graph's nodes from left to right with dagre, and draws its edges. Lengths are in CSS pixels.

use dagre::graph::GraphOptions;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};

use super::shape::{Edge, Fold, Graph};

pub const NODE_WIDTH: u32 = 204;
const HALF_WIDTH: f64 = NODE_WIDTH as f64 / 2.0;
const MARGIN: f64 = 28.0;

pub fn height_of(fold: Fold) -> u32 {
    if fold == Fold::Single { 62 } else { 140 }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Drawing {
    pub width: u32,
    pub height: u32,
    /// The top left corner of each node.
    pub corners: Vec<(u32, u32)>,
    /// Each edge as an SVG path.
    pub paths: Vec<String>,
}

type Point = (f64, f64);

impl Drawing {
    pub fn of(graph: &Graph) -> Self {
        let options = GraphOptions { directed: true, multigraph: true, compound: true };
        let mut laid: dagre::graph::Graph<NodeLabel, EdgeLabel> = dagre::graph::Graph::with_options(options);
        for (at, node) in graph.nodes.iter().enumerate() {
            let (width, height) = (NODE_WIDTH.into(), height_of(node.fold).into());
            laid.set_node(at.to_string(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
        }
        for Edge { from, to, .. } in &graph.edges {
            laid.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
        }
        let options = LayoutOptions {
            rankdir: RankDir::LR,
            nodesep: 20.0,
            ranksep: 60.0,
            // Otherwise the last of several equally good orders is kept, which turns siblings upside down.
            tie_keep_first: true,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut laid, Some(options));

        let centre = |at: usize| -> Point {
            laid.node(&at.to_string()).and_then(|node| node.x.zip(node.y)).unwrap_or_default()
        };
        // An edge has a point at each end, in each gap between columns, and in each column that it passes.
        let stops = |edge: &Edge| -> Vec<Point> {
            let points =
                laid.edge(&edge.from.to_string(), &edge.to.to_string(), None).map(|edge| &edge.points);
            let inner = points.and_then(|points| points.get(2..points.len().checked_sub(1)?));
            let passed = inner.unwrap_or_default().iter().step_by(2).map(|point| (point.x, point.y));
            [centre(edge.from)].into_iter().chain(passed).chain([centre(edge.to)]).collect()
        };
        let routes: Vec<Vec<Point>> = graph.edges.iter().map(stops).collect();
        let half_height = |at: usize| f64::from(height_of(graph.nodes[at].fold)) / 2.0;
        let nodes = || 0..graph.nodes.len();
        let heights = nodes()
            .flat_map(|at| [centre(at).1 - half_height(at), centre(at).1 + half_height(at)])
            .chain(routes.iter().flatten().map(|(_, y)| *y));
        let (top, bottom) = heights.fold((f64::MAX, 0.0_f64), |(top, bottom), y| (top.min(y), bottom.max(y)));
        let shifted = |(x, y): Point| -> Point { (x + MARGIN, y - top + MARGIN) };
        let corner = |at: usize| {
            let (x, y) = shifted(centre(at));
            ((x - HALF_WIDTH) as u32, (y - half_height(at)) as u32)
        };
        let corners: Vec<(u32, u32)> = nodes().map(corner).collect();
        Self {
            width: corners.iter().map(|(x, _)| x + NODE_WIDTH + MARGIN as u32).max().unwrap_or(0),
            height: (bottom - top + 2.0 * MARGIN) as u32,
            paths: routes.into_iter().map(|route| path(route.into_iter().map(shifted).collect())).collect(),
            corners,
        }
    }
}

/// Runs straight through each column and bends only in the gaps, so that it passes behind no node.
fn path(centres: Vec<Point>) -> String {
    let mut path = String::new();
    for (&(x, y), &(next_x, next_y)) in centres.iter().zip(&centres[1..]) {
        let (verb, middle) = (if path.is_empty() { 'M' } else { 'L' }, x.midpoint(next_x));
        let (from, to) = (x + HALF_WIDTH, next_x - HALF_WIDTH);
        path +=
            &format!("{verb}{from:.0} {y:.0}C{middle:.0} {y:.0} {middle:.0} {next_y:.0} {to:.0} {next_y:.0}");
    }
    path
}
