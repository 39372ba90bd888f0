//! Finds jobs by their links. A job that was deleted by hand leaves its links behind, so each row is checked.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use jobdeck_model::{JobId, JobState, Json, QueueName, Result, Status, WorkflowId, details, names, status};
use rusqlite::params;

use super::database::Sqlite;
use super::entries::{AFTER, MEMBER, WATCH};
use super::error::DbResult;
use super::hints::KeyHints;
use super::read;
use super::row::{COLUMNS, Row};
use super::table::Table;
use crate::{Link, LinkIndex};

const LINKED: &str = "links CROSS JOIN states ON key = job AND states.queue = links.queue
    WHERE links.queue = ? AND kind = ? AND target = ?";

fn dependants(table: &Table<'_>, hints: &KeyHints, kind: i64, ids: &[JobId]) -> DbResult<Vec<JobState>> {
    let mut select = table.db.prepare_cached(&format!("SELECT {COLUMNS} FROM {LINKED}"))?;
    let (mut found, mut keys): (Vec<JobState>, HashSet<i64>) = Default::default();
    for id in ids {
        let mut rows = select.query(params![table.key, kind, names::id_bytes(id)])?;
        while let Some(row) = rows.next()? {
            if keys.contains(&row.get(0)?) {
                continue;
            }
            let Ok(Row { key, state, .. }) = Row::decode(row, &table.name) else { continue };
            // A link to a watched job may outlast the watch.
            if !state.details.after.is_empty() && (kind == AFTER || details::marks(&state).watch == Some(*id))
            {
                keys.insert(key);
                hints.note(state.id, key);
                found.push(state);
            }
        }
    }
    Ok(found)
}

fn members(table: &Table<'_>, workflow: WorkflowId, after: i64, limit: usize) -> DbResult<Vec<JobState>> {
    let mut select = table
        .db
        .prepare_cached(&format!("SELECT {COLUMNS} FROM {LINKED} AND position > ? ORDER BY position"))?;
    let mut rows = select.query(params![table.key, MEMBER, names::id_bytes(&workflow), after])?;
    let mut found: Vec<JobState> = Vec::new();
    while found.len() < limit
        && let Some(row) = rows.next()?
    {
        let job = Row::decode(row, &table.name).ok().map(|row| row.state);
        found.extend(job.filter(|job| job.details.workflow.as_ref().is_some_and(|own| own.id == workflow)));
    }
    Ok(found)
}

fn member_counts(table: &Table<'_>, workflow: WorkflowId) -> DbResult<HashMap<Status, u64>> {
    let mut select = table.db.prepare_cached(&format!("SELECT status FROM {LINKED}"))?;
    let mut rows = select.query(params![table.key, MEMBER, names::id_bytes(&workflow)])?;
    let mut counts: HashMap<Status, u64> = HashMap::new();
    while let Some(row) = rows.next()? {
        if let Some(status) = row.get_ref(0)?.as_str().ok().and_then(|text| status::from_stored(text).ok()) {
            *counts.entry(status).or_default() += 1;
        }
    }
    Ok(counts)
}

#[async_trait]
impl LinkIndex for Sqlite {
    async fn dependants(&self, queue: &QueueName, link: Link, ids: &[JobId]) -> Result<Vec<JobState>> {
        let (kind, ids) = (if link == Link::After { AFTER } else { WATCH }, ids.to_vec());
        let hints = self.hints.clone();
        self.read(queue, move |table| dependants(table, &hints, kind, &ids)).await
    }

    async fn members(
        &self,
        queue: &QueueName,
        workflow: WorkflowId,
        after: i64,
        limit: usize,
    ) -> Result<Vec<JobState>> {
        self.read(queue, move |table| members(table, workflow, after, limit)).await
    }

    async fn member_counts(&self, queue: &QueueName, workflow: WorkflowId) -> Result<HashMap<Status, u64>> {
        self.read(queue, move |table| member_counts(table, workflow)).await
    }

    async fn results(&self, queue: &QueueName, ids: &[JobId]) -> Result<Vec<(JobId, Json)>> {
        let (ids, hints) = (ids.to_vec(), self.hints.clone());
        self.read_jobs(queue, move |table| {
            ids.into_iter().filter_map(|id| read::result(table, &hints, id).transpose()).collect()
        })
        .await
    }
}
