//! Every route of the API.

use axum::http::Method;
use jobdeck::console::{
    AuditPage, Claim, ErrorGroup, Explanation, History, Operation, RemoteJob, RemoteReport, Schedule,
    ScheduleReport, Selection, Terms,
};
use jobdeck::{Edit, Job, JobState, NewJob, Page, QueueSummary, WorkerInfo};

use super::extract::TheJob;
use super::route::Route;
use super::{REASON, audit, events, jobs, operations, queues, remote, schedules};
use crate::accounts::Need;
use crate::http::body::Text;

const GET: Method = Method::GET;
const POST: Method = Method::POST;

pub fn all() -> Vec<Route> {
    [of_jobs(), of_queues(), of_operations(), of_workers(), of_schedules()].into_iter().flatten().collect()
}

fn of_jobs() -> Vec<Route> {
    const JOB: &str = "/queues/{queue}/jobs/{id}";
    vec![
        Route::new(POST, "/queues/{queue}/jobs", jobs::add, "Add a job, or an array of jobs")
            .takes(NewJob::FIELDS)
            .requires(&["payload"])
            .or_many()
            .gives::<Job>()
            .with_status(201),
        Route::new(GET, "/queues/{queue}/jobs", jobs::list, "List or search jobs")
            .query(jobs::LIST_PARAMETERS)
            .gives::<Page>(),
        Route::new(GET, JOB, jobs::show, "Read a job").gives::<Job>(),
        Route::new(Method::PATCH, JOB, jobs::edit, "Edit a job, if it still has the ETag in If-Match")
            .takes(Edit::FIELDS)
            .gives::<Job>(),
        Route::new(Method::DELETE, JOB, jobs::remove, "Delete a job").gives::<Job>(),
        Route::new(POST, "/queues/{queue}/jobs/{id}/cancel", jobs::cancel, "Cancel a job")
            .takes(REASON)
            .gives::<Job>(),
        Route::new(POST, "/queues/{queue}/jobs/{id}/retry", jobs::retry, "Retry a job")
            .takes(jobs::RETRY_FIELDS)
            .gives::<Job>(),
        Route::new(POST, "/queues/{queue}/jobs/{id}/delay", jobs::delay, "Move a job's start")
            .takes(jobs::DELAY_FIELDS)
            .gives::<Job>(),
        Route::new(GET, "/queues/{queue}/jobs/{id}/explain", jobs::explain, "Say why a job is where it is")
            .gives::<Explanation>(),
        Route::new(GET, "/jobs/{id}", jobs::find, "Read a job in whichever queue").gives::<Job>(),
    ]
}

fn of_queues() -> Vec<Route> {
    vec![
        Route::new(GET, "/queues", queues::list, "List the queues").gives::<Vec<QueueSummary>>(),
        Route::new(GET, "/queues/{queue}", queues::show, "Read a queue's counts").gives::<QueueSummary>(),
        Route::new(POST, "/queues/{queue}/pause", queues::pause, "Pause a queue")
            .takes(queues::PAUSE_FIELDS)
            .gives::<QueueSummary>(),
        Route::new(POST, "/queues/{queue}/resume", queues::resume, "Resume a queue")
            .takes(REASON)
            .gives::<QueueSummary>(),
        Route::new(
            POST,
            "/queues/{queue}/concurrency",
            queues::set_concurrency,
            "Set every worker's concurrency",
        )
        .takes(&["concurrency"])
        .gives::<QueueSummary>(),
        Route::new(GET, "/queues/{queue}/errors", queues::errors, "Group failures by their error")
            .gives::<Vec<ErrorGroup>>(),
        Route::new(GET, "/queues/{queue}/history", queues::history, "Read the figures behind the charts")
            .query(&["period"])
            .gives::<History>(),
        Route::new(GET, "/queues/{queue}/export", jobs::export, "Export whole jobs, one on each line")
            .query(jobs::EXPORT_PARAMETERS)
            .gives::<Job>()
            .streamed_as(jobs::JSON_LINES),
        Route::new(GET, "/events", events::stream, "Follow changes as server-sent events")
            .query(&["queue", "job"])
            .gives::<JobState>()
            .streamed_as("text/event-stream"),
        Route::new(GET, "/audit", audit::list, "Read who did what")
            .query(audit::PARAMETERS)
            .gives::<AuditPage>(),
    ]
}

