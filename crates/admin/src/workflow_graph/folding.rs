//! Three ways to put a workflow's jobs into nodes, from the most detailed to the one that always fits. Each gives its
//! nodes in the order of their stages.

use std::collections::HashMap;
use std::hash::Hash;

use jobdeck_model::JobState;

use super::links::Links;
use super::shape::{Fold, Node};

/// More jobs than this side by side, or in a chain, are folded.
const WIDEST_FAN: usize = 6;
const LONGEST_CHAIN: usize = 10;
const BANDS: usize = 8;

/// Groups the items by their keys, in the order in which each key first appears.
fn grouped<T, K: Eq + Hash>(items: impl Iterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let (mut places, mut groups): (HashMap<K, usize>, Vec<Vec<T>>) = Default::default();
    for (key, item) in items {
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(places.len(), Vec::new);
        groups[place].push(item);
    }
    groups
}

fn node(jobs: Vec<usize>, links: &Links) -> Node {
    let fold = match jobs[..] {
        [first, .., last] if links.stages[first] == links.stages[last] => Fold::Parallel,
        [_, _, ..] => Fold::Stages,
        _ => Fold::Single,
    };
    Node { fold, jobs }
}

/// What a vertex stands for, to the jobs that wait for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Source {
    Node(usize),
    /// Several sources, by the number of that set.
    Set(usize),
}

/// Folds the jobs of one queue that wait for the same nodes, and then the middle of each long chain of single jobs.
pub(super) fn fans_and_chains(jobs: &[JobState], links: &Links) -> Vec<Node> {
    let mut sources: Vec<Option<Source>> = vec![None; links.before.len()];
    let before = |sources: &[Option<Source>], vertex: usize| -> Vec<Source> {
        let mut all: Vec<Source> = links.before[vertex].iter().filter_map(|other| sources[*other]).collect();
        all.sort_unstable();
        all.dedup();
        all
    };
    let mut sets: HashMap<Vec<Source>, usize> = HashMap::new();
    let mut fans: Vec<(Vec<Source>, Vec<usize>)> = Vec::new();
    for stage in links.order.chunk_by(|one, other| links.stages[*one] == links.stages[*other]) {
        let (own, ends) = stage.split_at(stage.partition_point(|vertex| links.is_job(*vertex)));
        for siblings in grouped(own.iter().map(|job| ((&jobs[*job].queue, before(&sources, *job)), *job))) {
            for fan in siblings.chunks(if siblings.len() > WIDEST_FAN { siblings.len() } else { 1 }) {
                fan.iter().for_each(|job| sources[*job] = Some(Source::Node(fans.len())));
                fans.push((before(&sources, fan[0]), fan.to_vec()));
            }
        }
        for end in ends {
            let (all, next) = (before(&sources, *end), sets.len());
            sources[*end] =
                Some(if let [only] = all[..] { only } else { Source::Set(*sets.entry(all).or_insert(next)) });
        }
    }

    let mut successors: Vec<usize> = vec![0; fans.len()];
    for source in fans.iter().map(|(before, _)| before).chain(sets.keys()).flatten() {
        if let Source::Node(at) = source {
            successors[*at] += 1;
        }
    }
    // For each fan, the first of its chain. A folded fan is in none, so that it keeps a box of its own.
    let mut heads: Vec<usize> = Vec::from_iter(0..fans.len());
    for (at, (before, own)) in fans.iter().enumerate() {
        if let [Source::Node(only)] = before[..]
            && successors[only] == 1
            && own.len() == 1
            && fans[only].1.len() == 1
        {
            heads[at] = heads[only];
        }
    }
    let mut nodes: Vec<Node> = Vec::new();
    for mut chain in grouped(heads.into_iter().zip(fans.into_iter().map(|(_, jobs)| jobs))) {
        if chain.len() > LONGEST_CHAIN {
            let middle: Vec<usize> = chain.drain(1..chain.len() - 1).flatten().collect();
            chain.insert(1, middle);
        }
        nodes.extend(chain.into_iter().map(|jobs| node(jobs, links)));
    }
    nodes.sort_by_key(|node| (links.stages[node.jobs[0]], node.jobs[0]));
    nodes
}

pub(super) fn stages_by_queue(jobs: &[JobState], links: &Links) -> Vec<Node> {
    let keyed = links.jobs_in_order().map(|job| ((links.stages[job], &jobs[job].queue), job));
    grouped(keyed).into_iter().map(|jobs| node(jobs, links)).collect()
}

/// Cuts the stages into a few runs of equal length.
pub(super) fn bands(links: &Links) -> Vec<Node> {
    let stages_each = links.stages.iter().max().map_or(1, |last| (last + 1).div_ceil(BANDS));
    let keyed = links.jobs_in_order().map(|job| (links.stages[job] / stages_each, job));
    grouped(keyed).into_iter().map(|jobs| node(jobs, links)).collect()
}
