//! The general guarded update, which makes any change to any row: how a change travels as data, and the function with
//! which the server makes it.

use jobdeck_model::{Change, Guard, limits, log_format, log_limit};
use serde_json::{Value, json};

use super::document::{self, MARK, OWN, Patch};
use super::projection::{self, byte_count};
use super::term::{Term, all, array, bind_all, branch, null, object};
use super::values::from_time;

pub(super) struct Trim {
    /// Of the log that it was worked out for.
    pub(super) revision: u64,
    pub(super) plan: Option<log_limit::Trim>,
}

/// What [`projection::attempt`] must give for the guard to hold. The server rounds every time to milliseconds, so equal
/// ones compare as equal.
pub(super) fn attempt(guard: &Guard) -> Value {
    json!([guard.status, guard.attempt.number, guard.attempt.started.map(from_time)])
}

/// The keys that the change writes, with its writer and its token.
pub(super) fn patch(change: &Change, token: &str) -> Patch {
    let mut patch = change.update().map(Patch::of).unwrap_or_default();
    patch.row.insert("queueId".to_owned(), json!(change.writer));
    patch.set_own("write", token.into());
    patch
}

pub(super) fn entries(change: &Change) -> Value {
    change.events().iter().map(|event| document::log_entry(&log_format::render(event))).collect()
}

/// The request that [`changed`] takes.
pub(super) fn encode(change: &Change, token: &str, trim: Option<&Trim>) -> Value {
    let mut request = json!({
        "token": token,
        "attempt": attempt(&change.guard),
        "dateEnable": change.guard.date_enable.map(from_time),
        "revision": change.guard.revision,
    });
    if change.update().is_none() {
        return request;
    }
    let mut patch = patch(change, token);
    if let Some(trim) = trim {
        request["trimmedAt"] = json!(trim.revision);
    }
    if let Some(plan) = trim.and_then(|trim| trim.plan.as_ref()) {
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
    request["log"] = entries(change);
    request
}

/// A row, and the parts of it that are used often enough to be read once.
struct Stored {
    row: Term,
    own: Term,
    log: Term,
}

/// [`Guard::holds`](jobdeck_model::lifecycle::Guard::holds), as the server checks it. It fails on a marked row, whose
/// side row must be folded in first.
fn guard_holds(Stored { row, own, log }: &Stored, request: &Term) -> Term {
    let unless_null = |key: &str, actual: Term| {
        request.at(key).bind(|wanted| wanted.equals(null()).or(wanted.equals(actual)))
    };
    all([
        projection::attempt(row).equals(request.at("attempt")),
        log.is_a("ARRAY"),
        own.has(MARK).not(),
        unless_null("dateEnable", row.usual_field("dateEnable")),
        unless_null("revision", projection::revision_of(own, log)),
        own.field("write").equals(request.at("token")).not(),
    ])
}

/// The row after the request, or as it is if the guard fails or the log is full. `is_plain` leaves out the steps that
/// trim a log and replace a payload.
pub(super) fn changed(row: &Term, request: &Term, log_limit: usize, is_plain: bool) -> Term {
    bind_all([projection::own(row), projection::log(row)], |[own, log]| {
        stored_changed(&Stored { row: row.clone(), own, log }, request, log_limit, is_plain)
    })
}

fn stored_changed(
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
