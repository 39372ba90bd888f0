//! Every route of the API.

use axum::http::Method;
use jobdeck::internals::RemoteJob;
use jobdeck::{
    Edit, Group, GroupPage, Job, JobState, NewJob, NewWorkflow, Page, QueueSummary, WorkerInfo, Workflow,
    WorkflowPage,
};
use jobdeck_admin::accounts::Need;
use jobdeck_model::api::*;
use jobdeck_model::operation::{OperationRequest, TermsRequest};
use jobdeck_model::schedule::ScheduleRequest;
use jobdeck_model::{AuditPage, ErrorGroup, Explanation, History, Operation, ScheduleReport, Watch};

use super::reports::ReportAnswer;
use super::route::{Route, get, post};
use super::{audit, events, groups, jobs, operations, queues, remote, reports, schedules, workflows};

pub fn all() -> Vec<Route> {
    [
        of_jobs(),
        of_workflows(),
        of_queues(),
        of_groups(),
        of_operations(),
        of_workers(),
        reports::routes(),
        of_schedules(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn of_jobs() -> Vec<Route> {
    const JOB: &str = "/queues/{queue}/jobs/{id}";
    vec![
        post("/queues/{queue}/jobs", jobs::add, "Add a job, or an array of jobs")
            .needs(Need::Add)
            .query::<WaitQuery>()
            .takes::<NewJob>()
            .or_many()
            .gives::<Job>()
            .adding(),
        get("/queues/{queue}/jobs", jobs::list, "List or search jobs").query::<JobsQuery>().gives::<Page>(),
        get(JOB, jobs::show, "Read a job, or wait for it")
            .needs(Need::ReadOne)
            .query::<WaitQuery>()
            .gives::<Job>(),
        Route::new(Method::PATCH, JOB, jobs::edit, "Edit a job, if it still has the ETag in If-Match")
            .takes::<Edit>()
            .gives::<Job>(),
        Route::new(Method::DELETE, JOB, jobs::remove, "Delete a job").gives::<Job>(),
        post("/queues/{queue}/jobs/{id}/cancel", jobs::cancel, "Cancel a job")
            .takes::<WithReason>()
            .gives::<Job>(),
        post("/queues/{queue}/jobs/{id}/retry", jobs::retry, "Retry a job")
            .takes::<RetryRequest>()
            .gives::<Job>(),
        post("/queues/{queue}/jobs/{id}/delay", jobs::delay, "Move a job's start")
            .takes::<DelayRequest>()
            .gives::<Job>(),
        get("/queues/{queue}/jobs/{id}/explain", jobs::explain, "Say why a job is where it is")
            .gives::<Explanation>(),
        get("/jobs", jobs::list_all, "List or search the jobs of every queue")
            .query::<JobsQuery>()
            .gives::<Page>(),
        get("/jobs/{id}", jobs::find, "Read a job in whichever queue")
            .needs(Need::ReadOne)
            .query::<WaitQuery>()
            .gives::<Job>(),
    ]
}

fn of_workflows() -> Vec<Route> {
    const WORKFLOW: &str = "/workflows/{id}";
    vec![
        post("/workflows", workflows::add, "Add a workflow")
            .needs(Need::Add)
            .takes::<NewWorkflow>()
            .gives::<Workflow>()
            .adding(),
        get("/workflows", workflows::list, "List the workflows")
            .query::<WorkflowsQuery>()
            .gives::<WorkflowPage>(),
        get(WORKFLOW, workflows::show, "Read a workflow, or wait for it")
            .needs(Need::ReadOne)
            .query::<WorkflowQuery>()
            .gives::<Workflow>(),
        Route::new(Method::DELETE, WORKFLOW, workflows::remove, "Delete a workflow with its jobs")
            .gives::<Workflow>(),
        post("/workflows/{id}/cancel", workflows::cancel, "Cancel a workflow's unfinished jobs")
            .takes::<WithReason>()
            .gives::<Workflow>(),
        post("/workflows/{id}/retry", workflows::retry, "Run again what did not complete")
            .gives::<Workflow>(),
    ]
}

fn of_groups() -> Vec<Route> {
    vec![
        get("/queues/{queue}/groups", groups::list, "List the groups, the largest backlog first")
            .query::<NamesQuery>()
            .gives::<GroupPage>(),
        post("/queues/{queue}/groups/{name}/pause", groups::pause, "Pause a group")
            .takes::<WithReason>()
            .gives::<Group>(),
        post("/queues/{queue}/groups/{name}/resume", groups::resume, "Resume a group")
            .takes::<WithReason>()
            .gives::<Group>(),
    ]
}

fn of_queues() -> Vec<Route> {
    vec![
        get("/queues", queues::list, "List the queues").gives::<Vec<QueueSummary>>(),
        get("/queues/{queue}", queues::show, "Read a queue's counts").gives::<QueueSummary>(),
        Route::new(Method::DELETE, "/queues/{queue}", queues::remove, "Drop a queue with all its jobs")
            .needs(Need::Administer)
            .query::<DropQuery>()
            .gives::<QueueSummary>(),
        post("/queues/{queue}/pause", queues::pause, "Pause a queue")
            .takes::<PauseRequest>()
            .gives::<QueueSummary>(),
        post("/queues/{queue}/resume", queues::resume, "Resume a queue")
            .takes::<WithReason>()
            .gives::<QueueSummary>(),
        post("/queues/{queue}/concurrency", queues::set_concurrency, "Set every worker's concurrency")
            .takes::<ConcurrencyRequest>()
            .gives::<QueueSummary>(),
        get("/queues/{queue}/errors", queues::errors, "Group failures by their error")
            .gives::<Vec<ErrorGroup>>(),
        get("/queues/{queue}/history", queues::history, "Read the figures behind the charts")
            .query::<HistoryQuery>()
            .gives::<History>(),
        get("/queues/{queue}/export", jobs::export, "Export whole jobs, one on each line")
            .query::<FilterQuery>()
            .gives::<Job>()
            .streamed_as(jobs::JSON_LINES, jobs::BYTES),
        get("/events", events::stream, "Follow changes as server-sent events")
            .query::<Watch>()
            .gives::<JobState>()
            .streamed_as("text/event-stream", "text/*"),
        get("/audit", audit::list, "Read who did what").query::<AuditQuery>().gives::<AuditPage>(),
    ]
}

fn of_operations() -> Vec<Route> {
    vec![
        post("/queues/{queue}/operations", operations::start, "Act on many jobs")
            .takes::<OperationRequest>()
            .gives::<Operation>()
            .with_status(202),
        get("/operations", operations::list, "List the operations").gives::<Vec<Operation>>(),
        get("/operations/{id}", operations::show, "Read an operation").gives::<Operation>(),
        post("/operations/{id}/stop", operations::stop, "Stop an operation").gives::<Operation>(),
        post("/operations/{id}/resume", operations::resume, "Carry an operation on")
            .takes::<TermsRequest>()
            .gives::<Operation>()
            .with_status(202),
    ]
}

fn of_workers() -> Vec<Route> {
    vec![
        get("/workers", queues::workers, "List the workers that are alive").gives::<Vec<WorkerInfo>>(),
        post("/queues/{queue}/claim", remote::claim, "Take due jobs, waiting for some if need be")
            .needs(Need::Work)
            .takes::<ClaimRequest>()
            .gives::<Vec<RemoteJob>>(),
        post("/queues/{queue}/reports", reports::batch, "Send many reports at once")
            .needs(Need::Work)
            .takes::<BatchedReport>()
            .in_a_batch(reports::kinds())
            .gives::<Vec<ReportAnswer>>(),
    ]
}

fn of_schedules() -> Vec<Route> {
    const SCHEDULE: &str = "/schedules/{name}";
    vec![
        get("/schedules", schedules::list, "List the schedules").gives::<Vec<ScheduleReport>>(),
        get(SCHEDULE, schedules::show, "Read a schedule").gives::<ScheduleReport>(),
        Route::new(Method::PUT, SCHEDULE, schedules::save, "Create or replace a schedule")
            .needs(Need::Administer)
            .takes::<ScheduleRequest>()
            .usually_requiring("queue")
            .gives::<ScheduleReport>(),
        Route::new(Method::DELETE, SCHEDULE, schedules::remove, "Delete a schedule")
            .needs(Need::Administer)
            .gives::<ScheduleReport>(),
        post("/schedules/{name}/pause", schedules::pause, "Pause a schedule").gives::<ScheduleReport>(),
        post("/schedules/{name}/resume", schedules::resume, "Resume a schedule").gives::<ScheduleReport>(),
        post("/schedules/{name}/run", schedules::run, "Run a schedule now").gives::<Job>().with_status(201),
    ]
}
