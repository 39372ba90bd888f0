//! A page's WebSocket. Pages do not use `/events`, because a browser allows only six HTTP/1.1 streams to a host.

use std::collections::HashMap;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use jobdeck_app::protocol::{Frame, KEEP_ALIVE, Topic};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Caller;
use crate::live::Subscription;

/// Room for a search, and the ids of a page of rows twice over.
const LONGEST_MESSAGE: usize = 16 * 1024;
/// A page follows three at most, and as many again for a moment while it gives way to the next.
const MOST_TOPICS: usize = 8;
const STUCK_AFTER: Duration = Duration::from_secs(30);

pub async fn open(caller: Caller, upgrade: WebSocketUpgrade) -> Response {
    let upgrade = upgrade.max_message_size(LONGEST_MESSAGE).read_buffer_size(1024);
    upgrade.on_upgrade(async move |socket| {
        tokio::select! {
            _ = converse(socket, &caller) => {}
            () = caller.clone().dismissed() => {}
        }
    })
}

/// Returns when the page has gone.
async fn converse(mut socket: WebSocket, caller: &Caller) -> Option<()> {
    let (sender, mut frames) = mpsc::channel::<String>(1);
    let mut tasks: HashMap<u32, AbortOnDropHandle<Option<()>>> = HashMap::new();
    let subscribe = |number: u32, topic: Topic| {
        let (client, hub, frames) = (caller.client.clone(), caller.hub.clone(), sender.clone());
        AbortOnDropHandle::new(tokio::spawn(Subscription { number, client, hub, frames }.serve(topic)))
    };
    let sign_of_life = || serde_json::to_string(&Frame::<()> { now: caller.client.now(), news: None }).ok();
    let mut frame = sign_of_life()?;
    loop {
        timeout(STUCK_AFTER, socket.send(Message::text(frame))).await.ok()?.ok()?;
        frame = tokio::select! {
            message = socket.recv() => {
                if let Message::Text(text) = message?.ok()? {
                    let topics: Vec<(u32, Topic)> = serde_json::from_str(&text).ok()?;
                    let task = |(number, topic)| (number, tasks.remove(&number).unwrap_or_else(|| subscribe(number, topic)));
                    tasks = topics.into_iter().take(MOST_TOPICS).map(task).collect();
                }
                sign_of_life()?
            }
            frame = frames.recv() => frame?,
            () = sleep(KEEP_ALIVE) => sign_of_life()?,
        };
    }
}
