//! Cron schedules. They are kept in the ledger, so every server runs all of them.

mod calendar;
mod runner;
mod zones;

use serde::{Deserialize, Serialize};

pub use self::calendar::Calendar;
use crate::console::{AuditEntry, Run, RunKind, Schedule, ScheduleReport};
use crate::ledger::digest;
use crate::model::input;
use crate::model::redaction::Redaction;
use crate::model::time::Time;
use crate::{Added, Error, ErrorKind, JobId, Jobdeck, NewJob, Queue, Result};

const PREFIX: &str = "schedule/";
const KEPT_RUNS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    schedule: Schedule,
    /// The configuration file that defines it.
    file: Option<String>,
    paused: bool,
    /// Every time up to this has been dealt with.
    through: Time,
    /// The run that a server is adding, who that is, and when another may take over.
    adding: Option<(Run, JobId, Time)>,
    /// The latest first.
    runs: Vec<Run>,
    /// It may be older than the runs that are kept.
    last_job: Option<JobId>,
}

impl Stored {
    fn note(&mut self, run: Run) {
        if !self.runs.contains(&run) {
            self.last_job = run.job.or(self.last_job);
            self.runs.insert(0, run);
            self.runs.truncate(KEPT_RUNS);
        }
    }
}

/// The settings that an action depends on, if any. It checks them again inside its write.
struct Read(Option<Schedule>);

impl Read {
    fn check(&self, stored: Option<&Stored>) -> Result<()> {
        match &self.0 {
            Some(read) if stored.is_none_or(|stored| stored.schedule != *read) => {
                Err(stale(&read.name, "changed"))
            }
            _ => Ok(()),
        }
    }
}

fn stale(name: &str, what: &str) -> Error {
    Error::new(ErrorKind::Stale, format!("the schedule {name} has {what} since it was read"))
}

fn key(name: &str) -> Result<String> {
    Ok(format!("{PREFIX}{}", input::name(name)?.to_lowercase()))
}

fn no_schedule(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no schedule named {name}"))
}

impl Schedule {
    /// Names its settings as they were shown, so it tells nothing of a value that was masked.
    pub fn version(&self) -> String {
        digest(&serde_json::to_string(self).unwrap_or_default()).simple().to_string()
    }
}

fn job_of(schedule: &Schedule, id: JobId) -> Result<NewJob> {
    let job = NewJob::new(&schedule.payload)?.id(id).name(&schedule.name);
    Ok(schedule.priority.into_iter().fold(job, NewJob::priority))
}

#[doc(hidden)]
impl Jobdeck {
    /// In the order of their names.
    pub async fn schedules(&self) -> Result<Vec<ScheduleReport>> {
        let all: Vec<Stored> = self.ledger().all(PREFIX).await?;
        futures::future::try_join_all(all.into_iter().map(|stored| self.report_on(stored))).await
    }

    pub async fn schedule(&self, name: &str) -> Result<ScheduleReport> {
        self.report_on(self.stored_schedule(name).await?).await
    }

    /// Creates or replaces one that no configuration file defines.
    pub async fn save_schedule(&self, schedule: Schedule) -> Result<ScheduleReport> {
        let stored = self.store_schedule(schedule, None).await?;
        self.audit_schedule("Saved", &stored.schedule).await;
        self.report_on(stored).await
    }

    /// Makes these the schedules of the configuration `file`. Each keeps its pause and its runs.
    /// `is_same_file` tells whether another path is one that the file has had before.
    pub async fn configure_schedules(
        &self,
        file: &str,
        schedules: &[Schedule],
        is_same_file: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for schedule in schedules {
            let saved = self.store_schedule(schedule.clone(), Some(file)).await;
            saved.map_err(|error| error.within(format!("schedules.{}", schedule.name)))?;
        }
        for Stored { schedule: old, file: its_file, .. } in self.ledger().all(PREFIX).await? {
            if schedules.iter().all(|new| new.name != old.name)
                && its_file.as_deref().is_some_and(&is_same_file)
            {
                self.ledger().remove(&key(&old.name)?).await?;
            }
        }
        Ok(())
    }

    pub async fn remove_schedule(&self, name: &str) -> Result<ScheduleReport> {
        let (report, read) = (self.schedule(name).await?, self.as_it_was_read(name).await?);
        self.ledger()
            .update(&key(name)?, |stored: &mut Option<Stored>| read.check(stored.take().as_ref()))
            .await?;
        self.audit_schedule("Deleted", &report.schedule).await;
        Ok(report)
    }

    /// The times that pass during a pause are not made up for.
    pub async fn pause_schedule(&self, name: &str, paused: bool) -> Result<ScheduleReport> {
        let read = self.as_it_was_read(name).await?;
        let change = |stored: &mut Stored| {
            read.check(Some(stored))?;
            if stored.paused && !paused {
                stored.through = self.now();
            }
            stored.paused = paused;
            Ok(())
        };
        let stored = self.change_schedule(name, change).await?;
        self.audit_schedule(if paused { "Paused" } else { "Resumed" }, &stored.schedule).await;
        self.report_on(stored).await
    }

