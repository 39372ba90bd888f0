//! Adds each run's job exactly once, however many servers are running.
//!
//! A server first takes the run by a compare-and-swap on the schedule, and then adds the job. If it dies in between,
//! another takes over after a few seconds. The run that was taken has the id of its job or workflow, so even if both
//! servers add it, the store keeps one.

use std::time::Duration;

use chrono::TimeDelta;
use jobdeck_model::names::digest;
use jobdeck_model::{JobId, Missed, Result, Run, RunKind, Time, time};
use jobdeck_store::background::every;

use super::calendar::Calendar;
use super::editor::Schedules;
use super::stored::{Stored, key};

const MISSED_AFTER: TimeDelta = TimeDelta::minutes(1);
const TAKE_OVER_AFTER: TimeDelta = TimeDelta::seconds(5);

/// The first run after `through` that is due by `now`. Missed ones count as one.
fn due(calendar: &Calendar, missed: Missed, through: Time, now: Time) -> Option<(Time, RunKind)> {
    let first = calendar.after(through).filter(|first| *first <= now)?;
    if now - first <= MISSED_AFTER {
        return Some((first, RunKind::Added));
    }
    let last = calendar.last_until(first, now - MISSED_AFTER);
    let has_successor = calendar.after(last).is_some_and(|next| next <= now);
    Some((last, if missed == Missed::Once && !has_successor { RunKind::Late } else { RunKind::Missed }))
}

impl Schedules<'_> {
    /// Runs until it is dropped.
    pub async fn keep_running(&self) {
        every(Duration::ZERO, "run schedules", || async {
            // Every time of a cron expression is a whole second.
            let next_second = time::from_ms((self.client.now().timestamp() + 1) * 1000);
            tokio::time::sleep(time::between(self.client.now(), next_second)).await;
            let all: Vec<Stored> = self.stored().all().await?;
            // One schedule that fails must not hold up the others.
            futures::future::join_all(all.into_iter().map(|stored| self.catch_up(stored)))
                .await
                .into_iter()
                .collect()
        })
        .await;
    }

    async fn catch_up(&self, mut stored: Stored) -> Result<()> {
        let schedule = stored.schedule.clone();
        let calendar = Calendar::new(&schedule.cron, &schedule.time_zone)?;
        while let Some(run) = self.next_run(&stored, &calendar).await? {
            let adding = Some((run.clone(), JobId::random(), self.client.now() + TAKE_OVER_AFTER));
            // The new run may push the last that succeeded out of those that are kept.
            let last_success = self.latest_success(&stored, &[]).await?;
            let taken =
                Stored { through: stored.through.max(run.date), adding, last_success, ..stored.clone() };
            if !self.stored().replace(&key(&schedule.name)?, Some(&stored), Some(&taken)).await? {
                break;
            }
            let made = self.make_way(&stored, &run).await?;
            if let Some(id) = made.job.or(made.workflow) {
                self.start(&schedule, id).await?;
            }
            let finish = |stored: &mut Stored| {
                stored.adding.take_if(|(adding, ..)| *adding == run);
                stored.note(made.clone());
                Ok(())
            };
            stored = self.change(&schedule.name, finish).await?;
            if stored.schedule != schedule {
                break;
            }
        }
        Ok(())
    }

    async fn next_run(&self, stored: &Stored, calendar: &Calendar) -> Result<Option<Run>> {
        let (schedule, now) = (&stored.schedule, self.client.now());
        if let Some((run, _, until)) = &stored.adding {
            return Ok((*until < now).then(|| run.clone()));
        }
        let Some((date, kind)) =
            due(calendar, schedule.missed, stored.through, now).filter(|_| !stored.paused)
        else {
            return Ok(None);
        };
        // Workflows' ids are shared by all queues, so anyone who could work this one out could take it first.
        let id: JobId = match schedule.workflow {
            Some(_) => JobId::random(),
            None => digest(&format!("{}/{}", schedule.name, date.timestamp())).to_string().parse()?,
        };
        self.heed_overlap(stored, schedule.run(date, kind, id)).await.map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missed_runs_come_to_one_job_or_none() {
        let hourly = Calendar::new("0 * * * *", "UTC").unwrap();
        let at = |time: &str| format!("2030-01-01T{time}Z").parse::<Time>().unwrap();
        for (missed, now, expected) in [
            (Missed::Once, "00:59:59", None),
            (Missed::Skip, "01:00:59", Some((at("01:00:00"), RunKind::Added))),
            (Missed::Once, "05:30:00", Some((at("05:00:00"), RunKind::Late))),
            (Missed::Skip, "05:30:00", Some((at("05:00:00"), RunKind::Missed))),
            // The run of 05:00 is in time, and makes up for the others.
            (Missed::Once, "05:00:10", Some((at("04:00:00"), RunKind::Missed))),
        ] {
            assert_eq!(due(&hourly, missed, at("00:00:00"), at(now)), expected, "{now}");
        }
    }
}
