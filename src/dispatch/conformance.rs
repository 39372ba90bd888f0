//! What every [`Dispatch`] must do, as a check to call from its tests.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::try_join_all;
use jobdeck_model::{BoxError, JobId, NewJob, Priority, QueueName, Result, Stamp, lifecycle, time};

use super::contract::{Dispatch, Entry, WINDOW};

type Checked = Result<(), BoxError>;

/// Runs every check, on queues with names of its own. The error names the rule that was broken.
pub async fn check(dispatch: &dyn Dispatch) -> Checked {
    gives_entries_in_claim_order(dispatch).await?;
    requeues_ahead_of_equals(dispatch).await?;
    replaces_the_same_id(dispatch).await?;
    drops_the_last_when_full(dispatch).await?;
    keeps_queues_apart(dispatch).await?;
    gives_each_entry_to_one_caller(dispatch).await
}

fn new_queue() -> Result<QueueName, BoxError> {
    Ok(format!("conformance-{}", JobId::random()).parse()?)
}

fn entry(queue: &QueueName, priority: Priority, due_ms: i64, added_ms: i64) -> Result<Entry, BoxError> {
    let job = NewJob::new(&())?.priority(priority).at(time::from_ms(due_ms));
    let stamp = Stamp::new("conformance", time::from_ms(added_ms));
    Ok(Entry(Arc::new(lifecycle::add(job, JobId::random(), queue, &Default::default(), &stamp).state)))
}

fn equals(queue: &QueueName, count: usize) -> Result<Vec<Entry>, BoxError> {
    (0..count).map(|_| entry(queue, Priority::Normal, 5, 5)).collect()
}

fn expect(rule: &str, actual: &[Entry], expected: &[Entry]) -> Checked {
    if actual == expected {
        return Ok(());
    }
    let ids =
        |entries: &[Entry]| entries.iter().take(10).map(|entry| entry.id().to_string()).collect::<Vec<_>>();
    Err(format!(
        "{rule}: expected {} entries {:?}, got {} {:?}",
        expected.len(),
        ids(expected),
        actual.len(),
        ids(actual)
    )
    .into())
}

async fn gives_entries_in_claim_order(dispatch: &dyn Dispatch) -> Checked {
    let queue = new_queue()?;
    let ordered = [
        entry(&queue, Priority::High, 1_900_000_000_000, 9)?,
        entry(&queue, Priority::Normal, 9, 9)?,
        entry(&queue, Priority::Normal, 10, 2)?,
        entry(&queue, Priority::Normal, 10, 10)?,
        entry(&queue, Priority::Normal, 10, 10)?,
        entry(&queue, Priority::Lowest, 1, 1)?,
    ];
    dispatch.push([5, 3, 2, 4, 0, 1].map(|at| ordered[at].clone()).into()).await?;
    expect("a count of zero takes nothing", &dispatch.each(&queue, 0).await?, &[])?;
    expect("each takes the first entries", &dispatch.each(&queue, 2).await?, &ordered[..2])?;
    expect(
        "each takes what is left, equals in order of arrival",
        &dispatch.each(&queue, 99).await?,
        &ordered[2..],
    )?;
    expect("taken entries are gone", &dispatch.each(&queue, 1).await?, &[])
}

async fn requeues_ahead_of_equals(dispatch: &dyn Dispatch) -> Checked {
    let queue = new_queue()?;
    let (same, better) = (equals(&queue, 4)?, entry(&queue, Priority::High, 5, 5)?);
    dispatch.push(same.clone()).await?;
    let taken = dispatch.each(&queue, 2).await?;
    dispatch.push(vec![better.clone()]).await?;
    dispatch.requeue(taken).await?;
    let expected = [vec![better], same].concat();
    expect(
        "requeue goes ahead of equals only, and keeps its order",
        &dispatch.each(&queue, 9).await?,
        &expected,
    )
}

async fn replaces_the_same_id(dispatch: &dyn Dispatch) -> Checked {
    let queue = new_queue()?;
    let (first, second) = (entry(&queue, Priority::High, 5, 5)?, entry(&queue, Priority::Normal, 5, 5)?);
    let mut lowered = first.clone();
    Arc::make_mut(&mut lowered.0).priority = Priority::Low;
    dispatch.push(vec![first, second.clone()]).await?;
    dispatch.push(vec![lowered.clone()]).await?;
    dispatch.requeue(vec![second.clone()]).await?;
    expect("an entry replaces one with its id", &dispatch.each(&queue, 9).await?, &[second, lowered])
}

async fn drops_the_last_when_full(dispatch: &dyn Dispatch) -> Checked {
    let queue = new_queue()?;
    let full = equals(&queue, WINDOW)?;
    let (better, worse) = (entry(&queue, Priority::High, 5, 5)?, entry(&queue, Priority::Low, 5, 5)?);
    expect("a window's worth fits", &dispatch.push(full.clone()).await?, &[])?;
    expect("a worse entry is dropped", &dispatch.push(vec![worse.clone()]).await?, &[worse])?;
    expect(
        "a better entry drops the last",
        &dispatch.push(vec![better.clone()]).await?,
        &full[WINDOW - 1..],
    )?;
    let expected = [&[better], &full[..WINDOW - 1]].concat();
    expect("the rest stay", &dispatch.each(&queue, WINDOW + 1).await?, &expected)
}

async fn keeps_queues_apart(dispatch: &dyn Dispatch) -> Checked {
    let (emptied, other) = (new_queue()?, new_queue()?);
    let (lost, kept) = (equals(&emptied, 2)?, equals(&other, 2)?);
    dispatch.push([lost.clone(), kept.clone()].concat()).await?;
    dispatch.empty(&emptied).await?;
    expect("empty forgets the queue", &dispatch.each(&emptied, 9).await?, &[])?;
    expect("empty leaves other queues", &dispatch.each(&other, 9).await?, &kept)?;
    dispatch.push(lost.clone()).await?;
    expect("an emptied queue can be loaded again", &dispatch.each(&emptied, 9).await?, &lost)
}

async fn gives_each_entry_to_one_caller(dispatch: &dyn Dispatch) -> Checked {
    let queue = new_queue()?;
    dispatch.push(equals(&queue, 100)?).await?;
    let taken = try_join_all((0..20).map(|_| dispatch.each(&queue, 7))).await?.concat();
    let distinct: HashSet<JobId> = taken.iter().map(Entry::id).collect();
    match (taken.len(), distinct.len()) {
        (100, 100) => Ok(()),
        (all, distinct) => {
            Err(format!("callers at once took {all} of 100 entries, {distinct} distinct").into())
        }
    }
}
