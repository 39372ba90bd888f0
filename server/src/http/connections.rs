//! Accepts connections, and closes those that stall, so that they cannot use up the server's files.

use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_http::timeout::RequestBodyTimeoutLayer;
use tower_layer::Layer;

/// Returns once `closing` is cancelled and the requests that were under way are answered.
///
/// A client gets `patience` to send a whole header, each further piece of a body, and to take each piece of a reply.
/// Nothing limits the wait for the server itself, so long polls and quiet streams go on.
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    patience: Duration,
    closing: CancellationToken,
) {
    let (router, connections) = (router.layer(RequestBodyTimeoutLayer::new(patience)), TaskTracker::new());
    // axum's `accept` waits and tries again after an error, such as having no files left.
    while let Some((stream, peer)) = closing.run_until_cancelled(Listener::accept(&mut listener)).await {
        connections.spawn(converse(stream, peer, router.clone(), patience, closing.clone()));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    patience: Duration,
    closing: CancellationToken,
) {
    // A page's frames are small, and must not wait for each other.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(patience));
    let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(router));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        // This also runs between requests, so it closes idle connections.
        .header_read_timeout(patience)
        .serve_connection(TokioIo::new(Box::pin(stream)), service)
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    // However a connection ends, that concerns only its client.
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
