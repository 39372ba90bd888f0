//! Applies guarded changes.
//!
//! A batch is one query. The changes travel as data, and one function checks each guard and makes each change inside the
//! row's atomic update, so nothing can come between the check and the write.
//!
//! A query whose answer is lost is sent again, and no change may then happen twice. So each change leaves a token in its
//! row: the function skips a row that has it already, and the answer counts such a row as changed.
//!
//! A change that would take a log past its limits is left out, and sent again with the trimming worked out. That costs a read
//! of the log, and is guarded by the log's revision.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use futures::future::try_join_all;
use jobdeck_model::{Change, Effect, JobId, LogEntry, Result, limits, log_format, log_limit};
use serde_json::{Value, json};

use super::document::{OWN, Patch};
use super::pool::{Pool, QUEUES};
use super::term::{Term, all, array, bind_all, branch, data, func, null, object};
use super::values::from_time;
use super::{decode, document, projection, read, term};
use crate::{Applied, Batch};

/// The server takes 128 MiB. This leaves room for one more item, and for escaping.
const BYTES_PER_QUERY: usize = 16 * 1024 * 1024;
/// So that a query ends well within its timeout, even on a busy server.
const ROWS_PER_QUERY: usize = 500;
/// Trimming starts again when someone else logs in between.
const TRIM_TRIES: usize = 20;

/// As many of the first items as go in one query, and at least one.
pub(super) fn fitting<T>(items: impl Iterator<Item = T>, bytes: fn(&T) -> usize) -> impl Iterator<Item = T> {
    let mut total = 0;
    items.take(ROWS_PER_QUERY).take_while(move |item| {
        let before = total;
        total += bytes(item);
        before < BYTES_PER_QUERY
    })
}

pub(super) async fn apply(pool: &Pool, batch: &Batch) -> Result<Vec<Option<Applied>>> {
    let mut applied = Vec::with_capacity(batch.changes.len());
    while applied.len() < batch.changes.len() {
        // One query can change a row only once.
        let mut ids = HashSet::new();
        let rest = batch
            .changes
            .iter()
            .enumerate()
            .skip(applied.len())
            .take_while(|(_, change)| ids.insert(change.id));
        let requests = rest
            .map(|(index, change)| Request::new(change, format!("{}.{index}", batch.token.simple()), None));
        let round: Vec<Request<'_>> = fitting(requests, |request| request.encoded.len()).collect();
        let mut answers = send(pool, batch, &round).await?;
        let settled = round.into_iter().map(|request| {
            let answer = answers.remove(&request.change.id).unwrap_or(Answer::Refused);
            settle(pool, batch, request, answer)
        });
        applied.extend(try_join_all(settled.collect::<Vec<_>>()).await?);
    }
    Ok(applied)
}

struct Request<'a> {
    change: &'a Change,
    /// Left in the row, to show that this very change was made.
    token: String,
    trim: Option<Trim>,
    /// The JSON that the server gets.
    encoded: String,
}

struct Trim {
    /// Of the log that it was worked out for.
    revision: u64,
    plan: Option<log_limit::Trim>,
}

enum Answer {
    Applied(Applied),
    LogFull,
    Refused,
}

async fn settle(
    pool: &Pool,
    batch: &Batch,
    mut request: Request<'_>,
    mut answer: Answer,
) -> Result<Option<Applied>> {
    for _ in 0..TRIM_TRIES {
        match answer {
            Answer::Applied(applied) => return Ok(Some(applied)),
            Answer::Refused => return Ok(None),
            Answer::LogFull => {}
        }
        let Some(trim) = plan_trim(pool, batch, request.change).await? else { return Ok(None) };
        request = Request::new(request.change, request.token, Some(trim));
        let mut answers = send(pool, batch, std::slice::from_ref(&request)).await?;
        answer = answers.remove(&request.change.id).unwrap_or(Answer::Refused);
    }
    Err(pool.away("a job's log kept changing while it was being trimmed"))
}

