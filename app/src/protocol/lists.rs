//! Lists, a page at a time.

use jobdeck_model::{JobState, JobSummary, Page, Searched, Unreadable};
use serde::{Deserialize, Serialize};

/// A row of a list of jobs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedJob {
    pub state: JobState,
    /// The start of the payload. The feed has no payloads, so a row that came from it gets its preview a moment later.
    pub preview: Option<String>,
}

impl From<JobSummary> for ListedJob {
    fn from(job: JobSummary) -> Self {
        Self { state: super::without_links(job.state), preview: Some(job.preview) }
    }
}

/// What a [`Page`] has besides its jobs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ListExtras {
    pub unreadable: Vec<Unreadable>,
    pub next: Option<String>,
    pub searched: Option<Searched>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JobPage {
    pub jobs: Vec<ListedJob>,
    pub extras: ListExtras,
}

impl From<Page> for JobPage {
    fn from(Page { jobs, unreadable, next, searched, .. }: Page) -> Self {
        Self {
            jobs: jobs.into_iter().map(ListedJob::from).collect(),
            extras: ListExtras { unreadable, next, searched },
        }
    }
}

/// Which of a list's numbered pages is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Paging {
    /// The first is 1.
    pub(crate) page: usize,
    /// How many rows all the pages have.
    pub(crate) total: usize,
}

impl Paging {
    pub(crate) const ROWS: usize = 50;

    /// Cuts a page out of `all`. A number past the end gives the last page.
    pub fn cut<T>(all: Vec<T>, page: usize) -> (Vec<T>, Self) {
        let paging = Self { page: page.min(all.len().div_ceil(Self::ROWS)).max(1), total: all.len() };
        (all.into_iter().skip(paging.rows_before()).take(Self::ROWS).collect(), paging)
    }

    pub(crate) fn rows_before(self) -> usize {
        self.page.saturating_sub(1) * Self::ROWS
    }
}
