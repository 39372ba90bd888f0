//! When each schedule last had a run that completed. It is saved, since retention removes the jobs that show it.

use jobdeck_model::{ErrorKind, JobId, JobState, QueueName, Result, Status, Time, WorkflowId};

use super::editor::Schedules;
use super::stored::Stored;
use crate::dependencies::or_empty;

/// How a schedule has fared.
pub struct Track {
    /// The schedule's name.
    pub name: String,
    /// The queue that gets its jobs.
    pub queue: QueueName,
    /// Whether it is paused.
    pub paused: bool,
    /// When it was made, unless that was by a release which did not note it.
    pub created: Option<Time>,
    /// When a job or workflow of its last completed.
    pub last_success: Option<Time>,
}

impl Schedules<'_> {
    /// How each schedule has fared, or only the one with this name. `completed` has jobs that were seen to complete,
    /// which may have been removed since.
    pub async fn tracks(&self, only: Option<&str>, completed: &[&JobState]) -> Result<Vec<Track>> {
        let (all, mut tracks): (Vec<Stored>, Vec<Track>) = (self.stored().all().await?, Vec::new());
        for stored in all {
            if only.is_some_and(|name| !name.eq_ignore_ascii_case(&stored.schedule.name)) {
                continue;
            }
            let (Stored { schedule, paused, created, .. }, success) =
                (stored.clone(), self.latest_success(&stored, completed).await?);
            if success != stored.last_success {
                let save = |stored: &mut Stored| {
                    stored.last_success = stored.last_success.max(success);
                    Ok(())
                };
                self.change(&schedule.name, save).await?;
            }
            let last_success = success.map(|(date, _)| date);
            tracks.push(Track { name: schedule.name, queue: schedule.queue, paused, created, last_success });
        }
        Ok(tracks)
    }

    /// The saved success, or a later one among the runs since.
    pub(super) async fn latest_success(
        &self,
        stored: &Stored,
        completed: &[&JobState],
    ) -> Result<Option<(Time, JobId)>> {
        let known: Option<JobId> = stored.last_success.map(|(_, id)| id);
        let runs = stored.runs.iter().map(|run| (run.job, run.workflow));
        let (jobs, workflows): (Vec<Option<JobId>>, Vec<Option<WorkflowId>>) = runs
            .chain([(stored.last_job, stored.last_workflow)])
            .take_while(|(job, workflow)| known.is_none() || job.or(*workflow) != known)
            .unzip();
        let ids: Vec<JobId> = jobs.into_iter().flatten().collect();
        let mut read: Vec<JobState> = Vec::new();
        if !ids.is_empty() {
            read = or_empty(self.client.connection().store.states(&stored.schedule.queue, &ids).await)?;
        }
        let done = read.iter().filter(|job| job.status == Status::Completed);
        // Behind a backlog, the job that completes may be of a run that is no longer kept.
        let is_its_own =
            |job: &&JobState| job.queue == stored.schedule.queue && job.name == stored.schedule.name;
        let done = done.chain(completed.iter().copied().filter(is_its_own));
        let mut latest = done.filter_map(|job| Some((job.date_finished?, job.id))).max();
        for id in workflows.into_iter().flatten() {
            if let Some(date) = self.completion_of(id).await? {
                latest = latest.max(Some((date, id)));
                break;
            }
        }
        Ok(latest.max(stored.last_success))
    }

    async fn completion_of(&self, id: WorkflowId) -> Result<Option<Time>> {
        if self.workflow_status(id).await? != Some(Status::Completed) {
            return Ok(None);
        }
        match self.client.workflows().jobs(id).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            jobs => Ok(jobs?.iter().filter_map(|job| job.date_finished).max()),
        }
    }
}
