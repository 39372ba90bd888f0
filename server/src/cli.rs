use std::path::PathBuf;

use clap::{Args, Parser};

/// A job queue with a live dashboard.
#[derive(Parser)]
#[command(name = "jobdeck", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Subcommand,
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Args)]
pub struct Sources {
    /// sqlite://PATH or rethinkdb://[user:password@]host[:port][,host...]/database [default: sqlite://jobdeck.db]
    #[arg(long, global = true, env = "JOBDECK_STORE", hide_env_values = true, value_name = "URL")]
    pub store: Option<String>,

    /// The configuration [default: jobdeck.toml, if there is one]
    #[arg(long, global = true, env = "JOBDECK_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Sources {
    pub fn store_or_default(&self) -> &str {
        self.store.as_deref().unwrap_or("sqlite://jobdeck.db")
    }
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Serve the dashboard and the HTTP API, and run the configured commands
    Serve(Serve),
    /// Run the configured commands, with no web server
    Work,
    /// Ends a worker's commands if the worker dies. Jobdeck starts it itself.
    #[command(hide = true)]
    Watchdog,
}

#[derive(Args)]
pub struct Serve {
    /// Where to listen. Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:3000", value_name = "HOST:PORT")]
    pub listen: String,

    /// Keep a few queues busy with sample jobs, in a temporary store unless --store is given
    #[arg(long)]
    pub demo: bool,

    /// Allow listening beyond loopback, where anyone who can reach the port can see and change every job
    #[arg(long)]
    pub no_auth: bool,
}
