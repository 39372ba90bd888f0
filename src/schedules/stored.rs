//! A schedule as it is stored, with its runs.

use jobdeck_model::{JobId, NewJob, Result, Run, Schedule, Time, WorkflowId, input};
use jobdeck_store::Keyspace;
use serde::{Deserialize, Serialize};

/// The schedules, keyed by their names in lower case.
pub(super) const SCHEDULES: Keyspace<Stored> = Keyspace::new("schedule/");
const KEPT_RUNS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) schedule: Schedule,
    /// The configuration file that defines it.
    pub(super) file: Option<String>,
    pub(super) paused: bool,
    /// Every time up to this has been dealt with.
    pub(super) through: Time,
    /// The run that a server is adding, who that is, and when another may take over.
    pub(super) adding: Option<(Run, JobId, Time)>,
    /// The most recent runs, the latest first.
    pub(super) runs: Vec<Run>,
    /// The latest job that the schedule added, for the overlap rule. It may be older than the runs that are kept.
    pub(super) last_job: Option<JobId>,
    /// The same for a schedule that starts workflows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_workflow: Option<WorkflowId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) created: Option<Time>,
    /// When a job or workflow of its last completed, as far as anyone has looked, and its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_success: Option<(Time, JobId)>,
}

impl Stored {
    pub(super) fn note(&mut self, run: Run) {
        if !self.runs.contains(&run) {
            if run.job.or(run.workflow).is_some() {
                (self.last_job, self.last_workflow) = (run.job, run.workflow);
            }
            self.runs.insert(0, run);
            self.runs.truncate(KEPT_RUNS);
        }
    }
}

pub(super) fn key(name: &str) -> Result<String> {
    Ok(input::name(name)?.to_lowercase())
}

pub(super) fn job_of(schedule: &Schedule, id: JobId) -> Result<NewJob> {
    let job = NewJob::new(&schedule.payload)?.id(id).name(&schedule.name);
    Ok(schedule.priority.into_iter().fold(job, NewJob::priority))
}
