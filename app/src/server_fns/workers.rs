//! Puts workers and the jobs that they run together.

use jobdeck::Jobdeck;
use jobdeck_model::{JobState, ListQuery, Result, Status, StatusFilter, limits};

use crate::protocol::WorkerReport;

const NAMED_JOBS: usize = 4;

pub(super) async fn read(client: &Jobdeck) -> Result<Vec<WorkerReport>> {
    let (workers, now, mut reports) =
        (jobdeck::internals::all_workers(client).await?, client.now(), Vec::new());
    for name in client.queue_names().await? {
        let queue = client.existing_queue(&name).await?;
        let (mut active, mut node_workers, mut is_whole) = (Vec::new(), Vec::new(), false);
        if queue.index_progress().await?.is_none() {
            let query = ListQuery::new(StatusFilter::Only(Status::Active)).limit(limits::PAGE_ROWS);
            let page = queue.list(&query).await?;
            (active, is_whole) = (page.jobs, page.next.is_none());
            node_workers = jobdeck_admin::node_notices::workers(queue.context()).await?;
        }
        let report = |id: &str, last_seen| {
            let is_its = |job: &&JobState| job.worker.as_deref().unwrap_or(&job.queue_id) == id;
            let jobs = active.iter().rev().map(|job| &job.state).filter(is_its);
            WorkerReport {
                id: id.to_owned(),
                queue: name.clone(),
                slots: None,
                running: jobs.clone().count(),
                jobs: jobs.take(NAMED_JOBS).map(|job| (job.id, job.name.clone())).collect(),
                last_seen,
                is_silent: false,
            }
        };
        for worker in workers.iter().filter(|worker| worker.queue == name) {
            let listed = report(&worker.id, worker.date_heartbeat);
            // The heartbeat's figure is a few seconds old.
            let running = if is_whole { listed.running } else { worker.running };
            reports.push(WorkerReport {
                slots: Some(worker.concurrency),
                running,
                is_silent: !worker.is_alive(now),
                ..listed
            });
        }
        reports.extend(node_workers.iter().map(|worker| report(&worker.id, worker.last_seen)));
    }
    reports.sort_by(|one, other| (one.is_silent, &one.id).cmp(&(other.is_silent, &other.id)));
    Ok(reports)
}
