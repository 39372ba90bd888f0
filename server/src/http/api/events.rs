//! Server-sent events, for scripts. A change to a job is a plain message; anything else has an event name.

use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures::{StreamExt, stream};
use jobdeck::{Event, JobEvent, JobId, JobState, LogEntry, Queue};
use jobdeck_app::protocol::Watch;
use serde::Serialize;
use serde_json::json;

use super::extract::Parameters;
use super::{Caller, Reply};
use crate::live::{News, Viewer};

type Message = Result<sse::Event, axum::Error>;

#[derive(Serialize)]
struct Change<'a> {
    /// Absent in a message that only says how the job stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<JobEvent>,
    #[serde(flatten)]
    job: &'a JobState,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<&'a [LogEntry]>,
}

fn change(event: Option<JobEvent>, job: &JobState, log: Option<&[LogEntry]>) -> Message {
    sse::Event::default().json_data(Change { event, job, log })
}

fn notice(name: &str, data: serde_json::Value) -> Message {
    sse::Event::default().event(name).json_data(data)
}

/// One job's log, and how much of it was sent.
struct Tail {
    queue: Queue,
    id: JobId,
    revision: u64,
}

impl Tail {
    /// The job as it stands, with the entries that are new.
    async fn read(&mut self, event: Option<JobEvent>) -> jobdeck::Result<Message> {
        let tail = self.queue.log_since(self.id, self.revision).await?;
        self.revision = tail.state.revision;
        Ok(change(event, &tail.state, Some(&tail.entries)))
    }
}

pub async fn stream(caller: Caller, parameters: Parameters) -> Reply<impl IntoResponse> {
    parameters.allow(&["queue", "job"])?;
    let mut viewer = caller.hub.viewer();
    viewer.watch = Watch { queue: parameters.get("queue")?, job: parameters.get("job")? };
    let mut opening: Vec<Message> = vec![Ok(sse::Event::default().comment("connected"))];
    let mut tail = None;
    if let Some(id) = viewer.watch.job {
        let queue = match &viewer.watch.queue {
            Some(name) => caller.deck.existing_queue(name).await?,
            None => caller.deck.queue_of(id).await?,
        };
        viewer.watch.queue = Some(queue.name().clone());
        opening.push(tail.insert(Tail { queue, id, revision: 0 }).read(None).await?);
    }
    let frames = stream::unfold((viewer, tail), async |(mut viewer, mut tail): (Viewer, Option<Tail>)| {
        let messages = messages(viewer.next().await, tail.as_mut()).await;
        Some((stream::iter(messages), (viewer, tail)))
    });
    let messages = stream::iter(opening).chain(frames.flatten()).take_until(caller.dismissed());
    // nginx would otherwise hold the messages back.
    Ok(([("x-accel-buffering", "no")], Sse::new(messages).keep_alive(KeepAlive::default())))
}

async fn messages(news: News, tail: Option<&mut Tail>) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    let mut last_change = None;
    for (queue, event) in &news.events {
        match event {
            Event::Job(event, job) if tail.is_some() => last_change = Some((*event, job)),
            Event::Job(event, job) => messages.push(change(Some(*event), job, None)),
            Event::Removed(id) => messages.push(notice("removed", json!({"queue": queue, "id": id}))),
            Event::Paused => messages.push(notice("paused", json!({"queue": queue}))),
            Event::Resumed => messages.push(notice("resumed", json!({"queue": queue}))),
            _ => {}
        }
    }
    if news.missed_some {
        messages.push(notice("resync", json!({})));
    }
    if let Some(tail) = tail.filter(|_| last_change.is_some() || news.missed_some) {
        // If the job has just been removed, the change itself is the last that is known of it.
        let read = tail.read(last_change.map(|(event, _)| event)).await.ok();
        messages.splice(
            ..0,
            read.or_else(|| last_change.map(|(event, job)| change(Some(event), job, Some(&[])))),
        );
    }
    messages
}
