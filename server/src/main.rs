//! The `jobdeck` binary.

mod alerts;
mod cli;
mod command;
mod config;
mod crypto;
mod demo;
mod http;
mod live;
mod loopback;
mod outbound;
mod serve;
mod service;
mod signals;
mod systemd;
mod traces;
mod webhook;
mod workers;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tracing::Level;
use tracing_subscriber::EnvFilter;

use crate::cli::{Cli, LogFormat, Subcommand};

// Naming the crate links its allocator in.
use jobdeck_allocator as _;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let is_service = matches!(cli.command, Subcommand::Serve(_) | Subcommand::Work);
    let logs_json = is_service && cli.log_format == LogFormat::Json;
    start_logging(cli.log_format, if is_service { Level::INFO } else { Level::WARN });
    if is_service {
        command::raise_open_files_limit();
    }
    let Err(error) = run(cli) else { return ExitCode::SUCCESS };
    let code = if is_service { 1 } else { cli::exit_code(&error) };
    if logs_json {
        tracing::error!("{error:#}");
    } else if code != 0 {
        // Standard error may be closed, and the exit code still counts.
        let _ = writeln!(std::io::stderr(), "jobdeck: {error:#}");
    }
    code.into()
}

fn run(Cli { command, sources, json, .. }: Cli) -> Result<()> {
    let output = cli::Output { json };
    match command {
        Subcommand::Serve(options) => in_runtime(serve::run(sources, options)),
        Subcommand::Work => in_runtime(service::work(sources)),
        Subcommand::Task(task) => in_runtime(task.run(&sources, output)),
        Subcommand::Config(task) => task.run(&sources, output),
        Subcommand::Backup { file } => in_runtime(cli::backup::run(&sources, &file, output)),
        Subcommand::Bench(options) => in_runtime(cli::bench::run(sources, options, output)),
        Subcommand::Completions { shell } => cli::print_completions(shell),
        Subcommand::Watchdog => command::watchdog::run(),
    }
}

fn start_logging(format: LogFormat, level: Level) {
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::builder().with_default_directive(level.into()).from_env_lossy())
        .with_writer(std::io::stderr)
        .with_target(false)
        // Otherwise a failed write is reported with `eprintln!`, which panics once standard error is closed.
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}

fn in_runtime(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    traces::start();
    let ended = runtime.block_on(work);
    traces::finish();
    runtime.shutdown_background();
    ended
}
