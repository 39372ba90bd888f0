//! What a command prints: log lines, and the `::` directives.

use jobdeck::{Attempt, BoxError, Cancel, Error, GiveUp, Json, Level, LogLine, Snooze, input};
use jobdeck_model::RoutedJob;
use tokio::io::AsyncRead;
use tokio_util::sync::CancellationToken;

use super::lines::{Lines, Printed};

const KEPT_ERROR_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct Said {
    pub result: Option<jobdeck::Result<Json>>,
    /// The last `::cancel`, `::give-up` or `::snooze`, which holds whatever the exit status.
    pub outcome: Option<BoxError>,
    /// What was wrong with the first invalid `::add`.
    pub refused_add: Option<Error>,
}

/// The outcome that a directive asks for, if it is one that ends the attempt.
fn outcome(word: &str, rest: &str) -> Option<BoxError> {
    Some(match word {
        "cancel" => Cancel::because(rest).into(),
        "give-up" if rest.trim().is_empty() => GiveUp::because("The command gave up").into(),
        "give-up" => GiveUp::because(rest.trim()).into(),
        // A bad delay fails the attempt. Ignoring it would complete a job whose work was not done.
        "snooze" => match input::typed_duration(rest) {
            Ok(delay) => Snooze::new(delay).into(),
            Err(error) => error.within("::snooze").into(),
        },
        _ => return None,
    })
}

fn add(job: &Attempt<Json>, request: &str) -> jobdeck::Result<()> {
    let added = RoutedJob::from_request(request)?;
    job.add(added.queue.as_ref().unwrap_or(&job.state().queue), added.job)
}

/// Strips colours and other terminal codes.
fn plain(line: &str) -> String {
    anstream::adapter::strip_str(line).to_string()
}

/// Logging fails only once the job is lost. The pipe must still be read, or the command would block.
async fn log(job: &Attempt<Json>, level: Level, line: &str) {
    let _ = job.log(LogLine::new(level, line)).await;
}

/// The next whole line. Lines that are being redrawn meanwhile go straight to the log.
async fn next_line(
    pipe: &mut Lines<'_, impl AsyncRead + Unpin>,
    job: &Attempt<Json>,
    level: Level,
) -> Option<String> {
    loop {
        match pipe.next().await? {
            Printed::Line(line) => return Some(line),
            Printed::Redrawn(line) => log(job, level, &plain(&line)).await,
        }
    }
}

pub async fn follow_stdout(
    pipe: impl AsyncRead + Unpin,
    job: &Attempt<Json>,
    gone: &CancellationToken,
    said_outcome: &CancellationToken,
) -> Said {
    let (mut pipe, mut said) = (Lines::new(pipe, gone), Said::default());
    while let Some(line) = next_line(&mut pipe, job, Level::Information).await {
        // A program such as `jq` colours what it prints to a terminal, and that may be a result.
        let line = if line.contains('\x1b') { plain(&line) } else { line };
        let directive = line.trim_start_matches('\u{feff}').trim().strip_prefix("::").unwrap_or_default();
        let (word, rest) = directive.split_once(char::is_whitespace).unwrap_or((directive, ""));
        match word.to_lowercase().as_str() {
            "progress" => match rest.trim().trim_end_matches('%').trim().parse::<f64>() {
                Ok(percent) if percent.is_finite() => _ = job.progress(percent).await,
                _ => {
                    let warning = format!("Ignored, as progress is a number from 0 to 100: {line}");
                    log(job, Level::Warning, &warning).await;
                }
            },
            "result" => {
                if said.result.insert(Json::parse(rest)).is_err() {
                    log(job, Level::Warning, &line).await;
                }
            }
            "add" if said.refused_add.is_some() => {}
            "add" => {
                said.refused_add = add(job, rest).err().map(|error| Error::invalid(format!("::add: {error}")))
            }
            "checkpoint" => {
                if let Err(error) = async { job.save_checkpoint(&Json::parse(rest)?).await }.await {
                    log(job, Level::Warning, &format!("The checkpoint was not saved: {}", error.reason()))
                        .await;
                }
            }
            word if let Some(outcome) = outcome(word, rest) => {
                said.outcome = Some(outcome);
                said_outcome.cancel();
            }
            _ => log(job, Level::Information, &plain(&line)).await,
        }
    }
    said
}

/// Returns the end of what it read.
pub async fn follow_stderr(
    pipe: impl AsyncRead + Unpin,
    job: &Attempt<Json>,
    gone: &CancellationToken,
) -> String {
    let (mut pipe, mut end) = (Lines::new(pipe, gone), String::new());
    while let Some(line) = next_line(&mut pipe, job, Level::Warning).await.as_deref().map(plain) {
        log(job, Level::Warning, &line).await;
        end.push_str(&line);
        end.push('\n');
        end.drain(..end.ceil_char_boundary(end.len().saturating_sub(KEPT_ERROR_BYTES)));
    }
    end
}
