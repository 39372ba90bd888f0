//! Reads a command's pipe as a terminal would show it: a carriage return starts the line again.

use std::time::Duration;

use jobdeck::limits;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

/// A result of the largest size, with room for white space and escapes. The rest of a longer line is skipped.
const LONGEST_LINE: usize = 3 * limits::JSON_BYTES;
/// A line that is being redrawn, such as a progress bar, is shown this often.
const SHOW_REDRAWN_EVERY: Duration = Duration::from_secs(1);
/// A process that could not be found can hold the pipe open, and write to it, after the command has gone.
/// From then on, there is this much waiting and this much to read: more than a pipe holds.
const LAST_WAITS: Duration = Duration::from_millis(200);
const LAST_BYTES: usize = 2 * 1024 * 1024;

pub enum Printed {
    Line(String),
    /// How a line looks for now. It will come again as a `Line`.
    Redrawn(String),
}

/// The line that the cursor is on.
#[derive(Default)]
struct Row {
    text: Vec<u8>,
    /// The last text that a carriage return ended. It shows until something is written over it.
    beneath: Vec<u8>,
    /// A directive ends at a carriage return, so the line feed after it ends nothing.
    after_directive: bool,
}

impl Row {
    /// `piece` has a carriage return or line feed only as its last byte. Returns the line that it ends.
    fn push(&mut self, piece: &[u8]) -> Option<String> {
        let end = piece.last().copied().filter(|byte| is_end(*byte));
        let text = &piece[..piece.len() - usize::from(end.is_some())];
        self.text.extend(&text[..text.len().min(LONGEST_LINE - self.text.len())]);
        let is_spent = std::mem::take(&mut self.after_directive) && self.text.is_empty();
        match end? {
            b'\n' => (!is_spent).then(|| self.take()),
            _ if self.text.starts_with(b"::") => {
                let directive = self.take();
                self.after_directive = true;
                Some(directive)
            }
            _ => {
                if !self.text.is_empty() {
                    self.beneath = std::mem::take(&mut self.text);
                }
                None
            }
        }
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(if self.text.is_empty() { &self.beneath } else { &self.text }).into_owned()
    }

    fn take(&mut self) -> String {
        std::mem::take(self).shown()
    }
}

fn is_end(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

pub struct Lines<'a, R> {
    pipe: BufReader<R>,
    /// Cancelled once the command has gone.
    gone: &'a CancellationToken,
    row: Row,
    show_redrawn_at: Option<Instant>,
    waiting_left: Duration,
    bytes_left: usize,
}

impl<'a, R: AsyncRead + Unpin> Lines<'a, R> {
    pub fn new(pipe: R, gone: &'a CancellationToken) -> Self {
        let (pipe, row) = (BufReader::new(pipe), Row::default());
        Self { pipe, gone, row, show_redrawn_at: None, waiting_left: LAST_WAITS, bytes_left: LAST_BYTES }
    }

    pub async fn next(&mut self) -> Option<Printed> {
        while self.bytes_left > 0 {
            let read = self.pipe.buffer();
            if read.is_empty() {
                if self.show_redrawn_at.take_if(|at| *at <= Instant::now()).is_some() {
                    return Some(Printed::Redrawn(self.row.shown()));
                }
                self.read_more().await;
                continue;
            }
            let length = read.iter().position(|byte| is_end(*byte)).map_or(read.len(), |at| at + 1);
            let line = self.row.push(&read[..length]);
            self.pipe.consume(length);
            if let Some(line) = line {
                self.show_redrawn_at = None;
                return Some(Printed::Line(line));
            }
            if !self.row.beneath.is_empty() {
                self.show_redrawn_at.get_or_insert_with(|| Instant::now() + SHOW_REDRAWN_EVERY);
            }
        }
        Some(self.row.take()).filter(|last| !last.is_empty()).map(Printed::Line)
    }

    /// Also returns when a redrawn line is to be shown. At the end of the output it leaves no `bytes_left`.
    async fn read_more(&mut self) {
        let mut waiting_since: Option<Instant> = None;
        let give_up = async {
            self.gone.cancelled().await;
            waiting_since = Some(Instant::now());
            sleep(self.waiting_left).await;
        };
        let show_at = self.show_redrawn_at;
        let bytes = tokio::select! {
            biased;
            // A pseudo-terminal ends with an error.
            read = self.pipe.fill_buf() => read.map_or(0, <[u8]>::len),
            () = give_up => 0,
            () = sleep_until(show_at.unwrap_or_else(Instant::now)), if show_at.is_some() => return,
        };
        if bytes == 0 {
            self.bytes_left = 0;
        } else if self.gone.is_cancelled() {
            let waited = waiting_since.map_or(Duration::ZERO, |since| since.elapsed());
            self.waiting_left = self.waiting_left.saturating_sub(waited);
            self.bytes_left = self.bytes_left.saturating_sub(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lines_are_what_a_terminal_would_end_up_showing_however_they_are_split() {
        let printed = b"one\r\n\n10%\r50%\r\r100%\r\n\r 1/9\rError: x\n::progress 5\r::progress 6\r\nlast\r";
        for split in 0..printed.len() {
            let (gone, (start, rest)) = (CancellationToken::new(), printed.split_at(split));
            let mut pipe = Lines::new(tokio::io::AsyncReadExt::chain(start, rest), &gone);
            let mut lines = Vec::new();
            while let Some(printed) = pipe.next().await {
                lines.extend(if let Printed::Line(line) = printed { Some(line) } else { None });
            }
            assert_eq!(lines, ["one", "", "100%", "Error: x", "::progress 5", "::progress 6", "last"]);
        }
    }
}
