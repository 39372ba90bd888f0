//! The HTTP API's requests and query parameters, other than those that live beside the types that they make.

use std::time::Duration;

use serde_json::value::RawValue;

use crate::input::Fields;
use crate::request::{Request, request, request_fields};
use crate::text::quoted;
use crate::{
    Error, JobId, Json, Level, Period, Result, RoutedJob, StatusFilter, Time, WorkflowState, input, json,
};

request! {
    /// The body of an action that takes nothing else.
    pub struct WithReason {
        /// Why. It goes in the audit trail.
        "reason" like "The provider is down" => pub reason: Option<String>,
    }

    pub struct RetryRequest {
        /// When it is due, with a time zone. The default is now.
        "dateEnable" like "2030-01-31T09:00:00Z" => pub date_enable: Option<Time>,
        /// False starts the job afresh, without its checkpoint.
        "keepCheckpoint" like true => pub keep_checkpoint: Option<bool>,
        ..pub why: WithReason,
    }

    pub struct DelayRequest {
        /// How long from now it is due: milliseconds, or text such as `90s`.
        "delay" like "90s" => pub delay: Option<Duration>,
        /// When it is due, with a time zone.
        "dateEnable" like "2030-01-31T09:00:00Z" => pub date_enable: Option<Time>,
        ..pub why: WithReason,
    }

    pub struct PauseRequest {
        /// After this long it resumes by itself.
        "for" like "30m" => pub length: Option<Duration>,
        ..pub why: WithReason,
    }

    pub struct DropQuery {
        /// True drops the queue even if it has unfinished jobs.
        "force" => pub force: Option<bool>,
    }

    pub struct ConcurrencyRequest {
        /// Jobs at once for each worker. Without it, each has its own.
        "concurrency" like 8 => pub concurrency: Option<u32>,
    }

    pub struct FilterQuery {
        /// A status, or ready, scheduled or all.
        "status" like "terminated" => pub status: Option<StatusFilter>,
        /// As in the dashboard's search box.
        "search" like "error:timeout" => pub search: Option<String>,
    }

    pub struct PageQuery {
        /// The most to list.
        "limit" like 50 => pub limit: Option<u32>,
        /// The `next` of the page before.
        "cursor" => pub cursor: Option<String>,
    }

    pub struct JobsQuery {
        ..pub filter: FilterQuery,
        ..pub page: PageQuery,
    }

    pub struct WaitQuery {
        /// How long to wait for it to finish, up to 5 minutes.
        "wait" like "30s" => pub wait: Option<Duration>,
    }

    pub struct WorkflowQuery {
        /// The `next` of the page before.
        "cursor" => pub cursor: Option<String>,
        ..pub end: WaitQuery,
    }

    pub struct NamesQuery {
        /// A part of a name.
        "search" => pub search: Option<String>,
        /// The `next` of the page before.
        "cursor" => pub cursor: Option<String>,
    }

    pub struct WorkflowsQuery {
        /// Only the workflows that stand like this.
        "state" => pub state: Option<WorkflowState>,
        ..pub names: NamesQuery,
    }

    pub struct AuditQuery {
        /// Words that an entry must mention.
        "search" like "error:timeout" => pub search: Option<String>,
        ..pub page: PageQuery,
    }

    pub struct HistoryQuery {
        /// How far back: 10m, 1h, 1d or 1w.
        "period" => pub period: Option<Period>,
    }

    pub struct ClaimRequest {
        /// A name that no other worker of the queue has.
        "worker" like "mailer-1" => pub worker: String,
        /// The most jobs to take, up to 1,000.
        "count" like 1 => pub count: Option<u32>,
        /// How long to wait for a job, up to 5 minutes.
        "wait" like "30s" => pub wait: Option<Duration>,
    }

    /// Also the start of every other report by a remote worker.
    pub struct HeartbeatReport {
        /// The token that the claim gave.
        "attempt" like "19b5c2f1a40-1" => pub attempt: String,
    }

    pub struct ProgressReport {
        /// From 0 to 100.
        "progress" like 42 => pub progress: Percent,
        ..pub of: HeartbeatReport,
    }

    pub struct LogReport {
        /// Up to 16 KiB.
        "message" like "Sent" => pub message: String,
        /// How serious the entry is.
        "type" like "information" => pub level: Option<Level>,
        /// Any JSON value.
        "data" => pub data: Option<Json>,
        ..pub of: HeartbeatReport,
    }

    pub struct CompleteReport {
        /// Any JSON value.
        "result" => pub result: Option<Json>,
        /// Jobs to add, which run only if this completion is recorded.
        "add" => pub add: Option<Vec<RoutedJob>>,
        ..pub of: HeartbeatReport,
    }

    pub struct FailReport {
        /// Why the attempt failed.
        "error" like "The server is down" => pub error: Option<String>,
        /// A trace, to unfold below the error.
        "stack" like "" => pub stack: Option<String>,
        /// Replaces the wait before the next retry.
        "retryAfter" like "30s" => pub retry_after: Option<Duration>,
        ..pub of: HeartbeatReport,
    }

    pub struct GiveUpReport {
        /// Why the job gives up.
        "error" like "There is no such user" => pub error: Option<String>,
        /// A trace, to unfold below the error.
        "stack" like "" => pub stack: Option<String>,
        ..pub of: HeartbeatReport,
    }

    pub struct SnoozeReport {
        /// How long from now the job is due again.
        "delay" like "30s" => pub delay: Duration,
        ..pub of: HeartbeatReport,
    }

    pub struct CheckpointReport {
        /// Any JSON value, of up to 64 KiB.
        "checkpoint" like {"row": 5000} => pub checkpoint: Json,
        ..pub of: HeartbeatReport,
    }

    /// What an item of a batch has besides the fields of its report.
    pub struct BatchedReport {
        /// The job's id.
        "id" like "6f869711-ffe3-47ef-a289-98f0385964e2" => pub id: JobId,
        /// The last word of a single report's route. That route's other fields go beside it.
        "report" like "heartbeat" => pub report: String,
        ..pub of: HeartbeatReport,
    }
}

impl BatchedReport {
    /// Splits a batch into its items, which are read one by one so that a bad one does not refuse the rest.
    pub fn items(text: &str) -> Result<Vec<&RawValue>> {
        let items: Vec<&RawValue> = serde_json::from_str(json::without_bom(text)).map_err(|error| {
            if error.is_data() { Error::invalid("expected a JSON array") } else { json::malformed(&error) }
        })?;
        input::check_job_count(items.len()).map(|()| items)
    }

    /// Reads which job and which kind of report an item is about.
    pub fn of_item(item: &RawValue) -> Result<Self> {
        Self::from_fields(&Fields::any(item.get())?)
    }

    /// Reads an item as a report of the kind `R`.
    pub fn read_as<R: Request>(item: &RawValue) -> Result<R> {
        R::from_fields(&Fields::parse(item.get(), &[&["id", "report"][..], &R::keys()].concat())?)
    }
}

pub struct Percent(pub f64);

request_fields! {
    Period: String = str::parse;
    WorkflowState: WorkflowState = str::parse;
    Percent: f64 = percent;
    Level: Level = level;
}

fn percent(text: &str) -> Result<Percent> {
    let number =
        text.trim().trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number
        .map(Percent)
        .ok_or_else(|| Error::invalid(format!("{} is not a number from 0 to 100", quoted(text))))
}

fn level(text: &str) -> Result<Level> {
    Ok(match input::choice(text, &["information", "info", "warning", "warn", "error"])? {
        "error" => Level::Error,
        "warning" | "warn" => Level::Warning,
        _ => Level::Information,
    })
}