async fn plan_trim(pool: &Pool, batch: &Batch, change: &Change) -> Result<Option<Trim>> {
    let Effect::Update { events, skipped_lines, .. } = &change.effect else { return Ok(None) };
    let outline = |entry: Term| {
        let kept = json!(["date", "status", "retryCount", "processCount", "message"]);
        array([branch(entry.is_a("OBJECT"), entry.pluck(kept), null()), byte_count(&entry)])
    };
    let read = |row: Term| array([projection::head(&row), projection::log(&row).map(func(outline))]);
    let mut found =
        pool.rows(pool.jobs(&batch.queue).get_all(json!([change.id]).into()).map(func(read))).await?;
    let Some(found) = found.first_mut() else { return Ok(None) };
    let Ok(state) = read::state_of(&mut found[0], &batch.queue) else { return Ok(None) };
    let size = |bytes: &Value| bytes.as_u64().unwrap_or(0) as usize;
    let stored = found[1].as_array().into_iter().flatten();
    let log: Vec<(LogEntry, usize)> = stored
        .map(|pair| (decode::log_entry(&pair[0], state.date_created), size(&pair[1])))
        .chain(
            events
                .iter()
                .map(log_format::render)
                .map(|entry| (entry.clone(), document::log_entry(&entry).to_string().len())),
        )
        .collect();
    let plan = log_limit::trim(&log, decode::log_dropped(&found[0]), *skipped_lines, batch.log_limit);
    Ok(Some(Trim { revision: state.revision, plan }))
}

fn byte_count(value: &Term) -> Term {
    value.json_text().coerce_to("binary").count()
}

impl<'a> Request<'a> {
    fn new(change: &'a Change, token: String, trim: Option<Trim>) -> Self {
        let request = Self { change, token, trim, encoded: String::new() };
        Self { encoded: request.encode().to_string(), ..request }
    }

    /// Whether it neither trims the log nor replaces the payload, as with nearly every claim and outcome.
    fn is_plain(&self) -> bool {
        self.trim.is_none() && self.change.update().is_none_or(|update| update.payload.is_none())
    }

    fn encode(&self) -> Value {
        let guard = &self.change.guard;
        // The server rounds every time to milliseconds, so equal ones compare as equal.
        let attempt =
            [json!(guard.status), json!(guard.attempt.number), json!(guard.attempt.started.map(from_time))];
        let mut request = json!({
            "token": self.token,
            "attempt": attempt,
            "dateEnable": guard.date_enable.map(from_time),
            "revision": guard.revision,
        });
        let Some(update) = self.change.update() else { return request };
        let mut patch = Patch::of(update);
        patch.row.insert("queueId".to_owned(), json!(self.change.writer));
        patch.set_own("write", json!(self.token));
        if let Some(trim) = &self.trim {
            request["trimmedAt"] = json!(trim.revision);
        }
        if let Some(plan) = self.trim.as_ref().and_then(|trim| trim.plan.as_ref()) {
            patch.set_own("logDropped", json!(plan.dropped));
            request["marker"] = document::log_entry(&plan.marker);
            request["pinned"] = json!(plan.pinned.map_or([0, 0], |at| [at, at + 1]));
            request["keepFrom"] = json!(plan.keep_from);
        }
        request["ownKeys"] = patch.own.keys().cloned().collect();
        patch.own.retain(|_, value| !value.is_null());
        request["replacesPayload"] = patch.replaces_payload.into();
        request["row"] = patch.row.into();
        request["own"] = patch.own.into();
        request["log"] = self
            .change
            .events()
            .iter()
            .map(|event| document::log_entry(&log_format::render(event)))
            .collect();
        request
    }

    fn answer(&self, reported: &Value, batch: &Batch, was_resent: bool) -> Answer {
        let (before, after, payload) = (&reported[0], &reported[1], &reported[2]);
        let Ok(state) = decode::state(if after.is_null() { before } else { after }, &batch.queue) else {
            return Answer::Refused;
        };
        let made = match self.change.update() {
            None => after.is_null(),
            Some(_) if after[OWN]["write"] == self.token => true,
            // Between two sendings of a claim, an operator's log entry can replace its token. Its signature stays.
            Some(_) => was_resent && self.change.has_claimed(&state),
        };
        if made {
            let payload = batch
                .claim
                .as_ref()
                .map(|_| decode::payload(if payload.is_null() { after } else { payload }));
            Answer::Applied(Applied { state: Arc::new(state), payload })
        } else if self.change.guard.holds(&state) {
            Answer::LogFull
        } else {
            Answer::Refused
        }
    }
}

