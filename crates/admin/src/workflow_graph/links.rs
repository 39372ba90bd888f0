//! Which of a workflow's jobs come before which.
//!
//! Whatever waits for a job also waits for all that it added, so 5,000 jobs that wait for one which added 5,000 would need
//! 25 million edges. Instead each job has two vertices: itself, and its *end*, which comes after all that it added.

use std::collections::HashMap;

use jobdeck_model::{JobId, JobRef, JobState};

pub(super) struct Links {
    /// The vertices that each vertex comes straight after. Of `n` jobs, job `i` is vertex `i` and its end is `n + i`.
    pub(super) before: Vec<Vec<usize>>,
    /// The job that added each job.
    pub(super) parents: Vec<Option<usize>>,
    /// For each vertex, how many jobs must run one after another before its job, or the last job of an end, can start.
    pub(super) stages: Vec<usize>,
    /// The vertices by stage, each after those that it comes after. A stage's jobs are in the order of adding.
    pub(super) order: Vec<usize>,
}

impl Links {
    pub(super) fn of(jobs: &[JobState]) -> Self {
        let indexes: HashMap<JobId, usize> = jobs.iter().enumerate().map(|(at, job)| (job.id, at)).collect();
        let (count, index) = (jobs.len(), |job: &JobRef| indexes.get(&job.id).copied());
        let parents: Vec<Option<usize>> =
            jobs.iter().map(|job| job.details.added_by.as_ref().and_then(index)).collect();
        let starts = jobs.iter().zip(&parents).map(|(job, parent)| {
            // A job that waits for the one that added it does not wait for its siblings.
            let awaited = job.details.after.iter().filter_map(index).filter(|other| Some(*other) != *parent);
            awaited.map(|other| count + other).chain(*parent).collect()
        });
        let ends = jobs.iter().enumerate().map(|(at, job)| {
            let added: Vec<usize> =
                job.details.added.iter().filter_map(index).map(|job| count + job).collect();
            if added.is_empty() { vec![at] } else { added }
        });
        let before: Vec<Vec<usize>> = starts.chain(ends).collect();

        let (mut order, mut stages) = (sorted(&before), vec![0; before.len()]);
        for vertex in order.iter().copied() {
            let latest = before[vertex].iter().map(|other| stages[*other]).max();
            stages[vertex] = latest.map_or(0, |stage| stage + usize::from(vertex < count));
        }
        // The sort is stable, so a stage's ends keep their order.
        order.sort_by_key(|vertex| (stages[*vertex], count.min(*vertex)));
        Self { before, parents, stages, order }
    }

    pub(super) fn is_job(&self, vertex: usize) -> bool {
        vertex < self.parents.len()
    }

    pub(super) fn jobs_in_order(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().filter(|vertex| self.is_job(*vertex))
    }
}

/// Sorts topologically, without recursion. Vertices on a cycle, which only an edited import can make, come last.
fn sorted(before: &[Vec<usize>]) -> Vec<usize> {
    let mut after: Vec<Vec<usize>> = vec![Vec::new(); before.len()];
    for (vertex, others) in before.iter().enumerate() {
        others.iter().for_each(|other| after[*other].push(vertex));
    }
    let mut unmet: Vec<usize> = before.iter().map(Vec::len).collect();
    let mut order: Vec<usize> = (0..before.len()).filter(|vertex| unmet[*vertex] == 0).collect();
    let mut done = 0;
    while let Some(vertex) = order.get(done).copied() {
        for next in &after[vertex] {
            unmet[*next] -= 1;
            order.extend((unmet[*next] == 0).then_some(*next));
        }
        done += 1;
    }
    order.extend((0..before.len()).filter(|vertex| unmet[*vertex] > 0));
    order
}
