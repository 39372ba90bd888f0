//! The state row, through which Node's queue objects tell each other to pause, resume or look for work.
//!
//! Node replaces the row whole at each review, which would erase a pause. So the invariant is that the queue settings
//! hold the lasting pause, and the row is brought into step with them. A pause or resume by Node is copied into the
//! settings only if it is later than their last one, so a late feed event cannot undo a newer change.

use jobdeck_model::{ErrorKind, QueueName, RESERVED_ID, Result, summary};
use serde_json::{Value, json};

use super::document::OWN;
use super::fence::Fence;
use super::pool::{Pool, QUEUES};
use super::term::{Conflict, Term, array, branch, object, op};
use super::term_type::TermType;
use super::{fence, term, values};
use crate::writer_id;

const PAUSED: &str = "paused";
/// This state also ends a Node worker's local pause, so it is written only to resume.
const ACTIVE: &str = "active";
const REVIEWED: &str = "reviewed";

fn broadcast(pool: &Pool, queue: &QueueName, state: &str) -> Term {
    object([
        ("id", RESERVED_ID.into()),
        ("queueId", writer_id(&pool.address.database, queue).as_ref().into()),
        ("dateChange", op(TermType::Now, [])),
        ("state", state.into()),
        (OWN, true.into()),
    ])
}

fn settings(pool: &Pool, queue: &QueueName) -> Term {
    pool.committed_records(QUEUES).get(queue.as_str()).or_default(json!({}))
}

/// Puts up the fence if the queue settings ask for one.
async fn mend_fence(pool: &Pool, queue: &QueueName, settings: &Value) -> Result<()> {
    if settings[fence::SETTING] != true {
        return Ok(());
    }
    match fence::set(pool, queue, Fence::new(true, !settings["pause"].is_null())).await {
        // Someone has put a hook of their own in its place, which must not keep a pause from being announced.
        Err(error) if error.kind() != ErrorKind::Unavailable => {
            tracing::warn!(%queue, %error, "the fence is down")
        }
        mended => mended?,
    }
    Ok(())
}

pub(super) async fn announce_pause(pool: &Pool, queue: &QueueName, paused: bool) -> Result<()> {
    mend_fence(pool, queue, &pool.value(settings(pool, queue)).await?).await?;
    let row = broadcast(pool, queue, if paused { PAUSED } else { ACTIVE });
    pool.write(pool.jobs(queue).insert(row, Conflict::Replace)).await.map(drop)
}

/// Tells Node workers to look for jobs, unless the queue is paused.
pub(super) async fn wake(pool: &Pool, queue: &QueueName) -> Result<()> {
    let row = pool.jobs(queue).get(RESERVED_ID);
    let word =
        row.replace(|row| branch(row.field("state").equals(PAUSED), &row, broadcast(pool, queue, REVIEWED)));
    pool.write(branch(settings(pool, queue).has("pause"), json!({}), word)).await.map(drop)
}

pub(super) fn says_paused(row: &Value) -> bool {
    row["state"] == PAUSED
}

pub(super) fn is_own_wake(row: &Value) -> bool {
    row[OWN] == true && row["state"] == REVIEWED
}

/// Copies a pause or resume by Node into the queue settings, unless they have a later one.
pub(super) async fn obey(pool: &Pool, queue: &QueueName, row: &Value) -> Result<()> {
    let Some(since) = values::to_time(&row["dateChange"]).filter(|_| row[OWN] != true) else { return Ok(()) };
    let pause = match row["state"].as_str() {
        Some(PAUSED) => Some(summary::pause(since, None, None, None)),
        Some(ACTIVE) => None,
        _ => return Ok(()),
    };
    let update = json!({"pause": pause, "pauseChanged": since.timestamp_millis()});
    let query = pool.records(QUEUES).get(queue.as_str()).replace(|settings| {
        let is_news = settings.at("pauseChanged").or_default(0).lt(since.timestamp_millis());
        let others = settings.or_default(json!({"id": queue})).without("pause");
        branch(is_news, others.merge(term::data(&update)), &settings)
    });
    pool.write(query).await.map(drop)
}

/// Brings the state row and the queue settings into agreement, and says whether the queue is paused.
pub(super) async fn reconcile(pool: &Pool, queue: &QueueName) -> Result<bool> {
    let row = pool.jobs(queue).get(RESERVED_ID);
    obey(pool, queue, &pool.value(row.clone()).await?).await?;
    let both = pool.value(array([row, settings(pool, queue)])).await?;
    let (row, paused) = (&both[0], !both[1]["pause"].is_null());
    mend_fence(pool, queue, &both[1]).await?;
    // A Node worker that started during the pause has not heard of it, and shows itself by its first review. A pause or
    // resume by Node that is newer than the queue settings is left alone, because the feed brings it next.
    let out_of_step = match row["state"].as_str() {
        Some(PAUSED) => !paused && row[OWN] == true,
        Some(ACTIVE) => paused && row[OWN] == true,
        _ => paused,
    };
    if out_of_step {
        announce_pause(pool, queue, paused).await?;
    }
    Ok(paused)
}
