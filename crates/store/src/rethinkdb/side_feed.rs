//! Turns the changes of [side rows](super::side_row) into their jobs' events.
//!
//! A job's row and its side row may lie in different shards, whose changes reach a feed in any order. So a line is
//! published only while the feed has yet to show its mark's end. The event of the fold covers a line that comes later.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::{Event, JobEvent, JobId, JobState, QueueName, Result};
use serde_json::Value;

use super::document::OWN;
use super::open_side_rows::OpenSideRows;
use super::pool::Pool;
use super::side_row::{COPY, SideRow, mark};
use super::{decode, side_write};

/// The job as a side row's change leaves it, if that change is an append.
pub(super) fn appended(item: &Value, queue: &QueueName) -> Option<JobState> {
    let (old, new) = (&item["old_val"][OWN], &item["new_val"][OWN]);
    if old[COPY]["key"] != new[COPY]["key"] || old["write"] == new["write"] {
        return None;
    }
    let mut head = item["new_val"].as_object()?.clone();
    head.extend(new[COPY]["state"].as_object()?.clone());
    decode::state(&head.into(), queue).ok()
}

/// The latest line of a job that has been published.
struct Published {
    mark: Value,
    revision: u64,
    /// False once Node has changed the job's row, which makes the side row's copy of it out of date.
    is_in_step: bool,
}

pub(super) struct SideFeed {
    published: HashMap<JobId, Published>,
    open: OpenSideRows,
}

impl SideFeed {
    pub(super) fn new(open: OpenSideRows) -> Self {
        Self { published: HashMap::new(), open }
    }

    /// Without a feed, nothing would say that another program has changed a job.
    pub(super) fn broke(&self) {
        self.open.forget_all();
    }

    /// Forgets what an earlier feed showed, and tidies up what happened while there was none.
    pub(super) fn start(&mut self, pool: &Arc<Pool>, queue: &QueueName) {
        self.published.clear();
        let (pool, queue) = (pool.clone(), queue.clone());
        tokio::spawn(
            async move { side_write::log_failure(&queue, side_write::tidy_all(&pool, &queue).await) },
        );
    }

    /// The event for a change of a side row.
    pub(super) async fn event(
        &mut self,
        pool: &Arc<Pool>,
        queue: &QueueName,
        item: &Value,
    ) -> Result<Option<Event>> {
        let Some(job) = appended(item, queue) else { return Ok(None) };
        let its_mark = &item["new_val"][OWN][COPY]["mark"];
        let is_in_step = match self.published.get(&job.id).filter(|published| published.mark == *its_mark) {
            Some(published) => published.is_in_step,
            None => {
                let view = SideRow { pool, queue, job: job.id }.view().await?;
                view.is_some_and(|view| view.is_in_step && mark(&view.head) == its_mark)
            }
        };
        if !is_in_step {
            tidy_soon(pool, queue, job.id);
            return Ok(None);
        }
        self.published
            .insert(job.id, Published { mark: its_mark.clone(), revision: job.revision, is_in_step });
        self.open.note(job.id, item["new_val"][OWN][COPY]["key"].clone());
        Ok(Some(Event::Job(JobEvent::Log, Arc::new(job))))
    }

    /// Notes a change of a job's own row. Returns the lowest revision that its event may have, since a row that keeps its
    /// mark lacks the lines that have been published.
    pub(super) fn note(&mut self, pool: &Arc<Pool>, queue: &QueueName, item: &Value) -> Option<u64> {
        let (old, new) = (&item["old_val"], &item["new_val"]);
        let marked = [old, new].into_iter().find(|head| !mark(head).is_null())?;
        let job: JobId = marked["id"].as_str()?.parse().ok()?;
        self.open.forget(job);
        // Jobdeck's own changes never leave a mark as it was.
        let is_by_node = mark(old) == mark(new);
        if is_by_node || new.is_null() {
            tidy_soon(pool, queue, job);
        }
        let published = self.published.get_mut(&job)?;
        if published.mark == *mark(new) {
            published.is_in_step &= !is_by_node;
            return Some(published.revision);
        }
        if published.mark == *mark(old) {
            self.published.remove(&job);
        }
        None
    }
}

/// Tidies in the background, so that the feed is not held up.
fn tidy_soon(pool: &Arc<Pool>, queue: &QueueName, job: JobId) {
    let (pool, queue) = (pool.clone(), queue.clone());
    tokio::spawn(async move {
        side_write::log_failure(&queue, side_write::tidy(SideRow { pool: &pool, queue: &queue, job }).await);
    });
}
