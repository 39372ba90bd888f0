//! A remote worker's claim: a long poll that returns as soon as it has started any attempts.

use std::time::Duration;

use jobdeck_model::api::ClaimRequest;
use jobdeck_model::{Error, Result, text};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::delivery::Delivery;
use super::long_polls::{self, LongPoll};
use super::presence;
use super::workers::RemoteWorkers;
use crate::batcher::unanswered;
use crate::waiting;

const MOST_JOBS: u32 = 1000;

/// The worker's name, how many jobs it wants, and how long it waits.
fn terms(request: &ClaimRequest) -> Result<(&str, usize, Duration)> {
    let (name, count, wait) =
        (request.worker.trim(), request.count.unwrap_or(1), request.wait.unwrap_or_default());
    text::check_label("worker", Some(name))?;
    if name.is_empty() {
        Err(Error::invalid("must name the worker").within("worker"))
    } else if !(1..=MOST_JOBS).contains(&count) {
        Err(Error::invalid(format!("must be from 1 to {MOST_JOBS}")).within("count"))
    } else {
        waiting::check(wait).map(|()| (name, count as usize, wait))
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
        let (queue, worker, until) = (self.queue, presence::id_of(self.queue, name), Instant::now() + wait);
        self.state.presence.note_alive(queue, &worker, count).await?;
        let (caller, answer) = oneshot::channel();
        let poll = LongPoll { worker: worker.clone(), count, until, caller };
        self.state.long_polls.send(poll, |first, more| {
            long_polls::serve(queue.acting_as(None), self.state.turns.clone(), first, more)
        });
        // The heartbeats run beside the wait, so that a job's delivery never waits for one to be written.
        let keep_beating = async {
            loop {
                queue.connection().tick(presence::beat_period(queue)).await;
                self.state.presence.note_alive(queue, &worker, count).await?;
            }
        };
        tokio::select! {
            biased;
            answer = answer => answer.map_err(unanswered)??.with_inputs(queue.scope()).await.map(|jobs| jobs.within(queue.scope())),
            failed = keep_beating => failed,
        }
    }
}
