use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jobdeck::{Edit, Job, JobState, ListQuery, NewJob, Page, Queue};
use jobdeck_admin::{explain, transfer};
use jobdeck_model::api::{DelayRequest, FilterQuery, JobsQuery, RetryRequest, WithReason};
use jobdeck_model::{Explanation, Start};
use tokio::task::block_in_place;

use super::extract::{Id, JsonBody, Named, Parameters, TheJob, TheQueue};
use super::{Caller, Reply};
use crate::http::body::Text;
use crate::http::etag;

pub const JSON_LINES: &str = "application/x-ndjson";

fn tagged(job: &Job) -> Response {
    (etag::of(&job.version()), Json(job)).into_response()
}

/// A queue that keeps no finished jobs may already have removed it.
async fn after_action(queue: &Queue, state: JobState) -> Reply<Response> {
    Ok(queue.get(state.id).await?.map_or_else(|| Json(state).into_response(), |job| tagged(&job)))
}

pub async fn add(caller: Caller, Named(queue): Named, Text(body): Text) -> Reply<Response> {
    let response = if body.trim_start_matches('\u{feff}').trim_start().starts_with('[') {
        let added =
            caller.client.add_all(&queue, block_in_place(|| NewJob::all_from_request(&body))?).await?;
        let jobs: Vec<&Job> = added.iter().map(|added| &added.job).collect();
        block_in_place(|| (StatusCode::CREATED, Json(jobs)).into_response())
    } else {
        let added = caller.client.add(&queue, NewJob::from_request(&body)?).await?;
        let status = if added.is_new { StatusCode::CREATED } else { StatusCode::OK };
        (status, tagged(&added)).into_response()
    };
    caller.hub.follow(&queue, true);
    Ok(response)
}

pub async fn list(
    TheQueue(queue): TheQueue,
    Parameters(JobsQuery { filter, page }): Parameters<JobsQuery>,
) -> Reply<Json<Page>> {
    let query = ListQuery::new(filter.status.unwrap_or_default())
        .search(filter.search.unwrap_or_default())
        .after(page.cursor);
    Ok(Json(queue.list(&page.limit.into_iter().fold(query, |query, rows| query.limit(rows as usize))).await?))
}

pub async fn export(
    TheQueue(queue): TheQueue,
    Parameters(filter): Parameters<FilterQuery>,
) -> Reply<Response> {
    let lines =
        transfer::export(&queue, filter.status.unwrap_or_default(), &filter.search.unwrap_or_default())?;
    let file = format!("attachment; filename=\"{}.jsonl\"", queue.name());
    Ok(([(header::CONTENT_TYPE, JSON_LINES), (header::CONTENT_DISPOSITION, &file)], Body::from_stream(lines))
        .into_response())
}

pub async fn show(TheJob(queue, id): TheJob) -> Reply<Response> {
    Ok(tagged(&queue.job(id).await?))
}

pub async fn find(caller: Caller, Id(id): Id) -> Reply<Response> {
    show(TheJob(caller.client.queue_of(id).await?, id)).await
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
    after_action(&queue, queue.because(retry.why.reason.as_deref()).retry(id, retry.date_enable).await?).await
}

pub async fn delay(
    caller: Caller,
    TheJob(queue, id): TheJob,
    JsonBody(delay): JsonBody<DelayRequest>,
) -> Reply<Response> {
    let due = Start::required(delay.delay, delay.date_enable)?.resolve(caller.client.now());
    after_action(&queue, queue.because(delay.why.reason.as_deref()).delay_until(id, due).await?).await
}
