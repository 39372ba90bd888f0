//! A queue's indexes: Jobdeck's one, and the five that a table has when it is shared with Node.
//!
//! For each row that is written, the server compiles every index's function anew and rewrites all of the row's keys. It
//! also pays for an exception whenever a function leaves a row out. So Jobdeck has a single multi index, whose function
//! gives a row just the keys that it needs. They come from Node's fields alone, so Node's writes keep them right.

use jobdeck_model::{Priority, Status, Time, status, time};
use serde_json::{Value, json};

use super::term::{Term, array, bind_all, branch, data, func, null};

pub(super) const KEYS: &str = "jobdeck_keys";
/// What format 1 had in the place of [`KEYS`].
pub(super) const OF_FORMAT_1: [&str; 3] = ["jobdeck_due", "jobdeck_status", "jobdeck_age"];
/// Those of Node's indexes whose names no other table is likely to use.
pub(super) const NODE_SIGNATURE: [&str; 3] =
    ["indexActiveDateEnable", "indexInactivePriorityDateCreated", "indexFinishedDateFinished"];

// Each key in `KEYS` starts with its kind. Times are in seconds, and negated where the latest comes first.
/// `[DUE, priority, dateEnable, dateCreated, id]`, for a pending job.
pub(super) const DUE: &str = "d";
/// `[BY_STATUS, status, key, id]`, with the key that [`Span`](crate::Span) describes.
pub(super) const BY_STATUS: &str = "s";
/// `[BY_AGE, key, id]`
pub(super) const BY_AGE: &str = "a";
/// `[BY_NAME, name]`, unless the name is the id.
pub(super) const BY_NAME: &str = "n";

/// Whether a table with this index is a queue.
pub(super) fn marks_a_queue(index: &str) -> bool {
    index == KEYS || NODE_SIGNATURE.contains(&index)
}

/// The function of [`KEYS`]. A row on which it raises an error has no keys, and is no valid job either. Compiling it is a
/// tenth of the server's work in a drain, so every term counts.
pub(super) fn keys() -> Term {
    func(|row| {
        bind_all([row.at("status"), row.at("id"), seconds(&row, "dateCreated")], |[status, id, created]| {
            let pending = seconds(&row, "dateEnable")
                .bind(|due| array([status_key(&status, &due, &id), due_key(&row, &due, &created, &id)]));
            let other = array([status_key(&status, &latest_first(&row, &status), &id)]);
            let keys = branch(is_pending(&status), pending, other).append(age_key(&created, &id));
            let name = array([array([BY_NAME.into(), row.at("name")])]);
            keys.add(branch(row.at("name").or_default(&id).equals(&id), json!([]), name))
        })
    })
}

/// A time in milliseconds, as keys have it. The server stores a time as this very quotient, so the two compare as equal.
pub(super) fn key_time(ms: i64) -> Term {
    json!(ms as f64 / 1000.0).into()
}

/// The reverse of [`key_time`].
pub(super) fn key_ms(part: &Value) -> i64 {
    (part.as_f64().unwrap_or_default() * 1000.0).round() as i64
}

/// A pending row's key in claim order.
pub(super) fn due_key_of(row: &Term) -> Term {
    due_key(row, &seconds(row, "dateEnable"), &seconds(row, "dateCreated"), &row.at("id"))
}

/// The same for a row that has been read, with its due time. Having the server send each row's key would add a third to a
/// read of due jobs.
pub(super) fn due_key_of_head(head: &Value) -> (Term, Time) {
    let fields = ["id", "priority", "dateEnable", "dateCreated"].map(|field| (field, head[field].clone()));
    let key = data(&Value::from_iter(fields)).bind(|row| due_key_of(&row));
    (key, time::from_ms(key_ms(&head["dateEnable"]["epoch_time"])))
}

/// A row's key in the list of its status, or for `None` in the list of all jobs.
pub(super) fn list_key_of(row: &Term, status: Option<Status>) -> Term {
    let Some(status) = status else { return age_key(&seconds(row, "dateCreated"), &row.at("id")) };
    let stored: Term = status.as_str().into();
    let key = if status.is_pending() { seconds(row, "dateEnable") } else { latest_first(row, &stored) };
    status_key(&stored, &key, &row.at("id"))
}

pub(super) fn is_pending(status: &Term) -> Term {
    status.is_one_of(&status::PENDING.map(Status::as_str))
}

fn seconds(row: &Term, field: &str) -> Term {
    row.at(field).epoch_seconds()
}

fn latest_first(row: &Term, status: &Term) -> Term {
    let latest = row.at(branch(status.equals("active"), "dateStarted", "dateFinished"));
    latest.or_default(row.at("dateCreated")).epoch_seconds().mul(-1)
}

fn due_key(row: &Term, due: &Term, created: &Term, id: &Term) -> Term {
    let priority = row.at("priority").or_default(Priority::default() as i64);
    array([DUE.into(), priority, due.into(), created.into(), id.into()])
}

fn status_key(status: &Term, key: &Term, id: &Term) -> Term {
    array([BY_STATUS.into(), status.into(), key.into(), id.into()])
}

fn age_key(created: &Term, id: &Term) -> Term {
    array([BY_AGE.into(), created.mul(-1), id.into()])
}

/// Node's indexes, exactly as it makes them. Jobdeck reads none of them.
pub(super) fn of_node() -> [(&'static str, Term); 5] {
    let when = |statuses: &[&str], key: fn(&Term) -> Term| {
        func(|row| branch(row.at("status").is_one_of(statuses), key(&row), null()))
    };
    let [active, inactive, finished] = NODE_SIGNATURE;
    [
        ("name", func(|row| row.at("name"))),
        ("status", func(|row| row.at("status"))),
        (active, when(&["active"], |row| row.at("dateEnable"))),
        (
            inactive,
            when(&status::PENDING.map(Status::as_str), |row| {
                array(["priority", "dateEnable", "dateCreated"].map(|key| row.at(key)))
            }),
        ),
        (finished, when(&status::FINISHED.map(Status::as_str), |row| row.at("dateFinished"))),
    ]
}
