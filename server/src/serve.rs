//! `jobdeck serve`: the workers, the hub and the web server, wired together.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, lookup_host};
use tokio_util::sync::CancellationToken;

use crate::cli::{Serve, Sources};
use crate::config::Config;
use crate::demo;
use crate::http::{self, Guard, Shared};
use crate::live::Hub;
use crate::workers::{self, Signals};

/// For requests that are under way when the workers have stopped.
const LAST_REQUESTS: Duration = Duration::from_secs(3);

pub async fn run(mut sources: Sources, options: Serve) -> Result<()> {
    let mut config = Config::load(sources.config.as_deref())?;
    // For the server, taking the key out turns the fence off. A mere worker leaves it as it is.
    config.queues.values_mut().for_each(|queue| _ = queue.fence_node_workers.get_or_insert(false));
    let listener = listen(&options).await?;
    let address = listener.local_addr()?;

    let scratch = (options.demo && sources.store.is_none()).then(tempfile::tempdir).transpose()?;
    if let Some(folder) = &scratch {
        sources.store = Some(format!("sqlite://{}", folder.path().join("demo.db").display()));
    }
    let deck = sources.connect(&config).await?;
    let mut signals = Signals::listen()?;
    let workers = workers::start(&deck, &config).await?;
    let demo = if options.demo { Some(demo::start(&deck, &config, scratch.is_some()).await?) } else { None };

    let upkeep = tokio::spawn(deck.clone().keep_up());
    any_spawner::Executor::init_tokio()?;
    let closing = CancellationToken::new();
    let shared = Shared { hub: Hub::start(deck.clone()).await, deck: deck.clone(), closing: closing.clone() };
    let router = http::router(shared, Guard::new(config.public_url.clone(), options.no_auth));
    // Frames are small, and must not wait for each other.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let server = tokio::spawn(
        axum::serve(listener, router).with_graceful_shutdown(closing.clone().cancelled_owned()).into_future(),
    );
    tracing::info!(store = %deck, %address, "serving");
    announce(address, options.demo);

    signals.next().await;
    drop(demo);
    upkeep.abort();
    // The dashboard stays up meanwhile, to show the drain.
    let drained = workers::drain(&deck, &workers, &config, signals).await;
    closing.cancel();
    if tokio::time::timeout(LAST_REQUESTS, server).await.is_err() {
        tracing::debug!("closed connections that were still open");
    }
    drained
}

async fn listen(options: &Serve) -> Result<TcpListener> {
    let place = options.listen.trim();
    let mut found = lookup_host(place)
        .await
        .with_context(|| format!("--listen {place:?} is not a host and port, such as 127.0.0.1:3000"))?;
    let address = found.next().with_context(|| format!("{place} has no address"))?;
    ensure!(
        address.ip().is_loopback() || options.no_auth,
        "{address} is reachable from other machines, and Jobdeck has no login. \
         Add --no-auth if everyone who can reach it may see and change every job"
    );
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} (choose another with --listen)"))
}

fn announce(address: SocketAddr, is_demo: bool) {
    let origin = if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    };
    println!("Jobdeck is at {origin}");
    if is_demo {
        println!("Add a job of your own:\n  {}", demo::curl_line(&origin));
    }
}
