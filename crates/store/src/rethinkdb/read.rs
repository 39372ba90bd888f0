//! Reads, each by primary key or along an index.

use jobdeck_model::{JobId, JobState, Priority, QueueName, Result, Time, list, text, time};
use serde_json::{Value, json};

use super::indexes::{BY_AGE, BY_NAME, BY_STATUS, DUE, KEYS, key_ms, key_time};
use super::pool::Pool;
use super::projection::state_of;
use super::side_row::{self, SideRow};
use super::term::{Term, array, branch, data, func, json_text, null, op};
use super::term_type::TermType;
use super::{answer, decode, indexes, projection};
use crate::contract::unreadable_job;
use crate::{Due, Listed, Position, Span};

/// The state of a head's job, which is read again with its side row if it is marked. `None` if it is unreadable or gone.
async fn current_state(pool: &Pool, queue: &QueueName, head: &mut Value) -> Result<Option<JobState>> {
    match state_of(head, queue) {
        Ok(job) if !side_row::mark(head).is_null() => {
            Ok(SideRow { pool, queue, job: job.id }.view().await?.map(|view| view.state))
        }
        state => Ok(state.ok()),
    }
}

/// One job's state, and whatever else `more` takes from its row.
pub(super) async fn one(
    pool: &Pool,
    queue: &QueueName,
    id: JobId,
    more: impl Fn(&Term) -> Term,
) -> Result<Option<(JobState, Value)>> {
    let unless_marked =
        func(|row| branch(projection::is_marked(&row), null(), array([projection::head(&row), more(&row)])));
    let rows = pool.db().committed_table(queue.as_str()).get_all(json!([id]).into());
    let mut found = pool.rows(rows.map(unless_marked)).await?;
    if found.first().is_some_and(Value::is_null) {
        found = pool
            .rows(
                SideRow { pool, queue, job: id }
                    .merged_rows()
                    .map(func(|row| array([projection::lean_head(&row), more(&row)]))),
            )
            .await?;
    }
    let decoded = |mut found: Value| match state_of(&mut found[0], queue) {
        Ok(state) => Ok((state, found[1].take())),
        Err(cause) => Err(unreadable_job(id, &cause)),
    };
    found.into_iter().next().map(decoded).transpose()
}

pub(super) async fn states(pool: &Pool, queue: &QueueName, ids: &[JobId]) -> Result<Vec<JobState>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    heads(pool, queue, pool.db().committed_table(queue.as_str()).get_all(data(&json!(ids)))).await
}

pub(super) async fn heads(pool: &Pool, queue: &QueueName, rows: Term) -> Result<Vec<JobState>> {
    let mut states = Vec::new();
    for mut head in pool.rows(rows.map(func(|row| projection::lean_head(&row)))).await? {
        states.extend(current_state(pool, queue, &mut head).await?);
    }
    Ok(states)
}

pub(super) fn log_since(row: &Term, revision: u64) -> Term {
    let log = projection::log(row);
    let unseen = projection::revision(row).sub(revision.min(Span::FAR.unsigned_abs()) as i64);
    let tail = log.skip(array([log.count().sub(unseen), 0.into()]).max());
    if revision == 0 { log } else { branch(log.is_a("ARRAY"), tail, json!([])) }
}

/// A key past all those that start with `prefix`.
pub(super) fn past(prefix: impl IntoIterator<Item = Term>) -> Term {
    array(prefix.into_iter().chain([op(TermType::Maxval, [])]))
}

/// The rows whose keys in Jobdeck's index lie strictly between the two, in order.
fn walk(pool: &Pool, queue: &QueueName, after: Term, before: Term) -> Term {
    pool.jobs(queue).walk(KEYS, after, before)
}

/// A key that came as JSON text, and the term that gives it back. As text its fractions keep every bit.
fn read_key(text: &Value) -> (Value, Term) {
    let text = text.as_str().unwrap_or_default();
    (answer::parse(text).unwrap_or_default(), json_text(text))
}

pub(super) async fn due(pool: &Pool, queue: &QueueName, now: Time, limit: usize) -> Result<Due> {
    let mut due = Due::default();
    let mut after = array([DUE.into()]);
    while due.jobs.len() < limit {
        let walk = walk(pool, queue, after, past([DUE.into()]));
        let mut heads = pool.rows(walk.limit(limit).map(func(|row| projection::head(&row)))).await?;
        for head in &mut heads {
            let job = current_state(pool, queue, head).await?;
            let Some(job) = job.filter(|job| job.status.is_pending()) else { continue };
            if job.is_due(now) { due.jobs.push(job) } else { due.upcoming.push(job) }
        }
        let Some(last) = heads.get(limit - 1) else { break };
        let (key, date) = indexes::due_key_of_head(last);
        after = if date > now {
            due.stop_reading_at(date);
            // The other jobs of this priority are due later still, so the walk skips to the next priority.
            past([DUE.into(), key.at(1)])
        } else {
            key
        };
    }
    due.jobs.truncate(limit);
    Ok(due)
}

