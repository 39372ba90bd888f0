//! A job's details, which follow its [packed](super::packed) state as a list of those that it has. Most jobs have none
//! or a few, and a job's state is unpacked several times in each attempt.

use jobdeck_model::details::{self, fields_mut, marks_mut};
use jobdeck_model::{JobRef, JobState, QueueName, Result, RunIf, Traceparent, status, time};
use serde::{Deserialize, Serialize};

use super::packed_values::{Id, append, damaged, pack_id, unpack_id};

/// What an [`Item::Ended`] takes.
const BYTES_PER_END: usize = 28;

/// A queue, unless that is the job's own; an id; and a key.
type Ref<'a> = (Option<&'a str>, Id, Option<&'a str>);

/// One detail, or one element of a detail that is a list. Times are milliseconds. Variants are stored by their order
/// alone, so a new one goes last.
#[derive(Serialize, Deserialize)]
enum Item<'a> {
    /// This is a zero byte, so the spare bytes of a row end its list.
    End,
    Group(&'a str),
    Tag(&'a str),
    IdempotencyKey(&'a str),
    After(Ref<'a>),
    TakesAnyEnd(bool),
    /// Its id, its name and the job's key.
    Workflow(Id, &'a str, &'a str),
    AddedBy(Ref<'a>),
    Added(Ref<'a>),
    CancelledBy(Ref<'a>),
    /// The trace's id, the span's id and the flags.
    Traceparent(u128, u64, u8),
    Place(i64),
    Behind(Id),
    Position(i64),
    NeededIn(Option<&'a str>),
    KeepUntil(i64),
    Watch(Id),
    Ended(Id, &'a str),
    DelayMs(u64),
    Retried(i64),
    IsImported,
    Batch(Id),
    IsFollowUp,
    MaxDelayMs(u64),
    Checkpoint(&'a str),
    FollowUps(u32),
}

/// Appends the job's details to `bytes`.
pub(super) fn pack(job: &JobState, bytes: &mut Vec<u8>) -> Result<()> {
    if details::is_plain(job) {
        return Ok(());
    }
    let (fields, marks) = (&*job.details, details::marks(job));
    put(bytes, fields.group.as_deref().map(Item::Group))?;
    put(bytes, fields.tags.iter().map(|tag| Item::Tag(tag)))?;
    put(bytes, fields.idempotency_key.as_deref().map(Item::IdempotencyKey))?;
    put(bytes, fields.after.iter().map(|other| Item::After(pack_ref(job, other))))?;
    put(bytes, fields.run_if.map(|run_if| Item::TakesAnyEnd(run_if == RunIf::Finished)))?;
    put(bytes, fields.workflow.iter().map(|own| Item::Workflow(pack_id(own.id), &own.name, &own.key)))?;
    put(bytes, fields.added_by.iter().map(|other| Item::AddedBy(pack_ref(job, other))))?;
    put(bytes, fields.added.iter().map(|other| Item::Added(pack_ref(job, other))))?;
    put(bytes, fields.cancelled_by.iter().map(|other| Item::CancelledBy(pack_ref(job, other))))?;
    put(bytes, fields.traceparent.map(|it| Item::Traceparent(it.trace_id(), it.span_id(), it.flags())))?;
    put(bytes, marks.place.map(Item::Place))?;
    put(bytes, marks.behind.map(|id| Item::Behind(pack_id(id))))?;
    put(bytes, marks.position.map(Item::Position))?;
    put(bytes, marks.needed_in.iter().map(|queue| Item::NeededIn(pack_queue(job, queue))))?;
    put(bytes, marks.keep_until.map(|time| Item::KeepUntil(time.timestamp_millis())))?;
    put(bytes, marks.watch.map(|id| Item::Watch(pack_id(id))))?;
    put(bytes, marks.ended.iter().map(|(id, status)| Item::Ended(pack_id(*id), status.as_str())))?;
    put(bytes, marks.delay_ms.map(Item::DelayMs))?;
    put(bytes, marks.retried.map(|time| Item::Retried(time.timestamp_millis())))?;
    put(bytes, marks.is_imported.then_some(Item::IsImported))?;
    put(bytes, marks.batch.map(|id| Item::Batch(pack_id(id))))?;
    put(bytes, marks.is_follow_up.then_some(Item::IsFollowUp))?;
    put(bytes, marks.follow_ups.map(Item::FollowUps))?;
    put(bytes, marks.max_delay_ms.map(Item::MaxDelayMs))?;
    put(bytes, marks.checkpoint.as_deref().map(Item::Checkpoint))
}

fn put<'a>(bytes: &mut Vec<u8>, items: impl IntoIterator<Item = Item<'a>>) -> Result<()> {
    items.into_iter().try_for_each(|item| append(bytes, &item))
}

fn pack_queue<'a>(job: &JobState, queue: &'a QueueName) -> Option<&'a str> {
    (*queue != job.queue).then(|| queue.as_str())
}

fn pack_ref<'a>(job: &JobState, other: &'a JobRef) -> Ref<'a> {
    (pack_queue(job, &other.queue), pack_id(other.id), other.key.as_deref())
}

/// The room that a blocked job needs to note how its first few predecessors ended.
pub(super) fn bytes_to_note_ends(job: &JobState) -> usize {
    job.details.after.len().min(3).saturating_sub(details::marks(job).ended.len()) * BYTES_PER_END
}

/// Gives the job the details that `bytes` list.
pub(super) fn unpack(job: &mut JobState, mut bytes: &[u8]) -> Result<()> {
    let own_queue: QueueName = job.queue.clone();
    let queue = |name: Option<&str>| name.map_or_else(|| Ok(own_queue.clone()), str::parse);
    let other = |(name, id, key): Ref<'_>| -> Result<JobRef> {
        let mut other = details::job_ref(queue(name)?, unpack_id(id));
        other.key = key.map(str::to_owned);
        Ok(other)
    };
    while !bytes.is_empty() {
        let item: Item<'_>;
        (item, bytes) = postcard::take_from_bytes(bytes).map_err(damaged)?;
        match item {
            Item::End => break,
            Item::Group(group) => fields_mut(job).group = Some(group.to_owned()),
            Item::Tag(tag) => fields_mut(job).tags.push(tag.to_owned()),
            Item::IdempotencyKey(key) => fields_mut(job).idempotency_key = Some(key.to_owned()),
            Item::After(before) => fields_mut(job).after.push(other(before)?),
            Item::TakesAnyEnd(any) => {
                fields_mut(job).run_if = Some(if any { RunIf::Finished } else { RunIf::Completed })
            }
            Item::Workflow(id, name, key) => {
                fields_mut(job).workflow = Some(details::membership(unpack_id(id), name, key.to_owned()))
            }
            Item::AddedBy(parent) => fields_mut(job).added_by = Some(other(parent)?),
            Item::Added(child) => fields_mut(job).added.push(other(child)?),
            Item::CancelledBy(cause) => fields_mut(job).cancelled_by = Some(other(cause)?),
            Item::Traceparent(trace, span, flags) => {
                fields_mut(job).traceparent = Traceparent::new(trace, span, flags)
            }
            Item::Place(place) => marks_mut(job).place = Some(place),
            Item::Behind(id) => marks_mut(job).behind = Some(unpack_id(id)),
            Item::Position(position) => marks_mut(job).position = Some(position),
            Item::NeededIn(name) => marks_mut(job).needed_in.push(queue(name)?),
            Item::KeepUntil(ms) => marks_mut(job).keep_until = Some(time::from_ms(ms)),
            Item::Watch(id) => marks_mut(job).watch = Some(unpack_id(id)),
            Item::Ended(id, how) => marks_mut(job).ended.push((unpack_id(id), status::from_stored(how)?)),
            Item::DelayMs(ms) => marks_mut(job).delay_ms = Some(ms),
            Item::Retried(ms) => marks_mut(job).retried = Some(time::from_ms(ms)),
            Item::IsImported => marks_mut(job).is_imported = true,
            Item::Batch(id) => marks_mut(job).batch = Some(unpack_id(id)),
            Item::IsFollowUp => marks_mut(job).is_follow_up = true,
            Item::FollowUps(count) => marks_mut(job).follow_ups = Some(count),
            Item::MaxDelayMs(ms) => marks_mut(job).max_delay_ms = Some(ms),
            Item::Checkpoint(json) => marks_mut(job).checkpoint = Some(json.to_owned()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use jobdeck_model::{DetailFields, JobId, Marks, job};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_detail_comes_back() {
        let plain = job::new_state(JobId::random(), "own".parse().unwrap(), time::from_ms(1), "test".into());
        let (id, date) = (JobId::random(), time::from_ms(5));
        let (near, far) = (json!({"queue": "own", "id": id, "key": "a"}), json!({"queue": "far", "id": id}));
        let fields: DetailFields = serde_json::from_value(json!({
            "group": "g", "tags": ["a", "b"], "idempotencyKey": "k", "after": [near, far], "runIf": "finished",
            "workflow": {"id": id, "name": "w", "key": "b"}, "addedBy": far, "added": [far, near], "cancelledBy": near,
            "traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
        }))
        .unwrap();
        let marks = Marks {
            place: Some(1),
            behind: Some(id),
            position: Some(2),
            needed_in: vec![plain.queue.clone(), "far".parse().unwrap()],
            keep_until: Some(date),
            watch: Some(id),
            ended: vec![(id, status::FINISHED[0]), (id, status::FINISHED[1])],
            delay_ms: Some(3),
            retried: Some(date),
            is_imported: true,
            batch: Some(id),
            is_follow_up: true,
            follow_ups: Some(5),
            max_delay_ms: Some(4),
            checkpoint: Some("[]".to_owned()),
        };
        let (mut whole, mut unpacked, mut bytes) = (plain.clone(), plain, Vec::new());
        whole.details = details::with_marks(fields, marks);
        pack(&whole, &mut bytes).unwrap();
        unpack(&mut unpacked, &[bytes, vec![0; 3]].concat()).unwrap();
        assert_eq!(unpacked, whole);
    }
}
