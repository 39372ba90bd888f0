//! Projections: the parts of a row that a read needs, worked out on the server so that long logs and payloads stay
//! there.
//!
//! The invariant is that no projection raises an error, whatever the row holds. Other programs can write anything into
//! a row at any time, and one error would end the changefeed or fail the read for every other job.

use jobdeck_model::log_format::message;
use jobdeck_model::{JobState, QueueName, RESERVED_ID, Result};
use serde_json::{Value, json};

use super::document::{MARK, OWN, STATE_KEYS, job_keys};
use super::term::{Term, all, array, branch, func, null, object};
use super::{answer, decode};

/// A payload up to this size travels whole for its preview, so that its times read as dates.
const WHOLE_PREVIEW_CHARS: usize = 4096;
const WHOLE_ROW_BYTES: usize = 4096;
const WHOLE_LOG_ENTRIES: usize = 12;

/// The row's own object. Anything else under that key is someone's payload, and is treated as a kept key.
pub(super) fn own(row: &Term) -> Term {
    let found = row
        .at(OWN)
        .bind(|own| branch(own.is_a("OBJECT"), &own, object([("kept", object([(OWN, own.clone())]))])));
    branch(row.has(OWN), found, json!({}))
}

/// Whether the row, which may be null, has the mark of a [side row](super::side_row).
pub(super) fn is_marked(row: &Term) -> Term {
    own(row).has(MARK).or_default(false)
}

pub(super) fn log(row: &Term) -> Term {
    row.at("log").or_default(json!([]))
}

/// What [`log_limit::revision`](jobdeck_model::log_limit::revision) gives for the row.
pub(super) fn revision(row: &Term) -> Term {
    revision_of(&own(row), &log(row))
}

/// The same, from a row's [`own`] and [`log`].
pub(super) fn revision_of(own: &Term, log: &Term) -> Term {
    let dropped =
        own.at("logDropped").bind(|n| branch(n.is_a("NUMBER"), array([n.sub(1), 0.into()]).max(), 0));
    log.count().add(branch(own.has("logDropped"), dropped, 0))
}

/// `[status, processCount, dateStarted]`, which every guard checks.
pub(super) fn attempt(row: &Term) -> Term {
    array([row.usual_field("status"), row.at("processCount").or_default(0), row.usual_field("dateStarted")])
}

/// The size of a value's JSON.
pub(super) fn byte_count(value: &Term) -> Term {
    text_bytes(&value.json_text())
}

fn text_bytes(text: &Term) -> Term {
    text.coerce_to("binary").count()
}

/// All that a [`JobState`](jobdeck_model::JobState) needs, once it is [opened](open). A small row comes whole, as text,
/// which costs the server a fraction of picking it apart.
pub(super) fn head(row: &Term) -> Term {
    head_if(row, None)
}

/// Like [`head`], for the queries that each log line causes. It does not turn a marked row into text to learn that it is
/// large, at the price of a few more terms for every other row.
pub(super) fn lean_head(row: &Term) -> Term {
    head_if(row, Some(is_marked(row).not()))
}

fn head_if(row: &Term, may_be_small: Option<Term>) -> Term {
    let is_short = [row.usual_field("log").is_a("ARRAY"), row.at("log").count().le(WHOLE_LOG_ENTRIES)];
    let is_short = all(is_short.into_iter().chain(may_be_small));
    let if_small = row.json_text().bind(|text| branch(text_bytes(&text).le(WHOLE_ROW_BYTES), &text, null()));
    branch(is_short, if_small, null()).or(slim_head(row))
}

/// Turns a [`head`] that came as text into its row.
pub(super) fn open(head: &mut Value) {
    if let Some(row) = head.as_str().and_then(answer::parse) {
        *head = row;
    }
}

/// Whether an [opened](open) head is the whole row.
pub(super) fn is_whole(head: &Value) -> bool {
    head["log"].is_array()
}

/// Reads a [`head`].
pub(super) fn state_of(head: &mut Value, queue: &QueueName) -> Result<JobState> {
    open(head);
    decode::state(head, queue)
}

/// Gives `part`, or null if `head` is the whole row and so holds that part already.
pub(super) fn unless_whole(head: &Term, part: Term) -> Term {
    branch(head.is_a("STRING"), null(), part)
}

/// The head of a large row, without its log, payload and result. The state row stays as it is.
fn slim_head(row: &Term) -> Term {
    let head = log(row).bind(|log| {
        let length = branch(log.is_a("ARRAY"), log.count(), null());
        let own = row.field(OWN).bind(|own| {
            let has_bulk = own.has("kept").or(own.has("result"));
            branch(own.is_a("OBJECT"), branch(has_bulk, own.without(json!(["kept", "result"])), &own), null())
        });
        let more = [("logLength", length), ("lastStep", last_step(row, &log)), (OWN, own)];
        row.pluck(json!(STATE_KEYS)).merge(object(more))
    });
    branch(row.at("id").equals(RESERVED_ID), row, head)
}

/// The latest entry that completed or failed an attempt, without its result or stack.
fn last_step(row: &Term, log: &Term) -> Term {
    let steps = [message::COMPLETED, message::FAILED, message::LEASE_ENDED];
    let is_step = func(|entry| {
        all([
            entry.is_a("OBJECT"),
            entry.field("message").is_one_of(&steps),
            entry.field("status").equals("active").not(),
            entry.has("duration").or(entry.field("message").equals(message::COMPLETED).not()),
        ])
    });
    let slim = |entry: Term| {
        let stated = entry.at("errorMessage").or_default(message::NO_ERROR_MESSAGE);
        let keys = branch(
            all([entry.at("message").equals(message::FAILED), stated.equals(message::NO_ERROR_MESSAGE)]),
            json!(["message", "status", "data"]),
            json!(["message", "status", "errorMessage", "duration"]),
        );
        entry.pluck(keys)
    };
    let found = log.filter(is_step).bind(|steps| branch(steps.is_empty(), null(), steps.at(-1).bind(slim)));
    let under_way = branch(row.field("status").equals("active"), 1, 0);
    let has_none = row.field("status").equals("completed").or(row.field("processCount").equals(under_way));
    branch(has_none.or(log.is_a("ARRAY").not()), null(), found)
}

pub(super) fn payload(row: &Term) -> Term {
    row.without(job_keys()).merge(object([(OWN, own(row).pluck(json!(["kept", "wrapped"])))]))
}

/// The payload if it is small or within `bytes`, else the start of its text.
pub(super) fn preview(row: &Term, bytes: usize) -> Term {
    payload(row).bind(|payload| {
        let own = payload.at(OWN);
        let merged = payload
            .without(OWN)
            .merge(own.field("kept").bind(|kept| branch(kept.is_a("OBJECT"), &kept, json!({}))));
        let start = branch(own.has("wrapped"), merged.field("data"), &merged).json_text().slice(0, bytes + 1);
        branch(payload.json_text().count().le(WHOLE_PREVIEW_CHARS.max(bytes)), &payload, start)
    })
}
