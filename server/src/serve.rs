//! `jobdeck serve`: the workers, the hub and the web server, wired together.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jobdeck::ErrorKind;
use jobdeck::internals::keep_alive;
use jobdeck_admin::accounts::Accounts;
use jobdeck_app::paths;
use jobdeck_model::Actor;
use tokio::net::{TcpListener, lookup_host};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::alerts::{Alert, Alerts};
use crate::cli::{Serve, Sources};
use crate::config::Config;
use crate::http::{Gate, Guard, Login, Shared, Sso, Startup, Tls};
use crate::live::Hub;
use crate::service::Service;
use crate::signals::{Hangups, Signals};
use crate::{demo, http};

/// Requests that are under way when the workers have stopped get this long to finish.
const LAST_REQUESTS: Duration = Duration::from_secs(3);

pub async fn run(mut sources: Sources, options: Serve) -> Result<()> {
    let hangups = Hangups::listen()?;
    let mut config = Config::load(sources.config.as_deref())?;
    lift_unnamed_fences(&mut config);
    let tls = options.tls_cert.zip(options.tls_key).map(|(cert, key)| Tls::load(cert, key)).transpose()?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    paths::set_base(options.base_path.as_deref().unwrap_or_default());
    let scratch = (options.demo && sources.store.is_none()).then(tempfile::tempdir).transpose()?;
    if let Some(folder) = &scratch {
        sources.store = Some(format!("sqlite://{}", folder.path().join("demo.db").display()));
    }
    let wanted = resolve(&options.listen).await?;
    let listener = TcpListener::bind(wanted)
        .await
        .with_context(|| format!("cannot listen on {wanted} (choose another with --listen)"))?;
    let (address, public_url) = (listener.local_addr()?, config.public_url.clone().map(|address| address.0));
    let origin = if address.ip().is_unspecified() {
        format!("{scheme}://localhost:{}", address.port())
    } else {
        format!("{scheme}://{address}")
    };
    let public_origin = public_url.as_ref().map(|url| url.origin().ascii_serialization());
    let linked_origin = public_origin.as_ref().unwrap_or(&origin);
    let first_alerts = Alert::all(&config, linked_origin)?;

    let (startup, closing) = (Startup::new(), CancellationToken::new());
    let patience = config.connection_timeout();
    let server = tokio::spawn(http::connections::serve(
        listener,
        tls.clone(),
        startup.router(),
        patience,
        closing.clone(),
    ));

    let sso = config.sso.clone().map(Sso::new).transpose()?;
    // Looking for users may migrate the store, so it comes once the probes are answered.
    let may_be_open = wanted.ip().is_loopback() || options.no_auth;
    ensure!(
        may_be_open || config.sso.is_some() || has_users(&sources).await?,
        "{wanted} is reachable from other machines, and there is no user to sign in as. Run `jobdeck user add NAME`, \
         or add --no-auth if everyone who can reach it may see and change every job"
    );
    let client = sources.connect(&config).await?;
    let accounts = Accounts(client.clone());
    if let Some(url) = public_url.as_ref().filter(|url| url.path().trim_end_matches('/') != paths::base()) {
        tracing::warn!(
            "public_url has the path {}, so links will be wrong unless --base-path says the same",
            url.path()
        );
    }
    let mut signals = Signals::listen()?;
    let mut service =
        Service::start(&client, config, &signals, hangups, |step| startup.is_doing(step)).await?;
    let config = &service.config;
    let demo = if options.demo { Some(demo::start(&client, config, scratch.is_some()).await?) } else { None };

    let mut background = JoinSet::new();
    background.spawn(jobdeck_admin::maintenance::run(client.clone()));
    any_spawner::Executor::init_tokio()?;
    let hub = Hub::start(client.acting_as(Actor::default()), config.handled_queues().collect()).await;
    let mut alerts = Alerts::new(client.clone(), hub.clone());
    alerts.set(first_alerts);
    let gate = Arc::new(Gate::new(accounts.clone(), sso, may_be_open, options.read_only).await?);
    let watched = gate.clone();
    background.spawn(keep_alive("the check for users", move || watched.clone().keep_looking()));
    let is_secure = tls.is_some() || public_url.as_ref().is_some_and(|url| url.scheme() == "https");
    let login = Login::new(accounts, config.session_lifetime(), is_secure);
    let guard = Guard { public_url, beyond_loopback: options.no_auth || !address.ip().is_loopback(), scheme };
    let shared = Shared {
        client: client.clone(),
        hub: hub.clone(),
        gate,
        draining: signals.draining.clone(),
        closing: closing.clone(),
    };
    startup.finish(http::router(shared, guard, login).layer(axum::Extension(config.trace_url.clone())));
    tracing::info!(store = %client, %address, "serving");
    announce(&origin, options.demo);
    service.is_ready(format!("Serving at {origin}{}", paths::base()));

    let keep_current = async {
        loop {
            service.next_hangup().await;
            // A renewed certificate must not wait for a mistake in the file to be mended, nor the other way round.
            tls.iter().for_each(Tls::reload);
            let prepare = |config: &mut Config| {
                lift_unnamed_fences(config);
                Alert::all(config, linked_origin)
            };
            let adopt = |new_alerts: Vec<Alert>, config: &Config| {
                alerts.set(new_alerts);
                hub.set_handled(config.handled_queues().collect());
            };
            service.reload(prepare, adopt).await;
        }
    };
    tokio::select! {
        () = keep_current => {}
        () = signals.next() => {}
    }
    drop(demo);
    drop(alerts);
    drop(background);
    // The dashboard stays up meanwhile, to show the drain.
    let drained = service.drain(signals).await;
    closing.cancel();
    if tokio::time::timeout(LAST_REQUESTS, server).await.is_err() {
        tracing::debug!("closed connections that were still open");
    }
    drained
}

/// For the server, taking the key out turns the fence off. A mere worker leaves it as it is.
fn lift_unnamed_fences(config: &mut Config) {
    config.queues.values_mut().for_each(|queue| _ = queue.fence_node_workers.get_or_insert(false));
}

/// This does not create the store, since a refusal to serve should leave nothing behind.
async fn has_users(sources: &Sources) -> jobdeck::Result<bool> {
    match sources.connect_for_task(false, false).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        client => Accounts(client?).has_users().await,
    }
}

async fn resolve(place: &str) -> Result<SocketAddr> {
    let place = place.trim();
    let mut found = lookup_host(place)
        .await
        .with_context(|| format!("--listen {place:?} is not a host and port, such as 127.0.0.1:3000"))?;
    found.next().with_context(|| format!("{place} has no address"))
}

fn announce(origin: &str, is_demo: bool) {
    let mut text = format!("Jobdeck is at {origin}{}\n", paths::base());
    if is_demo {
        text += &format!("Add a job of your own:\n  {}\n", demo::curl_line(origin));
    }
    // A server whose standard output is closed must still serve.
    let _ = std::io::stdout().write_all(text.as_bytes());
}
