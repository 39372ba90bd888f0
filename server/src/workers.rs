//! The embedded workers, from their start to their drain.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use jobdeck::internals::Schedules;
use jobdeck::{Jobdeck, Queue, Worker};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::cli::Sources;
use crate::command::{Command, Host};
use crate::config::{Config, QueueConfig};
use crate::webhook::Webhook;

/// After the drain, this long is allowed for commands to be killed and their jobs passed back.
const LAST_WRITES: Duration = Duration::from_secs(15);

/// `jobdeck work`.
pub async fn run(sources: Sources) -> Result<()> {
    let config = Config::load(sources.config.as_deref())?;
    let has_work = config.queues.values().any(QueueConfig::has_handler) || !config.schedules()?.is_empty();
    ensure!(has_work, "there is nothing to run: the configuration has no command, webhook or schedule");
    let client = sources.connect(&config).await?;
    let mut signals = Signals::listen()?;
    let workers = start(&client, &config, &signals).await?;
    let schedules = Schedules { client: &client };
    tokio::select! {
        () = schedules.keep_running() => {}
        () = signals.next() => {}
    }
    drain(&client, &workers, &config, signals).await
}

/// Applies the configuration to the store, and starts a worker for each queue that has a handler.
pub async fn start(client: &Jobdeck, config: &Config, signals: &Signals) -> Result<Vec<Worker>> {
    let mut planned: Vec<(Queue, &QueueConfig)> = Vec::new();
    for (name, settings) in &config.queues {
        config.apply_to(client, name).await?;
        if settings.has_handler() {
            planned.push((client.queue(name).await?, settings));
        }
    }
    config.apply_schedules_to(client).await?;

    let (host, mut workers) = (Host::new(config.folder(), client, signals.draining.clone())?, Vec::new());
    for (queue, settings) in planned {
        let (name, concurrency) = (queue.name(), settings.concurrency.unwrap_or(1));
        let worker = queue.worker().concurrency(concurrency).drain_for(config.shutdown_grace());
        let started = if let Some((program, arguments)) = settings.command.clone() {
            let command = Command::new(program, arguments, settings.terminal.unwrap_or(true), host.clone());
            if let Err(error) = command.find() {
                tracing::error!(queue = %name, "{error}; the queue's jobs will fail until it is there");
            }
            worker.start(move |attempt| command.clone().run(attempt)).await
        } else if let Some(address) = &settings.webhook {
            let secret = settings.webhook_secret(config);
            if secret.is_none() {
                tracing::warn!(queue = %name, "there is no webhook_secret, so the webhook's requests are not signed");
            }
            let webhook = Webhook::new(address.0.clone(), secret)?;
            worker.start(move |attempt| webhook.clone().run(attempt)).await
        } else {
            continue;
        };
        workers.push(started.with_context(|| format!("cannot start a worker for {name}"))?);
        tracing::info!(queue = %name, concurrency, "working");
    }
    Ok(workers)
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
