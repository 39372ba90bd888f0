//! Finds jobs by their links and by their groups.
//!
//! Each way has an index of its own, which is created when it is first read. The server compiles every index's function
//! at every write, so a table has only those that it uses, and their functions are short.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use jobdeck_model::{
    Group, JobId, JobState, Json, Priority, QueueName, Result, Status, Time, WorkflowId, status,
};
use serde_json::{Value, json};

use super::document::{GROUP_KEY, OWN, group_key, job_keys};
use super::pool::Pool;
use super::read::{self, past};
use super::store::RethinkDb;
use super::term::{Term, array, branch, data, func};
use super::{creation, decode, indexes, projection};
use crate::{GroupIndex, Lane, Link, LinkIndex};

/// An index that is created when it is first read.
#[derive(Clone, Copy)]
struct Index {
    name: &'static str,
    keys: fn() -> Term,
}

/// Its keys are a predecessor's id, `[WATCH, id]`, and `[workflow, position]`.
const LINKS: Index = Index { name: "jobdeck_links", keys: link_keys };
const WATCH: &str = "w";
/// A pending job's key is `[priority, group key, dateEnable, place]`.
const LANES: Index = Index { name: "jobdeck_lanes", keys: lane_keys };
/// A pending job's key is `[group key, place]`. Only a queue whose groups are ordered reads it.
const ORDER: Index = Index { name: "jobdeck_order", keys: order_keys };

fn own(row: &Term) -> Term {
    branch(row.has(OWN), row.at(OWN), json!({}))
}

fn link_keys() -> Term {
    func(|row| {
        own(&row).bind(|own| {
            let keys_of = |field: &str, keys: Term| branch(own.has(field), keys, json!([]));
            keys_of("after", own.at("after").at("id"))
                .add(keys_of("watch", array([array([WATCH.into(), own.at("watch")])])))
                .add(keys_of("workflow", array([array([own.at("workflow").at("id"), own.at("position")])])))
        })
    })
}

fn lane_keys() -> Term {
    key_if_pending(|row| {
        let priority = row.at("priority").or_default(Priority::default() as i64);
        array([priority, group_key_of(row), row.at("dateEnable").epoch_seconds(), place_of(row)])
    })
}

fn order_keys() -> Term {
    key_if_pending(|row| array([group_key_of(row), place_of(row)]))
}

fn key_if_pending(key: fn(&Term) -> Term) -> Term {
    func(|row| branch(indexes::is_pending(&row.at("status")), array([key(&row)]), json!([])))
}

fn group_key_of(row: &Term) -> Term {
    row.at(OWN).at(GROUP_KEY).or_default("")
}

/// What [`details::place`](jobdeck_model::details::place) gives for the row.
fn place_of(row: &Term) -> Term {
    row.at(OWN).at("place").or_default(row.at("dateCreated").epoch_seconds().mul(1_000_000))
}

/// Runs a read along an index, and creates the index if it is missing.
async fn along<T, F: Future<Output = Result<T>>>(
    pool: &Pool,
    queue: &QueueName,
    Index { name, keys }: Index,
    read: impl Fn() -> F,
) -> Result<T> {
    match read().await {
        Err(error)
            if error.reason().contains(&format!("Index `{name}`"))
                || error.reason().contains("being built") =>
        {
            let table = pool.jobs(queue);
            creation::unless_it_exists(pool, table.multi_index_create(name, keys())).await?;
            pool.value(table.index_wait(name).count()).await?;
            read().await
        }
        found => found,
    }
}

impl RethinkDb {
    async fn states_along(&self, queue: &QueueName, index: Index, rows: Term) -> Result<Vec<JobState>> {
        along(&self.pool, queue, index, || read::heads(&self.pool, queue, rows.clone())).await
    }

    fn member_rows(&self, queue: &QueueName, workflow: WorkflowId, after: i64) -> Term {
        self.pool.jobs(queue).walk(
            LINKS.name,
            json!([workflow, after]).into(),
            past([workflow.to_string().into()]),
        )
    }

