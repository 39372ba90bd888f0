use axum::Json;
use axum::http::StatusCode;
use jobdeck::Job;
use jobdeck::console::{Schedule, ScheduleReport};

use super::extract::ScheduleName;
use super::{Caller, Reply};
use crate::http::body::Text;

type Report = Reply<Json<ScheduleReport>>;

pub async fn list(Caller { deck, .. }: Caller) -> Reply<Json<Vec<ScheduleReport>>> {
    Ok(Json(deck.schedules().await?))
}

pub async fn show(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    Ok(Json(deck.schedule(&name).await?))
}

pub async fn save(
    Caller { deck, hub, .. }: Caller,
    ScheduleName(name): ScheduleName,
    Text(body): Text,
) -> Report {
    let report = deck.save_schedule(Schedule::from_request(&name, &body)?).await?;
    hub.follow(&report.schedule.queue, true);
    Ok(Json(report))
}

pub async fn remove(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    Ok(Json(deck.remove_schedule(&name).await?))
}

pub async fn pause(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    Ok(Json(deck.pause_schedule(&name, true).await?))
}

pub async fn resume(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    Ok(Json(deck.pause_schedule(&name, false).await?))
}

pub async fn run(
    Caller { deck, .. }: Caller,
    ScheduleName(name): ScheduleName,
) -> Reply<(StatusCode, Json<Job>)> {
    Ok((StatusCode::CREATED, Json(deck.run_schedule(&name).await?.job)))
}
