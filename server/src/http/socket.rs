//! A page's WebSocket. Pages do not use `/events`, because a browser allows only six HTTP/1.1 streams to a host.

use std::collections::HashMap;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use jobdeck::{Event, JobId, JobState};
use jobdeck_app::protocol::Frame;
use tokio::time::{sleep, timeout};

use super::Caller;
use crate::live::News;

/// A page shows fewer rows than this, so loading them again is cheaper than being told of every change.
const MOST_JOBS_PER_FRAME: usize = 200;
const LONGEST_MESSAGE: usize = 1024;
const STUCK_AFTER: Duration = Duration::from_secs(30);

pub async fn open(caller: Caller, upgrade: WebSocketUpgrade) -> Response {
    let upgrade = upgrade.max_message_size(LONGEST_MESSAGE).read_buffer_size(LONGEST_MESSAGE);
    upgrade.on_upgrade(async move |socket| {
        tokio::select! {
            _ = converse(socket, &caller) => {}
            () = caller.clone().dismissed() => {}
        }
    })
}

/// Returns when the page has gone.
async fn converse(mut socket: WebSocket, caller: &Caller) -> Option<()> {
    let (mut viewer, mut boards) = (caller.hub.viewer(), caller.hub.boards());
    let mut frame = Frame { board: Some(caller.hub.fresh_board().await), ..Frame::default() };
    loop {
        frame.now = caller.client.now();
        let message = Message::text(serde_json::to_string(&frame).ok()?);
        timeout(STUCK_AFTER, socket.send(message)).await.ok()?.ok()?;
        frame = tokio::select! {
            message = socket.recv() => match message?.ok()? {
                Message::Text(text) => {
                    viewer.watch = serde_json::from_str(&text).ok()?;
                    Frame { resync: true, ..Frame::default() }
                }
                _ => Frame::default(),
            },
            news = viewer.next(), if viewer.watch.queue.is_some() => coalesced(news),
            _ = boards.changed() => Frame { board: Some(boards.borrow_and_update().clone()), ..Frame::default() },
            () = sleep(Frame::KEEP_ALIVE) => Frame::default(),
        };
    }
}

fn coalesced(news: News) -> Frame {
    let mut latest: HashMap<JobId, Option<&JobState>> = HashMap::new();
    for (_, event) in &news.events {
        match event {
            Event::Job(_, job) => latest.insert(job.id, Some(job)),
            Event::Removed(id) => latest.insert(*id, None),
            _ => None,
        };
        if latest.len() > MOST_JOBS_PER_FRAME {
            return Frame { resync: true, ..Frame::default() };
        }
    }
    Frame {
        changed: latest.values().flatten().map(|job| (*job).clone()).collect(),
        removed: latest.iter().filter(|(_, job)| job.is_none()).map(|(id, _)| *id).collect(),
        resync: news.missed_some,
        ..Frame::default()
    }
}
