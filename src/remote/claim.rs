//! A remote worker's claim: a long poll that returns as soon as it has started any attempts.
//!
//! The invariant is that every claimed job is either delivered or given back. The caller can disconnect at any moment,
//! even while the claim is being written, which would leave jobs active that no worker knows of. So the write runs in a
//! task of its own, and its result is a [`Delivery`], which gives its jobs back if it is dropped.

use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::api::ClaimRequest;
use jobdeck_model::{AttemptId, Error, ErrorKind, Event, JobState, Json, Result, Time, text, time};
use jobdeck_store::Events;
use serde::Serialize;
use tokio::time::{Instant, timeout};

use super::presence::RemoteWorkers;
use crate::claim::{self, Claimed};
use crate::context::QueueContext;

const MOST_JOBS: u32 = 1000;
const ENOUGH_BYTES: usize = 4 * 1024 * 1024;
const LONGEST_WAIT: Duration = Duration::from_secs(300);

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

/// Jobs on their way to a worker. Dropped before they are [delivered](Self::delivered), they go back in the queue.
pub struct Delivery {
    queue: QueueContext,
    jobs: Vec<RemoteJob>,
}

impl Delivery {
    /// The claimed jobs, in claim order.
    pub fn jobs(&self) -> &[RemoteJob] {
        &self.jobs
    }

    /// Marks the jobs as delivered. From then on, only the worker's reports or the rescuer end their attempts.
    pub fn delivered(mut self) {
        self.jobs.clear();
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let ends = self.jobs.iter().map(|job| claim::give_back(&self.queue, &job.state, job.due_since));
        claim::end_in_background(&self.queue, ends.collect());
    }
}

/// The worker's name, how many jobs it wants, and how long it waits.
fn terms(request: &ClaimRequest) -> Result<(&str, usize, Duration)> {
    let (name, count, wait) =
        (request.worker.trim(), request.count.unwrap_or(1), request.wait.unwrap_or_default());
    text::check_label("worker", Some(name))?;
    if name.is_empty() {
        Err(Error::invalid("must name the worker").within("worker"))
    } else if !(1..=MOST_JOBS).contains(&count) {
        Err(Error::invalid(format!("must be from 1 to {MOST_JOBS}")).within("count"))
    } else if wait > LONGEST_WAIT {
        Err(Error::invalid("is longer than the limit of 5 minutes").within("wait"))
    } else {
        Ok((name, count as usize, wait))
    }
}

impl RemoteWorkers<'_> {
    /// Fails on a request that [`claim`](Self::claim) would refuse.
    pub fn check(request: &ClaimRequest) -> Result<()> {
        terms(request).map(drop)
    }

    /// Returns as soon as it has any job, or with none when the wait is over.
    pub async fn claim(&self, request: &ClaimRequest) -> Result<Delivery> {
        let (name, count, wait) = terms(request)?;
        let (until, worker, mut events) =
            (Instant::now() + wait, self.id_of(name), self.queue.events().await);
        loop {
            self.note_alive(&worker, count).await?;
            while events.try_next().is_some() {}
            // The claim has a task of its own, so that a caller who leaves cannot cut a write off from its result.
            let turn = tokio::spawn(claim_due(self.queue.acting_as(None), worker.clone(), count));
            let (delivery, again_at) =
                turn.await.map_err(|error| Error::new(ErrorKind::Unavailable, error))??;
            let left = until.saturating_duration_since(Instant::now());
            if !delivery.jobs.is_empty() || left.is_zero() {
                return Ok(delivery);
            }
            let nap = again_at.map_or(left, |at| time::between(self.queue.store().now(), at).min(left));
            // Both an event and a timeout mean that it is time to look again.
            let _ = timeout(nap.min(self.beat_period()), news_of_work(&mut events)).await;
        }
    }
}

/// Claims up to `count` due jobs. It also returns when to look again if the feed stays silent.
async fn claim_due(queue: QueueContext, worker: Arc<str>, count: usize) -> Result<(Delivery, Option<Time>)> {
    let _turn = queue.shared.remote_claims.lock().await;
    let (settings, now) = (queue.read_settings().await?, queue.store().now());
    let mut delivery = Delivery { queue: queue.clone(), jobs: Vec::new() };
    if let Some(pause) = settings.pause_at(now) {
        return Ok((delivery, pause.until));
    }
    let due = queue.store().due(queue.name(), now, count).await?;
    if due.jobs.is_empty() {
        return Ok((delivery, due.next()));
    }
    let due: Vec<Arc<JobState>> = due.jobs.into_iter().map(Arc::new).collect();
    let claims = claim::claim(&queue, &worker, &due, settings.pause.clone(), Some(ENOUGH_BYTES)).await?;
    delivery.jobs.extend(claims.won.into_iter().map(|Claimed { state, payload, due_since }| RemoteJob {
        attempt: AttemptId::latest_of(&state).to_string(),
        state,
        payload,
        due_since,
    }));
    Ok((delivery, claims.limited_until.or(Some(now))))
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
