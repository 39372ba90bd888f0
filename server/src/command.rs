//! Runs a job as another program.

mod group;
mod output;
pub mod watchdog;

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use jobdeck::{Attempt, BoxError, Cancel, Failure, Json};
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio_util::sync::CancellationToken;

use self::group::Group;
use self::output::Said;
use self::watchdog::Watchdog;

/// A command that has cancelled its own job gets this long to exit by itself.
const EXIT_AFTER_CANCEL: Duration = Duration::from_secs(2);

const ERROR_WORDS: [&str; 4] = ["error", "exception", "fatal", "panic"];

pub struct Command {
    program: String,
    arguments: Vec<String>,
    folder: PathBuf,
    watchdog: Watchdog,
}

impl Command {
    pub fn new(program: String, arguments: Vec<String>, folder: PathBuf, watchdog: Watchdog) -> Arc<Self> {
        Arc::new(Self { program, arguments, folder, watchdog })
    }

    /// Looked up for each job, so that a program which is installed later needs no restart.
    pub fn find(&self) -> Result<PathBuf, String> {
        which::which_in(&self.program, std::env::var_os("PATH"), &self.folder).map_err(|_| {
            let place = if self.program.contains('/') {
                format!("from {}", self.folder.display())
            } else {
                "on PATH".to_owned()
            };
            format!("Cannot start {}: no executable file of that name was found {place}", self.program)
        })
    }

    pub async fn run(self: Arc<Self>, job: Attempt<Json>) -> Result<Json, BoxError> {
        let told_to_stop = job.stopped();
        let (mut group, (input, out, errors)) = Group::start(self.process(&job)?, &self.watchdog)
            .map_err(|error| format!("Cannot start {}: {error}", self.program))?;
        let (cancelled_itself, gone) = (CancellationToken::new(), CancellationToken::new());
        let supervise = async {
            tokio::select! {
                _ = group.wait() => {}
                never = feed(input, job.payload()) => match never {},
                () = told_to_stop => {}
                () = async { cancelled_itself.cancelled().await; tokio::time::sleep(EXIT_AFTER_CANCEL).await } => {}
            }
            // Also after a clean exit: whatever it left behind must not run beside a retry.
            let status = group.end().await;
            gone.cancel();
            status
        };
        let (status, said, last_errors) = tokio::join!(
            supervise,
            output::follow_stdout(out, &job, &gone, &cancelled_itself),
            output::follow_stderr(errors, &job, &gone)
        );
        self.verdict(status?, said, &last_errors)
    }

    fn process(&self, job: &Attempt<Json>) -> Result<tokio::process::Command, String> {
        let mut process = tokio::process::Command::new(self.find()?);
        // JOBDECK_STORE may hold a password.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"JOBDECK_"))
        {
            process.env_remove(name);
        }
        process
            .args(&self.arguments)
            .current_dir(&self.folder)
            .env("JOBDECK_JOB_ID", job.id().to_string())
            .env("JOBDECK_QUEUE", job.state().queue.as_str())
            .env("JOBDECK_ATTEMPT", job.state().process_count.to_string())
            .env("PYTHONUNBUFFERED", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(process)
    }

    fn verdict(&self, status: ExitStatus, said: Said, last_errors: &str) -> Result<Json, BoxError> {
        if let Some(reason) = said.cancel {
            return Err(Cancel::because(reason).into());
        }
        if status.success() {
            return Ok(said
                .result
                .transpose()
                .map_err(|error| error.within("::result"))?
                .unwrap_or_default());
        }
        let ended = format!("{} ended with {status}", self.program);
        // Node ends its report with its version, and others with a trace, so the last line may say nothing.
        let lines = || last_errors.lines().filter(|line| !line.trim().is_empty());
        let names_error = |line: &&str| {
            !line.starts_with(char::is_whitespace)
                && ERROR_WORDS.iter().any(|word| line.to_lowercase().contains(word))
        };
        let message =
            match (lines().rfind(names_error).filter(|_| status.code().is_some()), lines().next_back()) {
                (Some(error), _) => error.to_owned(),
                (None, Some(last)) => format!("{} ({ended})", last.trim()),
                (None, None) => return Err(ended.into()),
            };
        Err(Failure::new(message, format!("{last_errors}({ended})")).into())
    }
}

/// Writes the payload and closes the pipe. It never returns, since that ends nothing.
async fn feed(mut input: ChildStdin, payload: &Json) -> std::convert::Infallible {
    // A command is free not to read its input.
    let _ = input.write_all(format!("{payload}\n").as_bytes()).await;
    drop(input);
    std::future::pending().await
}
