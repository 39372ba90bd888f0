//! Applies a batch of guarded changes, in as few [rounds](super::round) as it fits in.
//!
//! A change that would take a log past its limits is left out, and sent again with the trimming worked out. That costs a read
//! of the log, and is guarded by the log's revision. A change to a row that is too unusual for a transition goes the
//! same way, and one to a marked row goes to [`side_write`].

use std::collections::HashSet;

use futures::future::try_join_all;
use jobdeck_model::Result;
use serde_json::json;

use super::echoes::{self, Echoes};
use super::open_side_rows::OpenSideRows;
use super::pool::Pool;
use super::round::{Answer, Answers, Form, Request, Round};
use super::side_write;
use super::trim::plan_trim;
use crate::{Applied, Batch};

/// The server takes 128 MiB. This leaves room for one more item, and for escaping.
const BYTES_PER_QUERY: usize = 16 * 1024 * 1024;
/// So that a query ends well within its timeout, even on a busy server.
const ROWS_PER_QUERY: usize = 500;
/// Trimming or folding starts again when someone else writes in between.
const TRIES: usize = 20;

/// As many of the first items as go in one query, and at least one.
pub(super) fn fitting<T>(items: impl Iterator<Item = T>, bytes: fn(&T) -> usize) -> impl Iterator<Item = T> {
    let mut total = 0;
    items.take(ROWS_PER_QUERY).take_while(move |item| {
        let before = total;
        total += bytes(item);
        before < BYTES_PER_QUERY
    })
}

pub(super) async fn apply(
    pool: &Pool,
    batch: &Batch,
    echoes: &Echoes,
    open: &OpenSideRows,
) -> Result<Vec<Option<Applied>>> {
    let mut applied = Vec::with_capacity(batch.changes.len());
    let form = batch.changes.iter().map(Form::simplest_for).max().unwrap_or(Form::General);
    while applied.len() < batch.changes.len() {
        // One query can change a row only once.
        let mut ids = HashSet::new();
        let rest = batch
            .changes
            .iter()
            .enumerate()
            .skip(applied.len())
            .take_while(|(_, change)| ids.insert(change.id));
        let requests =
            rest.map(|(index, change)| Request::new(change, echoes::token(batch.token, index), form, None));
        let requests: Vec<Request<'_>> = fitting(requests, |request| request.encoded.len()).collect();
        // A round would load the row of a job whose line goes to a side row, only to find its mark.
        let (aside, sent): (Vec<&Request<'_>>, Vec<&Request<'_>>) =
            requests.iter().partition(|request| side_write::goes_to_open_row(open, request.change));
        let round = Round { pool, batch, form, requests: &sent, fold: None };
        let mut answers = match (form == Form::Transition).then(|| echoes.listen(batch.token)).flatten() {
            Some(listener) => round.send_and_listen(listener).await?,
            None if sent.is_empty() => Answers::new(),
            None => round.send().await?,
        };
        answers.extend(aside.iter().map(|request| (request.change.id, Answer::Marked)));
        let settled = requests.into_iter().map(|request| {
            let answer = answers.remove(&request.change.id).unwrap_or(Answer::Refused);
            settle(pool, batch, open, request, answer)
        });
        applied.extend(try_join_all(settled.collect::<Vec<_>>()).await?);
    }
    Ok(applied)
}

async fn settle(
    pool: &Pool,
    batch: &Batch,
    open: &OpenSideRows,
    request: Request<'_>,
    mut answer: Answer,
) -> Result<Option<Applied>> {
    let Request { change, token, .. } = request;
    for _ in 0..TRIES {
        answer = match answer {
            Answer::Applied(applied) => return Ok(Some(applied)),
            Answer::Refused => return Ok(None),
            // The box keeps this rare and large future out of every other change's.
            Answer::Marked => Box::pin(side_write::apply(pool, batch, open, change, &token)).await?,
            Answer::LeftOut => {
                let rows = pool.jobs(&batch.queue).get_all(json!([change.id]).into());
                let Some(trim) = plan_trim(pool, batch, change, rows).await? else { return Ok(None) };
                let requests = &[&Request::new(change, token.clone(), Form::General, Some(&trim))];
                let round = Round { pool, batch, form: Form::General, requests, fold: None };
                round.send().await?.remove(&change.id).unwrap_or(Answer::Refused)
            }
        };
    }
    Err(pool.away("a job's log kept changing while it was being trimmed or folded"))
}
