//! The row through which Node's queue objects tell each other to pause, resume or look for work.
//!
//! Node replaces it whole at each review, so the lasting pause is in the queue's record. The two are kept in step.

use serde_json::{Value, json};

use super::document::OWN;
use super::fence::{self, Fence};
use super::link::Link;
use super::term::{Conflict, Term, array, branch, object, op};
use super::term_type::TermType;
use super::{records, values};
use crate::store::records::fields;
use crate::store::{RecordKind, writer_id};
use crate::{ErrorKind, JobId, Pause, QueueName, Result};

const PAUSED: &str = "paused";
/// Also ends a Node worker's local pause, so it is written only to resume.
const ACTIVE: &str = "active";
const REVIEWED: &str = "reviewed";

fn broadcast(link: &Link, queue: &QueueName, state: &str) -> Term {
    object([
        ("id", JobId::STATE_ROW.into()),
        ("queueId", writer_id(&link.address.database, queue).as_ref().into()),
        ("dateChange", op(TermType::Now, [])),
        ("state", state.into()),
        (OWN, true.into()),
    ])
}

fn record(link: &Link, queue: &QueueName) -> Term {
    link.committed_records(RecordKind::Queues).get(queue.as_str()).or_default(json!({}))
}

/// Puts up the fence that the record asks for, if it asks for one.
async fn mend_fence(link: &Link, queue: &QueueName, record: &Value) -> Result<()> {
    if record["fence"] != true {
        return Ok(());
    }
    match fence::set(link, queue, Fence::new(true, !record["pause"].is_null())).await {
        // Someone has put a hook of their own in its place, which must not keep a pause from being announced.
        Err(error) if error.kind() != ErrorKind::Unavailable => {
            tracing::warn!(%queue, %error, "the fence is down")
        }
        mended => mended?,
    }
    Ok(())
}

pub(super) async fn announce_pause(link: &Link, queue: &QueueName, paused: bool) -> Result<()> {
    mend_fence(link, queue, &link.value(record(link, queue)).await?).await?;
    let row = broadcast(link, queue, if paused { PAUSED } else { ACTIVE });
    link.write(link.jobs(queue).insert(row, Conflict::Replace)).await.map(drop)
}

/// Tells Node workers to look for jobs, unless the queue is paused.
pub(super) async fn wake(link: &Link, queue: &QueueName) -> Result<()> {
    let row = link.jobs(queue).get(JobId::STATE_ROW);
    let word =
        row.replace(|row| branch(row.field("state").equals(PAUSED), &row, broadcast(link, queue, REVIEWED)));
    link.write(branch(record(link, queue).has("pause"), json!({}), word)).await.map(drop)
}

pub(super) fn says_paused(row: &Value) -> bool {
    row["state"] == PAUSED
}

pub(super) fn is_own_wake(row: &Value) -> bool {
    row[OWN] == true && row["state"] == REVIEWED
}

/// Copies a pause or resume by Node into the record, unless the record has a later one.
pub(super) async fn obey(link: &Link, queue: &QueueName, row: &Value) -> Result<()> {
    let Some(since) = values::to_time(&row["dateChange"]).filter(|_| row[OWN] != true) else { return Ok(()) };
    let pause = match row["state"].as_str() {
        Some(PAUSED) => Some(Pause { since, until: None, reason: None, by: None }),
        Some(ACTIVE) => None,
        _ => return Ok(()),
    };
    let update = fields(json!({"pause": pause, "pauseChanged": since.timestamp_millis()}));
    let query = link.records(RecordKind::Queues).get(queue.as_str()).replace(|record| {
        let is_news = record.at("pauseChanged").or_default(0).lt(since.timestamp_millis());
        branch(is_news, records::with_fields(&record, queue.as_str(), update), &record)
    });
    link.write(query).await.map(drop)
}

/// Brings the row and the record into agreement, and says whether the queue is paused.
pub(super) async fn reconcile(link: &Link, queue: &QueueName) -> Result<bool> {
    let row = link.jobs(queue).get(JobId::STATE_ROW);
    obey(link, queue, &link.value(row.clone()).await?).await?;
    let both = link.value(array([row, record(link, queue)])).await?;
    let (row, paused) = (&both[0], !both[1]["pause"].is_null());
    mend_fence(link, queue, &both[1]).await?;
    // A Node worker that started during the pause has not heard of it, and shows itself by its first review.
    // A pause or resume by Node that is newer than the record comes through the feed next.
    let out_of_step = match row["state"].as_str() {
        Some(PAUSED) => !paused && row[OWN] == true,
        Some(ACTIVE) => paused && row[OWN] == true,
        _ => paused,
    };
    if out_of_step {
        announce_pause(link, queue, paused).await?;
    }
    Ok(paused)
}
