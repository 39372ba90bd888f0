//! What a handler has reported and the store does not have yet.
//!
//! A handler never waits for the store, or the store's delay would count against its timeout. Memory is bounded in
//! another way: once the unwritten lines alone overflow the log, the oldest could never be kept, so they are only
//! counted.

use jobdeck_model::{LogLine, Report, Time, log_entry, log_limit};

#[derive(Debug, Default)]
pub(super) struct ReportBuffer {
    pub(super) report: Report,
    /// The weight of the report's lines. It is a lower bound, since each line takes more once it is stored.
    bytes: usize,
}

impl ReportBuffer {
    /// With no `log_limit`, every line is kept.
    pub(super) fn push(&mut self, date: Time, line: LogLine, log_limit: Option<usize>) {
        self.bytes += log_entry::weight(&line);
        self.report.lines.push_back((date, line));
        while let (Some(limit), Some((_, oldest))) = (log_limit, self.report.lines.front())
            && !log_limit::fits(self.report.lines.len() - 1, self.bytes - log_entry::weight(oldest), limit)
        {
            self.bytes -= log_entry::weight(oldest);
            self.report.lines.pop_front();
            self.report.skipped_lines += 1;
        }
    }
}
