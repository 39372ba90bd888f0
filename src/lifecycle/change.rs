use std::sync::Arc;
use std::time::Duration;

use crate::model::audit::Actor;
use crate::model::time::Time;
use crate::{JobId, JobState, Json, LogEntry, LogLine, Priority, Repeat, RetryBackoff, Status};

/// Who makes a change, and when by the store's clock.
#[derive(Debug, Clone)]
pub(crate) struct Stamp {
    pub(crate) writer: Arc<str>,
    pub(crate) now: Time,
    pub(crate) actor: Option<Arc<Actor>>,
}

impl Stamp {
    pub(crate) fn new(writer: impl Into<Arc<str>>, now: Time) -> Self {
        Self { writer: writer.into(), now, actor: None }
    }

    /// A log entry that shows `job` as it is.
    pub(super) fn entry(&self, job: &JobState, message: &str) -> LogEntry {
        LogEntry {
            date: self.now,
            queue_id: self.writer.clone(),
            message: Some(message.to_owned()),
            status: Some(job.status),
            retry_count: job.retry_count,
            process_count: Some(job.process_count),
            by: self.actor.as_ref().and_then(|actor| actor.name.clone()),
            reason: self.actor.as_ref().and_then(|actor| actor.reason.clone()),
            ..LogEntry::default()
        }
    }

    pub(super) fn manual_entry(&self, job: &JobState, line: LogLine) -> LogEntry {
        LogEntry { level: line.level, data: line.data, ..self.entry(job, &line.message) }
    }
}

/// One atomic write to one job.
#[derive(Debug, Clone)]
pub(crate) struct Change {
    pub(crate) id: JobId,
    pub(crate) guard: Guard,
    pub(crate) writer: Arc<str>,
    pub(crate) effect: Effect,
    /// Entries that count as logged and dropped before the effect's own, which then overflow the log by themselves.
    pub(crate) skipped_lines: u64,
}

#[derive(Debug, Clone)]
pub(crate) enum Effect {
    Update { set: Vec<Field>, log: Vec<LogEntry> },
    Remove,
}

impl Change {
    pub(super) fn update(
        job: &JobState,
        guard: Guard,
        stamp: &Stamp,
        set: Vec<Field>,
        log: Vec<LogEntry>,
    ) -> Self {
        Self {
            id: job.id,
            guard,
            writer: stamp.writer.clone(),
            effect: Effect::Update { set, log },
            skipped_lines: 0,
        }
    }

    /// The bytes of its text and JSON, which are all that can make it large.
    pub(crate) fn weight(&self) -> usize {
        let Effect::Update { set, log } = &self.effect else { return 0 };
        let values = set.iter().filter_map(|field| match field {
            Field::Payload { new: json, .. } | Field::ResultBeside(Some(json)) => Some(json),
            _ => None,
        });
        let json = values.chain(log.iter().flat_map(|entry| &entry.data)).map(|json| json.as_str().len());
        let text = log.iter().flat_map(|entry| [&entry.message, &entry.error_message, &entry.error_stack]);
        json.chain(text.flatten().map(String::len)).sum()
    }

    pub(crate) fn finishes_job(&self) -> bool {
        let Effect::Update { set, .. } = &self.effect else { return true };
        set.iter().any(|field| matches!(field, Field::Status(status) if status.is_finished()))
    }

    /// `job` as the change leaves it. `None` if it removes the job.
    pub(crate) fn applied_to(&self, job: &JobState) -> Option<JobState> {
        let Effect::Update { set, log } = &self.effect else { return None };
        let mut after = with_fields(job, set);
        after.queue_id = self.writer.clone();
        after.revision += self.skipped_lines + log.len() as u64;
        for entry in log {
            entry.note_error(&mut after.error);
        }
        Some(after)
    }
}

/// The condition under which a change still applies. The store checks it inside the write.
///
/// The first three fields name an attempt, even across a removal and a new job with the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Guard {
    pub(crate) status: Status,
    pub(crate) process_count: u32,
    pub(crate) date_started: Option<Time>,
    pub(crate) date_enable: Option<Time>,
    pub(crate) revision: Option<u64>,
}

impl Guard {
    /// The job is at the same point of the same attempt. Progress and log entries make no difference.
    pub(crate) fn same_attempt(job: &JobState) -> Self {
        Self {
            status: job.status,
            process_count: job.process_count,
            date_started: job.date_started,
            date_enable: None,
            revision: None,
        }
    }

    /// Nothing has happened to the job since it was read.
    pub(super) fn untouched(job: &JobState) -> Self {
        Self { date_enable: Some(job.date_enable), revision: Some(job.revision), ..Self::same_attempt(job) }
    }

    pub(crate) fn holds(&self, job: &JobState) -> bool {
        job.status == self.status
            && job.process_count == self.process_count
            && job.date_started == self.date_started
            && self.date_enable.is_none_or(|date| date == job.date_enable)
            && self.revision.is_none_or(|revision| revision == job.revision)
    }
}

/// A field, with the value to give it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Field {
    Name(String),
    Status(Status),
    Priority(Priority),
    DateEnable(Time),
    /// Sets `dateStarted`, and signs that attempt.
    Claim {
        worker: Arc<str>,
        date_started: Time,
    },
    DateFinished(Time),
    Timeout(Duration),
    RetryMax(u32),
    RetryDelay(Duration),
    Backoff(RetryBackoff),
    RetryCount(u32),
    Repeat(Repeat),
    RepeatDelay(Duration),
    ProcessCount(u32),
    PassBacks(u32),
    Progress(f64),
    /// `old` lets a store keep its own types in the parts that stay the same.
    Payload {
        new: Json,
        old: Json,
    },
    /// A result that is too large for the log, or must outlast its entry there.
    ResultBeside(Option<Json>),
}

pub(super) fn with_fields(job: &JobState, set: &[Field]) -> JobState {
    let mut job = job.clone();
    for field in set {
        match field {
            Field::Name(name) => job.name.clone_from(name),
            Field::Status(status) => job.status = *status,
            Field::Priority(priority) => job.priority = *priority,
            Field::DateEnable(date) => job.date_enable = *date,
            Field::Claim { worker, date_started } => {
                job.worker = Some(worker.clone());
                job.date_started = Some(*date_started);
            }
            Field::DateFinished(date) => job.date_finished = Some(*date),
            Field::Timeout(timeout) => job.timeout = *timeout,
            Field::RetryMax(count) => job.retry_max = *count,
            Field::RetryDelay(delay) => job.retry_delay = *delay,
            Field::Backoff(backoff) => job.backoff = *backoff,
            Field::RetryCount(count) => job.retry_count = *count,
            Field::Repeat(repeat) => job.repeat = *repeat,
            Field::RepeatDelay(delay) => job.repeat_delay = *delay,
            Field::ProcessCount(count) => job.process_count = *count,
            Field::PassBacks(count) => job.pass_backs = *count,
            Field::Progress(progress) => job.progress = *progress,
            Field::Payload { .. } | Field::ResultBeside(_) => {}
        }
    }
    job
}
