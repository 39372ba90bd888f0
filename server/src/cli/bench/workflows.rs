//! `jobdeck bench --fan-out`: how fast jobs that wait for jobs follow each other.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jobdeck::{Attempt, BoxError, Jobdeck, Json, NewJob, NewWorkflow, Queue, WorkflowState, limits};
use serde::Serialize;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{START_SAMPLES, job, percentile_ms};

/// A step of the chain runs this long, so that the store is idle when it ends.
const STEP: Duration = Duration::from_millis(100);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Figures {
    /// For jobs that are in the workflow from its start. Adding it is not timed.
    fan_out_per_s: f64,
    /// For jobs that the first one adds, which is timed.
    added_per_s: f64,
    step_p50_ms: f64,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fan_out_per_s, added_per_s, step_p50_ms } = self;
        write!(
            f,
            "Fan-out and back         {fan_out_per_s} jobs/s\nThe same, added by a job {added_per_s} jobs/s\n\
             Step to step, p50        {step_p50_ms} ms"
        )
    }
}

/// A job's name says what it does. All but the plain ones say when they begin or end.
async fn handle(attempt: Attempt<Json>, times: UnboundedSender<Instant>) -> Result<(), BoxError> {
    match attempt.state().name.as_str() {
        "split" => {
            times.send(Instant::now())?;
            (0..attempt.payload().to()?)
                .try_for_each(|number| attempt.add(&attempt.state().queue, job(number)?))?;
        }
        "join" => {
            attempt.inputs().await?;
            times.send(Instant::now())?;
        }
        "step" => {
            times.send(Instant::now())?;
            tokio::time::sleep(STEP).await;
            times.send(Instant::now())?;
        }
        _ => {}
    }
    Ok(())
}

struct Runner<'a> {
    client: &'a Jobdeck,
    queue: &'a Queue,
    times: UnboundedReceiver<Instant>,
}

impl Runner<'_> {
    /// Adds the jobs as a workflow, runs it, and returns the `count` times that its jobs say.
    async fn run(
        &mut self,
        jobs: impl IntoIterator<Item = (String, NewJob)>,
        count: usize,
    ) -> Result<Vec<Instant>> {
        let (workflows, mut times) = (self.client.workflows(), Vec::new());
        let workflow = jobs
            .into_iter()
            .try_fold(NewWorkflow::new(), |all, (key, job)| all.job(key, self.queue.name(), job))?;
        self.queue.pause(None, None).await?;
        let id = workflows.add(workflow).await?.id;
        self.queue.resume().await?;
        while times.len() < count {
            times.push(self.times.recv().await.context("the worker has stopped")?);
        }
        ensure!(
            workflows.wait(id, limits::LONGEST_WAIT).await?.state == WorkflowState::Completed,
            "a job did not complete"
        );
        workflows.remove(id).await?;
        Ok(times)
    }

    /// Jobs per second, from the first job's start until the last has its inputs.
    async fn fan_out(&mut self, listed: usize, added: usize) -> Result<f64> {
        let keys: Vec<String> = (0..listed).map(|number| number.to_string()).collect();
        let split = NewJob::new(&added)?.name("split");
        let join =
            job(0)?.name("join").after(keys.iter().map(String::as_str).chain((added > 0).then_some("split")));
        let mut jobs: Vec<(String, NewJob)> = vec![("split".to_owned(), split), ("join".to_owned(), join)];
        for (number, key) in keys.into_iter().enumerate() {
            jobs.push((key, job(number)?.after(["split"])));
        }
        let times = self.run(jobs, 2).await?;
        Ok(((listed + added) as f64 / (times[1] - times[0]).as_secs_f64()).round())
    }

    async fn step_to_step(&mut self) -> Result<f64> {
        let step = |number: usize| {
            let before = number.checked_sub(1).map(|before| before.to_string());
            Ok((number.to_string(), job(number)?.name("step").after(before.as_deref())))
        };
        let steps: Vec<(String, NewJob)> = (0..=START_SAMPLES).map(step).collect::<Result<_>>()?;
        let times = self.run(steps, 2 * (START_SAMPLES + 1)).await?;
        Ok(percentile_ms(
            times[1..].as_chunks().0.iter().map(|[ended, started]| *started - *ended).collect(),
            50,
        ))
    }
}

pub(super) async fn measure(
    client: &Jobdeck,
    queue: &Queue,
    jobs: u32,
    concurrency: usize,
) -> Result<Figures> {
    let ((sender, times), jobs) = (unbounded_channel(), jobs as usize);
    let worker =
        queue.worker().concurrency(concurrency).start(move |attempt| handle(attempt, sender.clone())).await?;
    let mut runner = Runner { client, queue, times };
    let step_p50_ms = runner.step_to_step().await?;
    // The first and the last job count towards the limit of one request.
    let fan_out_per_s = runner.fan_out(jobs.min(limits::JOBS_PER_ADD - 2), 0).await?;
    let added_per_s = runner.fan_out(0, jobs).await?;
    worker.stop().await;
    Ok(Figures { fan_out_per_s, added_per_s, step_p50_ms })
}
