//! Server-sent events, for scripts. A change to a job is a plain message; anything else has an event name.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use jobdeck::{Event, JobEvent, JobId, JobState, LogEntry, Queue, QueueName};
use jobdeck_model::Watch;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::extract::Parameters;
use super::{Caller, Reply};
use crate::live::{Batch, Hub, News, Viewer};

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A stream that finds the budget spent sits this long out.
const REST: Duration = Duration::from_millis(500);
/// A frame up to this size is sent whatever the budget, so that a quiet stream loses nothing to busy ones.
const ALWAYS_SENT_BYTES: usize = 4096;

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

/// Writes a change as a message. Its data fits on one line, since stored JSON is compact.
fn change(event: Option<JobEvent>, job: &JobState, log: Option<&[LogEntry]>) -> String {
    serde_json::to_string(&Change { event, job, log })
        .map_or_else(|_| resync(), |json| format!("data: {json}\n\n"))
}

fn notice(name: &str, data: Value) -> String {
    format!("event: {name}\ndata: {data}\n\n")
}

fn resync() -> String {
    notice("resync", json!({}))
}

fn message(queue: &QueueName, event: &Event) -> String {
    match event {
        Event::Job(event, job) => change(Some(*event), job, None),
        Event::Removed(id) => notice("removed", json!({"queue": queue, "id": id})),
        Event::Paused => notice("paused", json!({"queue": queue})),
        Event::Resumed => notice("resumed", json!({"queue": queue})),
        Event::Resync => resync(),
        _ => String::new(),
    }
}

/// One job's log, and how much of it was sent.
struct Tail {
    queue: Queue,
    id: JobId,
    revision: u64,
}

impl Tail {
    /// The job as it stands, with the entries that are new.
    async fn read(&mut self, event: Option<JobEvent>) -> jobdeck::Result<String> {
        let tail = self.queue.log_since(self.id, self.revision).await?;
        self.revision = tail.state.revision;
        Ok(change(event, &tail.state, Some(&tail.entries)))
    }

    async fn frame(&mut self, news: News) -> Bytes {
        let (mut notices, mut last_change) = (String::new(), None);
        for (queue, event) in &news.events {
            match event {
                Event::Job(event, job) => last_change = Some((*event, job)),
                other => notices += &message(queue, other),
            }
        }
        notices.extend(news.missed_some.then(resync));
        if last_change.is_none() && !news.missed_some {
            return notices.into();
        }
        // If the job has just been removed, the change itself is the last that is known of it.
        let read = self.read(last_change.map(|(event, _)| event)).await.ok();
        let latest = read.or_else(|| last_change.map(|(event, job)| change(Some(event), job, Some(&[]))));
        (latest.unwrap_or_default() + &notices).into()
    }
}

struct Stream {
    hub: Arc<Hub>,
    viewer: Viewer,
    tail: Option<Tail>,
}

impl Stream {
    /// `None` if there has been nothing to say, which calls for a sign of life.
    async fn frame(&mut self) -> Option<Vec<Bytes>> {
        if let Some(tail) = &mut self.tail {
            return Some(vec![tail.frame(timeout(KEEP_ALIVE, self.viewer.next()).await.ok()?).await]);
        }
        let (batches, missed_some) = timeout(KEEP_ALIVE, self.viewer.next_batches()).await.ok()?;
        self.viewer.end_frame();
        let mut frame: Vec<Bytes> = batches.iter().map(|batch| shared_text(batch)).collect();
        let bytes: usize = frame.iter().map(Bytes::len).sum();
        if bytes > ALWAYS_SENT_BYTES && !self.hub.stream_budget.take(bytes) {
            drop((batches, frame));
            sleep(REST).await;
            self.viewer.skip_to_present();
            return Some(vec![resync().into()]);
        }
        frame.extend(missed_some.then(|| resync().into()));
        (bytes > 0 || missed_some).then_some(frame)
    }
}

fn shared_text(batch: &Batch) -> Bytes {
    let write = || batch.events.iter().map(|event| message(&batch.queue, event)).collect::<String>().into();
    batch.as_messages.get_or_init(write).clone()
}

pub async fn stream(caller: Caller, Parameters(watch): Parameters<Watch>) -> Reply<impl IntoResponse> {
    let mut viewer = caller.hub.viewer(caller.client.queue_scope());
    viewer.watch = watch;

    let (mut opening, mut tail) = (": connected\n\n".to_owned(), None);
    if let Some(id) = viewer.watch.job {
        let queue = match &viewer.watch.queue {
            Some(name) => caller.client.existing_queue(name).await?,
            None => caller.client.queue_of(id).await?,
        };
        viewer.watch.queue = Some(queue.name().clone());
        opening += &tail.insert(Tail { queue, id, revision: 0 }).read(None).await?;
    }
    let frames = stream::unfold(Stream { hub: caller.hub.clone(), viewer, tail }, async |mut own: Stream| {
        Some((stream::iter(own.frame().await.unwrap_or_else(|| vec![":\n\n".into()])), own))
    });
    let text = stream::iter([opening.into()]).chain(frames.flatten()).take_until(caller.dismissed());
    // The last is for nginx, which would otherwise hold the messages back.
    let headers =
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(text.map(Ok::<Bytes, Infallible>))))
}
