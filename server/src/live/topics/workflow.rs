//! Follows a workflow. It reads all the jobs once, keeps their states current from the feeds, and sends the nodes that
//! have changed.

use std::collections::HashMap;
use std::time::Duration;

use jobdeck::{ErrorKind, Event, JobId, JobState, WorkflowId};
use jobdeck_app::protocol::{WorkflowChanges, WorkflowView, is_newer};
use jobdeck_app::{WorkflowShape, workflow_jobs};
use tokio::time::{Instant, sleep, sleep_until};

use super::{RETRY, Subscription};

const SHORTEST_GAP: Duration = Duration::from_millis(100);
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// Reading and drawing take at most about one part in this many of the time, however large the workflow is.
const GAPS_PER_TURN: u32 = 8;

pub(super) async fn follow(page: &Subscription, id: WorkflowId) -> Option<()> {
    let (mut viewer, mut members) = (page.viewer(), Members { needs_read: true, ..Members::default() });
    let (mut sent, mut next_turn): (Option<WorkflowView>, Instant) = (None, Instant::now());
    loop {
        tokio::select! {
            (batches, missed_some) = viewer.next_batches() => {
                members.needs_read |= missed_some;
                batches.iter().flat_map(|batch| &batch.events).for_each(|event| members.hear(id, event));
                viewer.end_frame();
            }
            () = sleep_until(next_turn), if members.needs_read || members.has_changed => {
                let began = Instant::now();
                if members.needs_read {
                    viewer.skip_to_present();
                    match workflow_jobs(&page.client, id).await {
                        Ok(jobs) => members = Members::of(jobs),
                        Err(error) if error.kind() == ErrorKind::NotFound => {
                            (members, sent) = (Members::default(), None);
                            page.send(WorkflowChanges::deletion()).await?;
                            continue;
                        }
                        Err(_) => {
                            sleep(RETRY).await;
                            continue;
                        }
                    }
                }
                let view = members.view(id);
                next_turn = Instant::now() + (began.elapsed() * GAPS_PER_TURN).clamp(SHORTEST_GAP, LONGEST_GAP);
                if let Some(changes) = view.since(sent.as_ref()) {
                    page.send(changes).await?;
                }
                sent = Some(view);
            }
        }
    }
}

#[derive(Default)]
struct Members {
    jobs: Vec<JobState>,
    indexes: HashMap<JobId, usize>,
    /// `None` if jobs or links have been added since it was made.
    shape: Option<WorkflowShape>,
    has_changed: bool,
    needs_read: bool,
}

impl Members {
    fn of(jobs: Vec<JobState>) -> Self {
        Self {
            indexes: jobs.iter().enumerate().map(|(at, job)| (job.id, at)).collect(),
            jobs,
            ..Self::default()
        }
    }

    fn hear(&mut self, workflow: WorkflowId, event: &Event) {
        match event {
            Event::Job(_, job)
                if job.details.workflow.as_ref().is_some_and(|member| member.id == workflow) =>
            {
                self.update(job);
            }
            Event::Removed(id) => self.needs_read |= self.indexes.contains_key(id),
            Event::Resync => self.needs_read = true,
            _ => {}
        }
    }

    fn update(&mut self, job: &JobState) {
        match self.indexes.get(&job.id).map(|at| &mut self.jobs[*at]) {
            Some(known) if is_newer(job, known) => {
                if job.details.added != known.details.added || job.name != known.name {
                    self.shape = None;
                }
                *known = job.clone();
            }
            Some(_) => return,
            None => {
                // With no jobs it had been deleted, and this event may be from before that.
                self.needs_read |= self.jobs.is_empty();
                self.indexes.insert(job.id, self.jobs.len());
                self.jobs.push(job.clone());
                self.shape = None;
            }
        }
        self.has_changed = true;
    }

    fn view(&mut self, id: WorkflowId) -> WorkflowView {
        self.has_changed = false;
        self.shape.get_or_insert_with(|| WorkflowShape::of(&self.jobs)).view(id, &self.jobs)
    }
}
