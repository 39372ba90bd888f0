//! One action on many jobs.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::api::{DelayRequest, FilterQuery};
use crate::request::{Request, request, request_fields};
use crate::text::quoted;
use crate::{Error, JobId, Priority, QueueName, Result, Start, Status, StatusFilter, input, text};

/// What an operation does to each job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum BulkAction {
    /// Makes it wait again, with all its retries.
    Retry,
    /// Cancels it.
    Cancel,
    /// Moves its start.
    Delay,
    /// Changes its priority.
    Priority,
    /// Deletes it.
    Delete,
}

impl BulkAction {
    /// Every action.
    pub const ALL: [Self; 5] = [Self::Retry, Self::Cancel, Self::Delay, Self::Priority, Self::Delete];

    /// Whether the action can be applied to a job in this status.
    pub fn applies_to(self, status: Status) -> bool {
        match self {
            Self::Retry => status.can_retry(),
            Self::Cancel => status.can_cancel(),
            Self::Delay => status.can_delay(),
            Self::Priority => status.can_edit(),
            Self::Delete => true,
        }
    }
}

impl fmt::Display for BulkAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["retry", "cancel", "delay", "priority", "delete"][*self as usize])
    }
}

impl FromStr for BulkAction {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace("remove", "delete");
        Self::ALL.into_iter().find(|action| action.to_string() == name).ok_or_else(|| {
            Error::invalid(format!(
                "{} is no action; use retry, cancel, delay, priority or delete",
                quoted(text)
            ))
        })
    }
}

/// Which jobs an operation is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// The action to apply to the jobs.
    pub action: BulkAction,
    /// The list to choose the jobs from.
    pub filter: StatusFilter,
    /// The search that the jobs must match.
    pub search: String,
    /// The ids of the jobs, given instead of a list and a search.
    pub ids: Option<Vec<JobId>>,
    /// The most jobs to choose. Only those that the action applies to count towards it.
    pub limit: Option<u64>,
}

request! {
    /// The body that starts an operation.
    pub struct OperationRequest {
        /// What to do to each job.
        "action" like "retry" => action: BulkAction,
        /// These jobs, instead of a search.
        "ids" => ids: Option<Vec<JobId>>,
        /// The most jobs to choose.
        "limit" like 50 => limit: Option<NonZeroU32>,
        ..filter: FilterQuery,
        ..terms: TermsRequest,
    }

    /// The body that carries an operation on.
    pub struct TermsRequest {
        /// The most jobs to act on in a second.
        "perSecond" => per_second: Option<PerSecond>,
        /// Stop after this many jobs, to see how they end.
        "tryFirst" like 10 => try_first: Option<NonZeroU32>,
        /// Whether a retry halts when most of its jobs fail again.
        "haltOnFailures" => halt_on_failures: Option<bool>,
        /// For the action `retry`: false starts the jobs afresh, without their checkpoints.
        "keepCheckpoint" => keep_checkpoint: Option<bool>,
        /// For the action `priority`: the new one.
        "priority" like "high" => priority: Option<Priority>,
        ..due: DelayRequest,
    }
}

pub struct PerSecond(f64);

request_fields! {
    BulkAction: BulkAction = str::parse;
    PerSecond: f64 = |text| Terms::rate(text).map(PerSecond);
    NonZeroU32: u32 = |text| NonZeroU32::new(input::count(text)?).ok_or_else(|| Error::invalid("must be at least 1"));
}

impl Selection {
    /// Reads an [`OperationRequest`], which has the terms too.
    pub fn from_request(text: &str, now: DateTime<Utc>) -> Result<(Self, Terms)> {
        let OperationRequest { action, ids, limit, filter, terms } = OperationRequest::read(text)?;
        let (search, filter) = (filter.search.unwrap_or_default(), filter.status.unwrap_or_default());
        let terms = Terms::of(terms, now)?;
        terms.check(action)?;
        Ok((Self { action, filter, search, ids, limit: limit.map(|limit| limit.get().into()) }, terms))
    }
}

/// How an operation is carried out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// The most jobs in a second.
    pub per_second: Option<f64>,
    /// It stops after this many, and can then be resumed.
    pub try_first: Option<u64>,
    /// Whether a retry halts when most of its jobs fail again. It does unless this is false.
    pub halt_on_failures: Option<bool>,
    /// Whether retried jobs keep their checkpoints. They do unless this is false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_checkpoint: Option<bool>,
    /// Why. It goes in each job's log.
    pub reason: Option<String>,
    /// For `priority`: the new one.
    pub priority: Option<Priority>,
    /// For `delay`, and optionally for `retry`: when the jobs are due.
    pub date_enable: Option<DateTime<Utc>>,
}

