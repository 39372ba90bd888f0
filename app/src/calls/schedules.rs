//! The server functions about schedules.

use chrono::{DateTime, Utc};
use jobdeck::console::{Schedule, ScheduleReport};
use leptos::prelude::*;
use leptos::server_fn::codec::Json;

use super::Problem;
use crate::protocol::ScheduleAction;

#[server(prefix = "/_ui/call", endpoint = "read-schedules", input = Json)]
pub(crate) async fn load_schedules() -> Result<jobdeck::Result<Vec<ScheduleReport>>, Problem> {
    super::answer(|deck| async move { deck.schedules().await }).await
}

/// The expression in words, and its next times.
#[server(prefix = "/_ui/call", endpoint = "read-calendar", input = Json)]
pub(crate) async fn preview_calendar(
    cron: String,
    time_zone: String,
) -> Result<jobdeck::Result<(String, Vec<DateTime<Utc>>)>, Problem> {
    super::answer(|deck| async move {
        let calendar = jobdeck::console::Calendar::new(&cron, &time_zone)?;
        Ok((calendar.description(), calendar.upcoming(deck.now())))
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "control-schedule", input = Json)]
pub(crate) async fn control_schedule(
    name: String,
    action: ScheduleAction,
) -> Result<jobdeck::Result<()>, Problem> {
    super::answer(|deck| async move {
        match action {
            ScheduleAction::Run => deck.run_schedule(&name).await.map(drop),
            _ => deck.pause_schedule(&name, action == ScheduleAction::Pause).await.map(drop),
        }
    })
    .await
}

/// `request` is the HTTP API's body. `opened` is what the form began with, which must still be what is stored.
/// With none, the schedule is new, and does not replace one of the same name.
#[server(prefix = "/_ui/call", endpoint = "admin-save-schedule", input = Json)]
pub(crate) async fn save_schedule(
    name: String,
    request: String,
    opened: Option<Schedule>,
) -> Result<jobdeck::Result<()>, Problem> {
    let queue_used = super::backend()?.queue_used;
    super::answer(|deck| async move {
        let schedule = Schedule::from_request(&name, &request)?;
        if opened.is_none() && deck.schedule(&name).await.is_ok() {
            let cause = "there is a schedule of this name already";
            return Err(jobdeck::Error::new(jobdeck::ErrorKind::Conflict, cause).within("name"));
        }
        let deck = deck.if_version(opened.map(|opened| opened.version()));
        queue_used(&deck.save_schedule(schedule).await?.schedule.queue);
        Ok(())
    })
    .await
}

#[server(prefix = "/_ui/call", endpoint = "admin-remove-schedule", input = Json)]
pub(crate) async fn remove_schedule(name: String) -> Result<jobdeck::Result<()>, Problem> {
    super::answer(|deck| async move { deck.remove_schedule(&name).await.map(drop) }).await
}
