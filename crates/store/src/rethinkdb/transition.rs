//! A short guarded update for changes that give a job another status, as claims and outcomes do.
//!
//! Most of a busy queue's cost is the server evaluating updates, and it pays for every term and every field that it
//! reads. So this function assumes a usual row, with no side row, whose log has room and has never been trimmed. It
//! leaves any other row as it is, or raises an error on it, and [`write`](super::write) then sends that change again
//! in its general form.
//!
//! It need not look for the change's token. A transition ends its own guard, so one that is sent twice happens once.

use jobdeck_model::{Change, limits};
use serde_json::{Map, Value, json};

use super::document::{MARK, OWN, Patch};
use super::projection::{self, byte_count};
use super::term::{Term, all, array, branch, null, object};
use super::update;
use super::values::{from_time, literal};

/// Whether the change is a transition, with a guard that has both a date and a revision, or neither.
pub(super) fn can_make(change: &Change) -> bool {
    let guard = &change.guard;
    guard.date_enable.is_some() == guard.revision.is_some()
        && change.update().and_then(|update| update.status).is_some_and(|status| status != guard.status)
}

/// The request that [`changed`] takes: `[attempt, [dateEnable, revision] or null, fields to merge, entries to log]`.
pub(super) fn encode(change: &Change, token: &str) -> Value {
    let untouched = json!(change.guard.date_enable.map(from_time).zip(change.guard.revision));
    let Patch { mut row, own, .. } = update::patch(change, token);
    // `merge` would blend an object into the old one, and would store a null instead of removing the key.
    let own = own.into_iter().map(|(key, value)| match value {
        Value::Null | Value::Object(_) => (key, literal(value)),
        plain => (key, plain),
    });
    row.insert(OWN.to_owned(), own.collect::<Map<String, Value>>().into());
    vec![update::attempt(&change.guard), untouched, row.into(), update::entries(change)].into()
}

/// The row after the request, or as it is.
pub(super) fn changed(row: &Term, request: &Term, log_limit: usize) -> Term {
    let [attempt, untouched, fields, entries] = [0, 1, 2, 3].map(|index| request.at(index));
    row.at("log").add(entries).bind(|log| {
        let applies = all([
            projection::attempt(row).equals(attempt),
            // Without dropped entries the log's length is the revision. This is false, or an error, on a row whose own
            // key holds someone's payload.
            branch(row.has(OWN), row.at(OWN).pluck(json!(["logDropped", MARK])).equals(json!({})), true),
            untouched
                .equals(null())
                .or(untouched.equals(array([row.at("dateEnable"), row.at("log").count()]))),
            log.count().le(log_limit),
            byte_count(&log).le(limits::LOG_BYTES),
        ]);
        branch(applies, row.merge_both(fields, object([("log", log)])), row)
    })
}
