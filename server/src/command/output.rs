//! What a command prints: log lines, and the `::` directives.

use std::time::{Duration, Instant};

use jobdeck::{Attempt, Json, Level, LogLine, limits};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

/// A result of the largest size, with room for white space and escapes. The rest of a longer line is skipped.
const LONGEST_LINE: u64 = 3 * limits::JSON_BYTES as u64;
const KEPT_ERROR_BYTES: usize = 8 * 1024;
/// A process that left the group can hold the pipe open, and write to it, after the command has gone.
/// From then on, there is this much waiting and this much to read: more than a pipe holds.
const LAST_WAITS: Duration = Duration::from_millis(200);
const LAST_BYTES: usize = 2 * 1024 * 1024;

#[derive(Default)]
pub struct Said {
    pub result: Option<jobdeck::Result<Json>>,
    pub cancel: Option<String>,
}

struct Lines<'a, R> {
    pipe: BufReader<R>,
    gone: &'a CancellationToken,
    patience: Duration,
    appetite: usize,
}

impl<'a, R: AsyncRead + Unpin> Lines<'a, R> {
    fn new(pipe: R, gone: &'a CancellationToken) -> Self {
        Self { pipe: BufReader::new(pipe), gone, patience: LAST_WAITS, appetite: LAST_BYTES }
    }

    async fn next(&mut self) -> Option<String> {
        if self.appetite == 0 {
            return None;
        }
        let (mut line, mut waiting_since) = (Vec::new(), None);
        let give_up = async {
            self.gone.cancelled().await;
            waiting_since = Some(Instant::now());
            tokio::time::sleep(self.patience).await;
        };
        tokio::select! {
            biased;
            _ = read_line(&mut self.pipe, &mut line) => {}
            () = give_up => self.appetite = 0,
        }
        if self.gone.is_cancelled() {
            self.patience =
                self.patience.saturating_sub(waiting_since.map_or(Duration::ZERO, |since| since.elapsed()));
            self.appetite = self.appetite.saturating_sub(line.len());
        }
        (!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
    }
}

async fn read_line(pipe: &mut (impl AsyncBufRead + Unpin), line: &mut Vec<u8>) -> std::io::Result<()> {
    let (mut length, mut skipped) = (pipe.take(LONGEST_LINE).read_until(b'\n', line).await?, Vec::new());
    while length as u64 == LONGEST_LINE && !line.ends_with(b"\n") && !skipped.ends_with(b"\n") {
        skipped.clear();
        length = pipe.take(LONGEST_LINE).read_until(b'\n', &mut skipped).await?;
    }
    Ok(())
}

/// Without colours and other terminal codes.
fn plain(line: &str) -> String {
    anstream::adapter::strip_str(line).to_string()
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
    let (mut pipe, mut said) = (Lines::new(pipe, gone), Said::default());
    while let Some(line) = pipe.next().await {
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
    while let Some(line) = pipe.next().await.as_deref().map(plain) {
        log(job, Level::Warning, &line).await;
        end.push_str(&line);
        end.push('\n');
        end.drain(..end.ceil_char_boundary(end.len().saturating_sub(KEPT_ERROR_BYTES)));
    }
    end
}