async fn send(pool: &Pool, batch: &Batch, requests: &[Request<'_>]) -> Result<HashMap<JobId, Answer>> {
    let by_id: Vec<String> =
        requests.iter().map(|request| format!("\"{}\":{}", request.change.id, request.encoded)).collect();
    let ids: Value = requests.iter().map(|request| json!(request.change.id)).collect();
    let is_plain = requests.iter().all(Request::is_plain);
    let report = |change: Term| {
        let of_removed = change
            .usual_field("old_val")
            .bind(|row| branch(row.equals(null()), null(), projection::head(&row)));
        let of_kept = |row: &Term| match batch.claim {
            Some(_) => projection::head(row).bind(|head| {
                array([null(), head.clone(), projection::unless_whole(&head, projection::payload(row))])
            }),
            None => array([null(), projection::head(row), null()]),
        };
        change
            .usual_field("new_val")
            .bind(|row| branch(row.equals(null()), array([of_removed, null(), null()]), of_kept(&row)))
    };
    let mut query = term::json_text(&format!("{{{}}}", by_id.join(","))).bind(|requests| {
        let rows = pool.jobs(&batch.queue).get_all(data(&ids));
        // A row may be deleted between being selected and being updated.
        let result = rows.replace(|row| {
            let parts = [requests.at(row.at("id")), projection::own(&row), projection::log(&row)];
            let changed = bind_all(parts, |[request, own, log]| {
                changed(&Stored { row: row.clone(), own, log }, &request, batch.log_limit, is_plain)
            });
            branch(row.equals(null()), null(), changed)
        });
        result.bind(|result| {
            let rows = result.at("changes").or_default(json!([])).map(func(report));
            result.pluck("first_error").merge(object([("rows", rows)]))
        })
    });
    if let Some(terms) = &batch.claim {
        let pause = pool.records(QUEUES).get(batch.queue.as_str()).bind(|record| record.field("pause"));
        query = branch(pause.equals(json!(terms.pause)), query, json!({}));
    }
    let sends = AtomicUsize::default();
    let mut result = pool.write_counting(query, &sends).await?;
    let was_resent = sends.into_inner() > 1;
    if was_resent && result.get("rows").is_none() {
        return Err(
            pool.away("the answer to a claim was lost, and the queue was paused before it was sent again")
        );
    }
    let reported = result.get_mut("rows").and_then(Value::as_array_mut).into_iter().flatten();
    reported.filter_map(Value::as_array_mut).flatten().for_each(projection::open);
    let rows: HashMap<String, &Value> = (result["rows"].as_array().into_iter().flatten())
        .map(|row| (decode::text(if row[1].is_null() { &row[0]["id"] } else { &row[1]["id"] }), row))
        .collect();
    let answer = |request: &Request<'_>| {
        let row = rows.get(&request.change.id.to_string())?;
        Some((request.change.id, request.answer(row, batch, was_resent)))
    };
    Ok(requests.iter().filter_map(answer).collect())
}

/// A row, and the parts of it that are used often enough to be read once.
struct Stored {
    row: Term,
    own: Term,
    log: Term,
}

/// [`Guard::holds`](jobdeck_model::lifecycle::Guard::holds), as the server checks it.
fn guard_holds(Stored { row, own, log }: &Stored, request: &Term) -> Term {
    let unless_null = |key: &str, actual: Term| {
        request.at(key).bind(|wanted| wanted.equals(null()).or(wanted.equals(actual)))
    };
    let attempt =
        [row.usual_field("status"), row.at("processCount").or_default(0), row.usual_field("dateStarted")];
    all([
        array(attempt).equals(request.at("attempt")),
        log.is_a("ARRAY"),
        unless_null("dateEnable", row.usual_field("dateEnable")),
        unless_null("revision", projection::revision_of(own, log)),
        own.field("write").equals(request.at("token")).not(),
    ])
}

/// The row after the request, or as it is if the guard fails or the log is full.
fn changed(
    stored @ Stored { row, own, log }: &Stored,
    request: &Term,
    log_limit: usize,
    is_plain: bool,
) -> Term {
    let revision = projection::revision_of(own, log);
    let updated = |rest: Term, log: Term| {
        // `merge` alone would blend an object into the old one, so that is taken out first.
        let own = own.without(request.at("ownKeys")).merge(request.at("own"));
        rest.without(OWN).merge(request.at("row")).merge(object([(OWN, own), ("log", log)]))
    };
    let update = log.add(request.at("log")).bind(|log| {
        let fits = all([log.count().le(log_limit), byte_count(&log).le(limits::LOG_BYTES)])
            .or(request.at("log").is_empty());
        if is_plain {
            return branch(fits, updated(row.clone(), log), row);
        }
        let has_room = branch(request.has("trimmedAt"), request.at("trimmedAt").equals(revision), fits);
        let pinned = log.slice(request.at("pinned").at(0), request.at("pinned").at(1));
        let trimmed = array([request.at("marker")]).add(pinned).add(log.skip(request.at("keepFrom")));
        let rest = branch(request.at("replacesPayload"), row.pluck(document::job_keys()), row);
        branch(has_room, updated(rest, branch(request.has("marker"), trimmed, &log)), row)
    });
    branch(guard_holds(stored, request), branch(request.has("row"), update, null()), row)
}
