//! Finds jobs by their links and by their groups.
//!
//! Each has an index of its own, which is created when it is first read. The server pays for every index at every
//! write, so a table that uses neither has neither.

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
use super::term::{Term, array, bind_all, branch, data, func};
use super::{creation, decode, indexes, projection};
use crate::{GroupIndex, Lane, Link, LinkIndex};

/// Its keys are a predecessor's id, `[WATCH, id]`, and `[workflow, position]`.
const LINKS: &str = "jobdeck_links";
const WATCH: &str = "w";
/// A pending job's keys are `[priority, group key, dateEnable, place, id]`, and with a group `[ORDER, group key, place]`.
const LANES: &str = "jobdeck_lanes";
const ORDER: i64 = 0;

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
    func(|row| {
        let priority = row.at("priority").or_default(Priority::default() as i64);
        let keys = own(&row).bind(|own| {
            let place = branch(
                own.has("place"),
                own.at("place"),
                row.at("dateCreated").epoch_seconds().mul(1_000_000),
            );
            bind_all([branch(own.has(GROUP_KEY), own.at(GROUP_KEY), ""), place], |[group, place]| {
                let due = row.at("dateEnable").epoch_seconds();
                let in_order = array([array([ORDER.into(), group.clone(), place.clone()])]);
                branch(group.equals(""), json!([]), in_order).append(array([
                    priority,
                    group,
                    due,
                    place,
                    row.at("id"),
                ]))
            })
        });
        branch(indexes::is_pending(&row.at("status")), keys, json!([]))
    })
}

/// Runs a read along an index, and creates the index if it is missing.
async fn along<T, F: Future<Output = Result<T>>>(
    pool: &Pool,
    queue: &QueueName,
    index: &str,
    read: impl Fn() -> F,
) -> Result<T> {
    match read().await {
        Err(error)
            if error.reason().contains(&format!("Index `{index}`"))
                || error.reason().contains("being built") =>
        {
            let (table, keys) = (pool.jobs(queue), if index == LINKS { link_keys() } else { lane_keys() });
            creation::unless_it_exists(pool, table.multi_index_create(index, keys)).await?;
            pool.value(table.index_wait(index).count()).await?;
            read().await
        }
        found => found,
    }
}

impl RethinkDb {
    async fn states_along(&self, queue: &QueueName, index: &str, rows: Term) -> Result<Vec<JobState>> {
        along(&self.pool, queue, index, || read::heads(&self.pool, queue, rows.clone())).await
    }

    fn member_rows(&self, queue: &QueueName, workflow: WorkflowId, after: i64) -> Term {
        self.pool.jobs(queue).walk(
            LINKS,
            json!([workflow, after]).into(),
            past([workflow.to_string().into()]),
        )
    }

    /// The first jobs whose keys start with each of the `prefixes`.
    async fn first_jobs(
        &self,
        queue: &QueueName,
        prefixes: Value,
        limit: usize,
    ) -> Result<Vec<Vec<JobState>>> {
        let mut rows_per_lane = limit;
        loop {
            let first = func(|prefix| {
                let rows =
                    self.pool.jobs(queue).walk(LANES, prefix.clone(), past([prefix.at(0), prefix.at(1)]));
                rows.limit(rows_per_lane).map(func(|row| projection::head(&row))).coerce_to("array")
            });
            let query = data(&prefixes).map(first);
            let mut answer = along(&self.pool, queue, LANES, || self.pool.value(query.clone())).await?;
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
        let rows = self.pool.jobs(queue).matching_any(LINKS, data(&keys));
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
            None => past([ORDER.into()]),
        };
        let rows = self.pool.jobs(queue).walk(LANES, after, past([(Priority::Lowest as i64).into()]));
        self.states_along(queue, LANES, rows.limit(limit)).await
    }

    async fn lanes(&self, queue: &QueueName, lanes: &[Lane], limit: usize) -> Result<Vec<Vec<JobState>>> {
        let prefixes = lanes.iter().map(|lane| json!([lane.priority as i64, group_key(&lane.group)]));
        self.first_jobs(queue, prefixes.collect(), limit).await
    }

    async fn first_in_order(&self, queue: &QueueName, groups: &[Arc<str>]) -> Result<Vec<Option<JobState>>> {
        let prefixes = groups.iter().map(|group| json!([ORDER, group_key(group)]));
        Ok(self
            .first_jobs(queue, prefixes.collect(), 1)
            .await?
            .into_iter()
            .map(|mut first| first.pop())
            .collect())
    }

    async fn groups(&self, queue: &QueueName, now: Time) -> Result<Vec<Group>> {
        self.counter(queue).groups(now).await
    }
}
