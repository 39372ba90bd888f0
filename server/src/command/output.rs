//! What a command prints: log lines, and the `::` directives.

use std::time::Duration;

use jobdeck::{Attempt, Json, Level, LogLine, limits};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

/// A result of the largest size, with room for white space and escapes. The rest of a longer line is skipped.
const LONGEST_LINE: u64 = 3 * limits::JSON_BYTES as u64;
const KEPT_ERROR_BYTES: usize = 8 * 1024;
/// A process that left the group can hold the pipe open after the command has gone.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Said {
    pub result: Option<jobdeck::Result<Json>>,
    pub cancel: Option<String>,
}

async fn next_line(pipe: &mut BufReader<impl AsyncRead + Unpin>, gone: &CancellationToken) -> Option<String> {
    let (mut line, mut skipped) = (Vec::new(), Vec::new());
    let read = async {
        let mut length = pipe.take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
        while length as u64 == LONGEST_LINE && !line.ends_with(b"\n") && !skipped.ends_with(b"\n") {
            skipped.clear();
            length = pipe.take(LONGEST_LINE).read_until(b'\n', &mut skipped).await?;
        }
        std::io::Result::Ok(())
    };
    tokio::select! {
        biased;
        _ = read => {}
        () = async { gone.cancelled().await; tokio::time::sleep(LAST_OUTPUT).await } => {}
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
}

/// Logging fails only once the job is lost. The pipe must still be read, or the command would block.
async fn log(job: &Attempt<Json>, level: Level, line: &str) {
    let _ = job.log(LogLine::new(level, line)).await;
}

pub async fn follow_stdout(
    pipe: impl AsyncRead + Unpin,
    job: &Attempt<Json>,
    gone: &CancellationToken,
    cancelled_itself: &CancellationToken,
) -> Said {
    let (mut pipe, mut said) = (BufReader::new(pipe), Said::default());
    while let Some(line) = next_line(&mut pipe, gone).await {
        let directive = line.trim_start_matches('\u{feff}').trim().strip_prefix("::").unwrap_or_default();
        let (word, rest) = directive.split_once(char::is_whitespace).unwrap_or((directive, ""));
        match word.to_lowercase().as_str() {
            "progress" => match rest.trim().trim_end_matches('%').trim().parse::<f64>() {
                Ok(percent) if percent.is_finite() => _ = job.progress(percent).await,
                _ => {
                    log(
                        job,
                        Level::Warning,
                        &format!("Ignored, as progress is a number from 0 to 100: {line}"),
                    )
                    .await
                }
            },
            "result" => said.result = Some(Json::parse(rest)),
            "cancel" => {
                said.cancel = Some(rest.to_owned());
                cancelled_itself.cancel();
            }
            _ => log(job, Level::Information, &line).await,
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
    let (mut pipe, mut end) = (BufReader::new(pipe), String::new());
    while let Some(line) = next_line(&mut pipe, gone).await {
        log(job, Level::Warning, &line).await;
        end.push_str(&line);
        end.push('\n');
        end.drain(..end.ceil_char_boundary(end.len().saturating_sub(KEPT_ERROR_BYTES)));
    }
    end
}
