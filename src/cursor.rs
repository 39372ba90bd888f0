//! Where a page of a list ends.

use std::fmt;
use std::str::FromStr;

use jobdeck_model::text::quoted;
use jobdeck_model::{Error, JobId, Result};
use jobdeck_store::{Position, Span};

/// Where a page ends. A search may go through several lists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cursor {
    pub(crate) list: usize,
    pub(crate) after: Option<Position>,
    pub(crate) jobs_read: u64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { key, tie } = self.after.clone().unwrap_or_default();
        write!(f, "{key}_{tie}_{}_{}", self.list, self.jobs_read)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let [key, tie, list, jobs_read] = text.split('_').collect::<Vec<&str>>()[..] else { return None };
            let key = key.parse().ok().filter(|key| (-Span::FAR..=Span::FAR).contains(key))?;
            let is_tie = tie.parse::<i128>().is_ok() || tie.parse::<JobId>().is_ok();
            let after = Some(is_tie.then(|| Position { key, tie: tie.to_owned() })?);
            Some(Self {
                list: list.parse::<u8>().ok()?.into(),
                after,
                jobs_read: jobs_read.parse::<u32>().ok()?.into(),
            })
        };
        read().ok_or_else(|| bad_cursor(text))
    }
}

/// The error for any list's cursor that cannot be read.
pub fn bad_cursor(text: &str) -> Error {
    Error::invalid(format!("{} is not from an earlier page", quoted(text))).within("cursor")
}
