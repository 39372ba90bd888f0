//! Accepts connections, and closes those that stall, so that they cannot use up the server's files.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower_http::timeout::RequestBodyTimeoutLayer;
use tower_layer::Layer;

use super::tls::Tls;

/// The first byte of every TLS connection.
const HANDSHAKE: u8 = 0x16;
const USE_HTTPS: &str = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n\
    This port speaks HTTPS. Start the address with https://\n";

/// Returns once `closing` is cancelled and the requests that were under way are answered.
///
/// A client gets `patience` for a TLS handshake, to send a whole header, each further piece of a body, and to take
/// each piece of a reply. Nothing limits the wait for the server itself, so long polls and quiet streams go on.
pub async fn serve(
    mut listener: TcpListener,
    tls: Option<Tls>,
    router: Router,
    patience: Duration,
    closing: CancellationToken,
) {
    let (router, connections) = (router.layer(RequestBodyTimeoutLayer::new(patience)), TaskTracker::new());
    // axum's `accept` waits and tries again after an error, such as having no files left.
    while let Some((stream, peer)) = closing.run_until_cancelled(Listener::accept(&mut listener)).await {
        // A page's frames are small, and must not wait for each other.
        let _ = stream.set_nodelay(true);
        let (tls, router, closing) = (tls.clone(), router.clone(), closing.clone());
        connections.spawn(async move {
            let Some(tls) = tls else { return converse(stream, peer, router, patience, closing).await };
            let shaken = closing.run_until_cancelled(timeout(patience, shake_hands(stream, &tls))).await;
            match shaken.and_then(Result::ok) {
                Some(Ok(stream)) => converse(stream, peer, router, patience, closing).await,
                Some(Err(error)) => tracing::debug!(%peer, %error, "a TLS handshake failed"),
                None => {}
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn shake_hands(mut stream: TcpStream, tls: &Tls) -> io::Result<TlsStream<TcpStream>> {
    let mut first = [0];
    if stream.peek(&mut first).await? > 0 && first != [HANDSHAKE] {
        stream.write_all(USE_HTTPS.as_bytes()).await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection, and lose the answer.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
        return Err(io::Error::other("the client spoke plain HTTP"));
    }
    tls.acceptor().accept(stream).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    peer: SocketAddr,
    router: Router,
    patience: Duration,
    closing: CancellationToken,
) {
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
