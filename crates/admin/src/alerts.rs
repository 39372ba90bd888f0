//! Alerts: the rules, and what was last posted about each.

mod posted;
mod rule;

pub use self::posted::Posting;
pub use self::rule::{Finding, Rule};
