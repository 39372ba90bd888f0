//! Gathers the results of the jobs that a job waited for.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use jobdeck_model::lifecycle::Predecessor;
use jobdeck_model::workflow::key_or_id;
use jobdeck_model::{
    Error, ErrorKind, Inputs, JobId, JobState, Json, QueueScope, Result, Status, details, inputs, lifecycle,
    limits,
};

use super::predecessors::{Key, Known, READS_AT_ONCE, by_queue, key, or_empty};
use crate::context::QueueContext;

const FIRST_READ: usize = 4;
const LARGEST_READ: usize = 256;

/// Reads start small and double, so that large results cannot take much memory past the limit.
fn growing_parts(mut ids: &[JobId]) -> impl Iterator<Item = &[JobId]> {
    let sizes = std::iter::successors(Some(FIRST_READ), |size| Some((size * 2).min(LARGEST_READ)));
    sizes.map_while(move |size| ids.split_off(..size.min(ids.len())).filter(|part| !part.is_empty()))
}

/// The job's inputs, with nothing masked. Past their limit, the error is [`TooLarge`](ErrorKind::TooLarge).
/// Of the jobs that its predecessors added, it has only those in `scope`, since the job itself never named them.
pub(crate) async fn inputs(queue: &QueueContext, job: &JobState, scope: &QueueScope) -> Result<Inputs> {
    // The job noted how its predecessors ended when it was unblocked. They need to be read only if any added jobs.
    let others: Vec<Predecessor> = if details::marks(job).ended.iter().map(|(id, _)| *id).eq(job
        .details
        .after
        .iter()
        .map(|other| other.id))
    {
        job.details.after.iter().map(|other| Predecessor { job: other.clone(), state: None }).collect()
    } else {
        let all = Known::predecessors_of(queue.store(), job).await?.jobs.into_iter().enumerate();
        let allowed = all.filter(|(at, other)| *at < job.details.after.len() || scope.has(&other.job.queue));
        allowed.map(|(_, other)| other).collect()
    };
    let (mut results, mut bytes) = (HashMap::<Key, Json>::new(), 0);
    for (name, ids) in by_queue(others.iter().map(|other| key(&other.job))) {
        let reads: Vec<_> = growing_parts(&ids).map(|ids| queue.store().results(&name, ids)).collect();
        let mut reads = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        while let Some(found) = reads.next().await {
            let found = or_empty(found)?;
            bytes += found.iter().map(|(_, result)| result.as_str().len()).sum::<usize>();
            if bytes > limits::INPUT_BYTES {
                let cause = "The results of the jobs that it waited for are larger than the limit of 32 MiB";
                return Err(Error::new(ErrorKind::TooLarge, cause));
            }
            results.extend(found.into_iter().map(|(id, result)| ((name.clone(), id), result)));
        }
    }
    let input = |(other, status): (&Predecessor, Option<Status>)| {
        let result = results.get(&key(&other.job)).cloned();
        (key_or_id(&other.job), inputs::input(status.unwrap_or(Status::Cancelled), result))
    };
    Ok(others.iter().zip(lifecycle::statuses(job, &others)).map(input).collect())
}
