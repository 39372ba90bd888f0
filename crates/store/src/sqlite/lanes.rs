//! Finds jobs by their groups, in the table `lanes`. A queue has rows there from its first use of groups.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use jobdeck_model::{Group, JobState, QueueName, Result, Status, Time, group, status, time};
use rusqlite::{Params, params};

use super::database::Sqlite;
use super::entries::{BLOCKED_LANE, LANES, LANES_AND_ORDER, ORDER_LANE};
use super::error::DbResult;
use super::hints::KeyHints;
use super::row::{COLUMNS, Row};
use super::table::Table;
use super::{folding, lists};
use crate::{GroupIndex, Lane};

/// Gives every job of the queue its rows in `lanes`, unless that has been done.
pub(super) fn keep(table: &Table<'_>, wanted: i64) -> DbResult<()> {
    if table.lanes.get() >= wanted {
        return Ok(());
    }
    folding::fold(table)?;
    table.lanes.set(wanted);
    table.db.execute("UPDATE queues SET lanes = ? WHERE key = ?", [wanted, table.key])?;
    table.db.execute("DELETE FROM lanes WHERE queue = ?", [table.key])?;
    for status in status::PENDING.into_iter().chain([Status::Blocked]) {
        with_status(table, status, |row| table.move_lanes(row.key, None, Some(&row.state)))?;
    }
    Ok(())
}

fn with_status(
    table: &Table<'_>,
    status: Status,
    mut visit: impl FnMut(Row) -> DbResult<()>,
) -> DbResult<()> {
    let mut select = table.db.prepare_cached(&format!(
        "SELECT {COLUMNS} FROM states INDEXED BY states_by_list WHERE list BETWEEN ? AND ?"
    ))?;
    let mut rows = select.query(lists::of_status(table.key, status))?;
    while let Some(row) = rows.next()? {
        Row::decode(row, &table.name).ok().map(&mut visit).transpose()?;
    }
    Ok(())
}

fn select(condition: &str) -> String {
    format!(
        "SELECT {COLUMNS} FROM lanes CROSS JOIN states ON key = job WHERE lanes.queue = ? AND {condition}
         ORDER BY lane, group_name, due, place, job"
    )
}

/// The first jobs that each of the `terms` gives for the query.
fn first_jobs(
    table: &Table<'_>,
    hints: &KeyHints,
    query: &str,
    terms: impl Iterator<Item = impl Params>,
    limit: usize,
) -> DbResult<Vec<Vec<JobState>>> {
    let mut select = table.db.prepare_cached(query)?;
    let read = |terms| {
        let (mut rows, mut jobs) = (select.query(terms)?, Vec::new());
        while jobs.len() < limit
            && let Some(row) = rows.next()?
        {
            if table.journal.borrow().takes_from_lanes(row.get(0)?) {
                continue;
            }
            let Ok(Row { key, state, .. }) = Row::decode(row, &table.name) else { continue };
            hints.note(state.id, key);
            jobs.push(state);
        }
        Ok(jobs)
    };
    terms.map(read).collect()
}

fn groups(table: &Table<'_>, now: Time) -> DbResult<Vec<Group>> {
    let mut groups: HashMap<String, Group> = HashMap::new();
    let mut count = |name: String, status: Status, due_since: Option<Time>, jobs: u64| {
        group::count(
            groups.entry(name).or_insert_with_key(|name| group::named(name.clone())),
            status,
            due_since,
            jobs,
        );
    };
    // The grouping follows the primary key, so nothing is sorted.
    let mut select = table.db.prepare_cached(
        "SELECT group_name, lane, min(due), count(*), sum(has_failed), sum(due <= ?3 AND NOT has_failed) FROM lanes
         WHERE queue = ?1 AND lane > ?2 AND group_name <> '' GROUP BY lane, group_name",
    )?;
    let mut rows = select.query(params![table.key, ORDER_LANE, now.timestamp_millis()])?;
    while let Some(row) = rows.next()? {
        let (name, lane, first, all, failed, ready): (String, i64, i64, u32, u32, u32) = row.try_into()?;
        let due_since = Some(time::from_ms(first)).filter(|first| *first <= now);
        if lane == BLOCKED_LANE {
            count(name, Status::Blocked, None, all.into());
        } else {
            count(name.clone(), Status::Failed, due_since, failed.into());
            count(name.clone(), Status::Waiting, due_since, ready.into());
            count(name, Status::Waiting, None, (all - failed - ready).into());
        }
    }
    with_status(table, Status::Active, |row| {
        row.state.details.group.iter().for_each(|name| count(name.clone(), Status::Active, None, 1));
        Ok(())
    })?;
    Ok(groups.into_values().collect())
}

