//! What a command prints: log lines, and the `::` directives.

use jobdeck::{Attempt, Json, Level, LogLine};
use tokio::io::AsyncRead;
use tokio_util::sync::CancellationToken;

use super::lines::{Lines, Printed};

const KEPT_ERROR_BYTES: usize = 8 * 1024;

#[derive(Default)]
pub struct Said {
    pub result: Option<jobdeck::Result<Json>>,
    pub cancel: Option<String>,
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
    cancelled_itself: &CancellationToken,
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
            "cancel" => {
                said.cancel = Some(rest.to_owned());
                cancelled_itself.cancel();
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
