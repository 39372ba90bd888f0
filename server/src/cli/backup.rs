//! `jobdeck backup`.

use std::path::Path;

use anyhow::Result;
use jobdeck::Jobdeck;
use serde_json::json;

use super::{Output, Sources};

pub async fn run(sources: &Sources, file: &Path, output: Output) -> Result<()> {
    Jobdeck::back_up(sources.url(), file).await?;
    output.print(&json!({"file": file}), || format!("Copied {} to {}", sources.url().trim(), file.display()))
}
