//! Alerts: the rules, the failures that they tell of, and what was last posted about each.

mod failure;
mod posted;
mod rule;

pub use self::failure::{Failure, Verdict, given_up_since, judge_workflow};
pub use self::posted::{Subject, Turn, first_seen};
pub use self::rule::{Finding, Rule};
