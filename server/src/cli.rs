use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Parser};
use jobdeck::Jobdeck;
use jobdeck::dispatch::RedisDispatch;

use crate::config::Config;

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

    /// redis://host[:port], to share the dispatch of due jobs with other processes [default: in memory]
    #[arg(long, global = true, env = "JOBDECK_DISPATCH", hide_env_values = true, value_name = "URL")]
    dispatch: Option<String>,

    /// The configuration [default: jobdeck.toml, if there is one]
    #[arg(long, global = true, env = "JOBDECK_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Sources {
    pub async fn connect(&self, config: &Config) -> jobdeck::Result<Jobdeck> {
        let store = self.store.as_deref().unwrap_or("sqlite://jobdeck.db");
        // The database's name, which is the same for processes that list a cluster's hosts differently.
        let database = store
            .trim()
            .rsplit(['/', '@'])
            .map(|part| part.split('?').next().unwrap_or(part))
            .find(|part| !part.is_empty());
        let shared = self
            .dispatch
            .as_deref()
            .map(|url| RedisDispatch::new(url, database.unwrap_or_default()))
            .transpose()?;
        let options =
            shared.into_iter().fold(config.options(), |options, shared| options.dispatch(Arc::new(shared)));
        Jobdeck::connect_with(store, options).await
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