    /// Adds its job now, whatever its pause and its rule for overlap say.
    pub async fn run_schedule(&self, name: &str) -> Result<Added> {
        let (read, stored) = (self.as_it_was_read(name).await?, self.stored_schedule(name).await?);
        read.check(Some(&stored))?;
        let schedule = stored.schedule;
        let added = self.add(&schedule.queue, job_of(&schedule, JobId::random())?).await?;
        let run = Run { date: added.date_created, kind: RunKind::Manual, job: Some(added.id), status: None };
        self.change_schedule(name, |stored| {
            stored.note(run.clone());
            Ok(())
        })
        .await?;
        self.audit_schedule("Ran", &schedule).await;
        Ok(added)
    }

    /// Fails if the actor has read another version of the schedule than the one that is stored.
    async fn as_it_was_read(&self, name: &str) -> Result<Read> {
        let Some(version) = self.actor.as_ref().and_then(|actor| actor.if_version.as_ref()) else {
            return Ok(Read(None));
        };
        let stored: Stored =
            self.ledger().get(&key(name)?).await?.ok_or_else(|| stale(name, "been deleted"))?;
        if self.masked(stored.schedule.clone()).await?.version() != *version {
            return Err(stale(name, "changed"));
        }
        Ok(Read(Some(stored.schedule)))
    }

    async fn stored_schedule(&self, name: &str) -> Result<Stored> {
        self.ledger().get(&key(name)?).await?.ok_or_else(|| no_schedule(name))
    }

    async fn change_schedule(
        &self,
        name: &str,
        change: impl Fn(&mut Stored) -> Result<()>,
    ) -> Result<Stored> {
        let change = |stored: &mut Option<Stored>| {
            let stored = stored.as_mut().ok_or_else(|| no_schedule(name))?;
            change(stored)?;
            Ok(stored.clone())
        };
        self.ledger().update(&key(name)?, change).await
    }

    async fn store_schedule(&self, mut schedule: Schedule, file: Option<&str>) -> Result<Stored> {
        schedule.time_zone = Calendar::new(&schedule.cron, &schedule.time_zone)?.time_zone().to_owned();
        self.context().check(&[job_of(&schedule, JobId::random())?], false)?;
        let read = self.as_it_was_read(&schedule.name).await?;
        let queue: Queue = self.queue(&schedule.queue).await?;
        let save = |stored: &mut Option<Stored>| {
            read.check(stored.as_ref())?;
            if let (Some(file), None) = (stored.as_ref().and_then(|old| old.file.as_ref()), file) {
                let cause = format!("the schedule {} is defined in {file}; change it there", schedule.name);
                return Err(Error::new(ErrorKind::Conflict, cause));
            }
            // Otherwise a move to a queue that redacts less would show what this one hides.
            let old = stored.as_ref().map(|old| &old.schedule).filter(|old| old.queue == schedule.queue);
            if old.is_none() && stored.is_some() {
                Redaction::refuse_masks(&schedule.payload)?;
            }
            let payload = queue.redaction().restore(&schedule.payload, old.map(|old| &old.payload))?;
            let stored = stored.get_or_insert_with(|| Stored {
                schedule: schedule.clone(),
                file: None,
                paused: false,
                through: self.now(),
                adding: None,
                runs: Vec::new(),
                last_job: None,
            });
            if (&stored.schedule.cron, &stored.schedule.time_zone) != (&schedule.cron, &schedule.time_zone) {
                stored.through = self.now();
            }
            (stored.schedule, stored.file) =
                (Schedule { payload, ..schedule.clone() }, file.map(str::to_owned));
            Ok(stored.clone())
        };
        self.ledger().update(&key(&schedule.name)?, save).await
    }

    /// As the actor may see it. Its queue is not opened, since that would bring a deleted one back.
    async fn masked(&self, mut schedule: Schedule) -> Result<Schedule> {
        let record = self.context.store.queue_record(&schedule.queue).await?;
        Redaction::for_reader(self.actor.as_deref(), &record.redact).mask(&mut schedule.payload);
        Ok(schedule)
    }

    async fn report_on(&self, stored: Stored) -> Result<ScheduleReport> {
        let Stored { schedule, file, paused, mut runs, .. } = stored;
        let calendar = Calendar::new(&schedule.cron, &schedule.time_zone)?;
        let schedule = self.masked(schedule).await?;
        let ids: Vec<JobId> = runs.iter().filter_map(|run| run.job).collect();
        let jobs =
            self.unless_away(self.context.store.states(&schedule.queue, &ids)).await?.unwrap_or_default();
        for run in &mut runs {
            run.status = jobs.iter().find(|job| run.job == Some(job.id)).map(|job| job.status);
        }
        let (description, next) = (calendar.description(), calendar.upcoming(self.now()));
        Ok(ScheduleReport { schedule, description, paused, configured: file.is_some(), next, runs })
    }

    async fn audit_schedule(&self, verb: &str, schedule: &Schedule) {
        let (action, queue) =
            (format!("{verb} the schedule {}", schedule.name), Some(schedule.queue.clone()));
        self.audit(AuditEntry { action, queue, ..AuditEntry::default() }).await;
    }
}
