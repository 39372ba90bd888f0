//! The row through which Node's queue objects tell each other to pause, resume or look for work.
//!
//! Node replaces it whole at each review, so the lasting pause is in the queue's record. The two are kept in step.

use ql2::term::TermType;
use reql::cmd::Conflict;
use serde_json::{Value, json};

use super::document::OWN;
use super::link::Link;
use super::term::{Term, array, branch, object, op};
use super::{records, values};
use crate::store::records::fields;
use crate::store::{RecordKind, writer_id};
use crate::{JobId, Pause, QueueName, Result};

const PAUSED: &str = "paused";
/// Also ends a Node worker's local pause, so it is written only to resume.
const ACTIVE: &str = "active";

fn broadcast(link: &Link, queue: &QueueName, state: &str) -> Term {
    let row = object([
        ("id", JobId::STATE_ROW.into()),
        ("queueId", writer_id(&link.address.database, queue).as_ref().into()),
        ("dateChange", op(TermType::Now, [])),
        ("state", state.into()),
        (OWN, true.into()),
    ]);
    link.jobs(queue).insert(row, Conflict::Replace)
}

pub(super) async fn announce_pause(link: &Link, queue: &QueueName, paused: bool) -> Result<()> {
    link.write(broadcast(link, queue, if paused { PAUSED } else { ACTIVE })).await.map(drop)
}

/// Copies a pause or resume by Node into the record, unless the record has a later one.
pub(super) async fn obey(link: &Link, queue: &QueueName, row: &Value) -> Result<()> {
    let Some(since) = values::to_time(&row["dateChange"]).filter(|_| row[OWN] != true) else { return Ok(()) };
    let pause = match row["state"].as_str() {
        Some(PAUSED) => Some(Pause { since, until: None, reason: None }),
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
    let pause = link.records(RecordKind::Queues).get(queue.as_str()).field("pause");
    let both = link.value(array([row, pause])).await?;
    let (row, paused) = (&both[0], !both[1].is_null());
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
