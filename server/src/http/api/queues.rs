use axum::Json;
use jobdeck::{QueueSummary, WorkerInfo};
use jobdeck_admin::queues::drop_queue;
use jobdeck_admin::{error_groups, history, overview};
use jobdeck_model::api::{ConcurrencyRequest, DropQuery, HistoryQuery, PauseRequest, WithReason};
use jobdeck_model::{ErrorGroup, History};

use super::extract::{JsonBody, Named, Parameters, TheQueue};
use super::{Caller, Reply};

type Summary = Reply<Json<QueueSummary>>;

pub async fn list(Caller { client, .. }: Caller) -> Reply<Json<Vec<QueueSummary>>> {
    Ok(Json(overview::summaries(&client).await?))
}

pub async fn show(TheQueue(queue): TheQueue) -> Summary {
    Ok(Json(queue.summary().await?))
}

pub async fn remove(caller: Caller, Named(name): Named, Parameters(query): Parameters<DropQuery>) -> Summary {
    Ok(Json(drop_queue(&caller.client, &name, query.force == Some(true)).await?))
}

pub async fn pause(TheQueue(queue): TheQueue, JsonBody(pause): JsonBody<PauseRequest>) -> Summary {
    queue.pause(pause.why.reason.as_deref(), pause.length).await?;
    show(TheQueue(queue)).await
}

pub async fn resume(TheQueue(queue): TheQueue, JsonBody(why): JsonBody<WithReason>) -> Summary {
    queue.because(why.reason.as_deref()).resume().await?;
    show(TheQueue(queue)).await
}

pub async fn set_concurrency(
    TheQueue(queue): TheQueue,
    JsonBody(request): JsonBody<ConcurrencyRequest>,
) -> Summary {
    queue.set_concurrency(request.concurrency.map(|jobs| jobs as usize)).await?;
    show(TheQueue(queue)).await
}

pub async fn errors(TheQueue(queue): TheQueue) -> Reply<Json<Vec<ErrorGroup>>> {
    Ok(Json(error_groups::largest(&queue).await?))
}

pub async fn history(
    TheQueue(queue): TheQueue,
    Parameters(query): Parameters<HistoryQuery>,
) -> Reply<Json<History>> {
    Ok(Json(history::read(&queue, query.period.unwrap_or_default()).await?))
}

pub async fn workers(caller: Caller) -> Reply<Json<Vec<WorkerInfo>>> {
    Ok(Json(caller.client.workers().await?))
}
