//! The alert for a schedule that has had no success for some time, whether its runs failed or never began.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jobdeck::internals::{Schedules, Track};
use jobdeck::{Event, JobEvent, JobState, Jobdeck};
use jobdeck_app::paths;
use jobdeck_model::{Time, time, words};
use parking_lot::Mutex;
use serde_json::json;

use super::alert::{Alert, Holding, LOOK_EVERY, Message};
use crate::live::Hub;

/// The latest job that was seen to complete, by the name of its schedule. A queue that keeps no finished jobs shows
/// a success in no other way.
type Completed = Mutex<HashMap<String, Option<Arc<JobState>>>>;

pub(super) async fn watch(alert: &Alert, limit: Duration, client: &Jobdeck, hub: &Hub) {
    let (completed, mut holding, mut has_warned) = (Completed::default(), Holding::new(), false);
    let listen = hub.viewer(client.queue_scope()).for_each_event(|_, event| {
        if let Event::Job(JobEvent::Completed, job) = event
            && let Some(latest) = completed.lock().get_mut(&job.name)
        {
            *latest = Some(job.clone());
        }
    });
    let keep_looking = async {
        loop {
            if hub.outage().is_none() {
                let looked = look(alert, limit, client, &completed, &mut holding).await;
                if let (Some(name), Ok(0)) = (&alert.config.schedule, &looked)
                    && !std::mem::replace(&mut has_warned, true)
                {
                    tracing::warn!(
                        alert = alert.name,
                        "there is no schedule {name}, so this alert watches nothing"
                    );
                }
                alert.log_any_error(looked.map(drop));
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    };
    tokio::join!(listen, keep_looking);
}

/// Returns how many schedules it watches.
async fn look(
    alert: &Alert,
    limit: Duration,
    client: &Jobdeck,
    completed: &Completed,
    holding: &mut Holding,
) -> Result<usize> {
    let (as_of, since) = (client.now(), alert.since(client).await?);
    let seen: Vec<Arc<JobState>> = completed.lock().values().flatten().cloned().collect();
    let seen: Vec<&JobState> = seen.iter().map(Arc::as_ref).collect();
    let mut tracks = Schedules { client }.tracks(alert.config.schedule.as_deref(), &seen).await?;
    tracks.retain(|track| alert.watches(&track.queue));
    tracks.iter().for_each(|track| _ = completed.lock().entry(track.name.clone()).or_default());
    for track in &tracks {
        let subject = format!("schedule:{}", track.name.to_lowercase());
        let message = message(track, limit, since, as_of);
        alert.log_any_error(alert.post_state(client, holding, (&subject, as_of), message).await);
    }
    Ok(tracks.len())
}

fn message(track: &Track, limit: Duration, alert_since: Time, now: Time) -> Message {
    let age = time::between(track.last_success.or(track.created).unwrap_or(alert_since), now);
    let how = match track.last_success {
        Some(date) => format!("last succeeded {}", words::relative(date, now)),
        None => format!("has had no success in {}", words::span(time::ms(age))),
    };
    let paused = if track.paused { ", and is paused" } else { "" };
    Message {
        is_firing: age > limit,
        queue: track.queue.clone(),
        value: age.as_secs_f64(),
        words: format!("the schedule {} {how}{paused}", track.name),
        path: paths::to(paths::SCHEDULES),
        more: vec![("schedule", json!(track.name)), ("lastSuccess", json!(track.last_success))],
    }
}
