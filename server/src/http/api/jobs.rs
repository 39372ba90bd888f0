use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jobdeck::console::Explanation;
use jobdeck::input::{self, Fields};
use jobdeck::{Edit, Job, JobState, ListQuery, NewJob, Page, Queue};
use tokio::task::block_in_place;

use super::extract::{Id, Named, Parameters, TheJob, TheQueue};
use super::{Caller, REASON, Reply};
use crate::http::body::Text;
use crate::http::etag;

pub const JSON_LINES: &str = "application/x-ndjson";
pub const LIST_PARAMETERS: &[&str] = &["status", "search", "limit", "cursor"];
pub const EXPORT_PARAMETERS: &[&str] = &["status", "search"];
pub const RETRY_FIELDS: &[&str] = &["dateEnable", "reason"];
pub const DELAY_FIELDS: &[&str] = &["delay", "dateEnable", "reason"];

fn tagged(job: &Job) -> Response {
    (etag::of(&job.version()), Json(job)).into_response()
}

/// A queue that keeps no finished jobs may already have removed it.
async fn after_action(queue: &Queue, state: JobState) -> Reply<Response> {
    Ok(queue.get(state.id).await?.map_or_else(|| Json(state).into_response(), |job| tagged(&job)))
}

pub async fn add(caller: Caller, Named(queue): Named, Text(body): Text) -> Reply<Response> {
    let response = if body.trim_start_matches('\u{feff}').trim_start().starts_with('[') {
        let added = caller.deck.add_all(&queue, block_in_place(|| NewJob::all_from_request(&body))?).await?;
        let jobs: Vec<&Job> = added.iter().map(|added| &added.job).collect();
        block_in_place(|| (StatusCode::CREATED, Json(jobs)).into_response())
    } else {
        let added = caller.deck.add(&queue, NewJob::from_request(&body)?).await?;
        let status = if added.is_new { StatusCode::CREATED } else { StatusCode::OK };
        (status, tagged(&added)).into_response()
    };
    caller.hub.follow(&queue, true);
    Ok(response)
}

pub async fn list(TheQueue(queue): TheQueue, parameters: Parameters) -> Reply<Json<Page>> {
    parameters.allow(LIST_PARAMETERS)?;
    let query = ListQuery::new(parameters.get("status")?.unwrap_or_default())
        .search(parameters.get::<String>("search")?.unwrap_or_default())
        .after(parameters.get("cursor")?);
    Ok(Json(queue.list(&parameters.count("limit")?.into_iter().fold(query, ListQuery::limit)).await?))
}

pub async fn export(TheQueue(queue): TheQueue, parameters: Parameters) -> Reply<Response> {
    parameters.allow(EXPORT_PARAMETERS)?;
    let search: String = parameters.get("search")?.unwrap_or_default();
    let lines = queue.export(parameters.get("status")?.unwrap_or_default(), &search)?;
    let file = format!("attachment; filename=\"{}.jsonl\"", queue.name());
    Ok(([(header::CONTENT_TYPE, JSON_LINES), (header::CONTENT_DISPOSITION, &file)], Body::from_stream(lines))
        .into_response())
}

pub async fn show(TheJob(queue, id): TheJob) -> Reply<Response> {
    Ok(tagged(&queue.job(id).await?))
}

pub async fn find(caller: Caller, Id(id): Id) -> Reply<Response> {
    show(TheJob(caller.deck.queue_of(id).await?, id)).await
}

pub async fn explain(TheJob(queue, id): TheJob) -> Reply<Json<Explanation>> {
    Ok(Json(queue.explain(id).await?))
}

pub async fn edit(TheJob(queue, id): TheJob, Text(body): Text) -> Reply<Response> {
    after_action(&queue, queue.edit(id, Edit::from_request(&body)?).await?).await
}

pub async fn remove(TheJob(queue, id): TheJob) -> Reply<Response> {
    let job = queue.job(id).await?;
    queue.remove(id).await?;
    Ok(tagged(&job))
}

pub async fn cancel(TheJob(queue, id): TheJob, Text(body): Text) -> Reply<Response> {
    let reason = Fields::parse(&body, REASON)?.text("reason")?;
    after_action(&queue, queue.cancel(id, reason.as_deref()).await?).await
}

pub async fn retry(TheJob(queue, id): TheJob, Text(body): Text) -> Reply<Response> {
    let fields = Fields::parse(&body, RETRY_FIELDS)?;
    let (at, queue) =
        (fields.read("dateEnable", input::date)?, queue.because(fields.text("reason")?.as_deref()));
    after_action(&queue, queue.retry(id, at).await?).await
}

pub async fn delay(caller: Caller, TheJob(queue, id): TheJob, Text(body): Text) -> Reply<Response> {
    let queue = queue.because(Fields::parse(&body, DELAY_FIELDS)?.text("reason")?.as_deref());
    after_action(&queue, queue.delay_until(id, input::start(&body, caller.deck.now())?).await?).await
}
