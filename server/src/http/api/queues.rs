use axum::Json;
use jobdeck::console::{ErrorGroup, History};
use jobdeck::input::{self, Fields};
use jobdeck::{QueueSummary, WorkerInfo};

use super::extract::{Parameters, TheQueue};
use super::{Caller, REASON, Reply};
use crate::http::body::Text;

pub const PAUSE_FIELDS: &[&str] = &["reason", "for"];

pub async fn list(Caller { deck, .. }: Caller) -> Reply<Json<Vec<QueueSummary>>> {
    Ok(Json(deck.summaries().await?))
}

pub async fn show(TheQueue(queue): TheQueue) -> Reply<Json<QueueSummary>> {
    Ok(Json(queue.summary().await?))
}

pub async fn pause(TheQueue(queue): TheQueue, Text(body): Text) -> Reply<Json<QueueSummary>> {
    let fields = Fields::parse(&body, PAUSE_FIELDS)?;
    queue.pause(fields.text("reason")?.as_deref(), fields.read("for", input::duration)?).await?;
    show(TheQueue(queue)).await
}

pub async fn resume(TheQueue(queue): TheQueue, Text(body): Text) -> Reply<Json<QueueSummary>> {
    queue.because(Fields::parse(&body, REASON)?.text("reason")?.as_deref()).resume().await?;
    show(TheQueue(queue)).await
}

pub async fn set_concurrency(TheQueue(queue): TheQueue, Text(body): Text) -> Reply<Json<QueueSummary>> {
    let jobs = Fields::parse(&body, &["concurrency"])?.read("concurrency", input::count)?;
    queue.set_concurrency(jobs.map(|jobs| jobs as usize)).await?;
    show(TheQueue(queue)).await
}

pub async fn errors(TheQueue(queue): TheQueue) -> Reply<Json<Vec<ErrorGroup>>> {
    Ok(Json(queue.errors().await?))
}

pub async fn history(TheQueue(queue): TheQueue, parameters: Parameters) -> Reply<Json<History>> {
    parameters.allow(&["period"])?;
    Ok(Json(queue.history(parameters.get("period")?.unwrap_or_default()).await?))
}

pub async fn workers(caller: Caller) -> Reply<Json<Vec<WorkerInfo>>> {
    Ok(Json(caller.deck.workers().await?))
}
