//! The embedded workers, from their start to their drain.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use jobdeck::internals::Schedules;
use jobdeck::{Jobdeck, Queue, QueueName, Worker};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::cli::Sources;
use crate::command::{Command, Host};
use crate::config::{Config, QueueConfig};
use crate::webhook::Webhook;

/// After the drain, this long is allowed for commands to be killed and their jobs passed back.
const LAST_WRITES: Duration = Duration::from_secs(15);
/// How many queues are opened side by side. On RethinkDB each may need a table, which is mostly waiting.
const AT_ONCE: usize = 16;

/// `jobdeck work`.
pub async fn run(sources: Sources) -> Result<()> {
    let config = Config::load(sources.config.as_deref())?;
    let has_work = config.queues.values().any(QueueConfig::has_handler) || !config.schedules()?.is_empty();
    ensure!(has_work, "there is nothing to run: the configuration has no command, webhook or schedule");
    let client = sources.connect(&config).await?;
    let mut signals = Signals::listen()?;
    let workers = start(&client, &config, &signals, drop).await?;
    let schedules = Schedules { client: &client };
    tokio::select! {
        () = schedules.keep_running() => {}
        () = signals.next() => {}
    }
    drain(&client, &workers, &config, signals).await
}

/// Applies the configuration to the store, and starts a worker for each queue that has a handler. `progress` is told how
/// far that has got.
pub async fn start(
    client: &Jobdeck,
    config: &Config,
    signals: &Signals,
    progress: impl Fn(String),
) -> Result<Vec<Worker>> {
    let mut opened = stream::iter(config.queues.keys())
        .map(|name| config.apply_to(client, name))
        .buffer_unordered(AT_ONCE);
    for done in 0..config.queues.len() {
        progress(format!("{done} of {} queues are ready", config.queues.len()));
        opened.try_next().await?;
    }
    config.apply_schedules_to(client).await?;

    progress("Starting the workers".to_owned());
    let host = Host::new(config.folder(), client, signals.draining.clone())?;
    let start_one = async |(name, settings): (&QueueName, &QueueConfig)| {
        let started = start_worker(&client.queue(name).await?, settings, config, &host).await;
        started.with_context(|| format!("cannot start a worker for {name}"))
    };
    let started: Vec<Option<Worker>> =
        stream::iter(&config.queues).map(start_one).buffered(AT_ONCE).try_collect().await?;
    Ok(started.into_iter().flatten().collect())
}

/// `None` if the queue has no handler.
async fn start_worker(
    queue: &Queue,
    settings: &QueueConfig,
    config: &Config,
    host: &Host,
) -> Result<Option<Worker>> {
    let (name, concurrency) = (queue.name(), settings.concurrency.unwrap_or(1));
    let worker = queue.worker().concurrency(concurrency).drain_for(config.shutdown_grace());
    let started = if let Some((program, arguments)) = settings.command.clone() {
        let command = Command::new(
            program,
            arguments,
            settings.terminal.unwrap_or(true),
            settings.give_up_on.clone(),
            host.clone(),
        );
        if let Err(error) = command.find() {
            tracing::error!(queue = %name, "{error}; the queue's jobs will fail until it is there");
        }
        worker.start(move |attempt| command.clone().run(attempt)).await?
    } else if let Some(address) = &settings.webhook {
        let secret = settings.webhook_secret(config);
        if secret.is_none() {
            tracing::warn!(queue = %name, "there is no webhook_secret, so the webhook's requests are not signed");
        }
        let webhook = Webhook::new(address.0.clone(), secret)?.giving_up_on(settings.give_up_on.clone());
        worker.start(move |attempt| webhook.clone().run(attempt)).await?
    } else {
        return Ok(None);
    };
    tracing::info!(queue = %name, concurrency, "working");
    Ok(Some(started))
}

/// TERM and Ctrl-C.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    /// Cancelled by the first of them.
    pub draining: CancellationToken,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        // HUP comes when a terminal closes or logs are rotated. Once listened for, it no longer ends the process.
        drop(signal(SignalKind::hangup())?);
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            draining: CancellationToken::new(),
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
        self.draining.cancel();
    }
}

/// Lets running jobs finish. A second signal passes them back at once.
pub async fn drain(
    client: &Jobdeck,
    workers: &[Worker],
    config: &Config,
    mut signals: Signals,
) -> Result<()> {
    let (running, grace) = (workers.iter().map(Worker::running).sum::<usize>(), config.shutdown_grace());
    tracing::info!(running, "draining for up to {grace:?}; signal again to pass running jobs back at once");
    let give_up = async {
        let _ = tokio::time::timeout(grace, signals.next()).await;
        tokio::select! {
            _ = join_all(workers.iter().map(Worker::stop_now)) => tokio::time::sleep(LAST_WRITES).await,
            () = tokio::time::sleep(LAST_WRITES) => {}
            () = signals.next() => {}
        }
    };
    tokio::select! {
        () = client.shutdown() => tracing::info!("stopped"),
        () = give_up => bail!("stopped before every outcome was recorded; those jobs will be retried"),
    }
    Ok(())
}
