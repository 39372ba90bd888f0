use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobdeck::Job;
use jobdeck::internals::Schedules;
use jobdeck_model::schedule::{Schedule, ScheduleReport};

use super::extract::ScheduleName;
use super::{Caller, Reply};
use crate::http::body::Text;
use crate::http::etag;

type Report = Reply<Response>;

fn tagged(report: ScheduleReport) -> Report {
    Ok((etag::of(&report.schedule.version()), Json(report)).into_response())
}

pub async fn list(Caller { client, .. }: Caller) -> Reply<Json<Vec<ScheduleReport>>> {
    Ok(Json(Schedules { client: &client }.all().await?))
}

pub async fn show(Caller { client, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(Schedules { client: &client }.get(&name).await?)
}

pub async fn save(
    Caller { client, hub, .. }: Caller,
    ScheduleName(name): ScheduleName,
    Text(body): Text,
) -> Report {
    let report = Schedules { client: &client }.save(Schedule::from_request(&name, &body)?).await?;
    hub.follow(&report.schedule.queue, true);
    tagged(report)
}

pub async fn remove(Caller { client, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(Schedules { client: &client }.remove(&name).await?)
}

pub async fn pause(Caller { client, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(Schedules { client: &client }.set_paused(&name, true).await?)
}

pub async fn resume(Caller { client, .. }: Caller, ScheduleName(name): ScheduleName) -> Report {
    tagged(Schedules { client: &client }.set_paused(&name, false).await?)
}

pub async fn run(
    Caller { client, .. }: Caller,
    ScheduleName(name): ScheduleName,
) -> Reply<(StatusCode, Json<Job>)> {
    Ok((StatusCode::CREATED, Json(Schedules { client: &client }.run_now(&name).await?.job)))
}
