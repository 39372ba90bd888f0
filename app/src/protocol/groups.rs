//! A queue's groups, as their page shows them.

use jobdeck_model::Group;
use serde::{Deserialize, Serialize};

/// Why a group may start no job now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Hold {
    Paused,
    Full,
    Limited,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GroupsReport {
    /// One page, the largest backlog first.
    pub(crate) groups: Vec<(Group, Option<Hold>)>,
    pub(crate) total: u64,
    pub(crate) next: Option<String>,
    /// How many jobs of one group may be active.
    pub(crate) slots: Option<u32>,
    /// The queue's limits, in words.
    pub(crate) rules: String,
    /// Says that Node's workers ignore groups, if any have been seen.
    pub(crate) warning: Option<String>,
}
