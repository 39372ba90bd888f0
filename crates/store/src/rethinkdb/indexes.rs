//! A queue's indexes: five exactly as Node makes them, and three of Jobdeck's own.
//!
//! The server compiles each function anew for every row that is written, so Jobdeck's read as few fields as they can.

use jobdeck_model::{Priority, Status, status};

use super::term::{Term, array, branch, func, null};

/// The indexes that only a queue has. A table with any of them is taken for a queue.
pub(super) const NODE_SIGNATURE: [&str; 3] =
    ["indexActiveDateEnable", "indexInactivePriorityDateCreated", "indexFinishedDateFinished"];
pub(super) const NAME: &str = "name";
/// Node's own index in claim order leaves out rows without a priority, and can't be paged through.
pub(super) const DUE: &str = "jobdeck_due";
pub(super) const BY_STATUS: &str = "jobdeck_status";
pub(super) const BY_AGE: &str = "jobdeck_age";

/// A row whose function gives null, or raises an error, is not in that index.
pub(super) fn all() -> [(&'static str, Term); 8] {
    let when = |statuses: &[&str], key: fn(&Term) -> Term| {
        func(|row| branch(row.at("status").is_one_of(statuses), key(&row), null()))
    };
    let [active, inactive, finished] = NODE_SIGNATURE;
    [
        (NAME, func(|row| row.at("name"))),
        ("status", func(|row| row.at("status"))),
        (active, when(&["active"], |row| row.at("dateEnable"))),
        (
            inactive,
            when(&status::PENDING.map(Status::as_str), |row| {
                array(["priority", "dateEnable", "dateCreated"].map(|key| row.at(key)))
            }),
        ),
        (finished, when(&status::FINISHED.map(Status::as_str), |row| row.at("dateFinished"))),
        (
            DUE,
            func(|row| {
                branch(
                    row.at("status").bind(|status| status.is_one_of(&status::PENDING.map(Status::as_str))),
                    due_key(&row),
                    null(),
                )
            }),
        ),
        (BY_STATUS, func(|row| status_key(&row))),
        (BY_AGE, func(|row| age_key(&row))),
    ]
}

fn ms(time: Term) -> Term {
    time.epoch_seconds().mul(1000).round()
}

fn negated_ms(time: Term) -> Term {
    time.epoch_seconds().mul(-1000).round()
}

/// `[priority, dateEnable, dateCreated, id]`
pub(super) fn due_key(row: &Term) -> Term {
    let priority = row.at("priority").or_default(Priority::default() as i64);
    array([priority, ms(row.at("dateEnable")), ms(row.at("dateCreated")), row.at("id")])
}

/// `[status, key, id]`, with the key that [`Span`](crate::Span) describes.
pub(super) fn status_key(row: &Term) -> Term {
    row.at("status").bind(|status| {
        let latest = row.at(branch(status.equals("active"), "dateStarted", "dateFinished"));
        let latest_first = negated_ms(latest.or_default(row.at("dateCreated")));
        let key = branch(
            status.is_one_of(&status::PENDING.map(Status::as_str)),
            ms(row.at("dateEnable")),
            latest_first,
        );
        array([status, key, row.at("id")])
    })
}

/// `[key, id]`
pub(super) fn age_key(row: &Term) -> Term {
    array([negated_ms(row.at("dateCreated")), row.at("id")])
}
