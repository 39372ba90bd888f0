//! Reads, each by primary key or along an index.

use jobdeck_model::{JobId, JobState, Priority, QueueName, Result, Time, list, text, time};
use serde_json::{Value, json};

use super::pool::Pool;
use super::term::{Term, array, branch, data, func, op};
use super::term_type::TermType;
use super::{decode, indexes, projection};
use crate::contract::unreadable_job;
use crate::{Due, Listed, Position, Span};

pub(super) fn state_of(head: &mut Value, queue: &QueueName) -> Result<JobState> {
    projection::open(head);
    decode::state(head, queue)
}

/// One job's state, and whatever else `more` takes from its row.
pub(super) async fn one(
    pool: &Pool,
    queue: &QueueName,
    id: JobId,
    more: impl FnOnce(&Term) -> Term,
) -> Result<Option<(JobState, Value)>> {
    let read = func(|row| array([projection::head(&row), more(&row)]));
    let found =
        pool.rows(pool.db().committed_table(queue.as_str()).get_all(json!([id]).into()).map(read)).await?;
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

async fn heads(pool: &Pool, queue: &QueueName, rows: Term) -> Result<Vec<JobState>> {
    let mut heads = pool.rows(rows.map(func(|row| projection::head(&row)))).await?;
    Ok(heads.iter_mut().filter_map(|head| state_of(head, queue).ok()).collect())
}

pub(super) fn log_since(row: &Term, revision: u64) -> Term {
    let log = projection::log(row);
    let unseen = projection::revision(row).sub(revision.min(Span::FAR.unsigned_abs()) as i64);
    let tail = log.skip(array([log.count().sub(unseen), 0.into()]).max());
    if revision == 0 { log } else { branch(log.is_a("ARRAY"), tail, json!([])) }
}

fn past(prefix: impl IntoIterator<Item = Term>) -> Term {
    array(prefix.into_iter().chain([op(TermType::Maxval, [])]))
}

pub(super) async fn due(pool: &Pool, queue: &QueueName, now: Time, limit: usize) -> Result<Due> {
    let mut due = Due::default();
    let mut after = op(TermType::Minval, []);
    while due.jobs.len() < limit {
        let walk = pool.jobs(queue).walk(indexes::DUE, after, op(TermType::Maxval, []));
        let read = func(|row| array([indexes::due_key(&row), projection::head(&row)]));
        let mut rows = pool.rows(walk.limit(limit).map(read)).await?;
        for job in rows.iter_mut().filter_map(|row| state_of(&mut row[1], queue).ok()) {
            if job.is_due(now) { due.jobs.push(job) } else { due.upcoming.push(job) }
        }
        let Some(last) = rows.get(limit - 1).map(|row| &row[0]) else { break };
        let date = time::from_ms(last[1].as_f64().unwrap_or_default() as i64);
        after = if date > now {
            due.stop_reading_at(date);
            // The other jobs of this priority are due later still, so the walk skips to the next priority.
            past([last[0].clone().into()])
        } else {
            last.clone().into()
        };
    }
    due.jobs.truncate(limit);
    Ok(due)
}

pub(super) async fn first_pending(pool: &Pool, queue: &QueueName) -> Result<Option<JobState>> {
    let walk = pool.jobs(queue).walk(indexes::DUE, op(TermType::Minval, []), op(TermType::Maxval, []));
    Ok(heads(pool, queue, walk.limit(1)).await?.pop())
}

pub(super) async fn ahead(pool: &Pool, job: &JobState, now: Time, most: usize) -> Result<u64> {
    let count = |priority: &Priority| {
        let number = *priority as i64;
        let before = if *priority == job.priority {
            json!([number, job.date_enable.timestamp_millis(), job.date_created.timestamp_millis(), job.id])
                .into()
        } else {
            past([number.into(), now.timestamp_millis().into()])
        };
        pool.jobs(&job.queue).walk(indexes::DUE, json!([number]).into(), before).limit(most).count()
    };
    let counts =
        pool.value(array(Priority::ALL.iter().filter(|other| **other <= job.priority).map(count))).await?;
    Ok(counts.as_array().into_iter().flatten().filter_map(Value::as_u64).sum::<u64>().min(most as u64))
}

/// The first time after `after` at which a job falls due.
pub(super) async fn next_due(pool: &Pool, queue: &QueueName, after: Time) -> Result<Option<Time>> {
    let first = |priority: &Priority| {
        let from = past([(*priority as i64).into(), after.timestamp_millis().into()]);
        let later = pool.jobs(queue).walk(indexes::DUE, from, past([(*priority as i64).into()]));
        later.limit(1).map(func(|row| indexes::due_key(&row).at(1))).coerce_to("array")
    };
    let firsts = pool.value(array(Priority::ALL.iter().map(first))).await?;
    Ok(firsts.as_array().into_iter().flatten().filter_map(|first| first[0].as_i64()).min().map(time::from_ms))
}

pub(super) async fn list(pool: &Pool, queue: &QueueName, span: &Span, limit: usize) -> Result<Vec<Listed>> {
    let (index, key_of): (&str, fn(&Term) -> Term) = match span.status {
        Some(_) => (indexes::BY_STATUS, indexes::status_key),
        None => (indexes::BY_AGE, indexes::age_key),
    };
    let prefix = |key: i64| span.status.map(|status| status.as_str().into()).into_iter().chain([key.into()]);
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
                array([key_of(&row), head, preview])
            })
        });
        let walk = pool.jobs(queue).walk(index, after.clone(), past(prefix(*span.keys.end())));
        let mut rows = pool.rows(walk.limit(limit).map(read)).await?;
        for row in &mut rows {
            after = row[0].clone().into();
            let Ok(state) = state_of(&mut row[1], queue) else { continue };
            let key = row[0][usize::from(span.status.is_some())].as_f64().unwrap_or_default() as i64;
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
    let rows = pool.jobs(queue).matching(indexes::NAME, name.into());
    // Ordering without an index stops at 100,000 rows, so one match is looked for without it.
    let rows = if limit == 1 {
        rows.limit(1).coerce_to("array")
    } else {
        rows.pluck(json!(["id", "dateCreated"])).order_by("dateCreated")
    };
    let ids = pool.value(rows.at("id")).await?;
    Ok(ids.as_array().into_iter().flatten().filter_map(|id| id.as_str()?.parse().ok()).take(limit).collect())
}
