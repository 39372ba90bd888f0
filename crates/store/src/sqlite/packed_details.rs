//! A job's details within its [packed](super::packed) state. As there, fields are stored by their order alone.

use jobdeck_model::{
    DetailFields, Details, JobId, JobRef, JobState, Marks, QueueName, Result, RunIf, Traceparent, details,
    names, status, time,
};
use serde::{Deserialize, Serialize};

const BYTES_PER_END: usize = 26;

type Id = [u8; 16];

/// A queue, unless that is the job's own; an id; and a key.
type Ref<'a> = (Option<&'a str>, Id, Option<&'a str>);

/// Times are milliseconds.
#[derive(Serialize, Deserialize)]
pub(super) struct PackedDetails<'a> {
    group: Option<&'a str>,
    tags: Vec<&'a str>,
    idempotency_key: Option<&'a str>,
    after: Vec<Ref<'a>>,
    takes_any_end: Option<bool>,
    /// Its id, its name and the job's key.
    workflow: Option<(Id, &'a str, &'a str)>,
    added_by: Option<Ref<'a>>,
    added: Vec<Ref<'a>>,
    cancelled_by: Option<Ref<'a>>,
    place: Option<i64>,
    behind: Option<Id>,
    position: Option<i64>,
    needed_in: Vec<Option<&'a str>>,
    keep_until: Option<i64>,
    watch: Option<Id>,
    ended: Vec<(Id, &'a str)>,
    delay_ms: Option<u64>,
    retried: Option<i64>,
    is_imported: bool,
    batch: Option<Id>,
    is_follow_up: bool,
    max_delay_ms: Option<u64>,
    checkpoint: Option<&'a str>,
    /// The trace's id, the span's id and the flags.
    traceparent: Option<(u128, u64, u8)>,
}

impl<'a> PackedDetails<'a> {
    pub(super) fn of(job: &'a JobState) -> Self {
        let (fields, marks) = (&job.details, details::marks(job));
        let id = |id: &JobId| *names::id_bytes(id);
        let queue = |name: &'a QueueName| (*name != job.queue).then(|| name.as_str());
        let other = |other: &'a JobRef| (queue(&other.queue), id(&other.id), other.key.as_deref());
        Self {
            group: fields.group.as_deref(),
            tags: fields.tags.iter().map(String::as_str).collect(),
            idempotency_key: fields.idempotency_key.as_deref(),
            after: fields.after.iter().map(other).collect(),
            takes_any_end: fields.run_if.map(|run_if| run_if == RunIf::Finished),
            workflow: fields
                .workflow
                .as_ref()
                .map(|workflow| (id(&workflow.id), &*workflow.name, &*workflow.key)),
            added_by: fields.added_by.as_ref().map(other),
            added: fields.added.iter().map(other).collect(),
            cancelled_by: fields.cancelled_by.as_ref().map(other),
            place: marks.place,
            behind: marks.behind.as_ref().map(id),
            position: marks.position,
            needed_in: marks.needed_in.iter().map(queue).collect(),
            keep_until: marks.keep_until.map(|time| time.timestamp_millis()),
            watch: marks.watch.as_ref().map(id),
            ended: marks.ended.iter().map(|(job, status)| (id(job), status.as_str())).collect(),
            delay_ms: marks.delay_ms,
            retried: marks.retried.map(|time| time.timestamp_millis()),
            is_imported: marks.is_imported,
            batch: marks.batch.as_ref().map(id),
            is_follow_up: marks.is_follow_up,
            max_delay_ms: marks.max_delay_ms,
            checkpoint: marks.checkpoint.as_deref(),
            traceparent: fields.traceparent.map(|span| (span.trace_id(), span.span_id(), span.flags())),
        }
    }

    /// Room for a blocked job to note how its first few predecessors ended.
    pub(super) fn spare_bytes(&self) -> usize {
        if self.watch.is_some() && self.ended.is_empty() {
            self.after.len().min(3) * BYTES_PER_END
        } else {
            0
        }
    }

    pub(super) fn unpack(&self, own_queue: &QueueName) -> Result<Details> {
        let queue = |name: &Option<&str>| name.map_or_else(|| Ok(own_queue.clone()), str::parse);
        let other = |(name, id, key): &Ref<'_>| -> Result<JobRef> {
            let mut other = details::job_ref(queue(name)?, names::id_of(*id));
            other.key = key.map(str::to_owned);
            Ok(other)
        };
        let mut fields = DetailFields::default();
        fields.group = self.group.map(str::to_owned);
        fields.tags = self.tags.iter().map(|tag| (*tag).to_owned()).collect();
        fields.idempotency_key = self.idempotency_key.map(str::to_owned);
        fields.after = self.after.iter().map(other).collect::<Result<_>>()?;
        fields.run_if = self.takes_any_end.map(|any| if any { RunIf::Finished } else { RunIf::Completed });
        fields.workflow =
            self.workflow.map(|(id, name, key)| details::membership(names::id_of(id), name, key.to_owned()));
        fields.added_by = self.added_by.as_ref().map(other).transpose()?;
        fields.added = self.added.iter().map(other).collect::<Result<_>>()?;
        fields.cancelled_by = self.cancelled_by.as_ref().map(other).transpose()?;
        fields.traceparent =
            self.traceparent.and_then(|(trace, span, flags)| Traceparent::new(trace, span, flags));
        let marks = Marks {
            place: self.place,
            behind: self.behind.map(names::id_of),
            position: self.position,
            needed_in: self.needed_in.iter().map(queue).collect::<Result<_>>()?,
            keep_until: self.keep_until.map(time::from_ms),
            watch: self.watch.map(names::id_of),
            ended: self
                .ended
                .iter()
                .map(|(id, text)| Ok((names::id_of(*id), status::from_stored(text)?)))
                .collect::<Result<_>>()?,
            delay_ms: self.delay_ms,
            retried: self.retried.map(time::from_ms),
            is_imported: self.is_imported,
            batch: self.batch.map(names::id_of),
            is_follow_up: self.is_follow_up,
            max_delay_ms: self.max_delay_ms,
            checkpoint: self.checkpoint.map(str::to_owned),
        };
        Ok(details::with_marks(fields, marks))
    }
}
