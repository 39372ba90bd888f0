//! The `<`, `>` and `=` of a search term.

use std::cmp::Ordering;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Comparison {
    pub(super) order: Ordering,
    pub(super) or_equal: bool,
}

impl Comparison {
    pub(super) fn holds(self, actual: Ordering) -> bool {
        actual == self.order || (self.or_equal && actual.is_eq())
    }
}
