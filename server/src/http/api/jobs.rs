use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use jobdeck::internals::add_to_await;
use jobdeck::{Edit, Error, Job, JobId, JobState, ListQuery, NewJob, Page, Queue, QueueName};
use jobdeck_admin::{all_queues, explain, transfer};
use jobdeck_model::api::{DelayRequest, FilterQuery, JobsQuery, RetryRequest, WaitQuery, WithReason};
use jobdeck_model::{Explanation, Start, job, new_job};
use tokio::task::block_in_place;

use super::extract::{Id, JsonBody, KnownParameters, Named, Parameters, TheJob, TheQueue, TraceContext};
use super::{Caller, Reply, status_of_add};
use crate::http::body::{Share, Text};
use crate::http::etag;

pub const JSON_LINES: &str = "application/x-ndjson";
pub const BYTES: &str = "application/octet-stream";

fn tagged(job: &Job) -> Response {
    (etag::of(&job.version()), Json(job)).into_response()
}

/// A queue that keeps no finished jobs may already have removed it. The reply then has no payload or log.
async fn after_action(queue: &Queue, state: JobState) -> Reply<Response> {
    let stored = queue.get(state.id).await?;
    Ok(tagged(&stored.unwrap_or_else(|| job::assemble(state, jobdeck::Json::default(), None, Vec::new()))))
}

/// The job once it has finished, the wait is over, or the server closes.
async fn awaited(caller: &Caller, queue: &Queue, id: JobId, wait: Option<Duration>) -> Reply<Job> {
    if let Some(wait) = wait
        && let Some(job) = caller.wait_for(queue.wait(id, wait)).await?
    {
        return Ok(job);
    }
    Ok(queue.job(id).await?)
}

async fn add_and_wait(
    caller: &Caller,
    name: &QueueName,
    job: NewJob,
    share: Option<Extension<Share>>,
    wait: Duration,
) -> Reply<Response> {
    let added = add_to_await(&caller.client, name, job, wait).await?;
    let (id, status) = (added.id, status_of_add(added.is_new));
    drop(added);
    share.inspect(|share| share.give_back());
    caller.hub.follow(name, true);
    let job = awaited(caller, &caller.client.existing_queue(name).await?, id, Some(wait)).await?;
    Ok((status, tagged(&job)).into_response())
}

pub async fn add(
    caller: Caller,
    Named(queue): Named,
    KnownParameters(WaitQuery { wait }): KnownParameters<WaitQuery>,
    TraceContext(context): TraceContext,
    share: Option<Extension<Share>>,
    Text(body): Text,
) -> Reply<Response> {
    let is_array = body.trim_start_matches('\u{feff}').trim_start().starts_with('[');
    let traced = |job: NewJob| new_job::added_in(job, context);
    if let Some(wait) = wait {
        if is_array {
            return Err(Error::invalid("is for one job, not an array").within("wait").into());
        }
        let job = traced(NewJob::from_request(&body)?);
        drop(body);
        return add_and_wait(&caller, &queue, job, share, wait).await;
    }
    let response = if is_array {
        let jobs = block_in_place(|| NewJob::all_from_request(&body))?;
        let added = caller.client.add_all(&queue, jobs.into_iter().map(traced).collect()).await?;
        let jobs: Vec<&Job> = added.iter().map(|added| &added.job).collect();
        block_in_place(|| (StatusCode::CREATED, Json(jobs)).into_response())
    } else {
        let added = caller.client.add(&queue, traced(NewJob::from_request(&body)?)).await?;
        (status_of_add(added.is_new), tagged(&added)).into_response()
    };
    caller.hub.follow(&queue, true);
    Ok(response)
}

fn list_query(JobsQuery { filter, page }: JobsQuery) -> ListQuery {
    let query = ListQuery::new(filter.status.unwrap_or_default())
        .search(filter.search.unwrap_or_default())
        .after(page.cursor);
    page.limit.into_iter().fold(query, |query, rows| query.limit(rows as usize))
}

pub async fn list(TheQueue(queue): TheQueue, Parameters(query): Parameters<JobsQuery>) -> Reply<Json<Page>> {
    Ok(Json(queue.list(&list_query(query)).await?))
}

pub async fn list_all(caller: Caller, Parameters(query): Parameters<JobsQuery>) -> Reply<Json<Page>> {
    Ok(Json(all_queues::page(&caller.client, &list_query(query)).await?))
}

pub async fn export(
    TheQueue(queue): TheQueue,
    Parameters(filter): Parameters<FilterQuery>,
    headers: HeaderMap,
) -> Reply<Response> {
    let lines =
        transfer::export(&queue, filter.status.unwrap_or_default(), &filter.search.unwrap_or_default())?;
    let file = format!("attachment; filename=\"{}.jsonl\"", queue.name());
    let kind =
        if headers.get(header::ACCEPT).is_some_and(|asked| asked == BYTES) { BYTES } else { JSON_LINES };
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &file)], Body::from_stream(lines))
        .into_response())
}

pub async fn show(
    caller: Caller,
    TheJob(queue, id): TheJob,
    KnownParameters(query): KnownParameters<WaitQuery>,
) -> Reply<Response> {
    Ok(tagged(&awaited(&caller, &queue, id, query.wait).await?))
}

pub async fn find(caller: Caller, Id(id): Id, query: KnownParameters<WaitQuery>) -> Reply<Response> {
    let queue = caller.client.queue_of(id).await?;
    show(caller, TheJob(queue, id), query).await
}

pub async fn explain(TheJob(queue, id): TheJob) -> Reply<Json<Explanation>> {
    Ok(Json(explain::explain(&queue, id).await?))
}

pub async fn edit(TheJob(queue, id): TheJob, Text(body): Text) -> Reply<Response> {
    after_action(&queue, queue.edit(id, Edit::from_request(&body)?).await?).await
}

pub async fn remove(TheJob(queue, id): TheJob) -> Reply<Response> {
    let job = queue.job(id).await?;
    queue.remove(id).await?;
    Ok(tagged(&job))
}

pub async fn cancel(TheJob(queue, id): TheJob, JsonBody(why): JsonBody<WithReason>) -> Reply<Response> {
    after_action(&queue, queue.cancel(id, why.reason.as_deref()).await?).await
}

pub async fn retry(TheJob(queue, id): TheJob, JsonBody(retry): JsonBody<RetryRequest>) -> Reply<Response> {
    let queue = queue.because(retry.why.reason.as_deref());
    let retried = match retry.keep_checkpoint {
        Some(false) => queue.retry_afresh(id, retry.date_enable).await?,
        _ => queue.retry(id, retry.date_enable).await?,
    };
    after_action(&queue, retried).await
}

pub async fn delay(TheJob(queue, id): TheJob, JsonBody(delay): JsonBody<DelayRequest>) -> Reply<Response> {
    let queue = queue.because(delay.why.reason.as_deref());
    let delayed = match Start::required(delay.delay, delay.date_enable)? {
        Start::After(length) => queue.delay(id, length).await?,
        Start::At(date) => queue.delay_until(id, date).await?,
    };
    after_action(&queue, delayed).await
}
