//! Gathers what bears on a job, so that the model can say why it is where it is.

use jobdeck::Queue;
use jobdeck::internals::{QueueContext, Reader, group_limited_until, group_rules, living_workers, standings};
use jobdeck_model::explanation::{Hold, Obstacles};
use jobdeck_model::{Circumstances, Explanation, GroupRules, JobId, JobState, Period, Result, lifecycle};
use jobdeck_store::Lane;

use crate::{history, node_notices};

pub async fn explain(queue: &Queue, id: JobId) -> Result<Explanation> {
    let job = queue.log_since(id, u64::MAX).await?.state;
    Ok(Explanation::of(&job, &circumstances(queue, &job).await?, queue.context().store().now()))
}

pub async fn circumstances(queue: &Queue, job: &JobState) -> Result<Circumstances> {
    let (mut around, store) = (Circumstances::default(), queue.context().store());
    if job.status.is_pending() {
        let (summary, workers) = tokio::try_join!(queue.summary(), living_workers(queue.context()))?;
        (around.slots, around.active) =
            (workers.iter().map(|worker| worker.concurrency).sum(), summary.counts.active);
        (around.pause, around.rate_limit) = (summary.pause, summary.rate_limit);
    }
    let (now, may_start) = (store.now(), job.status.is_pending() && around.pause.is_none());
    around.node = node_notices::about(queue.context(), job, may_start && around.slots == 0).await?;
    if lifecycle::is_waiting_on_others(job) {
        let scope = queue.context().scope();
        // A confined reader's copy of the job may lack some of the jobs that it waits for.
        let whole = if scope.is_everything() { None } else { store.state(queue.name(), job.id).await? };
        let others = standings(queue.context(), whole.as_ref().unwrap_or(job)).await?;
        around.obstacles = Obstacles::unmet(others, scope);
    }
    if !(may_start && job.is_due(now)) {
        return Ok(around);
    }
    let rules = group_rules(queue.context()).await?;
    if let Some((hold, others)) = hold(queue.context(), job, &rules).await? {
        (around.hold, around.obstacles) = (Some(hold), Obstacles::of(&others));
    } else if rules.is_used {
        let most = Circumstances::MOST_AHEAD_IN_GROUP as usize;
        let lane = store.lanes(queue.name(), &[Lane::of(job)], most).await?.concat();
        around.ahead = lane.iter().take_while(|other| other.id != job.id).count() as u64;
        around.takes_turns = true;
    } else {
        around.ahead = store.ahead(job, now, Circumstances::MOST_AHEAD as usize).await?;
        around.rate = history::read(queue, Period::TenMinutes).await?.recent_rate(now);
    }
    Ok(around)
}

/// The rule that keeps a due job from starting, with the jobs that are in its way.
async fn hold(
    queue: &QueueContext,
    job: &JobState,
    rules: &GroupRules,
) -> Result<Option<(Hold, Vec<JobState>)>> {
    let is_full =
        |jobs: &[JobState], slots: Option<u32>| slots.is_some_and(|slots| jobs.len() >= slots as usize);
    let active: Vec<JobState> = match rules.slots().or(rules.max_active) {
        Some(_) => Reader { queue }.active_jobs().await?.into_iter().map(|job| job.state).collect(),
        None => Vec::new(),
    };
    if let Some(group) = job.details.group.as_deref() {
        if rules.paused.contains(group) {
            return Ok(Some((Hold::GroupPaused, Vec::new())));
        }
        let own: Vec<JobState> =
            active.iter().filter(|other| other.details.group == job.details.group).cloned().collect();
        if is_full(&own, rules.slots()) {
            return Ok(Some((Hold::GroupFull, own)));
        }
        if rules.is_ordered
            && let Some(first) =
                queue.store().first_in_order(queue.name(), &[group.into()]).await?.pop().flatten()
            && first.id != job.id
        {
            return Ok(Some((Hold::OutOfTurn, vec![first])));
        }
        if let Some((limit, until)) = rules.rate_limit.zip(group_limited_until(queue, group).await?) {
            return Ok(Some((Hold::GroupLimited { limit, until }, Vec::new())));
        }
    }
    Ok(is_full(&active, rules.max_active).then_some((Hold::QueueFull, active)))
}
