//! The part of the hub's figures that one page shows.

use chrono::{DateTime, Utc};
use jobdeck_model::{JobId, QueueName, QueueOverview, StatusFilter};
use serde::{Deserialize, Serialize};

use super::{OverviewQuery, Paging};
use crate::concerns::Concern;
use crate::paths;

/// Which queues' figures a page needs. It follows from the page's address.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    NoQueue,
    Queue(QueueName),
    Overview(OverviewQuery),
}

impl Scope {
    /// `path` includes the base path.
    pub fn of(path: &str, query: &str) -> Self {
        match paths::steps(path)[..] {
            [] => Self::Overview(OverviewQuery::of(query)),
            ["queues", name, ..] => name.parse().map_or(Self::NoQueue, Self::Queue),
            _ => Self::NoQueue,
        }
    }
}

/// A page's figures, or those of them that have changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub(crate) store: Option<StoreStatus>,
    pub(crate) cards: Vec<QueueOverview>,
    /// The page's queue, if it has no card.
    pub(crate) missing: Option<QueueName>,
    pub(crate) listing: Option<Listing>,
    pub(crate) attention: Option<Attention>,
    pub(crate) totals: Option<Totals>,
    pub(crate) throughput: Option<Throughput>,
}

/// What every page shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoreStatus {
    pub(crate) url: String,
    /// Why the store cannot be reached.
    pub(crate) outage: Option<String>,
    pub(crate) running_operations: usize,
    /// Changes whenever an operation does that is running or has halted lately.
    pub(crate) operations_digest: u64,
}

/// The overview's table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    /// What it answers.
    pub(crate) query: OverviewQuery,
    pub(crate) queues: Vec<QueueName>,
    pub(crate) paging: Paging,
    /// Whether any queue has a card, whatever the filter.
    pub(crate) has_queues: bool,
    /// Queues that have no card yet, and how far their indexes are.
    pub(crate) preparing: Vec<(QueueName, Option<f64>)>,
}

/// What the overview says needs someone to look at it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attention {
    /// Operations, each with its queue and why it halted.
    pub(crate) halted: Vec<(JobId, QueueName, String)>,
    /// The worst first.
    pub(crate) concerns: Vec<(Concern, QueueName)>,
    pub(crate) left_out: usize,
}

/// Sums over all queues.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) queues: u64,
    pub(crate) jobs: Vec<(StatusFilter, u64)>,
    pub(crate) workers: u64,
    /// The attempts that ended in the last minute.
    pub(crate) per_minute: u64,
}

/// The attempts that ended in all queues, in the steps of [`Period::TenMinutes`](jobdeck_model::Period::TenMinutes).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Throughput {
    /// When the first step began.
    pub(crate) since: DateTime<Utc>,
    /// How many completed, and how many failed.
    pub(crate) steps: Vec<(u64, u64)>,
}
