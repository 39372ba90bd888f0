//! Sends one query's worth of guarded changes, and finds out what became of each.
//!
//! The changes travel as data, and one function checks each guard and makes each change inside the row's atomic update,
//! so nothing can come between the check and the write. That function is a short [`transition`] for claims and outcomes,
//! and the general [`update`] for anything else.
//!
//! A query whose answer is lost is sent again, and no change may then happen twice. So each change leaves a token in its
//! row: a row that has it already is not changed again, and counts as changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use jobdeck_model::{Change, Guard, JobId, Result};
use serde_json::{Value, json};

use super::document::OWN;
use super::echoes::Listener;
use super::pool::{Pool, QUEUES};
use super::side_row::{self, Fold};
use super::term::{Term, array, branch, data, func, null, object};
use super::update::Trim;
use super::{decode, projection, transition, update};
use crate::{Applied, Batch};

pub(super) struct Request<'a> {
    pub(super) change: &'a Change,
    /// Left in the row, to show that this very change was made.
    pub(super) token: String,
    /// The JSON that the server gets.
    pub(super) encoded: String,
}

/// The function that makes a query's changes. The server runs the simpler ones faster, so they come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Transition,
    /// It neither trims a log nor replaces a payload.
    Plain,
    General,
}

impl Form {
    pub(super) fn simplest_for(change: &Change) -> Self {
        match change.update() {
            Some(update) if update.payload.is_some() => Self::General,
            _ if transition::can_make(change) => Self::Transition,
            _ => Self::Plain,
        }
    }

    fn changed(self, row: &Term, request: &Term, log_limit: usize) -> Term {
        match self {
            Self::Transition => transition::changed(row, request, log_limit),
            Self::Plain | Self::General => update::changed(row, request, log_limit, self == Self::Plain),
        }
    }
}

pub(super) enum Answer {
    Applied(Applied),
    /// Its guard holds, but the log is full or the row is too unusual for a transition.
    LeftOut,
    /// The row has a mark, so the change must go by way of its [`side_row`].
    Marked,
    Refused,
}

/// A change that has no answer here was refused.
pub(super) type Answers = HashMap<JobId, Answer>;

impl<'a> Request<'a> {
    pub(super) fn new(change: &'a Change, token: String, form: Form, trim: Option<&Trim>) -> Self {
        let encoded = match form {
            Form::Transition => transition::encode(change, &token),
            Form::Plain | Form::General => update::encode(change, &token, trim),
        };
        Self { change, token, encoded: encoded.to_string() }
    }

    /// What the row shows of this change. `evidence` is for a row that no longer has the change's token.
    fn answer(&self, row: &Row, batch: &Batch, evidence: Evidence) -> Answer {
        let Ok(state) = decode::state(&row.head, &batch.queue) else { return Answer::Refused };
        let made = match self.change.update() {
            None => row.is_removed,
            Some(_) if row.head[OWN]["write"] == self.token => true,
            // An operator's log entry can replace a claim's token. Its signature stays.
            Some(update) if update.claim.is_some() => {
                evidence != Evidence::Token && self.change.has_claimed(&state)
            }
            Some(_) => evidence == Evidence::AllWereMade,
        };
        if made {
            let source = if row.payload.is_null() { &row.head } else { &row.payload };
            let payload = batch.claim.as_ref().map(|_| decode::payload(source));
            Answer::Applied(Applied { state: Arc::new(state), payload })
        } else if !side_row::mark(&row.head).is_null()
            // A marked row does not have its job's whole revision.
            && (Guard { revision: None, ..self.change.guard }).holds(&state)
        {
            Answer::Marked
        } else if self.change.guard.holds(&state) {
            Answer::LeftOut
        } else {
            Answer::Refused
        }
    }
}

/// How to tell that a change was made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// The row is as the write left it, so its token decides.
    Token,
    /// Someone may have changed the row again since the write.
    LaterRow,
    /// The same, but the server has said that it changed every row.
    AllWereMade,
}

/// A row after a write, or before its removal.
struct Row {
    head: Value,
    /// For a claim, unless the head is the whole row.
    payload: Value,
    is_removed: bool,
}

impl Row {
    /// What the server sends of a row, for [`read`](Self::read).
    fn projection(row: &Term, is_removed: Term, Round { batch, form, .. }: &Round<'_>) -> Term {
        if batch.claim.is_none() {
            let head = if *form == Form::Transition { projection::head } else { projection::lean_head };
            return array([is_removed, head(row)]);
        }
        projection::head(row).bind(|head| {
            array([is_removed, head.clone(), projection::unless_whole(&head, projection::payload(row))])
        })
    }

    fn read(mut projected: Value) -> Self {
        let mut part = |index: usize| projected.get_mut(index).map(Value::take).unwrap_or_default();
        let mut row = Self { is_removed: part(0) == true, head: part(1), payload: part(2) };
        projection::open(&mut row.head);
        row
    }
}

/// One query's changes.
pub(super) struct Round<'a> {
    pub(super) pool: &'a Pool,
    pub(super) batch: &'a Batch,
    pub(super) form: Form,
    pub(super) requests: &'a [&'a Request<'a>],
    /// For a round of one change to a marked row.
    pub(super) fold: Option<&'a Fold<'a>>,
}