    /// The first jobs whose keys start with each of the `prefixes`.
    async fn first_jobs(
        &self,
        queue: &QueueName,
        index: Index,
        prefixes: Value,
        limit: usize,
    ) -> Result<Vec<Vec<JobState>>> {
        let mut rows_per_lane = limit;
        loop {
            let first = func(|prefix| {
                let rows = self.pool.jobs(queue).walk(index.name, prefix.clone(), prefix.add(past([])));
                rows.limit(rows_per_lane).map(func(|row| projection::head(&row))).coerce_to("array")
            });
            let query = data(&prefixes).map(first);
            let mut answer = along(&self.pool, queue, index, || self.pool.value(query.clone())).await?;
            let (mut lanes, mut is_short): (Vec<Vec<JobState>>, bool) = Default::default();
            for heads in answer.as_array_mut().into_iter().flatten().filter_map(Value::as_array_mut) {
                let jobs: Vec<JobState> = heads
                    .iter_mut()
                    .filter_map(|head| projection::state_of(head, queue).ok())
                    .take(limit)
                    .collect();
                is_short |= jobs.len() < limit && heads.len() == rows_per_lane;
                lanes.push(jobs);
            }
            if !is_short {
                return Ok(lanes);
            }
            // Unreadable rows have taken the places of jobs.
            rows_per_lane *= 4;
        }
    }
}

#[async_trait]
impl LinkIndex for RethinkDb {
    async fn dependants(&self, queue: &QueueName, link: Link, ids: &[JobId]) -> Result<Vec<JobState>> {
        let keys: Value =
            ids.iter().map(|id| if link == Link::After { json!(id) } else { json!([WATCH, id]) }).collect();
        let rows = self.pool.jobs(queue).matching_any(LINKS.name, data(&keys));
        if link == Link::Watch || ids.len() == 1 {
            // Each shard compiles a projection for itself, which takes longer than this read. After a limit it is done once.
            return self.states_along(queue, LINKS, rows.limit(i32::MAX as usize)).await;
        }
        // A row comes once for each key that it has, and one that waits for many jobs is large.
        let found = along(&self.pool, queue, LINKS, || self.pool.rows(rows.at("id"))).await?;
        let found: HashSet<JobId> = found.iter().filter_map(|id| id.as_str()?.parse().ok()).collect();
        read::states(&self.pool, queue, &Vec::from_iter(found)).await
    }

    async fn members(
        &self,
        queue: &QueueName,
        workflow: WorkflowId,
        after: i64,
        limit: usize,
    ) -> Result<Vec<JobState>> {
        self.states_along(queue, LINKS, self.member_rows(queue, workflow, after).limit(limit)).await
    }

    async fn member_counts(&self, queue: &QueueName, workflow: WorkflowId) -> Result<HashMap<Status, u64>> {
        let statuses = self.member_rows(queue, workflow, -1).at("status");
        let mut counts: HashMap<Status, u64> = HashMap::new();
        for status in along(&self.pool, queue, LINKS, || self.pool.rows(statuses.clone())).await? {
            if let Some(status) = status.as_str().and_then(|text| status::from_stored(text).ok()) {
                *counts.entry(status).or_default() += 1;
            }
        }
        Ok(counts)
    }

    async fn results(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<(JobId, Json)>> {
        let rows = self.pool.db().committed_table(queue.as_str()).get_all(data(&json!(ids)));
        let result = |row: &Value| {
            let job = decode::job(decode::state(row, queue).ok()?, row);
            Some((job.id, job.result?))
        };
        Ok(self.pool.rows(rows.pluck(job_keys())).await?.iter().filter_map(result).collect())
    }
}

#[async_trait]
impl GroupIndex for RethinkDb {
    async fn walk_lanes(
        &self,
        queue: &QueueName,
        after: Option<&Lane>,
        limit: usize,
    ) -> Result<Vec<JobState>> {
        let after = match after {
            Some(lane) => past([(lane.priority as i64).into(), group_key(&lane.group).into()]),
            None => array([(Priority::Highest as i64).into()]),
        };
        let rows = self.pool.jobs(queue).walk(LANES.name, after, past([(Priority::Lowest as i64).into()]));
        self.states_along(queue, LANES, rows.limit(limit)).await
    }

    async fn lanes(&self, queue: &QueueName, lanes: &[Lane], limit: usize) -> Result<Vec<Vec<JobState>>> {
        let prefixes = lanes.iter().map(|lane| json!([lane.priority as i64, group_key(&lane.group)]));
        self.first_jobs(queue, LANES, prefixes.collect(), limit).await
    }

    async fn first_in_order(&self, queue: &QueueName, groups: &[Arc<str>]) -> Result<Vec<Option<JobState>>> {
        let prefixes = groups.iter().map(|group| json!([group_key(group)]));
        Ok(self
            .first_jobs(queue, ORDER, prefixes.collect(), 1)
            .await?
            .into_iter()
            .map(|mut first| first.pop())
            .collect())
    }

    async fn groups(&self, queue: &QueueName, now: Time) -> Result<Vec<Group>> {
        Ok(self.counter(queue).await?.groups(now))
    }
}
