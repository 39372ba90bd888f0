//! The guarded change that a lifecycle rule returns and a store applies.

use std::sync::Arc;

use crate::{Actor, AttemptId, Detail, EventKind, JobId, JobState, Json, LogEvent, Settings, Status, Time};

/// Who makes a change, and when by the store's clock.
#[derive(Debug, Clone)]
pub struct Stamp {
    pub writer: Arc<str>,
    pub now: Time,
    pub actor: Option<Arc<Actor>>,
}

impl Stamp {
    pub fn new(writer: impl Into<Arc<str>>, now: Time) -> Self {
        Self { writer: writer.into(), now, actor: None }
    }

    /// An event that leaves the job as `after`.
    pub(super) fn event(&self, after: &JobState, kind: EventKind) -> LogEvent {
        LogEvent {
            kind,
            date: self.now,
            writer: self.writer.clone(),
            actor: self.actor.clone(),
            status: after.status,
            retry_count: after.retry_count,
            attempt: after.process_count,
        }
    }

    /// The change that makes `update` to `job` and logs these events. By default it is guarded by the attempt.
    pub(super) fn change(
        &self,
        job: &JobState,
        update: Update,
        events: impl IntoIterator<Item = EventKind>,
    ) -> Change {
        // Applying the whole update would copy the job, and a join's can be large.
        let (status, retry_count, attempt) = update.logged_fields(job);
        let event = |kind: EventKind| LogEvent { status, retry_count, attempt, ..self.event(job, kind) };
        let events: Vec<LogEvent> = events.into_iter().map(event).collect();
        let effect = Effect::Update { update, events, skipped_lines: 0 };
        Change { id: job.id, guard: Guard::same_attempt(job), writer: self.writer.clone(), effect }
    }
}

/// One atomic write to one job.
#[derive(Debug, Clone)]
pub struct Change {
    pub id: JobId,
    pub guard: Guard,
    pub writer: Arc<str>,
    pub effect: Effect,
}

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "nearly every change is an update")]
pub enum Effect {
    Update {
        update: Update,
        /// The events to append to the job's log.
        events: Vec<LogEvent>,
        /// How many lines came before `events`. They count as logged but are not stored, since `events` alone overflow
        /// the log.
        skipped_lines: u64,
    },
    Remove,
}

impl Change {
    pub(super) fn guarded_by(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    /// The same change, which also sets these details.
    #[must_use]
    pub fn setting(mut self, details: impl IntoIterator<Item = Detail>) -> Self {
        if let Effect::Update { update, .. } = &mut self.effect {
            update.details.extend(details);
        }
        self
    }

    /// Returns the fields that the change sets, or `None` if it removes the job.
    pub fn update(&self) -> Option<&Update> {
        if let Effect::Update { update, .. } = &self.effect { Some(update) } else { None }
    }

    pub fn events(&self) -> &[LogEvent] {
        if let Effect::Update { events, .. } = &self.effect { events } else { &[] }
    }

    /// Whether this is a claim, and the job is in the attempt that it starts.
    pub fn has_claimed(&self, job: &JobState) -> bool {
        let claim = self.update().and_then(|update| update.claim.as_ref());
        claim.is_some_and(|(attempt, worker)| attempt.holds(job) && job.worker.as_ref() == Some(worker))
    }

    /// When the job of this claim fell due. If the claim also unblocks it, that is just now.
    pub fn due_since(&self) -> Time {
        let unblocking = self.events().first().filter(|event| matches!(event.kind, EventKind::Unblocked));
        unblocking.map(|event| event.date).or(self.guard.date_enable).unwrap_or_default()
    }

    pub fn finishes_job(&self) -> bool {
        self.update().is_none_or(|update| update.status.is_some_and(Status::is_finished))
    }

    /// `job` as the change leaves it. `None` if it removes the job.
    pub fn applied_to(&self, job: &JobState) -> Option<JobState> {
        let Effect::Update { update, events, skipped_lines } = &self.effect else { return None };
        let mut after = update.applied_to(job);
        after.queue_id = self.writer.clone();
        after.revision += skipped_lines + events.len() as u64;
        events.iter().for_each(|event| event.kind.update_error(&mut after.error));
        Some(after)
    }
}

/// The condition under which a change still applies. The store checks it inside the write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guard {
    pub status: Status,
    pub attempt: AttemptId,
    /// `date_enable` and `revision` are checked only if they are set.
    pub date_enable: Option<Time>,
    pub revision: Option<u64>,
}