impl Round<'_> {
    /// Makes the changes. `replace` is given the rows, and the function that changes one. Returns its result, which is
    /// `None` if a claim met a pause, and whether the query went out more than once.
    async fn write(
        &self,
        replace: impl FnOnce(Term, &dyn Fn(Term) -> Term) -> Term,
    ) -> Result<(Option<Value>, bool)> {
        let Self { pool, batch, form, requests, fold } = self;
        // Each request stays text until its row is reached. The server copies all of them to each of a table's shards,
        // and text is the cheapest to copy.
        let by_id: Value = requests
            .iter()
            .map(|request| (request.change.id.to_string(), request.encoded.as_str()))
            .collect();
        let has_claims = requests
            .iter()
            .any(|request| request.change.update().is_some_and(|update| update.claim.is_some()));
        let query_with = |side: Option<Term>| {
            Term::from(by_id).bind(|requests| {
                replace(pool.jobs(&batch.queue).get_all(requests.keys()), &|row| {
                    let request = requests.at(row.at("id")).parse_json();
                    let change =
                        |row: &Term| request.bind(|request| form.changed(row, &request, batch.log_limit));
                    let changed = match fold.zip(side.as_ref()) {
                        Some((fold, side)) => fold.changed(&row, side, change),
                        None if has_claims => side_row::marked_if_large(&row, &change(&row)),
                        None => change(&row),
                    };
                    // A row may be deleted between being selected and being updated.
                    branch(row.equals(null()), null(), changed)
                })
            })
        };
        let mut query = match fold {
            Some(fold) => fold.side_row.read(|side| query_with(Some(side))),
            None => query_with(None),
        };
        if let Some(terms) = &batch.claim {
            let stored = pool.records(QUEUES).get(batch.queue.as_str()).bind(|record| {
                array([
                    record.field("pause"),
                    record.field("groups").bind(|rules| rules.field("version")).or(0),
                ])
            });
            query = branch(stored.equals(json!([terms.pause, terms.rules_version])), query, null());
        }
        let sends = AtomicUsize::default();
        let result = pool.write_counting(query, &sends).await?;
        let was_resent = sends.into_inner() > 1;
        if was_resent && result.is_null() {
            return Err(pool
                .away("the answer to a claim was lost, and the queue was paused or limited before it was sent again"));
        }
        Ok(((!result.is_null()).then_some(result), was_resent))
    }

    /// Makes the changes, and has the server return their rows.
    pub(super) async fn send(&self) -> Result<Answers> {
        let report = func(|change| {
            let (new, old) = (change.at("new_val"), change.at("old_val"));
            let row = new.or(old).or(json!({"id": null}));
            row.bind(|row| Row::projection(&row, new.equals(null()), self))
        });
        let with_rows = |result: Term| {
            let rows = object([("rows", result.at("changes").or_default(json!([])).map(report))]);
            // A row on which a transition raises an error is returned unchanged, and so gets the general update.
            if self.form == Form::Transition { rows } else { result.pluck("first_error").merge(rows) }
        };
        let (result, was_resent) = self.write(|rows, change| rows.replace(change).bind(with_rows)).await?;
        let Some(Value::Array(rows)) = result.map(|mut result| result["rows"].take()) else {
            return Ok(Answers::new());
        };
        Ok(self.answers(
            rows.into_iter().map(Row::read),
            if was_resent { Evidence::LaterRow } else { Evidence::Token },
        ))
    }

    /// Makes the changes, and takes their rows from the feed. Any row that does not come that way is read.
    pub(super) async fn send_and_listen(&self, listener: Listener) -> Result<Answers> {
        let (result, was_resent) =
            self.write(|rows, change| rows.replace_quietly(change).pluck("replaced")).await?;
        let Some(result) = result else { return Ok(Answers::new()) };
        let made = result["replaced"].as_u64().unwrap_or(0) as usize;
        // The echo of an earlier sending may be of a write that the cluster has since undone.
        let heads = if was_resent { Vec::new() } else { listener.take(made).await };
        let heard: HashSet<String> = heads.iter().map(|head| decode::text(&head["id"])).collect();
        let usable =
            heads.into_iter().filter(|head| self.batch.claim.is_none() || projection::is_whole(head));
        let rows = usable.map(|head| Row { head, payload: Value::Null, is_removed: false });
        let mut answers = self.answers(rows, Evidence::Token);

        let missing: Vec<JobId> = self
            .requests
            .iter()
            .map(|request| request.change.id)
            .filter(|id| !answers.contains_key(id))
            .collect();
        if missing.is_empty() {
            return Ok(answers);
        }
        let table = self.pool.db().committed_table(self.batch.queue.as_str());
        let read =
            table.get_all(data(&json!(missing))).map(func(|row| Row::projection(&row, false.into(), self)));
        for row in self.pool.rows(read).await?.into_iter().map(Row::read) {
            let may_be_made =
                was_resent || heard.len() < made || heard.contains(&decode::text(&row.head["id"]));
            let evidence = match may_be_made {
                true if made == self.requests.len() => Evidence::AllWereMade,
                true => Evidence::LaterRow,
                false => Evidence::Token,
            };
            answers.extend(self.answers([row], evidence));
        }
        Ok(answers)
    }

    fn answers(&self, rows: impl IntoIterator<Item = Row>, evidence: Evidence) -> Answers {
        let answer = |row: Row| {
            let id: JobId = row.head["id"].as_str()?.parse().ok()?;
            let request = self.requests.iter().find(|request| request.change.id == id)?;
            Some((id, request.answer(&row, self.batch, evidence)))
        };
        rows.into_iter().filter_map(answer).collect()
    }
}