fn of_operations() -> Vec<Route> {
    vec![
        Route::new(POST, "/queues/{queue}/operations", operations::start, "Act on many jobs")
            .takes(&Selection::FIELDS)
            .takes(&Terms::FIELDS)
            .requires(&["action"])
            .gives::<Operation>()
            .with_status(202),
        Route::new(GET, "/operations", operations::list, "List the operations").gives::<Vec<Operation>>(),
        Route::new(GET, "/operations/{id}", operations::show, "Read an operation").gives::<Operation>(),
        Route::new(POST, "/operations/{id}/stop", operations::stop, "Stop an operation").gives::<Operation>(),
        Route::new(POST, "/operations/{id}/resume", operations::resume, "Carry an operation on")
            .takes(&Terms::FIELDS)
            .gives::<Operation>()
            .with_status(202),
    ]
}

fn of_workers() -> Vec<Route> {
    let report =
        |kind: RemoteReport, path: &'static str, required: &'static [&'static str], summary: &'static str| {
            Route::new(POST, path, move |job: TheJob, body: Text| remote::report(kind, job, body), summary)
                .needs(Need::Work)
                .takes(kind.fields())
                .requires(required)
                .gives::<JobState>()
        };
    vec![
        Route::new(GET, "/workers", queues::workers, "List the workers that are alive")
            .gives::<Vec<WorkerInfo>>(),
        Route::new(
            POST,
            "/queues/{queue}/claim",
            remote::claim,
            "Take due jobs, waiting for some if need be",
        )
        .needs(Need::Work)
        .takes(&Claim::FIELDS)
        .requires(&["worker"])
        .gives::<Vec<RemoteJob>>(),
        report(
            RemoteReport::Heartbeat,
            "/queues/{queue}/jobs/{id}/heartbeat",
            &["attempt"],
            "Say that the worker lives",
        ),
        report(
            RemoteReport::Progress,
            "/queues/{queue}/jobs/{id}/progress",
            &["attempt", "progress"],
            "Report progress, which restarts the timeout",
        ),
        report(
            RemoteReport::Log,
            "/queues/{queue}/jobs/{id}/log",
            &["attempt", "message"],
            "Add to the job's log",
        ),
        report(
            RemoteReport::Complete,
            "/queues/{queue}/jobs/{id}/complete",
            &["attempt"],
            "Complete an attempt",
        ),
        report(RemoteReport::Fail, "/queues/{queue}/jobs/{id}/fail", &["attempt"], "Fail an attempt"),
    ]
}

fn of_schedules() -> Vec<Route> {
    const SCHEDULE: &str = "/schedules/{name}";
    vec![
        Route::new(GET, "/schedules", schedules::list, "List the schedules").gives::<Vec<ScheduleReport>>(),
        Route::new(GET, SCHEDULE, schedules::show, "Read a schedule").gives::<ScheduleReport>(),
        Route::new(Method::PUT, SCHEDULE, schedules::save, "Create or replace a schedule")
            .needs(Need::Administer)
            .takes(&Schedule::FIELDS)
            .requires(&["queue", "cron"])
            .gives::<ScheduleReport>(),
        Route::new(Method::DELETE, SCHEDULE, schedules::remove, "Delete a schedule")
            .needs(Need::Administer)
            .gives::<ScheduleReport>(),
        Route::new(POST, "/schedules/{name}/pause", schedules::pause, "Pause a schedule")
            .gives::<ScheduleReport>(),
        Route::new(POST, "/schedules/{name}/resume", schedules::resume, "Resume a schedule")
            .gives::<ScheduleReport>(),
        Route::new(POST, "/schedules/{name}/run", schedules::run, "Add a schedule's job now")
            .gives::<Job>()
            .with_status(201),
    ]
}
