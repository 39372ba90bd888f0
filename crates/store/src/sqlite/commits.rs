//! The change feed on SQLite, which has no way to notify other processes. This process's events are published as they
//! commit. Each commit also leaves short notes in the table `commits`, from which the others make their events.
//!
//! The invariant is that readers get events in the order of the commits, or else a resync. Notes are written in the
//! same transaction as their changes, so no process can see one without the other. The table is a ring, and a process
//! that finds a gap in its numbers has fallen too far behind, so it publishes a resync.

use std::sync::Arc;

use jobdeck_model::stats::Backlog;
use jobdeck_model::{Event, EventCounts, JobEvent, JobId, QueueName, Traffic};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::error::DbResult;
use super::row::Table;
use crate::feed::Feeds;

/// How many commits the ring keeps. A process that falls further behind is told to resync.
const KEPT_COMMITS: i64 = 1024;
const MOST_NOTES: usize = 1000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Note {
    Job(JobEvent, JobId),
    Removed(JobId),
    Paused,
    Resumed,
    Resync,
    /// Stands for more events than are worth a note each.
    Many(EventCounts, Backlog),
}

impl Note {
    fn all_of(events: &[Event]) -> Vec<Self> {
        if events.len() <= MOST_NOTES {
            return events.iter().map(Self::of).collect();
        }
        let mut all = Traffic::default();
        all.count_events(events);
        all.backlog.follow(events);
        vec![Self::Many(all.counts, all.backlog)]
    }

    fn of(event: &Event) -> Self {
        match event {
            Event::Job(kind, job) => Self::Job(*kind, job.id),
            Event::Removed(id) => Self::Removed(*id),
            Event::Paused => Self::Paused,
            Event::Resumed => Self::Resumed,
            _ => Self::Resync,
        }
    }

    /// A job's event carries its state as it is now, which may already be a later one.
    fn event(&self, table: &Table<'_>) -> DbResult<Option<Event>> {
        Ok(match *self {
            Self::Job(kind, id) => table.get_readable(id)?.map(|row| Event::Job(kind, Arc::new(row.state))),
            Self::Removed(id) => Some(Event::Removed(id)),
            Self::Paused => Some(Event::Paused),
            Self::Resumed => Some(Event::Resumed),
            Self::Resync | Self::Many(..) => Some(Event::Resync),
        })
    }
}

pub(super) struct Commits {
    feeds: Feeds,
    origin: i64,
    seen: i64,
}

impl Commits {
    pub(super) fn from_now(db: &Connection, feeds: Feeds) -> DbResult<Self> {
        let (origin, seen) =
            db.query_row("SELECT random(), coalesce(max(seq), 0) FROM commits", [], |row| row.try_into())?;
        Ok(Self { feeds, origin, seen })
    }

    pub(super) fn note(&self, db: &Connection, happened: &[(QueueName, Vec<Event>)]) -> DbResult<()> {
        if happened.is_empty() {
            return Ok(());
        }
        let notes: Vec<(&QueueName, Vec<Note>)> =
            happened.iter().map(|(queue, events)| (queue, Note::all_of(events))).collect();
        let mut insert = db.prepare_cached("INSERT INTO commits (origin, notes) VALUES (?, ?)")?;
        let seq = insert.insert(params![self.origin, serde_json::to_string(&notes)?])?;
        db.prepare_cached("DELETE FROM commits WHERE seq <= ?")?.execute([seq - KEPT_COMMITS])?;
        Ok(())
    }

    pub(super) fn publish_own(&self, happened: &[(QueueName, Vec<Event>)]) {
        for run in happened.chunk_by(|(one, _), (next, _)| one == next) {
            let events: Vec<Event> = run.iter().flat_map(|(_, events)| events).cloned().collect();
            self.feeds.of(&run[0].0).publish(&events);
        }
    }

    pub(super) fn publish_others(&mut self, db: &Connection) -> DbResult<()> {
        let mut select = db.prepare_cached(
            "SELECT seq, iif(origin = ?, NULL, notes) FROM commits WHERE seq > ? ORDER BY seq",
        )?;
        let mut rows = select.query([self.origin, self.seen])?;
        while let Some(row) = rows.next()? {
            let (seq, notes): (i64, Option<String>) = row.try_into()?;
            let published = notes.map_or(Ok(()), |notes| self.publish_notes(db, &notes));
            if seq != self.seen + 1 || published.is_err() {
                self.feeds.resync_all();
            }
            self.seen = seq;
        }
        Ok(())
    }

    fn publish_notes(&self, db: &Connection, notes: &str) -> DbResult<()> {
        for (queue, notes) in serde_json::from_str::<Vec<(QueueName, Vec<Note>)>>(notes)? {
            let feed = self.feeds.of(&queue);
            if feed.is_followed() {
                let table = Table::find(db, &queue)?;
                let events = notes.iter().filter_map(|note| note.event(&table).transpose());
                feed.publish_counted(&events.collect::<DbResult<Vec<Event>>>()?);
            }
            // The traffic is counted from the notes, because a job that has since been removed yields no event.
            let mut traffic = feed.traffic.lock();
            for note in notes {
                match note {
                    Note::Job(kind, _) => traffic.count([(kind, 1)]),
                    Note::Many(counts, backlog) => {
                        traffic.count(counts);
                        traffic.backlog.catch_up(backlog);
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
