//! Runs a job as another program.

mod descendants;
mod group;
mod host;
mod inputs;
mod lines;
mod output;
mod spec;
mod terminal;
pub mod watchdog;

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use jobdeck::{Attempt, BoxError, Failure, GiveUp, Json, Level, LogLine, PassBack};
use rustix::io::Errno;
use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::ChildStdin;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::group::{Group, Pipes};
pub use self::host::{Host, raise_open_files_limit};
use self::output::Said;
pub use self::spec::Spec;
use crate::{systemd, traces};

/// A command that has said how its attempt ends gets this long to exit by itself.
const EXIT_AFTER_OUTCOME: Duration = Duration::from_secs(2);
/// After a command's exit, a helper such as `tee` gets this long to pass on the last of its output.
const OUTPUT_AFTER_EXIT: Duration = Duration::from_secs(1);
/// A service manager signals every process at once, so a command can die just before the drain begins.
const DRAIN_BEGINS_WITHIN: Duration = Duration::from_millis(250);
const TRY_STARTING_EVERY: Duration = Duration::from_millis(250);

/// The machine is out of files, processes or memory for now.
const SHORTAGES: [Errno; 4] = [Errno::MFILE, Errno::NFILE, Errno::AGAIN, Errno::NOMEM];
const ERROR_WORDS: [&str; 4] = ["error", "exception", "fatal", "panic"];

pub struct Command {
    spec: Spec,
    host: Host,
}

impl Command {
    pub fn new(spec: Spec, host: Host) -> Arc<Self> {
        Arc::new(Self { spec, host })
    }

    pub async fn run(self: Arc<Self>, job: Attempt<Json>) -> Result<Json, BoxError> {
        let inputs = inputs::write_file(&job).await?;
        let told_to_stop = job.stopped();
        let (mut group, (input, errors), out) = self.start(&job, inputs.as_deref()).await?;
        let [said_outcome, output_ended, gone] = [(); 3].map(|()| CancellationToken::new());
        let supervise = async {
            let has_exited = tokio::select! {
                _ = group.wait() => true,
                never = feed(input, job.payload()) => match never {},
                () = told_to_stop => false,
                () = async { said_outcome.cancelled().await; sleep(EXIT_AFTER_OUTCOME).await } => false,
            };
            if has_exited {
                output_ended.run_until_cancelled(sleep(OUTPUT_AFTER_EXIT)).await;
            }
            // Also after a clean exit: whatever it left behind must not run beside a retry.
            let status = group.end().await;
            gone.cancel();
            status
        };
        let read_output = async {
            let _ended = output_ended.drop_guard_ref();
            tokio::join!(
                output::follow_stdout(out, &job, &gone, &said_outcome),
                output::follow_stderr(errors, &job, &gone)
            )
        };
        let (status, (said, last_errors)) = tokio::join!(supervise, read_output);
        let status = status?;
        if said.outcome.is_none() && !job.is_stopped() && self.was_ended_by_shutdown(status).await {
            return Err(PassBack::new().into());
        }
        self.verdict(status, said, &last_errors)
    }

    /// Waits through a shortage, which is not the job's fault.
    async fn start(
        &self,
        job: &Attempt<Json>,
        inputs: Option<&Path>,
    ) -> Result<(Group, Pipes, Receiver), BoxError> {
        let (mut process, mut is_waiting) = (self.process(job, inputs)?, false);
        loop {
            let started = terminal::connect_stdout(&mut process, self.spec.wants_terminal).and_then(|out| {
                Group::start(&mut process, &self.host.watchdog).map(|(group, pipes)| (group, pipes, out))
            });
            let error = match started {
                Ok(started) => return Ok(started),
                Err(error) => error,
            };
            let cause = format!("Cannot start {}: {error}", self.spec.program);
            if !Errno::from_io_error(&error).is_some_and(|errno| SHORTAGES.contains(&errno))
                || job.is_stopped()
            {
                return Err(cause.into());
            }
            if !std::mem::replace(&mut is_waiting, true) {
                job.log(LogLine::new(Level::Warning, format!("{cause}. Waiting until it can"))).await?;
            }
            sleep(TRY_STARTING_EVERY).await;
            // Progress restarts the timeout.
            job.progress(job.state().progress).await?;
        }
    }

    /// Whether it died of a signal to stop that this process got too. A shell reports that as 128 plus the signal.
    async fn was_ended_by_shutdown(&self, status: ExitStatus) -> bool {
        let signal = status.signal().or(status.code().map(|code| code - 128));
        [Signal::TERM, Signal::INT].iter().any(|stop| Some(stop.as_raw()) == signal)
            && timeout(DRAIN_BEGINS_WITHIN, self.host.draining.cancelled()).await.is_ok()
    }

    fn process(&self, job: &Attempt<Json>, inputs: Option<&Path>) -> Result<tokio::process::Command, String> {
        let mut process = tokio::process::Command::new(self.spec.find()?);
        // Jobdeck's own variables may hold passwords, so a command does not inherit them.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"JOBDECK_"))
        {
            process.env_remove(name);
        }
        process
            .args(&self.spec.arguments)
            .current_dir(&self.spec.folder)
            // A program that finds it would report to systemd in the server's name.
            .env_remove(systemd::SOCKET_VARIABLE)
            .env("JOBDECK_STORE", &self.host.store)
            .env("PYTHONUNBUFFERED", "1")
            .envs(&self.spec.variables)
            .env("JOBDECK_JOB_ID", job.id().to_string())
            .env("JOBDECK_QUEUE", job.state().queue.as_str())
            .env("JOBDECK_ATTEMPT", job.state().process_count.to_string())
            .envs(inputs.map(|file| ("JOBDECK_INPUTS", file)))
            .envs(job.checkpoint().map(|checkpoint| ("JOBDECK_CHECKPOINT", checkpoint.to_string())))
            // The trace that this process was started in has nothing to do with the job.
            .env_remove(traces::VARIABLE)
            .env_remove("TRACESTATE")
            .envs(job.traceparent().map(|context| (traces::VARIABLE, context.to_string())))
            .stdin(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(process)
    }

    fn verdict(&self, status: ExitStatus, said: Said, last_errors: &str) -> Result<Json, BoxError> {
        if let Some(outcome) = said.outcome {
            return Err(outcome);
        }
        if status.success() {
            said.refused_add.map_or(Ok(()), Err)?;
            let result = said.result.transpose().map_err(|error| error.within("::result"))?;
            return Ok(result.unwrap_or_default());
        }
        let is_final = self.spec.give_up_on.iter().any(|code| status.code() == Some((*code).into()));
        let ended = format!("{} ended with {status}", self.spec.program);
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
                (None, None) if is_final => return Err(GiveUp::because(ended).into()),
                (None, None) => return Err(ended.into()),
            };
        let failure = Failure::new(message, format!("{last_errors}({ended})"));
        Err(if is_final { failure.without_retry() } else { failure }.into())
    }
}

/// Writes the payload and closes the pipe. It never returns, since that ends nothing.
async fn feed(mut input: ChildStdin, payload: &Json) -> std::convert::Infallible {
    // A command is free not to read its input.
    let _ = input.write_all(format!("{payload}\n").as_bytes()).await;
    drop(input);
    std::future::pending().await
}
