//! Where the store and the configuration are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use jobdeck::dispatch::RedisDispatch;
use jobdeck::{Error, ErrorKind, Jobdeck, Options, Result};
use jobdeck_model::Actor;

use crate::config::Config;
use crate::traces;

#[derive(Args)]
#[command(next_help_heading = "Store and configuration")]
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
    pub(super) fn url(&self) -> &str {
        self.store.as_deref().unwrap_or("sqlite://jobdeck.db")
    }

    pub async fn connect(&self, config: &Config) -> Result<Jobdeck> {
        self.connect_with(config.options()).await
    }

    /// Connects for a command that someone runs. The client acts in their name, and leaves the review to the workers.
    pub async fn connect_for_task(&self, may_create: bool, sees_secrets: bool) -> Result<Jobdeck> {
        let file = self.url().trim().strip_prefix("sqlite://");
        if let Some(file) = file.filter(|file| !may_create && !Path::new(file).exists()) {
            let cause = format!("there is no store at {file}; name one with --store or JOBDECK_STORE");
            return Err(Error::new(ErrorKind::NotFound, cause));
        }
        let user = ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let name = user.map_or_else(|| "command line".to_owned(), |user| format!("{user} (command line)"));
        let client = self.connect_with(Options::new().review_every(None)).await?;
        Ok(client.acting_as(Actor { name: Some(name), sees_secrets, ..Actor::default() }))
    }

    async fn connect_with(&self, mut options: Options) -> Result<Jobdeck> {
        let store = self.url();
        // The database's name, which is the same for processes that list a cluster's hosts differently.
        let database = store
            .trim()
            .rsplit(['/', '@'])
            .map(|part| part.split('?').next().unwrap_or(part))
            .find(|part| !part.is_empty());
        if let Some(url) = &self.dispatch {
            options = options.dispatch(Arc::new(RedisDispatch::new(url, database.unwrap_or_default())?));
        }
        Jobdeck::connect_with(store, traces::recording(options)).await
    }
}
