//! The folding and layout of workflows. It needs no store.

use jobdeck_admin::workflow_graph::{Drawing, Fold, Graph, NODE_WIDTH, height_of};
use jobdeck_model::{JobId, JobState, details, job, time};

/// `after` gives the numbers of the jobs that a job waits for.
fn workflow(count: usize, after: impl Fn(usize) -> Vec<usize>) -> Vec<JobState> {
    let new = |_| job::new_state(JobId::random(), "q".parse().unwrap(), time::from_ms(0), "test".into());
    let mut jobs: Vec<JobState> = (0..count).map(new).collect();
    for at in 0..count {
        details::fields_mut(&mut jobs[at]).after =
            after(at).iter().map(|other| details::ref_to(&jobs[*other])).collect();
    }
    jobs
}

fn add(jobs: &mut [JobState], parent: usize, child: usize) {
    let [to_parent, to_child] = [parent, child].map(|at| details::ref_to(&jobs[at]));
    details::fields_mut(&mut jobs[parent]).added.push(to_child);
    details::fields_mut(&mut jobs[child]).added_by = Some(to_parent);
}

fn sizes(graph: &Graph) -> Vec<(Fold, usize)> {
    graph.nodes.iter().map(|node| (node.fold, node.jobs.len())).collect()
}

#[test]
fn what_waits_for_a_job_comes_after_the_jobs_that_it_added() {
    let mut jobs = workflow(10_001, |at| if (1..=5000).contains(&at) { vec![0] } else { vec![] });
    (5001..=10_000).for_each(|child| add(&mut jobs, 0, child));
    let graph = Graph::of(&jobs);
    assert_eq!(sizes(&graph), [(Fold::Single, 1), (Fold::Parallel, 5000), (Fold::Parallel, 5000)]);
    assert_eq!(graph.nodes[1].jobs[0], 5001);
    let edges: Vec<_> = graph.edges.iter().map(|edge| (edge.from, edge.to, edge.is_added)).collect();
    assert_eq!(edges, [(0, 1, true), (1, 2, false)]);
}

#[test]
fn a_chain_folds_whether_it_was_declared_or_each_job_added_the_next() {
    let (declared, mut grown) =
        (workflow(10_000, |at| Vec::from_iter(at.checked_sub(1))), workflow(10_000, |_| vec![]));
    (1..10_000).for_each(|at| add(&mut grown, at - 1, at));
    for jobs in [declared, grown] {
        assert_eq!(sizes(&Graph::of(&jobs)), [(Fold::Single, 1), (Fold::Stages, 9998), (Fold::Single, 1)]);
    }
}

#[test]
fn jobs_that_wait_for_each_other_are_still_drawn() {
    let graph = Graph::of(&workflow(3, |at| vec![(at + 1) % 3]));
    assert_eq!(Drawing::of(&graph).corners.len(), 3);
}

#[test]
fn any_workflow_is_drawn_whole_and_the_same_each_time_with_no_box_on_another() {
    for (count, reach) in [(1, 1), (9, 4), (25, 6), (40, 12), (300, 300), (3000, 20)] {
        let scattered = |at: usize, factor: usize| at.checked_sub(1 + (at * at * factor + at / 3) % reach);
        let jobs =
            workflow(count, |at| [3, 7].into_iter().filter_map(|factor| scattered(at, factor)).collect());
        let graph = Graph::of(&jobs);
        let mut drawn: Vec<usize> = graph.nodes.iter().flat_map(|node| node.jobs.clone()).collect();
        drawn.sort_unstable();
        assert_eq!(drawn, Vec::from_iter(0..count));
        assert!(graph.nodes.len() <= 80);

        let drawing = Drawing::of(&graph);
        assert_eq!(drawing, Drawing::of(&graph));
        for edge in &graph.edges {
            assert!(drawing.corners[edge.from].0 + NODE_WIDTH < drawing.corners[edge.to].0);
        }
        for (at, (left, top)) in drawing.corners.iter().enumerate() {
            let bottom = top + height_of(graph.nodes[at].fold);
            assert!(left + NODE_WIDTH <= drawing.width && bottom <= drawing.height);
            let inside = |(x, y): &&(u32, u32)| x.abs_diff(*left) < NODE_WIDTH && (*top..bottom).contains(y);
            assert_eq!(drawing.corners.iter().filter(inside).count(), 1, "{count} jobs");
        }
    }
}
