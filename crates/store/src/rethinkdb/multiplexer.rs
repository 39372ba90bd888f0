//! Runs many changefeeds on one connection, so that a process with many queues needs few connections.
//!
//! A task owns each connection. It sends the feeds' requests, and hands each response to the feed whose token it bears.
//! A feed has at most one request outstanding, so a slow follower holds up no other. The task ends when its last feed
//! is dropped or the connection fails, and the feeds then start again on a new one.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use jobdeck_model::Result;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use super::session::{self, Failure, Items, Request, Session};
use super::term::Term;

/// The server gives a connection one thread, and takes at most 1,024 requests on it at a time.
const FEEDS_PER_CONNECTION: usize = 64;

struct Message {
    token: u64,
    request: Request,
    /// `None` if nobody waits for the response.
    reply: Option<oneshot::Sender<Vec<u8>>>,
}

#[derive(Default)]
pub(super) struct Multiplexer {
    /// The lock is held while connecting, so that feeds which start together share the new connection.
    connections: tokio::sync::Mutex<Vec<mpsc::WeakUnboundedSender<Message>>>,
    tokens: AtomicU64,
}

impl Multiplexer {
    /// Finds room for a feed. If no connection has any, it awaits `connect`, and uses that one until the next outage.
    pub(super) async fn cursor(
        &self,
        connect: impl Future<Output = Result<Session>>,
        outages: watch::Receiver<u64>,
    ) -> Result<Cursor> {
        let token = self.tokens.fetch_add(1, Ordering::Relaxed);
        let mut connections = self.connections.lock().await;
        connections.retain(|connection| connection.upgrade().is_some_and(|sender| !sender.is_closed()));
        let with_room = connections.iter().filter(|sender| sender.strong_count() < FEEDS_PER_CONNECTION);
        if let Some(connection) = with_room.filter_map(mpsc::WeakUnboundedSender::upgrade).next() {
            return Ok(Cursor { connection, token });
        }
        let (connection, messages) = mpsc::unbounded_channel();
        tokio::spawn(relay(connect.await?, messages, outages));
        connections.push(connection.downgrade());
        Ok(Cursor { connection, token })
    }
}

async fn relay(
    session: Session,
    mut messages: mpsc::UnboundedReceiver<Message>,
    mut outages: watch::Receiver<u64>,
) {
    let (mut from_server, mut to_server) = session.split();
    let waiting: Mutex<HashMap<u64, oneshot::Sender<Vec<u8>>>> = Mutex::default();
    let send = async {
        while let Some(Message { token, request, reply }) = messages.recv().await {
            waiting.lock().extend(reply.map(|reply| (token, reply)));
            request.send(token, &mut to_server).await?;
        }
        Ok::<(), Failure>(())
    };
    let receive = async {
        while let Ok((token, response)) = session::receive(&mut from_server).await {
            if let Some(reply) = waiting.lock().remove(&token) {
                // The feed may have been dropped since it asked.
                let _ = reply.send(response);
            }
        }
    };
    tokio::select! {
        _ = send => {}
        () = receive => {}
        _ = outages.changed() => {}
    }
}

/// One feed's place on a connection. Dropping it ends the feed on the server.
pub(super) struct Cursor {
    connection: mpsc::UnboundedSender<Message>,
    token: u64,
}

impl Cursor {
    pub(super) async fn start(&mut self, query: &Term) -> Result<Items, Failure> {
        self.exchange(Request::Start(query.clone())).await
    }

    pub(super) async fn more(&mut self) -> Result<Items, Failure> {
        self.exchange(Request::Continue).await
    }

    async fn exchange(&self, request: Request) -> Result<Items, Failure> {
        let (reply, response) = oneshot::channel();
        // If the connection has ended, the message is dropped, and that fails the wait below.
        let _ = self.connection.send(Message { token: self.token, request, reply: Some(reply) });
        Items::read(&response.await.map_err(|_| io::Error::other("its changefeeds' connection ended"))?)
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // If the connection has ended, so has the feed.
        let _ = self.connection.send(Message { token: self.token, request: Request::Stop, reply: None });
    }
}
