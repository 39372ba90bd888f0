use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jobdeck::Job;
use jobdeck_model::{Schedule, ScheduleReport};

use super::extract::Name;
use super::{Caller, Reply};
use crate::http::body::Text;
use crate::http::etag;

type Report = Reply<Response>;

fn tagged(report: ScheduleReport) -> Report {
    Ok((etag::of(&report.schedule.version()), Json(report)).into_response())
}

pub async fn list(caller: Caller) -> Reply<Json<Vec<ScheduleReport>>> {
    Ok(Json(caller.schedules().all().await?))
}

pub async fn show(caller: Caller, Name(name): Name) -> Report {
    tagged(caller.schedules().get(&name).await?)
}

pub async fn save(caller: Caller, Name(name): Name, Text(body): Text) -> Report {
    let report = caller.schedules().save(Schedule::from_request(&name, &body)?).await?;
    caller.hub.follow(&report.schedule.queue, true);
    tagged(report)
}

pub async fn remove(caller: Caller, Name(name): Name) -> Report {
    tagged(caller.schedules().remove(&name).await?)
}

pub async fn pause(caller: Caller, Name(name): Name) -> Report {
    tagged(caller.schedules().set_paused(&name, true).await?)
}

pub async fn resume(caller: Caller, Name(name): Name) -> Report {
    tagged(caller.schedules().set_paused(&name, false).await?)
}

pub async fn run(caller: Caller, Name(name): Name) -> Reply<(StatusCode, Json<Job>)> {
    Ok((StatusCode::CREATED, Json(caller.schedules().run_now(&name).await?)))
}
