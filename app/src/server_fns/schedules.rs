//! The server functions about schedules.

use chrono::{DateTime, Utc};
#[cfg(feature = "ssr")]
use jobdeck::internals::{Calendar, Schedules};
use jobdeck_model::schedule::{Schedule, ScheduleReport};
use leptos::prelude::*;
use leptos::server_fn::codec::Json;

use super::Answer;
use crate::protocol::ScheduleAction;

#[server(prefix = "/_ui/call", endpoint = "read-schedules", input = Json)]
pub(crate) async fn load_schedules() -> Answer<Vec<ScheduleReport>> {
    super::answer(|client| async move { Schedules { client: &client }.all().await }).await
}
needs!(LoadSchedules: Read);

/// The expression in words, and its next times.
#[server(prefix = "/_ui/call", endpoint = "read-calendar", input = Json)]
pub(crate) async fn preview_calendar(
    cron: String,
    time_zone: String,
) -> Answer<(String, Vec<DateTime<Utc>>)> {
    super::answer(|client| async move {
        let calendar = Calendar::new(&cron, &time_zone)?;
        Ok((calendar.description(), calendar.upcoming(client.now())))
    })
    .await
}
needs!(PreviewCalendar: Read);

#[server(prefix = "/_ui/call", endpoint = "control-schedule", input = Json)]
pub(crate) async fn control_schedule(name: String, action: ScheduleAction) -> Answer<()> {
    super::answer(|client| async move {
        match action {
            ScheduleAction::Run => Schedules { client: &client }.run_now(&name).await.map(drop),
            _ => Schedules { client: &client }
                .set_paused(&name, action == ScheduleAction::Pause)
                .await
                .map(drop),
        }
    })
    .await
}
needs!(ControlSchedule: Operate);

/// `request` is the HTTP API's body. `opened` is what the form began with, which must still be what is stored.
/// With none, the schedule is new, and does not replace one of the same name.
#[server(prefix = "/_ui/call", endpoint = "admin-save-schedule", input = Json)]
pub(crate) async fn save_schedule(name: String, request: String, opened: Option<Schedule>) -> Answer<()> {
    let queue_used = super::backend()?.queue_used;
    super::answer(|client| async move {
        let schedule = Schedule::from_request(&name, &request)?;
        if opened.is_none() && (Schedules { client: &client }).get(&name).await.is_ok() {
            let cause = "there is a schedule of this name already";
            return Err(jobdeck_model::Error::new(jobdeck_model::ErrorKind::Conflict, cause).within("name"));
        }
        let if_version = opened.map(|opened| opened.version());
        let client = client.acting_as(jobdeck_model::audit::Actor {
            if_version,
            ..client.actor().cloned().unwrap_or_default()
        });
        queue_used(&Schedules { client: &client }.save(schedule).await?.schedule.queue);
        Ok(())
    })
    .await
}
needs!(SaveSchedule: Administer);

#[server(prefix = "/_ui/call", endpoint = "admin-remove-schedule", input = Json)]
pub(crate) async fn remove_schedule(name: String) -> Answer<()> {
    super::answer(|client| async move { Schedules { client: &client }.remove(&name).await.map(drop) }).await
}
needs!(RemoveSchedule: Administer);
