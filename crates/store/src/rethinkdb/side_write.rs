//! Makes changes to marked jobs, and tidies up after kills and after Node. [`side_row`] has the invariant and the races.

use std::sync::Arc;

use jobdeck_model::{Change, QueueName, Result, Status};

use super::document::Patch;
use super::open_side_rows::OpenSideRows;
use super::pool::Pool;
use super::round::{Answer, Form, Request, Round};
use super::side_row::{self, Fold, SideRow, View};
use super::term::data;
use super::trim::plan_trim;
use super::{decode, tables, update};
use crate::{Applied, Batch};

/// One try at a change that met a mark. [`Answer::Marked`] asks for another.
pub(super) async fn apply(
    pool: &Pool,
    batch: &Batch,
    open: &OpenSideRows,
    change: &Change,
    token: &str,
) -> Result<Answer> {
    let side_row = SideRow { pool, queue: &batch.queue, job: change.id };
    let mut view = if goes_to_open_row(open, change) { open.view(side_row).await? } else { None };
    if view.is_none() {
        view = side_row.view().await?;
    }
    let Some(view) = view else { return Ok(Answer::Refused) };
    let mark = side_row::mark(&view.head);
    if !view.copy.is_null() && !view.has_live_side_row() {
        side_row.delete_if_garbage().await?;
    }
    if batch.claim.is_none() && side_row::has_made(&view.head, token) {
        return Ok(Answer::Applied(Applied { state: Arc::new(view.state), payload: None }));
    }
    if !change.guard.holds(&view.state) {
        return Ok(Answer::Refused);
    }
    if mark.is_null() {
        return Ok(Answer::LeftOut);
    }
    // Node reads a job's log from its row, so a shared table gets every line there.
    let keeps_mark = change.applied_to(&view.state).is_some_and(|after| after.status == Status::Active)
        && !tables::is_shared(pool, &batch.queue).await?;
    if keeps_mark && only_logs(change) {
        if !view.has_live_side_row() {
            return side_row.prepare(false).await.map(|()| Answer::Marked);
        }
        if view.is_in_step && view.copy["sealed"] == false {
            return append(side_row, &view, batch, change, token).await;
        }
    }
    side_row.prepare(true).await?;
    let trim = plan_trim(pool, batch, change, side_row.merged_rows()).await?;
    let requests = &[&Request::new(change, token.to_owned(), Form::General, trim.as_ref())];
    let fold = Some(&Fold { side_row, mark, renews_mark: keeps_mark });
    let answer = Round { pool, batch, form: Form::General, requests, fold }.send().await?.remove(&change.id);
    // The change stands even if its side row is left behind.
    log_failure(side_row.queue, side_row.delete_if_garbage().await);
    Ok(answer.unwrap_or(Answer::Refused))
}

/// Whether the change is likely to need only its job's side row.
pub(super) fn goes_to_open_row(open: &OpenSideRows, change: &Change) -> bool {
    open.has(change.id) && only_logs(change)
}

/// Progress is more than a line, since it renews the lease, which every review reads from the job's row.
fn only_logs(change: &Change) -> bool {
    change.update().map(Patch::of).is_some_and(|patch| patch.row.is_empty() && patch.own.is_empty())
}

async fn append(
    side_row: SideRow<'_>,
    view: &View,
    batch: &Batch,
    change: &Change,
    token: &str,
) -> Result<Answer> {
    for trims in [false, true] {
        let trim =
            if trims { plan_trim(side_row.pool, batch, change, side_row.copied_rows()).await? } else { None };
        let request = data(&update::encode(change, token, trim.as_ref()));
        let head = side_row
            .append(view, token, |job| {
                request.bind(|request| update::changed(job, &request, batch.log_limit, !trims))
            })
            .await?;
        if side_row::has_made(&head, token) {
            let state = Arc::new(decode::state(&head, &batch.queue)?);
            return Ok(Answer::Applied(Applied { state, payload: None }));
        }
    }
    Ok(Answer::Marked)
}

/// Folds a side row whose job Node has changed, and deletes one that is garbage.
pub(super) async fn tidy(side_row: SideRow<'_>) -> Result<()> {
    let SideRow { pool, queue, job } = side_row;
    if let Some(view) = side_row.view().await?.filter(View::has_live_side_row) {
        if view.is_in_step && view.state.status == Status::Active {
            return Ok(());
        }
        side_row.prepare(true).await?;
        let fold = Fold { side_row, mark: side_row::mark(&view.head), renews_mark: false };
        let row = pool.jobs(queue).get(job.to_string());
        pool.write(side_row.read(|side| row.replace_quietly(|row| fold.changed(&row, &side, Clone::clone))))
            .await?;
    }
    side_row.delete_if_garbage().await
}

pub(super) async fn tidy_all(pool: &Pool, queue: &QueueName) -> Result<()> {
    for job in side_row::owners(pool, queue).await? {
        tidy(SideRow { pool, queue, job }).await?;
    }
    Ok(())
}

/// Nothing depends on tidying, and it is tried again whenever a process starts to follow the queue.
pub(super) fn log_failure(queue: &QueueName, tidied: Result<()>) {
    if let Err(error) = tidied {
        tracing::debug!(%queue, %error, "could not tidy up a side row");
    }
}