impl Terms {
    /// Reads a [`TermsRequest`].
    pub fn from_request(text: &str, now: DateTime<Utc>) -> Result<Self> {
        Self::of(TermsRequest::read(text)?, now)
    }

    fn of(request: TermsRequest, now: DateTime<Utc>) -> Result<Self> {
        let DelayRequest { delay, date_enable, why } = request.due;
        Ok(Self {
            per_second: request.per_second.map(|PerSecond(rate)| rate),
            try_first: request.try_first.map(|jobs| jobs.get().into()),
            halt_on_failures: request.halt_on_failures,
            keep_checkpoint: request.keep_checkpoint,
            reason: text::reason(why.reason.as_deref()),
            priority: request.priority,
            date_enable: Start::either(delay, date_enable)?.map(|start| start.resolve(now)),
        })
    }

    /// Reads jobs per second.
    pub fn rate(text: &str) -> Result<f64> {
        let rate = text.trim().trim_end_matches("/s").trim().parse().ok();
        (rate.filter(|rate| (0.001..=1e9).contains(rate))).ok_or_else(|| {
            Error::invalid(format!("{} is not a number of jobs per second, from 0.001 up", quoted(text)))
        })
    }

    pub fn pause_after(&self, jobs: usize) -> Duration {
        self.per_second.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(jobs as f64 / rate))
    }

    /// Refuses terms that lack a value which the action needs, or have one that it would ignore. An ignored `priority`
    /// may have been meant as a filter, and the action would then reach more jobs than intended.
    pub fn check(&self, action: BulkAction) -> Result<()> {
        let (field, cause) = match (action, self.priority, self.date_enable) {
            (BulkAction::Priority, None, _) => ("priority", "is required".to_owned()),
            (BulkAction::Delay, _, None) => ("delay", "give delay or dateEnable".to_owned()),
            (_, Some(_), _) if action != BulkAction::Priority => (
                "priority",
                format!("is not for {action}; to choose jobs by it, put priority: in the search"),
            ),
            (BulkAction::Cancel | BulkAction::Priority | BulkAction::Delete, _, Some(_)) => {
                ("delay", format!("is not for {action}"))
            }
            _ if self.keep_checkpoint.is_some() && action != BulkAction::Retry => {
                ("keepCheckpoint", format!("is not for {action}"))
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(cause).within(field))
    }
}

/// How an operation stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum OperationState {
    /// Its jobs are chosen and counted, and it waits to be confirmed.
    Prepared,
    /// It is under way.
    Running,
    /// Every job is done or skipped.
    Finished,
    /// Someone stopped it, or it has tried its first jobs.
    Stopped,
    /// It stopped itself.
    Halted,
}

/// One action on many jobs, which were chosen when it was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// A UUID.
    pub id: JobId,
    /// The jobs' queue.
    pub queue: QueueName,
    /// What it does.
    pub action: BulkAction,
    /// The list that the jobs were chosen from, unless that was by id.
    pub status: Option<String>,
    /// What they matched.
    pub search: String,
    /// The user or token that last started it.
    pub by: Option<String>,
    /// How it stands.
    pub state: OperationState,
    /// Why it stopped or halted, or waits.
    pub cause: Option<String>,
    /// The jobs that were chosen.
    pub total: u64,
    /// Those that it has changed.
    pub done: u64,
    /// Those that it left alone, because they were gone, had moved on, or were in a status that forbids the action.
    pub skipped: u64,
    /// The statuses of the jobs that the action applied to when they were chosen.
    pub by_status: Vec<(Status, u64)>,
    /// Of the jobs that it retried, those that then succeeded.
    pub succeeded: u64,
    /// Those that failed again.
    pub failed_again: u64,
    /// Those whose outcome is still to come. A job that is cancelled, put off or removed first has none.
    #[serde(default)]
    pub pending: u64,
    /// The first ten jobs that it changed since it was last started.
    pub first_jobs: Vec<JobId>,
    /// How it is carried out.
    #[serde(flatten)]
    pub terms: Terms,
    /// When its jobs were chosen.
    pub date_created: DateTime<Utc>,
    /// When it last ceased to run.
    pub date_finished: Option<DateTime<Utc>>,
}

impl Operation {
    /// How many jobs the operation has yet to reach.
    pub fn left(&self) -> u64 {
        self.total.saturating_sub(self.done + self.skipped)
    }
}
