//! The page's one WebSocket.

use futures::channel::mpsc::UnboundedReceiver;
use futures::{FutureExt, SinkExt, StreamExt, select};
use gloo_net::websocket::Message;
use gloo_net::websocket::futures::WebSocket;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;

use super::{Link, Live};
use crate::protocol::KEEP_ALIVE;
use crate::{paths, server_fns};

const FIRST_WAIT_MS: u32 = 250;
const LONGEST_WAIT_MS: u32 = 3000;
/// After two lost keep-alives and a little more, the page says that the server is not answering.
const STALLED_AFTER_MS: u32 = 2 * KEEP_ALIVE.as_millis() as u32 + 1000;
/// After this much more it starts again, since a connection can die without a word, as when a laptop sleeps.
const DEAD_AFTER_MS: u32 = 12_000;

pub(super) async fn stay_connected(live: Live, mut topic_changes: UnboundedReceiver<()>) {
    let mut wait_ms = FIRST_WAIT_MS;
    loop {
        converse(live, &mut topic_changes).await;
        wait_ms = if matches!(live.link.get_untracked(), Link::Live | Link::Stalled) {
            FIRST_WAIT_MS
        } else {
            (wait_ms * 2).min(LONGEST_WAIT_MS)
        };
        live.link.set(Link::Reconnecting);
        // The server ends the socket of someone whose session or role has changed, and a socket does not say why.
        if server_fns::check_session().await.is_ok_and(|rights| rights != live.rights.get_value()) {
            return location().reload().unwrap_or_default();
        }
        TimeoutFuture::new(wait_ms).await;
    }
}

/// Returns when the connection is lost.
async fn converse(live: Live, topic_changes: &mut UnboundedReceiver<()>) -> Option<()> {
    let origin = location().origin().ok()?;
    let mut socket =
        WebSocket::open(&format!("{}{}", origin.replacen("http", "ws", 1), paths::to(paths::SOCKET))).ok()?;
    let mut server_knows_topics = false;
    loop {
        let is_live = live.link.get_untracked() == Link::Live;
        let message = select! {
            message = socket.next().fuse() => Some(message?.ok()?),
            _ = topic_changes.next() => {
                server_knows_topics = false;
                None
            }
            () = TimeoutFuture::new(if is_live { STALLED_AFTER_MS } else { DEAD_AFTER_MS }).fuse() => {
                if !is_live {
                    return None;
                }
                live.link.set(Link::Stalled);
                None
            }
        };
        if let Some(Message::Text(text)) = message {
            live.receive(&text)?;
            if live.link.get_untracked() != Link::Live {
                live.link.set(Link::Live);
            }
        }
        // The server speaks first, so by then the socket is open.
        if !server_knows_topics && live.link.get_untracked() == Link::Live {
            server_knows_topics = true;
            socket.send(Message::Text(live.topics()?)).await.ok()?;
        }
    }
}
