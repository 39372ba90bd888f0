//! Sorts a log into attempts, and folds those that ended alike.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::protocol::{Line, LineKind, Outcome};

/// A shorter run of like attempts is shown one by one.
const FEWEST_FOLDED: usize = 3;

/// An attempt's lines, or those between two attempts. Never empty.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Section {
    pub(super) attempt: Option<u32>,
    pub(super) lines: Vec<Arc<Line>>,
}

impl Section {
    /// Identifies the section, and stays the same as the log grows.
    pub(super) fn key(&self) -> (Option<u32>, i64) {
        (self.attempt, self.lines.first().filter(|_| self.attempt.is_none()).map_or(0, |line| line.seq))
    }

    pub(super) fn started(&self) -> DateTime<Utc> {
        self.lines.first().map(|line| line.date).unwrap_or_default()
    }

    /// How the attempt ended, and the line that says so.
    pub(super) fn end(&self) -> Option<(Outcome, &Line)> {
        let last = self.lines.last().filter(|_| self.attempt.is_some())?;
        if let LineKind::End(outcome) = last.kind { Some((outcome, last)) } else { None }
    }

    fn ends_like(&self, other: &Self) -> bool {
        self.end().zip(other.end()).is_some_and(|((one, line), (other, other_line))| {
            one.is_failure() == other.is_failure() && line.text == other_line.text
        })
    }
}

impl Outcome {
    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::GaveUp)
    }

    /// The status whose colour it has, and its word.
    pub(super) fn look(outcome: Option<Self>, is_running: bool) -> (&'static str, &'static str) {
        match outcome {
            Some(Self::Completed) => ("completed", "Completed"),
            Some(Self::Failed) => ("failed", "Failed"),
            Some(Self::GaveUp) => ("terminated", "Gave up"),
            Some(Self::Cancelled) => ("cancelled", "Cancelled"),
            Some(Self::PassedBack) => ("ready", "Passed back"),
            None if is_running => ("active", "Running"),
            None => ("cancelled", "No outcome"),
        }
    }
}

pub(super) fn sections(lines: &[Arc<Line>]) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for line in lines {
        let attempt = if let LineKind::Start(number) = line.kind { Some(number) } else { None };
        match sections.last_mut().filter(|open| attempt.is_none() && open.end().is_none()) {
            Some(open) => {
                // Of a run of progress lines, the latest says it all.
                open.lines.pop_if(|last| last.kind == LineKind::Progress && line.kind == LineKind::Progress);
                open.lines.push(line.clone());
            }
            None => sections.push(Section { attempt, lines: vec![line.clone()] }),
        }
    }
    sections
}

/// Several sections are attempts that ended like the one that follows them, which stays unfolded.
pub(super) fn folded(sections: &[Section]) -> Vec<&[Section]> {
    let mut blocks: Vec<&[Section]> = Vec::new();
    for run in sections.chunk_by(Section::ends_like) {
        let (fold, shown) = run.split_at(if run.len() >= FEWEST_FOLDED { run.len() - 1 } else { 0 });
        blocks.extend(Some(fold).filter(|fold| !fold.is_empty()));
        blocks.extend(shown.chunks(1));
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_that_end_alike_fold_and_the_latest_stays_open() {
        let mut kinds = vec![(LineKind::Other, "added")];
        for (attempt, error) in (1..).zip(["a", "b", "b", "b", "b"]) {
            kinds.extend([(LineKind::Start(attempt), ""), (LineKind::End(Outcome::Failed), error)]);
        }
        kinds.extend([(LineKind::Other, "retried"), (LineKind::Start(6), "")]);
        kinds.extend([(LineKind::Progress, "10"), (LineKind::Progress, "20")]);
        let line = |(seq, (kind, text)): (i64, (LineKind, &str))| {
            Arc::new(Line {
                signature: None,
                seq,
                date: Default::default(),
                level: Default::default(),
                kind,
                text: text.into(),
                due: (None, None),
                detail: None,
            })
        };
        let sections = sections(&(0..).zip(kinds).map(line).collect::<Vec<_>>());
        let attempts =
            |block: &&[Section]| block.iter().map(|section| section.attempt.unwrap_or(0)).collect();
        let blocks: Vec<Vec<u32>> = folded(&sections).iter().map(attempts).collect();
        assert_eq!(blocks, [vec![0], vec![1], vec![2, 3, 4], vec![5], vec![0], vec![6]]);
        assert_eq!(sections[7].lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>(), ["", "20"]);
    }
}
