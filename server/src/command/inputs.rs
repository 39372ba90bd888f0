//! The file in which a command finds the results of the jobs that its job waited for.

use std::io::{self, BufWriter, Write};

use jobdeck::{Attempt, BoxError, Inputs, Json};
use tempfile::TempPath;

/// `None` for a job that waited for none. Only this user can read the file, and it is deleted when its path is dropped.
pub async fn write_file(job: &Attempt<Json>) -> Result<Option<TempPath>, BoxError> {
    if job.state().details.after.is_empty() {
        return Ok(None);
    }
    let inputs = job.inputs().await?;
    let written = tokio::task::spawn_blocking(move || write(&inputs)).await?;
    Ok(Some(written.map_err(|error| format!("Cannot write the file for JOBDECK_INPUTS: {error}"))?))
}

fn write(inputs: &Inputs) -> io::Result<TempPath> {
    let (file, path) =
        tempfile::Builder::new().prefix("jobdeck-inputs-").suffix(".json").tempfile()?.into_parts();
    let mut writer = BufWriter::new(file);
    serde_json::to_writer(&mut writer, inputs)?;
    writer.flush().map(|()| path)
}
