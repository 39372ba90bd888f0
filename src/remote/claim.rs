//! A claim that waits for jobs, and gives them back if its caller has gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, timeout};

use super::token;
use crate::backoff::until_answered;
use crate::lifecycle::{self, Change, Fault, Stamp};
use crate::model::edit::check_label;
use crate::model::input::{self, Fields};
use crate::model::time::{self, Time};
use crate::store::{Applied, ClaimTerms};
use crate::{Edit, Error, ErrorKind, Event, Events, JobId, JobState, Json, Pause, Queue, Result, Status};

const MOST_JOBS: u32 = 1000;
/// A payload's size shows only once its job is claimed, so jobs are taken a few at a time until there is enough.
const JOBS_PER_STEP: usize = 16;
const ENOUGH_BYTES: usize = 4 * 1024 * 1024;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// What a remote worker asks for.
#[derive(Debug, Clone)]
pub struct Claim {
    worker: String,
    count: usize,
    wait: Duration,
}

impl Claim {
    /// What [`from_request`](Self::from_request) reads.
    pub const FIELDS: [&str; 3] = ["worker", "count", "wait"];

    /// Reads the HTTP API's body.
    pub fn from_request(text: &str) -> Result<Self> {
        let fields = Fields::parse(text, &Self::FIELDS)?;
        let worker = fields.require("worker", |name| Ok(name.trim().to_owned()))?;
        check_label("worker", Some(&worker))?;
        let count = fields.read("count", input::count)?.unwrap_or(1);
        let wait = fields.read("wait", input::duration)?.unwrap_or_default();
        if worker.is_empty() {
            Err(Error::invalid("must name the worker").within("worker"))
        } else if !(1..=MOST_JOBS).contains(&count) {
            Err(Error::invalid(format!("must be from 1 to {MOST_JOBS}")).within("count"))
        } else if wait > LONGEST_WAIT {
            Err(Error::invalid("is longer than the limit of 5 minutes").within("wait"))
        } else {
            Ok(Self { worker, count: count as usize, wait })
        }
    }
}

/// A job that a remote worker now holds.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RemoteJob {
    /// Status, settings and dates.
    #[serde(flatten)]
    pub state: Arc<JobState>,
    /// With nothing redacted.
    pub payload: Json,
    /// To be sent with each report.
    pub attempt: String,
    #[serde(skip)]
    due_since: Time,
}

/// Jobs on their way to a worker. Dropped before they are [delivered](Self::delivered), they go back in the
/// queue, in the places that they had.
#[derive(Debug)]
pub struct Claimed {
    queue: Queue,
    jobs: Vec<RemoteJob>,
}

impl Claimed {
    /// In claim order.
    pub fn jobs(&self) -> &[RemoteJob] {
        &self.jobs
    }

    /// From here on, only the worker's reports or their absence end the attempts.
    pub fn delivered(mut self) {
        self.jobs.clear();
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if self.jobs.is_empty() {
            return;
        }
        let (queue, stamp) = (self.queue.clone(), self.queue.stamp());
        let back = |job: &RemoteJob| give_back(&job.state, job.due_since, &stamp);
        let batch = queue.batch(self.jobs.iter().map(back).collect(), None);
        runtime.spawn(async move {
            if let Err(error) = queue.write(batch).await {
                queue.report("requeue the jobs of a caller that has gone", error);
            }
        });
    }
}

#[doc(hidden)]
impl Queue {
    /// Returns as soon as it has any job, or with none when the wait is over.
    pub async fn claim_remotely(&self, claim: Claim) -> Result<Claimed> {
        let (until, worker) = (Instant::now() + claim.wait, self.remote_id(&claim.worker));
        let mut events = self.events().await;
        loop {
            self.note_remote_worker(&worker, claim.count).await?;
            while events.try_next().is_some() {}
            // In a task of its own, so that a caller who leaves cannot cut a write off from its result.
            let turn = tokio::spawn(self.acting_as(None).claim_due(worker.clone(), claim.count));
            let (claimed, again_at) =
                turn.await.map_err(|error| Error::new(ErrorKind::Unavailable, error))??;
            let left = until.saturating_duration_since(Instant::now());
            if !claimed.jobs.is_empty() || left.is_zero() {
                return Ok(claimed);
            }
            let nap = again_at.map_or(left, |at| time::between(self.store().now(), at).min(left));
            // Either way it is time to look again.
            let _ = timeout(nap.min(self.remote_beat_period()), news_of_work(&mut events)).await;
        }
    }

