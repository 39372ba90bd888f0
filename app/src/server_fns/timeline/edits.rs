//! Says what an edit changed, from what to what.

use std::collections::BTreeMap;

use jobdeck_model::{JobState, LogEntry};
use serde_json::Value;

use crate::job_settings::{self, SETTINGS, Setting};
use crate::protocol::Line;

/// A job's settings in words, as far as they are known at some point of its log.
pub(super) struct Settings(BTreeMap<&'static str, String>);

impl Settings {
    pub(super) fn of(job: &JobState) -> Self {
        Self(job_settings::of(job))
    }

    /// Goes back to before the edit that `entry` records, and returns its line unless that would say nothing.
    pub(super) fn undo(&mut self, entry: &LogEntry, previous: Option<&LogEntry>, line: Line) -> Option<Line> {
        let mut old: Value = entry.data.as_ref().and_then(|data| data.to().ok()).unwrap_or_default();
        // A whole old job has the payload's keys among its own, so its name may have been masked as one of those.
        let is_whole_job = jobdeck_model::log_format::holds_whole_job(&old);
        if is_whole_job {
            old["name"] = Value::Null;
        }
        // Old values that are too large for the log, as only a payload can make them, are stored as the start of their text.
        let has_payload = old.is_string() || old.get("payload").is_some();
        if old.is_string() {
            self.0.clear();
        }
        let mut changes: Vec<String> = self.go_back_to(Self(job_settings::in_words(&old)));
        changes.extend(has_payload.then(|| "payload".to_owned()));

        // Passing a job back always edits it, and its old due time is then only the end of the lease.
        let is_pass_back =
            previous.is_some_and(|previous| previous.is_pass_back() && previous.queue_id == entry.queue_id);
        let due = match is_pass_back {
            true => (None, entry.date_enable.filter(|due| *due > entry.date)),
            false if is_whole_job => (None, None),
            false => (old["dateEnable"].as_str().and_then(|date| date.parse().ok()), entry.date_enable),
        };
        let text = match (changes.is_empty(), due != (None, None)) {
            (true, false) if is_pass_back && !is_whole_job => return None,
            (true, false) => return Some(Line { text: "Edited".to_owned(), ..line }),
            (true, true) => "Rescheduled".to_owned(),
            (false, is_moved) => {
                format!("Edited {}{}", changes.join("; "), if is_moved { "; due time" } else { "" })
            }
        };
        let detail = line.detail.filter(|_| has_payload || is_whole_job).map(|old| format!("Before: {old}"));
        Some(Line { text, due, detail, ..line })
    }

    /// Words each setting that differs in `old`.
    fn go_back_to(&mut self, mut old: Self) -> Vec<String> {
        let change = |Setting { key, label, .. }: &Setting| {
            let shown = |value: &str| {
                if *key == "name" {
                    format!("“{value}”")
                } else {
                    job_settings::or_none(value).to_owned()
                }
            };
            let from = old.0.remove(key)?;
            let change = format!("{} from {}", label.to_lowercase(), shown(&from));
            match self.0.insert(key, from.clone()) {
                Some(to) => (to != from).then(|| format!("{change} to {}", shown(&to))),
                None => Some(change),
            }
        };
        SETTINGS.iter().filter_map(change).collect()
    }
}