pub(super) async fn first_pending(pool: &Pool, queue: &QueueName) -> Result<Option<JobState>> {
    let pending = walk(pool, queue, array([DUE.into()]), past([DUE.into()]));
    Ok(heads(pool, queue, pending.limit(1)).await?.pop())
}

pub(super) async fn ahead(pool: &Pool, job: &JobState, now: Time, most: usize) -> Result<u64> {
    let count = |priority: &Priority| {
        let number = *priority as i64;
        let before = if *priority == job.priority {
            let [due, created] =
                [job.date_enable, job.date_created].map(|date| key_time(date.timestamp_millis()));
            array([DUE.into(), number.into(), due, created, job.id.to_string().into()])
        } else {
            past([DUE.into(), number.into(), key_time(now.timestamp_millis())])
        };
        walk(pool, &job.queue, json!([DUE, number]).into(), before).limit(most).count()
    };
    let counts =
        pool.value(array(Priority::ALL.iter().filter(|other| **other <= job.priority).map(count))).await?;
    Ok(counts.as_array().into_iter().flatten().filter_map(Value::as_u64).sum::<u64>().min(most as u64))
}

/// The first time after `after` at which a job falls due.
pub(super) async fn next_due(pool: &Pool, queue: &QueueName, after: Time) -> Result<Option<Time>> {
    let first = |priority: &Priority| {
        let from = past([DUE.into(), (*priority as i64).into(), key_time(after.timestamp_millis())]);
        let later = walk(pool, queue, from, past([DUE.into(), (*priority as i64).into()]));
        later.limit(1).map(func(|row| indexes::due_key_of(&row).at(2))).coerce_to("array")
    };
    let firsts = pool.value(array(Priority::ALL.iter().map(first))).await?;
    Ok(firsts
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|first| first.get(0).map(key_ms))
        .min()
        .map(time::from_ms))
}

pub(super) async fn list(pool: &Pool, queue: &QueueName, span: &Span, limit: usize) -> Result<Vec<Listed>> {
    let list: Vec<&str> = span.status.map_or(vec![BY_AGE], |status| vec![BY_STATUS, status.as_str()]);
    let prefix = |key: i64| list.iter().map(|part| Term::from(*part)).chain([key_time(key)]);
    let mut after = match span.after.as_ref().filter(|after| after.key >= *span.keys.start()) {
        Some(after) => array(prefix(after.key).chain([after.tie.as_str().into()])),
        None => past(prefix(span.keys.start() - 1)),
    };
    let mut page = Vec::new();
    while page.len() < limit {
        let read = func(|row| {
            projection::head(&row).bind(|head| {
                let preview = match span.preview_bytes {
                    0 => "".into(),
                    bytes => projection::unless_whole(&head, projection::preview(&row, bytes)),
                };
                array([indexes::list_key_of(&row, span.status).json_text(), head, preview])
            })
        });
        let walk = walk(pool, queue, after.clone(), past(prefix(*span.keys.end())));
        let mut rows = pool.rows(walk.limit(limit).map(read)).await?;
        for row in &mut rows {
            let (key, exactly) = read_key(&row[0]);
            after = exactly;
            let state = current_state(pool, queue, &mut row[1]).await?;
            let is_in_span = |job: &JobState| span.status.is_none_or(|status| status == job.status);
            let Some(state) = state.filter(is_in_span) else { continue };
            let key = key_ms(&key[list.len()]);
            let payload = if row[2].is_null() { &row[1] } else { &row[2] };
            let text = payload.as_str().map_or_else(|| decode::payload(payload).to_string(), str::to_owned);
            let position = Position { key, tie: state.id.to_string() };
            page.push((position, list::summary(state, text::start_of(&text, span.preview_bytes))));
        }
        if rows.len() < limit {
            break;
        }
    }
    page.truncate(limit);
    Ok(page)
}

pub(super) async fn named(pool: &Pool, queue: &QueueName, name: &str, limit: usize) -> Result<Vec<JobId>> {
    let fields: Term = json!(["id", "dateCreated"]).into();
    let rows = pool.jobs(queue).matching(KEYS, json!([BY_NAME, name]).into());
    // Ordering without an index stops at 100,000 rows, so one match is looked for without it.
    let mut rows = if limit == 1 { rows.limit(1) } else { rows }.pluck(&fields).coerce_to("array");
    // The index leaves out a job that is named by its id.
    if name.parse::<JobId>().is_ok() {
        let by_id = pool.jobs(queue).get_all(json!([name]).into());
        let by_id = by_id.filter(func(|row| row.at("name").or_default(name).equals(name)));
        rows = rows.add(by_id.pluck(&fields).coerce_to("array"));
    }
    let ids = pool.value(rows.order_by("dateCreated").at("id")).await?;
    Ok(ids.as_array().into_iter().flatten().filter_map(|id| id.as_str()?.parse().ok()).take(limit).collect())
}
