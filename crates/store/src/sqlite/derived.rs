//! The log entries that are not stored, because a job's state says all that they do: its add, an unblocking right
//! after that, and the claim and the completion that end its log. So a job that simply runs and succeeds has no row in `log`.
//!
//! The invariant is that nothing is lost. An entry counts as derived only if deriving it gives exactly that entry.
//! Every change derives the last entries from the state as it was, and stores those that the new state no longer gives.

use std::sync::Arc;

use jobdeck_model::{
    Actor, EventKind, JobState, Json, LogEntry, LogEvent, Status, Time, json, log_format, time,
};

/// A larger result is stored with its entry, so that the rows of `states` stay small.
const MOST_RESULT_BYTES: usize = 1024;

/// A log entry, with how many the job had logged before it.
pub(super) type Numbered = (i64, LogEntry);

/// Which of a job's entries are derived.
#[derive(Debug, Clone, Default)]
pub(super) struct Derived {
    /// The status that the add gave the job.
    pub(super) add: Option<Status>,
    /// The date and the writer of an unblocking that is the second entry.
    pub(super) unblocking: Option<(Time, Arc<str>)>,
    claim: bool,
    completion: bool,
    /// The completion's result, unless that is null.
    result: Option<Json>,
}

impl Derived {
    pub(super) fn only_add(add: Option<Status>) -> Self {
        Self { add, ..Self::default() }
    }

    pub(super) fn from_bits(bits: u8, result: Option<Json>) -> Self {
        let add = (bits & 1 != 0).then_some(if bits & 8 != 0 { Status::Blocked } else { Status::Waiting });
        Self { add, unblocking: None, claim: bits & 2 != 0, completion: bits & 4 != 0, result }
    }

    pub(super) fn bits(&self) -> u8 {
        let was_blocked = self.add == Some(Status::Blocked);
        u8::from(self.add.is_some())
            | u8::from(self.claim) << 1
            | u8::from(self.completion) << 2
            | u8::from(was_blocked) << 3
    }

    pub(super) fn result(&self) -> Option<&str> {
        self.result.as_ref().map(Json::as_str)
    }

    /// If the completion is derived, its result.
    pub(super) fn completed_with(&self) -> Option<Option<&Json>> {
        self.completion.then_some(self.result.as_ref())
    }

    /// The derived entries that end the job's log.
    pub(super) fn last_entries(&self, job: &JobState) -> Vec<Numbered> {
        let claim = self.claim.then(|| claim(job)).flatten();
        let completion = self.completion.then(|| completion(job, self.result.clone())).flatten();
        let last = job.revision as i64 - 1;
        let claim = claim.map(|entry| (last - i64::from(self.completion), entry));
        claim.into_iter().chain(completion.map(|entry| (last, entry))).collect()
    }

    /// The entry of the unblocking, if that is derived.
    pub(super) fn unblocked(&self) -> Option<Numbered> {
        let (date, writer) = self.unblocking.clone()?;
        Some((1, before_any_attempt(EventKind::Unblocked, date, Status::Waiting, writer, None)))
    }

    /// Takes the entries that can be derived from `job` off the end of `log`. The first entries stay derived as in `self`.
    pub(super) fn take_last_entries(&self, log: &mut Vec<Numbered>, job: &JobState) -> Self {
        let mut derived = Self { unblocking: self.unblocking.clone(), ..Self::only_add(self.add) };
        let mut last = job.revision as i64 - 1;
        let data = log.last().and_then(|(_, entry)| entry.data.clone());
        if let Some(result) = data.filter(|_| job.status == Status::Completed)
            && result.as_str().len() <= MOST_RESULT_BYTES
            && json::native(&result).is_none()
            && take_last_if(log, last, completion(job, Some(result.clone())))
        {
            (derived.completion, derived.result) = (true, Some(result).filter(|result| !result.is_null()));
            last -= 1;
        }
        derived.claim = take_last_if(log, last, claim(job));
        if let (Some(Status::Blocked), [(1, entry)]) = (self.add, &log[..]) {
            let guess = Self {
                unblocking: Some((time::whole_ms(entry.date), entry.queue_id.clone())),
                ..derived.clone()
            };
            if take_last_if(log, 1, guess.unblocked().map(|(_, entry)| entry)) {
                return guess;
            }
        }
        derived
    }
}

fn take_last_if(log: &mut Vec<Numbered>, seq: i64, entry: Option<LogEntry>) -> bool {
    entry.and_then(|entry| log.pop_if(|last| last.0 == seq && last.1 == entry)).is_some()
}

/// The entry of a job's add.
pub(super) fn add(date: Time, status: Status, writer: Arc<str>, actor: Option<String>) -> LogEntry {
    let actor = actor.map(|name| Arc::new(Actor { name: Some(name), ..Actor::default() }));
    before_any_attempt(EventKind::Added, date, status, writer, actor)
}

fn before_any_attempt(
    kind: EventKind,
    date: Time,
    status: Status,
    writer: Arc<str>,
    actor: Option<Arc<Actor>>,
) -> LogEntry {
    log_format::render(&LogEvent { kind, date, writer, actor, status, retry_count: 0, attempt: 0 })
}

/// Takes the add off the start of `log` if it can be derived from `job`, given its writer and its actor.
pub(super) fn take_add(log: &mut Vec<Numbered>, job: &JobState) -> Option<LogEntry> {
    let (seq, first) = log.first()?;
    let status = first.status.filter(|status| matches!(status, Status::Waiting | Status::Blocked))?;
    let is_derived =
        *seq == 0 && *first == add(job.date_created, status, first.queue_id.clone(), first.by.clone());
    is_derived.then(|| log.remove(0).1)
}

fn of_attempt(job: &JobState, kind: EventKind, date: Time, status: Status) -> Option<LogEntry> {
    let (writer, retry_count, attempt) = (job.worker.clone()?, job.retry_count, job.process_count);
    Some(log_format::render(&LogEvent { kind, date, writer, actor: None, status, retry_count, attempt }))
}

fn claim(job: &JobState) -> Option<LogEntry> {
    of_attempt(job, EventKind::Claimed, job.date_started?, Status::Active)
}

fn completion(job: &JobState, result: Option<Json>) -> Option<LogEntry> {
    let (started, finished) = job.date_started.zip(job.date_finished)?;
    let (result, ran_for) = (Some(result.unwrap_or_default()), time::between(started, finished));
    of_attempt(job, EventKind::Completed { result, ran_for }, finished, Status::Completed)
}
