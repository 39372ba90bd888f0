//! The embedded workers, from their start to their drain.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use jobdeck::{Jobdeck, Worker};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::cli::Sources;
use crate::command::Command;
use crate::command::watchdog::Watchdog;
use crate::config::Config;

/// Past the drain, for commands to be killed and their jobs passed back.
const LAST_WRITES: Duration = Duration::from_secs(15);

/// `jobdeck work`.
pub async fn run(sources: Sources) -> Result<()> {
    let config = Config::load(sources.config.as_deref())?;
    let has_work = config.queues.values().any(|queue| queue.command.is_some());
    ensure!(has_work, "there is nothing to run: no queue in the configuration has a command");
    let deck = sources.connect(&config).await?;
    let mut signals = Signals::listen()?;
    let workers = start(&deck, &config).await?;
    signals.next().await;
    drain(&deck, &workers, &config, signals).await
}

/// Opens every configured queue, and starts a worker for each that has a command.
pub async fn start(deck: &Jobdeck, config: &Config) -> Result<Vec<Worker>> {
    let mut planned = Vec::new();
    for (name, settings) in &config.queues {
        let queue =
            deck.queue_with(name, settings.options()).await.with_context(|| format!("cannot open {name}"))?;
        planned.extend(
            settings.command.clone().map(|command| (queue, settings.concurrency.unwrap_or(1), command)),
        );
    }
    let (watchdog, mut workers) = (Watchdog::default(), Vec::new());
    for (queue, concurrency, (program, arguments)) in planned {
        let command = Command::new(program, arguments, config.folder.clone(), watchdog.clone());
        if let Err(error) = command.find() {
            tracing::error!(queue = %queue.name(), "{error}; the queue's jobs will fail until it is there");
        }
        let worker = queue.worker().concurrency(concurrency).drain_for(config.shutdown_grace());
        let started = worker.start(move |attempt| command.clone().run(attempt)).await;
        workers.push(started.with_context(|| format!("cannot start a worker for {}", queue.name()))?);
        tracing::info!(queue = %queue.name(), concurrency, "working");
    }
    Ok(workers)
}

/// TERM and Ctrl-C.
pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

/// Lets running jobs finish. A second signal passes them back at once.
pub async fn drain(deck: &Jobdeck, workers: &[Worker], config: &Config, mut signals: Signals) -> Result<()> {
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
        () = deck.shutdown() => tracing::info!("stopped"),
        () = give_up => bail!("stopped before every outcome was recorded; those jobs will be retried"),
    }
    Ok(())
}