impl Guard {
    /// The job is at the same point of the same attempt. Progress and log entries make no difference.
    pub(super) fn same_attempt(job: &JobState) -> Self {
        Self { status: job.status, attempt: AttemptId::latest_of(job), date_enable: None, revision: None }
    }

    /// The attempt is the same, and has not renewed its lease.
    pub(super) fn same_lease(job: &JobState) -> Self {
        Self { date_enable: Some(job.date_enable), ..Self::same_attempt(job) }
    }

    /// Nothing has happened to the job since it was read.
    pub(super) fn untouched(job: &JobState) -> Self {
        Self { revision: Some(job.revision), ..Self::same_lease(job) }
    }

    pub fn holds(&self, job: &JobState) -> bool {
        (job.status, AttemptId::latest_of(job)) == (self.status, self.attempt)
            && self.date_enable.is_none_or(|date| date == job.date_enable)
            && self.revision.is_none_or(|revision| revision == job.revision)
    }
}

/// The fields that a change sets. The others stay as they are, since another writer may have set them meanwhile.
#[derive(Debug, Clone, Default)]
pub struct Update {
    pub status: Option<Status>,
    /// The due time, or for an active job the end of its lease.
    pub date_enable: Option<Time>,
    /// The attempt that starts, and its worker.
    pub claim: Option<(AttemptId, Arc<str>)>,
    pub date_finished: Option<Time>,
    pub retry_count: Option<u32>,
    pub pass_backs: Option<u32>,
    pub progress: Option<f64>,
    /// What an edit sets, other than the due time.
    pub settings: Option<Box<Settings>>,
    /// The new payload and the old one. The old one lets a store keep its own types in the parts that stay the same.
    pub payload: Option<(Json, Json)>,
    /// Sets or clears a result that is too large for the log, or must outlast its entry there.
    pub result_beside: Option<Option<Json>>,
    pub details: Vec<Detail>,
}

impl Update {
    /// The status, the retry count and the attempt's number that the update leaves `job` with. Log entries repeat them.
    fn logged_fields(&self, job: &JobState) -> (Status, u32, u32) {
        let attempt: u32 = self.claim.as_ref().map_or(job.process_count, |(attempt, _)| attempt.number);
        (self.status.unwrap_or(job.status), self.retry_count.unwrap_or(job.retry_count), attempt)
    }

    pub fn applied_to(&self, job: &JobState) -> JobState {
        let mut job = job.clone();
        self.settings.iter().for_each(|settings| settings.apply_to(&mut job, Time::UNIX_EPOCH));
        if let Some((attempt, worker)) = &self.claim {
            (job.date_started, job.worker) = (attempt.started, Some(worker.clone()));
        }
        (job.status, job.retry_count, job.process_count) = self.logged_fields(&job);
        job.date_enable = self.date_enable.unwrap_or(job.date_enable);
        job.date_finished = self.date_finished.or(job.date_finished);
        job.pass_backs = self.pass_backs.unwrap_or(job.pass_backs);
        job.progress = self.progress.unwrap_or(job.progress);
        self.details.iter().for_each(|detail| detail.apply_to(&mut job));
        job
    }
}

/// Moves a job that has a group to the back of it, as of `time`.
pub(super) fn to_the_back(job: &JobState, time: Time) -> Option<Detail> {
    // The last microsecond puts it behind the jobs that were added in the same millisecond.
    job.details.group.is_some().then(|| Detail::Place(Some(time.timestamp_micros() + 999)))
}

/// Drops the job's checkpoint, if it has one.
pub fn without_checkpoint(job: &JobState) -> Option<Detail> {
    crate::details::marks(job).checkpoint.is_some().then_some(Detail::Checkpoint(None))
}
