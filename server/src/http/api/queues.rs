use axum::Json;
use axum::extract::State;
use futures::future::try_join_all;
use jobdeck::QueueSummary;
use jobdeck::input::{self, Fields};

use super::extract::TheQueue;
use super::{Reply, Shared};
use crate::http::body::Text;

pub async fn list(State(Shared { deck, .. }): State<Shared>) -> Reply<Json<Vec<QueueSummary>>> {
    let deck = &deck;
    let summary = |name| async move { deck.existing_queue(name).await?.summary().await };
    Ok(Json(try_join_all(deck.queue_names().await?.into_iter().map(summary)).await?))
}

pub async fn show(TheQueue(queue): TheQueue) -> Reply<Json<QueueSummary>> {
    Ok(Json(queue.summary().await?))
}

pub async fn pause(TheQueue(queue): TheQueue, Text(body): Text) -> Reply<Json<QueueSummary>> {
    let fields = Fields::parse(&body, &["reason", "for"])?;
    queue.pause(fields.text("reason")?.as_deref(), fields.read("for", input::duration)?).await?;
    show(TheQueue(queue)).await
}

pub async fn resume(TheQueue(queue): TheQueue, Text(body): Text) -> Reply<Json<QueueSummary>> {
    Fields::parse(&body, &["reason"])?;
    queue.resume().await?;
    show(TheQueue(queue)).await
}
