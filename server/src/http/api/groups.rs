use axum::Json;
use jobdeck::{Group, GroupPage};
use jobdeck_model::api::{NamesQuery, WithReason};

use super::Reply;
use super::extract::{JsonBody, Name, Parameters, TheQueue};

pub async fn list(
    TheQueue(queue): TheQueue,
    Parameters(query): Parameters<NamesQuery>,
) -> Reply<Json<GroupPage>> {
    Ok(Json(queue.groups(&query.search.unwrap_or_default(), query.cursor.as_deref()).await?))
}

pub async fn pause(
    TheQueue(queue): TheQueue,
    Name(name): Name,
    JsonBody(why): JsonBody<WithReason>,
) -> Reply<Json<Group>> {
    Ok(Json(queue.because(why.reason.as_deref()).pause_group(&name).await?))
}

pub async fn resume(
    TheQueue(queue): TheQueue,
    Name(name): Name,
    JsonBody(why): JsonBody<WithReason>,
) -> Reply<Json<Group>> {
    Ok(Json(queue.because(why.reason.as_deref()).resume_group(&name).await?))
}
