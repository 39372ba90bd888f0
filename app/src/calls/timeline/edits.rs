//! Says what an edit changed, from what to what.

use std::collections::BTreeMap;
use std::time::Duration;

use jobdeck::{JobState, LogEntry, Priority};
use serde_json::{Value, json};

use crate::protocol::Line;
use crate::words;

/// A setting's name in JSON, its label, and how to word a value of it.
type Setting = (&'static str, &'static str, fn(&Value) -> Option<String>);

const SETTINGS: [Setting; 8] = [
    ("name", "name", |name| Some(format!("“{}”", name.as_str()?))),
    ("priority", "priority", |priority| Some(text(priority)?.parse::<Priority>().ok()?.to_string())),
    ("timeout", "timeout", duration),
    ("retryMax", "retries", text),
    ("retryDelay", "retry delay", duration),
    ("backoff", "back-off", text),
    ("repeat", "repeat", text),
    ("repeatDelay", "repeat delay", duration),
];

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn duration(ms: &Value) -> Option<String> {
    Some(words::exact_duration(Duration::from_millis(ms.as_u64()?)))
}

/// A job's settings in words, as far as they are known at some point of its log.
pub(super) struct Settings(BTreeMap<&'static str, String>);

impl Settings {
    pub(super) fn of(job: &JobState) -> Self {
        Self::in_json(&json!(job))
    }

    fn in_json(fields: &Value) -> Self {
        Self(SETTINGS.iter().filter_map(|(key, _, word)| Some((*key, word(&fields[key])?))).collect())
    }

    /// Goes back to before the edit that `entry` records, and returns its line unless that would say nothing.
    pub(super) fn undo(&mut self, entry: &LogEntry, previous: Option<&LogEntry>, line: Line) -> Option<Line> {
        let mut old: Value = entry.data.as_ref().and_then(|data| data.to().ok()).unwrap_or_default();
        // Node stores the whole old job, with the payload's keys among its own. A masked one may be its name.
        let is_by_node = old.get("id").is_some();
        if is_by_node {
            old["name"] = Value::Null;
        }
        // Old values that are too large for the log, as only a payload can make them, are stored as the start of their text.
        let has_payload = old.is_string() || old.get("payload").is_some();
        if old.is_string() {
            self.0.clear();
        }
        let mut changes: Vec<String> = self.go_back_to(Self::in_json(&old));
        changes.extend(has_payload.then(|| "payload".to_owned()));

        // Passing a job back always edits it, and its old due time is then only the end of the lease.
        let is_pass_back =
            previous.is_some_and(|previous| previous.is_pass_back() && previous.queue_id == entry.queue_id);
        let due = match is_pass_back {
            true => (None, entry.date_enable.filter(|due| *due > entry.date)),
            false if is_by_node => (None, None),
            false => (old["dateEnable"].as_str().and_then(|date| date.parse().ok()), entry.date_enable),
        };
        let text = match (changes.is_empty(), due != (None, None)) {
            (true, false) if is_pass_back && !is_by_node => return None,
            (true, false) => return Some(Line { text: "Edited".to_owned(), ..line }),
            (true, true) => "Rescheduled".to_owned(),
            (false, is_moved) => {
                format!("Edited {}{}", changes.join("; "), if is_moved { "; due time" } else { "" })
            }
        };
        let detail = line.detail.filter(|_| has_payload || is_by_node).map(|old| format!("Before: {old}"));
        Some(Line { text, due, detail, ..line })
    }

    /// Words each setting that differs in `old`.
    fn go_back_to(&mut self, mut old: Self) -> Vec<String> {
        let change = |(key, label, _): &Setting| {
            let from = old.0.remove(key)?;
            match self.0.insert(key, from.clone()) {
                Some(to) => (to != from).then(|| format!("{label} from {from} to {to}")),
                None => Some(format!("{label} from {from}")),
            }
        };
        SETTINGS.iter().filter_map(change).collect()
    }
}
