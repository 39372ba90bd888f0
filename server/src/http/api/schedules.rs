use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobdeck::Job;
use jobdeck::console::{Schedule, ScheduleReport};

use super::extract::ScheduleName;
use super::{Caller, Reply};
use crate::http::body::Text;
use crate::http::etag;

type Report = Reply<Response>;

fn tagged(report: ScheduleReport) -> Report {
    Ok((etag::of(&report.schedule.version()), Json(report)).into_response())
}

pub async fn list(Caller { deck, .. }: Caller) -> Reply<Json<Vec<ScheduleReport>>> {
    Ok(Json(deck.schedules().await?))
}

pub async fn show(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(deck.schedule(&name).await?)
}

pub async fn save(
    Caller { deck, hub, .. }: Caller,
    ScheduleName(name): ScheduleName,
    Text(body): Text,
) -> Report {
    let report = deck.save_schedule(Schedule::from_request(&name, &body)?).await?;
    hub.follow(&report.schedule.queue, true);
    tagged(report)
}

pub async fn remove(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(deck.remove_schedule(&name).await?)
}

pub async fn pause(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(deck.pause_schedule(&name, true).await?)
}

pub async fn resume(Caller { deck, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(deck.pause_schedule(&name, false).await?)
}

pub async fn run(
    Caller { deck, .. }: Caller,
    ScheduleName(name): ScheduleName,
) -> Reply<(StatusCode, Json<Job>)> {
    Ok((StatusCode::CREATED, Json(deck.run_schedule(&name).await?.job)))
}