    /// Also says when there may be more, if the feed stays silent.
    async fn claim_due(self, worker: Arc<str>, count: usize) -> Result<(Claimed, Option<Time>)> {
        let _turn = self.remote_claims().lock().await;
        let (record, now) = (self.read_record().await?, self.store().now());
        let mut claimed = Claimed { queue: self.clone(), jobs: Vec::new() };
        if let Some(pause) = record.pause.as_ref().filter(|pause| pause.holds_at(now)) {
            return Ok((claimed, pause.until));
        }
        let mut due = self.store().due(self.name(), now, count).await?;
        let allowance = self.allowance(due.jobs.len()).await?;
        due.jobs.truncate(allowance.jobs);
        if due.jobs.is_empty() {
            return Ok((claimed, allowance.more_at.or(due.next())));
        }
        let steps = async {
            if !record.may_review() {
                self.store().mark_claimed(self.name()).await?;
            }
            for step in due.jobs.chunks(JOBS_PER_STEP) {
                let stamp = Stamp::new(worker.clone(), self.store().now().max(now));
                claimed.jobs.extend(self.claim_step(step, &stamp, record.pause.clone()).await?);
                if claimed.jobs.iter().map(|job| job.payload.as_str().len()).sum::<usize>() >= ENOUGH_BYTES {
                    break;
                }
            }
            Ok(claimed.jobs.len())
        };
        // After an error the jobs of earlier steps go back too, so none has started.
        let started: Result<usize> = steps.await;
        self.return_allowance(allowance, *started.as_ref().unwrap_or(&0)).await;
        started.map(|_| (claimed, Some(now)))
    }

    async fn claim_step(
        &self,
        due: &[JobState],
        stamp: &Stamp,
        pause: Option<Pause>,
    ) -> Result<Vec<RemoteJob>> {
        let changes: Vec<Change> = due.iter().filter_map(|job| lifecycle::claim(job, stamp)).collect();
        let written = self.write(self.batch(changes, Some(ClaimTerms { pause }))).await;
        let (mut held, mut unsure, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
        for (index, was) in due.iter().enumerate() {
            match written.as_ref().ok().and_then(|applied| applied.get(index)?.clone()) {
                Some(Applied { state, payload: Some(payload) }) => {
                    held.push(RemoteJob {
                        attempt: token(&state),
                        state,
                        payload,
                        due_since: was.date_enable,
                    });
                }
                Some(Applied { state, payload: None }) => {
                    damaged.push(lifecycle::fail(&state, &Fault::damaged_payload(), stamp));
                }
                None => {
                    // A claim that was answered with "no" can only have happened if a later write hid its mark.
                    let revision = was.revision + if written.is_ok() { 2 } else { 1 };
                    unsure.push((was.id, Unsure { due_since: was.date_enable, revision }));
                }
            }
        }
        if !unsure.is_empty() || !damaged.is_empty() {
            tokio::spawn(self.clone().settle_claims(unsure.into_iter().collect(), damaged, stamp.clone()));
        }
        written.map(|_| held)
    }

    /// Ends the attempts that no worker will hear of. A claim whose answer was lost may still have happened, so each
    /// `unsure` job is looked up, and passed back to its due time if `claim` holds it.
    async fn settle_claims(self, unsure: HashMap<JobId, Unsure>, mut changes: Vec<Change>, claim: Stamp) {
        let settle = async {
            let ids: Vec<JobId> = unsure.keys().copied().collect();
            for job in until_answered(|| self.store().states(self.name(), &ids)).await? {
                let is_claimed = job.status == Status::Active
                    && job.worker.as_ref() == Some(&claim.writer)
                    && job.date_started == Some(claim.now);
                if let Some(was) =
                    unsure.get(&job.id).filter(|was| is_claimed && job.revision >= was.revision)
                {
                    changes.push(give_back(&job, was.due_since, &self.stamp()));
                }
            }
            let batch = self.batch(changes, None);
            until_answered(|| self.write(batch.clone())).await
        };
        if let Err(error) = settle.await {
            self.report("end attempts that reached no worker", error);
        }
    }
}

/// A job whose claim may have happened.
struct Unsure {
    due_since: Time,
    /// The least that the job has if it did.
    revision: u64,
}

fn give_back(job: &JobState, due_since: Time, stamp: &Stamp) -> Change {
    lifecycle::pass_back(job, &Json::default(), &Edit::new().at(due_since), stamp)
}

async fn news_of_work(events: &mut Events) {
    while let Some(event) = events.next().await {
        match event {
            Event::Job(_, job) if job.status.is_pending() => return,
            Event::Resumed | Event::Resync => return,
            _ => {}
        }
    }
}