impl Sqlite {
    /// Reads the queue's lanes. If they are not kept yet, or lack jobs that the journal has made pending, that is seen
    /// to first.
    async fn read_lanes<T: Send + 'static>(
        &self,
        queue: &QueueName,
        wanted: i64,
        work: impl Fn(&Table<'_>, &KeyHints) -> DbResult<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (work, mut has_folded) = (Arc::new(work), false);
        loop {
            let (work, hints) = (work.clone(), self.hints.clone());
            let read = self.read_jobs(queue, move |table| {
                let is_whole = has_folded || !table.journal.borrow().adds_to_lanes();
                (table.lanes.get() >= wanted && is_whole).then(|| work(table, &hints)).transpose()
            });
            if let Some(found) = read.await? {
                return Ok(found);
            }
            self.write(queue, move |table, _| keep(table, wanted)).await?;
            has_folded = true;
        }
    }

    async fn read_each_lane(
        &self,
        queue: &QueueName,
        lanes: Vec<(i64, Arc<str>)>,
        limit: usize,
    ) -> Result<Vec<Vec<JobState>>> {
        let wanted = if lanes.iter().any(|(lane, _)| *lane == ORDER_LANE) { LANES_AND_ORDER } else { LANES };
        self.read_lanes(queue, wanted, move |table, hints| {
            let terms = lanes.iter().map(|(lane, group)| (table.key, lane, group));
            first_jobs(table, hints, &select("lane = ? AND group_name = ?"), terms, limit)
        })
        .await
    }
}

#[async_trait]
impl GroupIndex for Sqlite {
    async fn walk_lanes(
        &self,
        queue: &QueueName,
        after: Option<&Lane>,
        limit: usize,
    ) -> Result<Vec<JobState>> {
        let (lane, group) = after
            .map_or((BLOCKED_LANE + 1, Arc::default()), |after| (after.priority as i64, after.group.clone()));
        // The least text past the group's name lets SQLite seek, where it would step through that lane for a `>`.
        let from = format!("{group}\0");
        self.read_lanes(queue, LANES, move |table, hints| {
            let terms = [(table.key, lane, &from)].into_iter();
            Ok(first_jobs(table, hints, &select("(lane, group_name) >= (?, ?)"), terms, limit)?.concat())
        })
        .await
    }

    async fn lanes(&self, queue: &QueueName, lanes: &[Lane], limit: usize) -> Result<Vec<Vec<JobState>>> {
        self.read_each_lane(
            queue,
            lanes.iter().map(|lane| (lane.priority as i64, lane.group.clone())).collect(),
            limit,
        )
        .await
    }

    async fn first_in_order(&self, queue: &QueueName, groups: &[Arc<str>]) -> Result<Vec<Option<JobState>>> {
        let firsts = self
            .read_each_lane(queue, groups.iter().map(|group| (ORDER_LANE, group.clone())).collect(), 1)
            .await?;
        Ok(firsts.into_iter().map(|mut first| first.pop()).collect())
    }

    async fn groups(&self, queue: &QueueName, now: Time) -> Result<Vec<Group>> {
        self.read_lanes(queue, LANES, |_, _| Ok(())).await?;
        self.read(queue, move |table| groups(table, now)).await
    }
}
