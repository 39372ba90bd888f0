//! What an edit changes, line by line.

use std::time::Duration;

use jobdeck_model::Job;
use similar::{ChangeTag, TextDiff};

use crate::job_settings::{SETTINGS, Setting};
use crate::protocol::DiffLine;
use crate::{job_settings, words};

const CONTEXT_LINES: usize = 2;
const MOST_LINES: usize = 400;
const LONGEST_LINE: usize = 2000;
/// Past this the difference is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

fn line(mark: char, text: &str) -> DiffLine {
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_LINE));
    DiffLine { mark, text: format!("{}{}", shown.trim_end(), if rest.is_empty() { "" } else { "…" }) }
}

pub(super) fn between(before: &Job, after: &Job) -> Vec<DiffLine> {
    let [old, new] = [before, after].map(|job| job_settings::of(job));
    let mut lines: Vec<DiffLine> = Vec::new();
    for Setting { key, label, .. } in
        SETTINGS.iter().filter(|setting| old.get(setting.key) != new.get(setting.key))
    {
        let values = [('-', old.get(key)), ('+', new.get(key))];
        lines.extend(values.into_iter().filter_map(|(mark, value)| {
            Some(line(mark, &format!("{label}: {}", job_settings::or_none(value?))))
        }));
    }

    let (old, new) = (before.payload.pretty() + "\n", after.payload.pretty() + "\n");
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
    for stretch in diff.grouped_ops(CONTEXT_LINES) {
        let start = stretch.first().map_or(0, |first| first.old_range().start);
        lines.push(line('…', &format!("Payload, line {}", start + 1)));
        for change in stretch.iter().flat_map(|step| diff.iter_changes(step)) {
            let mark = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            lines.push(line(mark, change.value()));
        }
    }
    if let Some(more @ 1..) = lines.len().checked_sub(MOST_LINES) {
        lines.truncate(MOST_LINES);
        lines.push(line('…', &format!("And {}", words::counted(more as u64, "more line"))));
    }
    lines
}
