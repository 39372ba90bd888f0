//! `jobdeck config`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use jobdeck_model::words::counted;
use serde_json::json;

use super::{Output, Sources, bad_input};
use crate::config::{Config, DEFAULT_FILE};

#[derive(Subcommand)]
pub enum ConfigTask {
    /// Check the file and the secrets that it names. It opens no store and changes nothing
    Check {
        /// The file, if not that of --config
        file: Option<PathBuf>,
    },
}

impl ConfigTask {
    pub fn run(self, sources: &Sources, output: Output) -> Result<()> {
        let Self::Check { file } = self;
        // A missing file is an error here, or a check in the wrong folder would pass.
        let file = file.or_else(|| sources.config.clone()).unwrap_or_else(|| DEFAULT_FILE.into());
        let config = Config::load(Some(&file)).map_err(|error| bad_input(format!("{error:#}")))?;
        let warnings = config.warnings();
        for warning in &warnings {
            writeln!(std::io::stderr(), "jobdeck: warning: {warning}")?;
        }
        let schedules: Vec<String> = config.schedules()?.into_iter().map(|schedule| schedule.name).collect();
        let (queues, alerts) = (Vec::from_iter(config.queues.keys()), Vec::from_iter(config.alerts.keys()));
        let report = json!({
            "file": config.file.to_string_lossy(), "queues": queues, "schedules": schedules, "alerts": alerts,
            "warnings": warnings,
        });
        let [queues, schedules, alerts] =
            [(queues.len(), "queue"), (schedules.len(), "schedule"), (alerts.len(), "alert")]
                .map(|(count, noun)| counted(count as u64, noun));
        output.print(&report, || format!("{} is valid: {queues}, {schedules} and {alerts}", file.display()))
    }
}
