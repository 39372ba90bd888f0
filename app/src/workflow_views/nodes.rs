//! How each node of a workflow's graph stands, and when it waited and ran.

use jobdeck_admin::workflow_graph::{Fold, Graph};
use jobdeck_model::{JobState, QueueName, Status, Time};

use super::{WorkflowShape, given_label, link_to, urgency};
use crate::protocol::{Node, Times};

/// Of many jobs, the words that their labels start with, as `resize` for `resize-1` and `resize-2`. Else their queue.
pub(super) fn label(jobs: &[JobState], members: &[usize]) -> String {
    let first = &jobs[members[0]];
    if members.len() == 1 {
        return link_to(first).label;
    }
    let labels = || members.iter().map(|at| given_label(&jobs[*at]).unwrap_or_default());
    let whole = given_label(first).unwrap_or_default();
    let shared =
        |label: &str| whole.bytes().zip(label.bytes()).take_while(|(one, other)| one == other).count();
    let start = &whole[..whole.floor_char_boundary(labels().map(shared).min().unwrap_or(0))];
    let cuts_a_word = labels().any(|label| label[start.len()..].starts_with(char::is_alphabetic));
    let start = if cuts_a_word { start.trim_end_matches(char::is_alphabetic) } else { start };
    match start.trim_end_matches(|letter: char| !letter.is_alphabetic()) {
        "" if members.iter().all(|at| jobs[*at].queue == first.queue) => first.queue.to_string(),
        "" => "Several queues".to_owned(),
        words => words.to_owned(),
    }
}

/// `added` is when the workflow was.
pub(super) fn of(
    WorkflowShape { graph, labels, .. }: &WorkflowShape,
    jobs: &[JobState],
    added: Time,
) -> Vec<Node> {
    let mut nodes: Vec<Node> = Vec::new();
    for (at, (node, label)) in graph.nodes.iter().zip(labels).enumerate() {
        let mut members: Vec<&JobState> = node.jobs.iter().map(|job| &jobs[*job]).collect();
        let id = members[0].id;
        members.sort_by_key(|job| urgency(job));
        let (lead, awaited) =
            (members[0], graph.before(at).filter_map(|other| nodes[other].times.ended).max());
        nodes.push(Node {
            id,
            label: label.clone(),
            lead: link_to(lead),
            progress: lead.progress as u8,
            due: (lead.status == Status::Waiting).then_some(lead.date_enable),
            tallies: if node.fold == Fold::Single { Vec::new() } else { tallies(&members) },
            has_stages: node.fold == Fold::Stages,
            times: times(&members, awaited, added),
            is_critical: false,
        });
    }
    mark_critical_path(graph, &mut nodes);
    nodes
}

fn tallies(members: &[&JobState]) -> Vec<(Status, u64, QueueName)> {
    let mut tallies: Vec<(Status, u64, QueueName)> = Vec::new();
    for job in members {
        match tallies.iter_mut().find(|(status, ..)| *status == job.status) {
            Some((_, count, _)) => *count += 1,
            None => tallies.push((job.status, 1, job.queue.clone())),
        }
    }
    tallies
}

/// `awaited` is when the last of the nodes before it ended.
fn times(members: &[&JobState], awaited: Option<i64>, added: Time) -> Times {
    let offset = |time: Time| (time - added).num_milliseconds();
    // A job that waits again, after a failure or a retry, still has the dates of its last attempt.
    let have_run = || members.iter().filter(|job| job.status == Status::Active || job.status.is_finished());
    let started = have_run().filter_map(|job| job.date_started).min().map(offset);
    let is_over = members.iter().all(|job| job.status.is_finished());
    let ended = have_run().filter_map(|job| job.date_finished).max().filter(|_| is_over).map(offset);
    // It is blocked, or was cancelled before it ran.
    if started.is_none() && !members.iter().any(|job| job.status.is_pending()) {
        return Times { ended, ..Times::default() };
    }
    let created = members.iter().map(|job| offset(job.date_created)).min();
    // In a folded node the first job can start before the last of those in the node before it has ended.
    Times { unblocked: created.max(awaited).into_iter().chain(started).min(), started, ended }
}

/// Goes back from the node that ended last, each time to the predecessor that ended last. One that has begun and not
/// ended counts as the last.
fn mark_critical_path(graph: &Graph, nodes: &mut [Node]) {
    let mut candidates: Vec<usize> =
        (0..nodes.len()).filter(|at| nodes[*at].times.unblocked.is_some()).collect();
    while let Some(last) =
        candidates.iter().copied().max_by_key(|at| nodes[*at].times.ended.unwrap_or(i64::MAX))
    {
        nodes[last].is_critical = true;
        candidates = graph.before(last).filter(|at| nodes[*at].times != Times::default()).collect();
    }
}
